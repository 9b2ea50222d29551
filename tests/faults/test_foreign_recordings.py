"""A recording may come from anyone. These have true hashes in their manifests, and bad contents."""

import io
import json
import lzma
import os
import random
import shutil
from contextlib import suppress

import pytest

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_file
from warpmill._core.log import logger
from warpmill.simulators import get_simulator
from warpmill.sources import PROJECT
from warpmill.store import Store
from warpmill.study.gpus import load_gpu
from warpmill.study.recordings import INDEX, LAUNCHES, MANIFEST, unpacking
from warpmill.study.recordings.unpacking import Recording
from warpmill.study.yaml_files import read_yaml
from warpmill.traces import open_trace
from warpmill.traces.wmt.frames import FrameReader, FrameWriter, Kind

PACK = "traces-0.wmt.xz"


class Forgery:
    def __init__(self, root):
        self.root, self.study = root, root / "study"
        self.folder = shutil.copytree(PROJECT / "apps/heat/recording/default", root / "recording")
        self.index = json.loads(self.content(INDEX))

    def content(self, name):
        return lzma.decompress((self.folder / name).read_bytes())

    def put(self, name, content, packed=False):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (self.folder / name).write_bytes(content if packed else lzma.compress(content, preset=0))
        self.amend("files", {name: hash_file(self.folder / name)})

    def amend(self, key, changes):
        manifest = read_json(self.folder / MANIFEST)
        write_json(self.folder / MANIFEST, manifest | {key: manifest[key] | changes})

    def open(self, launches=range(11)):
        """As the workflow does. Whatever comes of it, only the study's folder may change."""
        before = self._outside()
        try:
            recording = Recording(self.folder)
            recording.extract(LAUNCHES, self.study / "launches.csv")
            return recording.unpack_traces(launches, Store(self.study))
        finally:
            assert self._outside() == before

    def _outside(self):
        paths = (path for path in self.root.rglob("*") if not path.is_relative_to(self.study))
        return {path: path.lstat().st_mtime_ns for path in paths}


@pytest.fixture
def forgery(tmp_path):
    return Forgery(tmp_path)


@pytest.mark.parametrize("name", ["../x.xz", "{root}/x.xz", "a/../../x.xz", "..", "x.xz\n", "x\0"])
def test_no_name_leads_out_of_the_folder(forgery, name):
    name = name.format(root=forgery.root)
    shutil.copy(forgery.folder / PACK, forgery.root / "x.xz")
    forgery.put(INDEX, forgery.index | {"packs": {name: forgery.index["packs"][PACK]}})
    with pytest.raises(WarpmillError, match="the recording lacks"):
        forgery.open()
    forgery.amend("files", {name: hash_file(forgery.folder / PACK)})
    with pytest.raises(WarpmillError, match="is not a file of the recording"):
        forgery.open()


@pytest.mark.parametrize(
    "contents", [["../../../../../x"], ["../" * 21 + "x"], {"a" * 64: 1}, [7], None], ids=repr
)
def test_nor_does_a_digest(forgery, contents):
    forgery.put(INDEX, {"packs": {PACK: contents}, "launches": {"0": 0}})
    with pytest.raises(WarpmillError, match=r"index\.json\.xz: damaged"):
        forgery.open([0])


def test_a_trace_cannot_take_anothers_place_in_the_store(forgery):
    digests = forgery.index["packs"][PACK]
    forgery.put(INDEX, forgery.index | {"packs": {PACK: digests[::-1]}})
    with pytest.raises(WarpmillError, match="does not hold the traces that the index lists"):
        forgery.open()
    assert not Store(forgery.study).trace_path(digests[-1]).exists()


@pytest.mark.parametrize("name", [MANIFEST, LAUNCHES])
def test_a_pipe_in_place_of_a_file_is_not_waited_for(forgery, name):
    (forgery.folder / name).unlink()
    os.mkfifo(forgery.folder / name)
    with pytest.raises(WarpmillError, match=name):
        forgery.open()


@pytest.mark.parametrize("gpus", [None, "H100", [{}]])
def test_facts_of_the_wrong_kind_are_refused(forgery, gpus):
    forgery.amend("profile", {"gpus": gpus})
    with pytest.raises(WarpmillError, match=r"profile\.gpus is missing or damaged"):
        forgery.open()


def test_a_file_is_refused_by_its_stated_size_and_held_to_it(forgery, monkeypatch):
    size = len(forgery.content(LAUNCHES))
    monkeypatch.setattr(unpacking, "MAX_TABLE_BYTES", size)
    assert len(forgery.open()) == 11
    monkeypatch.setattr(unpacking, "MAX_TABLE_BYTES", 1 << 20)
    large = lzma.compress(bytes((1 << 20) + 1), preset=0)
    forgery.put(LAUNCHES, large, packed=True)
    with pytest.raises(WarpmillError, match="unpacked, it is larger than the limit of 1 MiB"):
        forgery.open()
    # The index at the end now speaks for the second of two streams alone.
    forgery.put(LAUNCHES, large + lzma.compress(b"small"), packed=True)
    with pytest.raises(WarpmillError, match="holds more than its index says"):
        forgery.open()
    assert (forgery.study / "launches.csv").stat().st_size == size


def test_its_app_file_builds_no_object_and_its_names_steer_no_terminal(tmp_path, capsys):
    (tmp_path / "app.yaml").write_text(f"command: !!python/object/apply:os.mkdir ['{tmp_path}/x']")
    for as_typed in (False, True):
        with pytest.raises(WarpmillError, match="could not determine a constructor"):
            read_yaml(tmp_path / "app.yaml", as_typed)
    assert not (tmp_path / "x").exists()
    logger.info("made on \x1b]0;H100\x07")
    assert capsys.readouterr().err == "warpmill: made on \\x1b]0;H100\\x07\n"


def frames_of(path):
    with path.open("rb") as stream:
        reader = FrameReader(stream, "")
        while (frame := reader.next())[0] != Kind.INDEX:
            yield frame


def simulate_forged(forgery, frames):
    stream = io.BytesIO()
    writer = FrameWriter(stream, compress=False)
    for frame in frames:
        writer.write(*frame)
    forgery.put(INDEX, {"packs": {PACK: [writer.finish()]}, "launches": {"0": 0}})
    forgery.put(PACK, stream.getvalue())
    with open_trace(Store(forgery.study).record_path(forgery.open([0])[0])) as trace:
        return get_simulator("builtin").simulate(trace, load_gpu("QV100"))


@pytest.fixture
def frames(forgery):
    return list(frames_of(Store(forgery.study).record_path(forgery.open([5])[5])))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"block":[', b'"block":[-', "impossible block"),
        (b'"grid":[', b'"grid":[1,', "not three dimensions"),
        (b'"registers":', b'"registers":999', "impossible registers"),
        (b'"repairs":{', b'"repairs":{"a":"b"', "a repair's count is of the wrong kind"),
        (b'"opcode":[', b'"opcode":[7,', "opcode is of the wrong kind"),
        (b'"width":[', b'"width":[-1,', "width is out of range"),
    ],
)
def test_a_header_or_an_instruction_that_cannot_be_is_refused(forgery, frames, old, new, cause):
    with pytest.raises(WarpmillError, match=cause):
        simulate_forged(forgery, [(kind, content.replace(old, new)) for kind, content in frames])


def test_a_trace_with_true_checksums_and_any_content_is_simulated_or_refused(forgery, frames):
    """The compiled code runs with its bounds checks on, so a stray index would raise."""
    chance, simulated, trials = random.Random(1), 0, 40
    for _ in range(trials):
        forged = [(kind, bytearray(content)) for kind, content in frames]
        _, content = chance.choice(forged)
        content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        with suppress(WarpmillError):
            simulate_forged(forgery, forged)
            simulated += 1
    assert 0 < simulated < trials
