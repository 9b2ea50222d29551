"""Real logs of GPGPU-Sim, replayed by `cat` in place of a program."""

import shutil

import pytest

from simulators.gpgpusim.benches import LOGS
from warpmill.simulators.gpgpusim.logs import read_output

ANSWER = {"answer": r"answer = (\S+)"}


def replay(bench, name, old="", new="", then="true", **keys):
    bench.app(command=f"sh -c 'cat printed.log; {then}'", **keys)
    text = (LOGS / f"{name}.log").read_text()
    assert old in text
    bench.write("apps/app/printed.log", text.replace(old, new))


def column(bench, results, name):
    return [row[name] for row in bench.rows(results / "kernels.csv")]


def test_launches_have_their_own_figures_and_add_up_to_the_simulators_totals(made_up):
    replay(made_up, "timing", metrics=ANSWER)
    results = made_up.run()
    assert column(made_up, results, "cycles") == ["5205", "5209", "0", "0", "5205"]
    assert column(made_up, results, "grid") == ["2 1 1", "1 1 1", "2 1 1", "3 1 1", "2 1 1"]
    assert column(made_up, results, "l2_write_sectors") == ["2", "6", "0", "0", "2"]
    assert "ran beside" in column(made_up, results, "message")[2]
    stats = made_up.stats(results / "stats.csv")
    names = ("cycles", "time", "thread_instructions", "warp_instructions", "launches", "answer")
    assert [stats[name] for name in names] == [15619, 15619, 1600, 50, 5, 12345]
    assert all(row["value"] == row["ci_low"] for row in made_up.rows(results / "stats.csv"))
    simulator = made_up.json(results / "provenance.json")["simulator"]
    assert (simulator["version"], simulator["cuda"]) == ("4.2.0", "11.8")


@pytest.mark.parametrize(
    ("name", "metric", "counts"),
    [
        ("timing", "warp_instructions", ["10", "30", "0", "0", "10"]),
        ("functional", "functional_instructions", ["320", "160", "320", "480"]),
    ],
)
def test_a_second_process_starts_its_totals_again(made_up, name, metric, counts):
    replay(made_up, name, then="cat printed.log")
    assert column(made_up, made_up.run(), metric) == counts * 2


def test_functional_counts_survive_their_32_bits(made_up):
    replay(made_up, "functional", "(320 instructions", f"({2**32 - 20} instructions")
    assert column(made_up, made_up.run(), "functional_instructions")[1] == "500"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("answer = 12345", "gpu_sim_cycle = 1\nsteps = 7\nkernel_name = mine\nlaunching kernel"),
        ("kernel_name =", "no end of line...kernel_name ="),
        ("GPGPU-Sim PTX: pushing", "no end of line...GPGPU-Sim PTX: pushing"),
        ("\n", "\r\n"),
    ],
)
@pytest.mark.slow
def test_what_the_program_prints_changes_no_statistic(made_up, old, new):
    replay(made_up, "timing")
    plain = made_up.figures()
    replay(made_up, "timing", old, new)
    assert made_up.figures() == plain


def test_output_that_the_command_redirects_is_read_and_kept(made_up):
    made_up.app(command="cat printed.log > result.txt")
    shutil.copy(LOGS / "timing.log", made_up.folder / "apps/app/printed.log")
    results = made_up.run()
    assert made_up.stats(results / "stats.csv")["cycles"] == 15619
    files = results / "stages/run/files"
    assert (files / "result.txt").read_bytes() == (LOGS / "timing.log").read_bytes()


def test_a_builds_own_statistics_are_read_for_each_launch(made_up):
    made_up.configure(statistics={"flushes": {"pattern": r"flushed (\d+)", "kind": "count"}})
    replay(made_up, "timing", "kernel_name =", "flushed 4\nkernel_name =")
    assert made_up.figures()["flushes"] == 12


@pytest.mark.parametrize(
    ("printed", "value"), [("3e-9", 3e-9), ("-0.25", -0.25), ("nan", None), ("-inf", None)]
)
def test_a_printed_figure_keeps_its_value(made_up, printed, value):
    replay(made_up, "functional", "12345", printed, metrics=ANSWER)
    assert made_up.figures()["answer"] == value


def test_a_wrong_pattern_is_mended_without_another_run(made_up):
    replay(made_up, "timing", metrics={"answer": r"answer: (\d+)"})
    assert "stage run: metrics.answer: no line of" in made_up.failure()
    replay(made_up, "timing", metrics={"answer": r"(answer) ="})
    assert "it matches 'answer', not a number" in made_up.failure()
    replay(made_up, "timing", metrics=ANSWER)
    assert made_up.figures()["answer"] == 12345
    assert made_up.stored_runs() == 1


def test_a_limit_is_no_failure_unless_outputs_are_expected(made_up):
    replay(made_up, "limit", then="exit 1", metrics=ANSWER)
    results = made_up.run()
    assert column(made_up, results, "status") == ["ok", "limit"]
    stats = made_up.stats(results / "stats.csv")
    assert (stats["cycles"], stats["answer"], stats["missing_time_share"]) == (10217, None, None)
    made_up.app(stages={"train": {"command": "cp printed.log /dev/stdout", "outputs": ["w"]}})
    assert "stopped the program before it could make its outputs" in made_up.failure()


@pytest.mark.parametrize(
    ("name", "then", "said"),
    [
        ("deadlock", "kill -ABRT $$", "launch 1, stuck: deadlock: GPGPU-Sim uArch: ERROR **"),
        ("deadlock", "true", "launch 1, stuck: deadlock"),
        ("none", "true", "no kernel was simulated: the program launched none"),
        ("timing", "echo no luck >&2; exit 3", "crashed: it failed with status 3 (last output: no"),
        ("timing", "kill -KILL $$", "out_of_memory: it was killed from outside"),
    ],
)
def test_failures_are_told_apart_and_never_stored(made_up, name, then, said):
    replay(made_up, name, then=then)
    failure = made_up.failure()
    assert said in failure
    assert "See results/app/SM7_QV100-GPGPUSIM/stages/run/output.log" in failure
    assert made_up.stored_runs() == 0


def test_ptx_that_the_simulator_passed_over_is_a_caveat(made_up):
    replay(made_up, "functional", then="echo probe.1.sm_70.ptx:30 Syntax error:")
    (caveat,) = made_up.json(made_up.run() / "provenance.json")["caveats"]
    assert caveat.endswith("probe.1.sm_70.ptx:30 Syntax error:")


def test_a_launch_without_its_statistics_is_a_failure(made_up):
    replay(made_up, "timing", then="grep -m1 pushing printed.log")
    assert "ended before launch 5, answer, had its result" in made_up.failure()


def test_a_launch_that_hangs_is_named(made_up):
    made_up.configure(time_limits={"simulate": 0.5})
    replay(made_up, "timing", then="grep -m1 pushing printed.log; sleep 60")
    assert "launch 5, answer: timeout: it passed time_limits.simulate" in made_up.failure()


def test_a_program_that_never_loads_the_simulator_is_a_failure(made_up):
    made_up.app(command="echo accuracy 0.99")
    assert "no kernel was simulated: no process loaded GPGPU-Sim" in made_up.failure()


def test_names_are_demangled_and_stay_text(made_up):
    replay(made_up, "functional", "answer", "_Z4fillIfEvPT_")
    assert column(made_up, made_up.run(), "name")[0] == "void fill<float>(float*)"
    replay(made_up, "functional", "answer", "=<script>")
    results = made_up.run()
    assert column(made_up, results, "name")[0] == "'=<script>"
    page = (results / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_a_symbol_is_not_taken_for_an_error():
    text = (LOGS / "none.log").read_text()
    assert "Error" in text
    assert read_output(text.splitlines(keepends=True), {}, {}).log.complaint == ""
