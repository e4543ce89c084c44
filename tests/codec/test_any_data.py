"""Generated data is carried exactly or refused, and what a release stored still reads."""

import json
from pathlib import Path

import attrs
import pytest

from sagafsm import BadData, codec
from sagafsm.codec import loading, read, schema
from tests.codec.generated import case, exactly

CORPUS = sorted((Path(__file__).parent / "corpus").glob("*.jsonl"))


def stored(value):
    """The text that a start would store, or None if `check` or `start` refuses."""
    try:
        return (
            None if schema.round_trip_problem(type(value)) else codec.as_input(value, type(value))
        )
    except BadData:
        return None


def test_data_is_carried_exactly_or_refused():
    refused = 0
    for seed in range(400):
        value, is_carriable = case(seed)
        kind, text, wanted = type(value), stored(value), exactly(value)
        if text is None:
            assert not is_carriable, seed
            refused += 1
            continue
        assert exactly(codec.restore(text, kind)) == wanted, seed
        assert exactly(read.reader(kind, read.STRICT)(loading.load(text))) == wanted, seed
        sent = codec.decode(codec.without_zones(text), kind)
        assert exactly(sent, zones=False) == exactly(value, zones=False), seed
        assert codec.with_defaults(text, kind) is text, seed
        assert exactly(codec.restore(codec.as_input(loading.load(text), kind), kind)) == wanted, (
            seed
        )
    assert refused


def test_a_field_can_be_set_to_its_own_value_beside_an_unknown_one():
    for seed in range(400, 600):
        value, _ = case(seed)
        if (text := stored(value)) is None:
            continue
        kind, plain = type(value), loading.load(text) | {"added": [1]}
        newer = codec.encode(plain, with_zones=True)
        own = codec.encode(plain[codec.stored_name(kind, "a")], with_zones=True)
        assert codec.with_field(newer, kind, "a", own, strict=True) == newer, seed
        assert codec.same_input(newer, value, kind), seed


@pytest.mark.parametrize("file", CORPUS, ids=lambda file: file.stem)
def test_what_a_release_stored_reads_the_same_and_is_spelt_the_same(file):
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    assert len(lines) > 100
    for line in lines:
        value, _ = case(seed := line["seed"])
        kind, text = type(value), line["text"]
        wanted = line.get("read", exactly(value, zones=False))
        assert exactly(codec.restore(text, kind), zones=False) == wanted, seed
        assert codec.with_defaults(text, kind) is text, seed
        if "read" not in line:
            assert codec.encode(value) == text, seed
            assert codec.same_input(text, value, kind), seed
        shape = schema.shape_of(kind)
        assert schema.narrowings(codec.structure(line["shape"], schema.DataShape), shape) == [], (
            seed
        )
        assert codec.structure(attrs.asdict(shape), schema.DataShape) == shape, seed
