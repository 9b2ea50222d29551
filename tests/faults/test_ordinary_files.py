"""Files as people save them, and words that a shell would change."""

import json
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from faults.scenes import AWKWARD
from faults.watching import exhaustive
from warpmill._core.errors import WarpmillError
from warpmill.profiling.nsys import find_nsys
from warpmill.study.study import Study

CONFIG, APP, GPU = "config/config.yaml", "apps/mine/app.yaml", "config/gpus/MINE.yaml"
CLEAN = {
    CONFIG: "# étude\ngpus: [MINE]\nallow_partial: true\nsampling:\n  error: 0.02\n",
    APP: "command: ./a é\nvariants:\n  big: -n 9\nenvironment:\n  N: 010\n",
    GPU: "kind: preset\nbase: QV100\nparameters:\n  sms: 40\n",
}
SAVINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "wide spacing": lambda text: text.replace("  ", " " * 7).replace(": ", "  :   "),
    "blank lines": lambda text: "\n---\n" + text.replace("\n", "  \n\n").rstrip(),
}


def read(texts):
    for name, text in (CLEAN | texts).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    study = Study(Path())
    return study.config, study.workload("mine@big"), study.gpu("MINE")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("saving", SAVINGS)
def test_any_saving_gives_the_same_study(saving):
    config, workload, gpu = clean = read({})
    assert (config.sampling.error, gpu.parameters.sms) == (0.02, 40)
    assert workload.program.invocation.arguments == ("./a", "é", "-n", "9")
    assert read({name: SAVINGS[saving](text) for name, text in CLEAN.items()}) == clean


@pytest.mark.parametrize("typed", ["0100", "1e2", '"100"', "100.0", "+100", "1_00", "0x64"])
def test_a_number_is_read_one_way_in_every_file(typed):
    config, workload, gpu = read(
        {
            CONFIG: f"simulation:\n  shards: {typed}",
            APP: f"{CLEAN[APP]}block_limit: {typed}",
            GPU: f"{CLEAN[GPU]}  l2_kb: {typed}\nscale:\n  l2_latency: {typed}",
        }
    )
    assert config.simulation.shards == workload.block_limit == gpu.parameters.l2_kb == 100
    assert gpu.parameters.l2_latency == 100 * read({})[2].parameters.l2_latency


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n"])
@pytest.mark.parametrize("form", ["{}", "'{}'", ">\n  {}\n", ">-\n    {}"])
def test_a_backslash_continues_a_pasted_command(form, end):
    command = form.format(f"./a b\\ c \\{end}    --x 1 \\{end}    d\\\\")
    _, workload, _ = read({APP: f"variants: {{big: }}\ncommand: {command}"})
    assert workload.program.invocation.arguments == ("./a", "b c", "--x", "1", "d\\")


def test_null_is_a_word_where_text_is_wanted_and_otherwise_no_value():
    app = "command: [a, null, ~, =]\nenvironment: {A: Null, NULL: ~, B: }\nbuild: null\n"
    config, workload, gpu = read(
        {
            CONFIG: "tools: null\nhardware: {limit: null}",
            APP: app + "region: {nvtx: 'null'}\nvariants: {big: null}",
            GPU: CLEAN[GPU] + "scale:\ndescription: 2024-13-45",
        }
    )
    assert workload.program.invocation.arguments == ("a", "null", "~", "=")
    assert workload.program.environment == {"A": "Null", "NULL": "~", "B": ""}
    assert (workload.app.build, workload.region) == (None, {"nvtx": "null"})
    assert (config.hardware.limit, gpu) == (None, read({})[2])


def test_truth_values_and_methods_may_have_any_case():
    config, *_ = read({CONFIG: "allow_partial: YES\nsampling: {method: Random}"})
    assert (config.allow_partial, config.sampling.method) == (True, "random")


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        (CONFIG, "gpus", "GPUs", "unknown key 'GPUs'; did you mean gpus?"),
        (CONFIG, "error", "Error", "'Error'; did you mean error?"),
        (APP, "command", "Command", "unknown key 'Command'; did you mean command?"),
        (GPU, "preset", "Preset", "kind: unknown value 'Preset'; did you mean preset?"),
        (GPU, "sms", "SMs", "parameters: unknown parameter 'SMs'; did you mean sms"),
        (GPU, "QV100", "qv100", "unknown GPU 'qv100'; did you mean QV100"),
        (CONFIG, "  error", "\terror", "line 5: not valid YAML; it has a tab"),
        (GPU, "base: ", "base:\t", "line 2: not valid YAML; it has a tab"),
        (GPU, "kind: ", "kind:", "line 1: not valid YAML; write 'kind: '"),
        (GPU, "base: ", "base = ", "line 2: not valid YAML; write 'base: '"),
        (CONFIG, "error: ", "error:", "write 'error: ', with a colon and then a space"),
        (APP, "command: ", "command:\xa0", "line 1: not valid YAML; it has a no-break space"),
        (APP, "  N", "\xa0\xa0N", "no-break space"),
        (APP, "big", "\x1bbig", "has the control character '\\x1b'"),
        (GPU, "40", "1:30", "parameters.sms: '1:30' is not an integer"),
        (GPU, "40", "40.5", "parameters.sms: 40.5 is not an integer"),
    ],
)
def test_otherwise_the_message_names_the_file_and_the_cause(name, old, new, cause):
    with pytest.raises(WarpmillError) as caught:
        read({name: CLEAN[name].replace(old, new)})
    assert str(caught.value).startswith(name) and cause in str(caught.value)


def test_another_encoding_is_named():
    with pytest.raises(WarpmillError, match="not UTF-8 or UTF-16 text; save it as UTF-8"):
        read({APP: CLEAN[APP].encode("cp1252")})


WORDS = ["two words", "it's", '"', "$HOME", "$(touch y)", "; touch x", "é{0}", "*", "", "%p"]
ECHO = """import json, os, sys
json.dump([sys.argv[1:], os.environ["WORD"], input(), open("données; 1").read()], sys.stdout)"""


@pytest.mark.parametrize("stage", ["build", pytest.param("command", marks=exhaustive)])
def test_words_and_paths_reach_the_program_unchanged_through_snakemake(study, stage):
    """The files have a byte-order mark and CRLF, and Snakemake reads the config itself too."""
    target, folder = "results/_builds/mine/build.json", "results/_builds/mine/files"
    if stage == "command":
        target, folder = "results/mine/profile.nsys-rep", "results/mine/runs/profile"
        try:
            find_nsys(None)
        except WarpmillError:
            pytest.skip("nsys is not installed")
    words = shlex.join([sys.executable, f"{AWKWARD}.py", *WORDS])
    app = {
        "command": "'true'",
        stage: f"{words} < 'my $input' > 'seen; é'",
        "environment": {"WORD": AWKWARD},
        "data": ["../../données; 1"],
    }
    for name, document in ((APP, app), (CONFIG, {"tools": {"nvbit": AWKWARD}})):
        study.write(name, "\ufeff" + yaml.dump(document, allow_unicode=True).replace("\n", "\r\n"))
    study.write(f"apps/mine/{AWKWARD}.py", ECHO)
    study.write("apps/mine/my $input", "input")
    study.write("données; 1", "data")
    study.build(target, "--configfile", CONFIG)
    seen = json.loads((study.folder / folder / "seen; é").read_text())
    assert seen == [WORDS, AWKWARD, "input", "data"]
    assert not list(study.folder.parent.rglob("[xy]"))


@pytest.mark.parametrize("name", ["config.yml", "config.yaml.txt"])
def test_a_config_under_another_name_is_not_passed_over(name):
    Path("config").mkdir()
    Path("config", name).write_text(CLEAN[CONFIG])
    with pytest.raises(WarpmillError, match=f"{name}: rename it to config.yaml"):
        Study(Path())
