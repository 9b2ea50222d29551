import runpy
from typing import Literal

import pytest
from pydantic import Field

from warpmill._core.errors import WarpmillError
from warpmill.models.base import Integer, Model, Null, Number, Several
from warpmill.sources import PROJECT

GENERATOR = runpy.run_path(str(PROJECT / "docs" / "generate.py"))


class Cache(Model):
    ways: Integer = Field(4, ge=1, le=64, description="Lines in a set.")
    policy: Literal["lru", "fifo"] = Field("lru", description="Which line goes.")


class Chip(Model):
    clock: Number = Field(gt=0, description="In MHz.")
    sms: Integer | None = Field(None, ge=1, description="Multiprocessors.")
    names: Several[str] = Field((), description="What it is called.")
    cache: Cache = Field(default_factory=Cache)


def test_text_becomes_the_fields_type():
    chip = Chip.read(
        {"clock": "1.10", "sms": "010", "names": "off", "cache": {"ways": "0x10"}}, "chip.yaml"
    )
    assert chip == Chip(clock=1.1, sms=10, names=("off",), cache=Cache(ways=16))


def test_null_is_no_value_after_a_key_and_a_word_in_a_list():
    chip = Chip.read({"clock": 1, "cache": Null(""), "names": [Null("null")]}, "chip.yaml")
    assert (chip.cache.ways, chip.names) == (4, ("null",))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"clock": None}, "clock: it is required"),
        ({"clock": "nan"}, "clock: 'nan' is not a number"),
        ({"clock": "0"}, "clock: 0 must be more than 0 (In MHz)"),
        ({"sms": True}, "sms: True is not an integer"),
        ({"sms": "1.5"}, "sms: 1.5 is not an integer"),
        ({"sms": "0"}, "sms: 0 is less than the minimum of 1 (Multiprocessors)"),
        ({"sms=4": "0"}, "unknown key 'sms=4'; write 'sms: ', with a colon and then a space"),
        ({"cache": {"way": 1}}, "cache: unknown key 'way'; did you mean ways?"),
        ({"cache": {"policy": "lur"}}, "cache.policy: unknown value 'lur'; did you mean lru?"),
        ({"cache": ["a"]}, "cache: ['a'] is not a section of keys"),
        (
            {"cache": {"ways": 65}},
            "cache.ways: 65 is greater than the maximum of 64 (Lines in a set)",
        ),
    ],
)
def test_a_fault_is_one_line(keys, message):
    with pytest.raises(WarpmillError) as caught:
        Chip.read({"clock": 1, **keys}, "chip.yaml")
    assert str(caught.value) == f"chip.yaml: {message}"


def test_the_schema_and_the_table_show_what_the_fields_declare():
    model = f"{__name__}.Chip"
    schema = GENERATOR["schema_of"](model)
    assert schema["$defs"]["Cache"]["properties"]["ways"]["maximum"] == 64
    assert "'minimum': 1" in str(schema["properties"]["sms"])
    assert GENERATOR["table"](model, "-clock", "-names").splitlines()[2:] == [
        "| `sms` |  | Multiprocessors. |",
        "| `cache.ways` | `4` | Lines in a set. |",
        "| `cache.policy` | `lru` | Which line goes. One of `lru`, `fifo`. |",
    ]


def test_generated_files_are_up_to_date():
    files = GENERATOR["generated_files"]()
    stale = [path.name for path, text in files.items() if path.read_text("utf-8") != text]
    assert not stale, "run `make reference`"
