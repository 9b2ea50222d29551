import pytest

from warpmill._core.errors import WarpmillError
from warpmill.traces import list_trace_folder


def names_in(folder, files, **lists):
    folder.mkdir(exist_ok=True)
    for name in files.split():
        (folder / name).touch()
    for name, text in lists.items():
        (folder / name.replace("_g", ".g")).write_text(text, newline="")
    return [path.name for path in list_trace_folder(folder)]


def test_the_grouped_list_decides_and_finds_twins(tmp_path):
    assert names_in(
        tmp_path,
        "kernel-1.traceg.xz kernel-1.trace kernel-2.traceg kernel-3.traceg kernel-4.trace.xz",
        kernelslist="kernel-1.trace\nkernel-2.trace\n",
        kernelslist_g="\ufeffMemcpyHtoD,0x7f00,8\r\n/old/kernel-3.traceg.xz\r\n\r\n"
        "kernel-1.traceg \r\nkernel-4.traceg",
    ) == ["kernel-3.traceg", "kernel-1.traceg.xz", "kernel-4.trace.xz"]


def test_each_context_is_listed_once(tmp_path):
    assert names_in(
        tmp_path,
        "kernel-1-ctx_0xb.traceg kernel-1-ctx_0xb.trace kernel-1-ctx_0xa.trace",
        kernelslist_g="kernel-1-ctx_0xb.traceg\n",
        kernelslist_ctx_0xa="kernel-1-ctx_0xa.trace\n",
        kernelslist_ctx_0xb="kernel-1-ctx_0xb.trace\n",
    ) == ["kernel-1-ctx_0xb.traceg", "kernel-1-ctx_0xa.trace"]


def test_with_no_list_the_ids_decide(tmp_path):
    files = "kernel-10.trace kernel-9.trace.xz kernel-9.traceg stats.csv"
    assert names_in(tmp_path / "traces", files) == ["kernel-9.traceg", "kernel-10.trace"]
    assert list_trace_folder(tmp_path) == list_trace_folder(tmp_path / "traces")


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(WarpmillError, match="absent: No such file"):
        list_trace_folder(tmp_path / "absent")
    with pytest.raises(WarpmillError, match="no kernel is listed"):
        names_in(tmp_path, "", kernelslist_g="")
    with pytest.raises(WarpmillError, match=r"kernelslist\.g, line 2: kernel-2\.tra is listed but"):
        names_in(tmp_path, "kernel-1.traceg", kernelslist_g="kernel-1.traceg\nkernel-2.tra")


def test_lines_that_name_no_kernel_are_passed_over(tmp_path):
    listing = "cudaMalloc,0x7f00,4096\nkernel-2.traceg\n#kernel-1.traceg\nmine.wmt\ncudaFree,0x7f00"
    files = "kernel-1.traceg kernel-2.traceg mine.wmt"
    assert names_in(tmp_path, files, kernelslist_g=listing) == ["kernel-2.traceg", "mine.wmt"]
