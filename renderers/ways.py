"""Says less: the ways between the same two boxes share one arrow, and signals one "on signal"."""

from . import words
from .model import Arrow, ArrowRole, Box, Diagram, Key


class Ways:
    """Adds arrows to a diagram. They have no text until `write_labels` is called."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram
        self._shared: dict[tuple[Box, Box, ArrowRole], Arrow] = {}
        self._signals: dict[Arrow, list[str]] = {}
        self._texts: dict[Arrow, dict[tuple[str, ...], None]] = {}

    def add(
        self,
        key: Key,
        source: Box,
        target: Box,
        role: ArrowRole,
        lines: list[str],
        *,
        signal: str | None = None,
        alone: bool = False,
    ) -> Arrow:
        """Add a way that is taken on a `signal`, or else as its `lines` say.

        All loops on a box share one arrow. So do other ways of one role, unless they go `alone`.
        """
        shared = {} if alone else self._shared
        arrow = source.loop if source is target else shared.get((source, target, role))
        if arrow is None:
            arrow = shared[source, target, role] = self._diagram.arrow(
                key, source, target, role, []
            )
            self._signals[arrow], self._texts[arrow] = [], {}
        self._diagram.arrow_of[key] = arrow
        if source is target:
            source.loop = arrow
        if signal:
            self._signals[arrow].append(signal)
        elif lines:
            self._texts[arrow][tuple(lines)] = None
        return arrow

    def write_labels(self) -> None:
        for arrow, texts in self._texts.items():
            # The signals come last, or a timer after them would read as one more signal.
            for first, *rest in filter(None, [*texts, words.on_signal(self._signals[arrow])]):
                arrow.lines += [f"or {first}" if arrow.lines else first, *rest]
