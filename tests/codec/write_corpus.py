"""Prints what this version stores for the generated cases that it carries.

At a release: python tests/codec/write_corpus.py > tests/codec/corpus/VERSION.jsonl
"""

import json

import attrs
from generated import case, exactly

from sagafsm import BadData, codec
from sagafsm.codec.schema import round_trip_problem, shape_of

for seed in range(300):
    value, _ = case(seed)
    kind = type(value)
    try:
        text = codec.encode(value)
        codec.require_stable(value, text, kind)
        back = codec.decode(text, kind)
    except BadData:
        continue
    if not round_trip_problem(kind):
        line = {"seed": seed, "text": text, "shape": attrs.asdict(shape_of(kind))}
        if (read := exactly(back, zones=False)) != exactly(value, zones=False):
            line["read"] = read
        print(json.dumps(line))
