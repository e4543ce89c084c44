"""Rules about the saga's data."""

import difflib
from collections.abc import Iterator

from sagafsm import codec, limits
from sagafsm.codec import indexing, schema
from sagafsm.codec.schema import describe_type, known_fields
from sagafsm.definition import Flaw
from sagafsm.definition.graph import Paths
from sagafsm.validation.field_reads import missing_fields
from sagafsm.validation.findings import listed
from sagafsm.validation.type_compatibility import sure_misfit

_USE_JSON_TYPES = (
    "use plain values, Decimal, datetime, UUID, enums, bytes or classes of those; "
    "tell a union's classes apart with a Literal field"
)


def data_fields(paths: Paths) -> Iterator[Flaw]:
    """The data is a record that survives JSON, and every `into` names a field that fits."""
    definition, kind = paths.definition, paths.definition.data_type
    if isinstance(kind, schema.DataShape):  # A definition read from JSON has no class to check.
        return
    if not codec.is_record(kind):
        what = f"its data is {describe_type(kind)}" if kind else "it names no data type"
        fix = "write Saga[YourData], with an attrs class, a dataclass or a pydantic model"
        yield Flaw("bad-data-type", what, fix, 0)
        return
    try:
        fields = codec.field_types(kind)
    except NameError as error:
        message = f"an annotation of {describe_type(kind)} cannot be found ({error})"
        yield Flaw("bad-data-type", message, "define that type at the top level of the module", 0)
        return
    writers = [each for each in definition.named.values() if each.into]
    for writer in writers:
        start = f"'{writer.name}' has into='{writer.into}'"
        if writer.into not in fields:
            message = f"{start}, which is not a field of {describe_type(kind)}"
            yield Flaw("bad-into", message, f"add it, or use {listed(list(fields))}", writer.line)
        elif problem := schema.field_problem(kind, writer.into):
            yield Flaw("bad-into", f"{start}, but {problem}", _USE_JSON_TYPES, writer.line)
        elif writer.each and schema.item_type(fields[writer.into]) is None:
            message = f"{start} and each=, which gives a list"
            yield Flaw("bad-into", message, "make the field a list or a tuple", writer.line)
    written = {writer.into for writer in writers}
    for name in fields:
        if name not in written and (problem := schema.field_problem(kind, name)):
            message = f"in the field '{name}' of {describe_type(kind)}, {problem}"
            yield Flaw("bad-data-type", message, _USE_JSON_TYPES, 0)


def index_names(paths: Paths) -> Iterator[Flaw]:
    """`index=` names fields of the data whose values can be stored in the clear, and compared."""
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


def fields_read(paths: Paths) -> Iterator[Flaw]:
    """The saga's functions read only fields that its data has."""
    definition = paths.definition
    declarations = [
        *definition.named.values(),
        *(t.compensation for t in definition.named.values()),
    ]
    for declaration in filter(None, declarations):
        for option in ("when", "send", "each", "after", "update"):
            function = getattr(declaration, option, None)
            for owner, name in missing_fields(function, definition.data_type):
                fields = list(codec.field_types(owner))
                close = difflib.get_close_matches(name, fields, n=1)
                message = (
                    f"the {option}= of '{declaration.name}' reads '{name}', which is not a field "
                    f"of {describe_type(owner)}"
                )
                fix = f"add it, or use {listed(close or fields)}" if fields else "add it"
                yield Flaw("unknown-field", message, fix, declaration.line)


def child_data(paths: Paths) -> Iterator[Flaw]:
    """A child that is sent its parent's data can read it."""
    kind = paths.definition.data_type
    for each in paths.definition.named.values():
        if not each.child or each.send or each.each:
            continue
        if problem := sure_misfit(kind, each.child.data_type):
            message = (
                f"'{each.name}' sends {describe_type(kind)} to saga '{each.child.name}', whose "
                f"data is {describe_type(each.child.data_type)}, but {problem}"
            )
            yield Flaw("child-data", message, f"give '{each.name}' a send=", each.line)


RULES = (data_fields, index_names, fields_read, child_data)
