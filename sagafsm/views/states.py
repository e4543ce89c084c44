"""The name of a state, in a form by which `S.paid` can tell it from another saga's `paid`.

It must be exactly a `str`, because msgspec, YAML and database drivers refuse a subclass. So each
saga has a string object of its own for each state, and is recognised by that object's identity.
"""

_MOST_STATES = 100_000
"""An observer takes names from outside. Past this many, they are compared as plain names."""

_names: dict[tuple[str, str], str] = {}
_sagas: dict[int, tuple[str, str]] = {}
"""By a name's `id`, its saga and the name, which is kept so that no other object gets that `id`."""


def state_of(saga: str, name: str) -> str:
    """A string that equals `name`."""
    if own := _names.get((saga, name)):
        return own
    if not name or len(_names) >= _MOST_STATES:
        return name
    own = "".join([name, ""])  # Joining two strings makes a new object.
    _sagas[id(own)] = saga, own
    return _names.setdefault((saga, name), own)


def saga_of(state: str) -> str | None:
    """The saga that `state_of` made this string for, or None for any other string."""
    saga, _ = _sagas.get(id(state), (None, None))
    return saga
