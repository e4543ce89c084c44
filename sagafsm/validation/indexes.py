"""The rule about a saga's `index=`."""

import difflib
from collections.abc import Iterator

from sagafsm import limits
from sagafsm.codec import indexing
from sagafsm.codec.schema import describe_type, known_fields
from sagafsm.definition import Flaw
from sagafsm.definition.graph import Paths
from sagafsm.validation.findings import listed


def indexed_fields(paths: Paths) -> Iterator[Flaw]:
    """Each names a field of the data whose values can be stored in the clear, and compared."""
    names, kind = paths.definition.index, paths.definition.data_type
    if len(names) > limits.INDEXED_FIELDS:
        message = f"its index= names {len(names)} fields"
        yield Flaw("bad-index", message, f"keep at most {limits.INDEXED_FIELDS}", 0)
    fields = known_fields(kind) if names else {}
    if not fields:  # Another rule reports a bad class, and a definition from JSON has none.
        return
    for name in names:
        start = f"its index= names '{name}', which"
        if name not in fields:
            aliased = [each.name for each in fields.values() if each.key == name]
            close = aliased or difflib.get_close_matches(name, fields, n=1) or list(fields)
            message = f"{start} is not a field of {describe_type(kind)}"
            yield Flaw("bad-index", message, f"add it, or use {listed(close)}", 0)
        elif problem := indexing.problem_with(kind, name):
            fix = f"index a field that is not sensitive, and holds one {indexing.TYPES}"
            yield Flaw("bad-index", f"{start} {problem}", fix, 0)
