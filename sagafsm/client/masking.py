"""Hides sensitive data from those who read a store with a command or the console.

A sensitive field is masked in an instance's data. Its value may also be quoted in an error's text,
a note or a dead letter, where it cannot be found, so for such a saga those are hidden whole.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import msgspec
from msgspec.structs import replace

from sagafsm.client.definitions import decoded
from sagafsm.client.inspection import Inspection
from sagafsm.codec import sensitive
from sagafsm.codec.sensitive import EVERY, Path
from sagafsm.codec.shapes import DataShape, shape_of
from sagafsm.definition import Definition
from sagafsm.errors import DefinitionError
from sagafsm.messages import Cause
from sagafsm.storage import rows
from sagafsm.storage.keyed import KeyedStore
from sagafsm.storage.keyring import VARIABLE
from sagafsm.storage.settings import prepare_beside, set_beside
from sagafsm.stores.editions import KeepsEditions
from sagafsm.stores.protocol import DeadLetter, Row, Store
from sagafsm.stores.settings import KeepsSettings
from sagafsm.views import Event, Instance

HIDDEN = "(hidden; see it with --reveal)"
_WHOLE: frozenset[Path] = frozenset([()])
_REQUESTS_WITHOUT_DATA = ("cancel", "retry", "abandon")
"""A refusal of any other request can quote its payload, or the instance's data."""


def sensitive_fields(definition: Definition) -> list[str]:
    """The sensitive fields of a saga and its children, as `saga.field`."""
    return [
        ".".join((each.name, *path))
        for each in definition.family()
        for path in sensitive.paths_of(each.data_type)
    ]


def refuse_plaintext(definition: Definition, store: KeyedStore) -> None:
    """Raise if this store would keep a sensitive field in the clear."""
    if store.encrypts or getattr(store, "name", None) == ":memory:":
        return
    if fields := sensitive_fields(definition):
        raise DefinitionError(
            f"Saga '{definition.name}' has the sensitive field {fields[0]}, which would be stored "
            f"in the clear. Fix: make a key with `sagafsm keygen`, and give it in {VARIABLE} or "
            "encryption_keys=. If clear text is meant, pass allow_plaintext=True "
            "(--allow-plaintext)."
        )


def prepare_to_record(store: KeyedStore, definition: Definition, connection: object) -> None:
    """Make sure that `record_paths` can follow a start on the caller's connection."""
    if definition.name in _marks([definition]):
        prepare_beside(store.inner, connection, "a saga with a sensitive field")


def record_paths(store: KeyedStore, definition: Definition, connection: object) -> bool:
    """Tell readers what to mask in a saga that no runner may have registered yet.

    True if the store had it already, so that the caller need not come again.
    """
    inner, paths = store.inner, _marks([definition]).get(definition.name)
    if paths is None or not isinstance(inner, KeepsSettings):
        return True
    recorded = _recorded_paths(inner, definition.name)
    if recorded is not None and paths <= recorded:
        return True
    text = rows.text(sorted(paths.union(recorded or ())))
    set_beside(inner, f"sensitive:{definition.name}", text, connection)
    return False


def _recorded_paths(store: KeepsSettings, saga: str) -> set[Path] | None:
    text = store.setting(f"sensitive:{saga}")
    return None if text is None else msgspec.json.decode(text, type=set[Path])


def _shape_without_keys(definition: Definition) -> DataShape | None:
    """The data's shape, if 0.1.0 stored it. That has the fields' names, but not their JSON keys."""
    kind = definition.data_type
    return kind if isinstance(kind, DataShape) and kind.details is None else None


def _own_paths(definition: Definition) -> Iterable[Path]:
    if shape := _shape_without_keys(definition):
        return sensitive.paths_by_type_name(shape)
    return sensitive.paths_of(definition.data_type)


def _marks(definitions: Iterable[Definition]) -> dict[str, set[Path]]:
    """The paths to mask, for each saga that is sensitive or shares a family with one that is.

    A mark in any version or edition holds for all, because they may be about the same value.
    """
    family = [member for each in definitions for member in each.family()]
    marks: dict[str, set[Path]] = {}
    for each in family:
        if own := _own_paths(each):
            marks.setdefault(each.name, set()).update(own)
    # Each round carries the marks one generation further.
    for _ in range(len({each.name for each in family}) if marks else 0):
        for parent in family:
            for saga, paths in list(_shared_with_children(parent, marks)):
                marks.setdefault(saga, set()).update(paths)
    return marks


def _shared_with_children(
    parent: Definition, marks: dict[str, set[Path]]
) -> Iterator[tuple[str, Iterable[Path]]]:
    """A child gets its parent's data or a payload, and its own data may go into a field."""
    for transition in parent.named.values():
        child = transition.child
        if child is None or not {parent.name, child.name} & marks.keys():
            continue
        of_parent, of_child = marks.get(parent.name, set()), marks.get(child.name, set())
        gets_the_data = transition.send is None and transition.each is None
        yield parent.name, of_child if gets_the_data else ()
        if gets_the_data:
            yield child.name, of_parent
        else:  # Only the child's own marks can say where in a payload the parent's secrets are.
            yield child.name, _WHOLE if of_parent and not _own_paths(child) else ()
        if transition.into:
            details = shape_of(parent.data_type).details or {}
            key = details.get(transition.into, {}).get("key", transition.into)
            field = (key, EVERY) if transition.each else (key,)
            yield parent.name, [(*field, *path) for path in _own_paths(child)]


class Masks:
    """What a reader may see of a store as it stands now. With `reveal`, that is everything."""

    def __init__(self, store: Store, *, reveal: bool, also: Iterable[Definition] = ()) -> None:
        """`also` has definitions that the store may not have yet."""
        self._store, self._reveal, self._also = store, reveal, also
        self._by_saga: dict[str, frozenset[Path] | None] = {}

    @functools.cached_property
    def _definitions(self) -> list[Definition]:
        texts = list(self._store.definitions().values())
        if isinstance(self._store, KeepsEditions):
            texts += [edition.body for edition in self._store.editions()]
        return [*map(decoded, set(texts)), *self._also]

    @functools.cached_property
    def _marks(self) -> dict[str, set[Path]]:
        return _marks(self._definitions)

    def _paths(self, saga: str) -> frozenset[Path] | None:
        """None if nothing of this saga is hidden."""
        if self._reveal:
            return None
        if saga not in self._by_saga:
            found = [self._marks.get(saga)]
            if isinstance(self._store, KeepsSettings):
                found.append(_recorded_paths(self._store, saga))
            elif all(each.name != saga for each in self._definitions):
                found.append(set(_WHOLE))  # Nothing says what is sensitive, so anything may be.
            known = [each for each in found if each is not None]
            self._by_saga[saga] = frozenset().union(*known) if known else None
        return self._by_saga[saga]

    def hides(self, saga: str) -> bool:
        return self._paths(saga) is not None

    def data_text(self, row: Row) -> str:
        return self._masked(row.saga, row.version, rows.data_text(row))

    def _masked(self, saga: str, version: int, data: str) -> str:
        if (paths := self._paths(saga)) is None:
            return data
        return sensitive.masked(data, paths.union(self._possible_aliases(saga, version, data)))

    def _possible_aliases(self, saga: str, version: int, data: str) -> list[Path]:
        """The keys under which a secret may be, if only 0.1.0 has described this version."""
        own = [each for each in self._definitions if (each.name, each.version) == (saga, version)]
        shapes = [shape for each in own if (shape := _shape_without_keys(each))]
        if len(shapes) < len(own) or not any(map(_own_paths, own)) or not data.startswith("{"):
            return []
        keys = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        return [(key,) for key in keys if all(key not in shape.fields for shape in shapes)]

    def instance(self, instance: Instance[Any]) -> Instance[Any]:
        """Its data must be plain JSON values."""
        if not self.hides(instance.saga):
            return instance
        data = self._masked(instance.saga, instance.version, rows.text(instance.data))
        return attrs.evolve(
            instance,
            data=msgspec.json.decode(data),
            cause=_cause(instance.cause, instance.id),
            stuck=_cause(instance.stuck, instance.id),
        )

    def event(self, event: Event) -> Event:
        if not self.hides(event.saga):
            return event
        return attrs.evolve(event, details=_details(event.details, event.id))

    def inspection(self, found: Inspection) -> Inspection:
        saga, id = found.instance.saga, found.instance.id
        if not self.hides(saga):
            return found
        return attrs.evolve(
            found,
            instance=self.instance(found.instance),
            calls=[
                attrs.evolve(
                    each,
                    last_error=_cause(each.last_error, id),
                    progress=None if each.progress is None else HIDDEN,
                )
                for each in found.calls
            ],
            requests=[
                attrs.evolve(each, reason=self.refusal(saga, each.kind, each.reason))
                for each in found.requests
            ],
            history=[self.event(each) for each in found.history],
        )

    def refusal(self, saga: str, kind: str, reason: str | None) -> str | None:
        """The reason in the verdict on a request of this kind."""
        may_quote = reason and kind not in _REQUESTS_WITHOUT_DATA
        return HIDDEN if may_quote and self.hides(saga) else reason

    def dead_letters(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        """A letter that has no instance could be for any saga, so any sensitive one hides it.

        So could one that is older than its instance, because a purged id can be used again.
        """
        if self._reveal or not letters:
            return letters
        ids = {each.instance for each in letters if each.instance}
        by_id: dict[str | None, Row] = {row.id: row for row in self._store.rows(ids)}
        return [
            replace(each, reason=HIDDEN, body=HIDDEN)
            if self._hides_letter(each, by_id.get(each.instance))
            else each
            for each in letters
        ]

    def _hides_letter(self, letter: DeadLetter, row: Row | None) -> bool:
        if row and self.hides(row.saga):
            return True
        return (row is None or letter.at < row.created) and bool(self._marks)


def _cause(cause: Cause | None, id: str) -> Cause | None:
    return cause and replace(cause, details=_details(cause.details, id))


def _details(details: object, id: str) -> object:
    """The id of a stuck child stays, because the operator has to go there next."""
    is_a_childs_id = isinstance(details, str) and re.fullmatch(rf"{re.escape(id)}#\S+", details)
    return details if details is None or is_a_childs_id else HIDDEN
