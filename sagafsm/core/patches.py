"""Keeps a large value as its differences from an earlier one.

A loop that changes one field of large data would otherwise keep a whole copy for every turn, in
memory and in the journal. A patch's base is always a whole text, so reading it takes one step.
"""

from sagafsm.core.records import INPUT, Patch, ValueIndex

SMALLEST = 2000
"""A shorter text is not worth a patch."""
_ANCHOR = 32
"""A copy from the base begins where so many characters are found there."""
_MOST_PIECES = 100


class Values(dict[ValueIndex, str]):
    """Gives the text of any value by its index. Only the whole texts are its items."""

    __slots__ = ("patches",)

    def __init__(self, input: str) -> None:
        self[INPUT] = input
        self.patches: dict[ValueIndex, Patch] = {}

    def __missing__(self, index: ValueIndex) -> str:
        patch = self.patches[index]
        base = self[patch.base]
        return "".join(
            piece if isinstance(piece, str) else base[piece[0] : piece[1]] for piece in patch.pieces
        )

    def add(self, index: ValueIndex, value: str | Patch) -> int:
        """Add a value as it is stored, and return roughly how many bytes that takes."""
        if index in self or index in self.patches:
            return 0
        if isinstance(value, str):
            self[index] = value
        else:
            self.patches[index] = value
        return size_of(value)

    def as_stored(self, index: ValueIndex) -> dict[ValueIndex, str | Patch]:
        """A value, with its base if it is a patch."""
        if patch := self.patches.get(index):
            return {patch.base: self[patch.base], index: patch}
        return {index: self[index]}

    def shortest_form(self, text: str, like: ValueIndex) -> str | Patch:
        """The text as a patch, if it is nearly the value `like` or a large part of that."""
        base = self.patches[like].base if like in self.patches else like
        # To search a large base for each of many small items would take quadratic time.
        pieces = _pieces(self[base], text) if len(text) > len(self[base]) // 4 else None
        return Patch(base, pieces) if pieces else text


def size_of(value: str | Patch) -> int:
    if isinstance(value, str):
        return len(value)
    return sum(len(piece) if isinstance(piece, str) else 16 for piece in value.pieces)


def _pieces(base: str, text: str) -> list[str | tuple[int, int]] | None:
    """None if more than a quarter of the text is new, or its changes are too scattered."""
    pieces: list[str | tuple[int, int]] = []
    done = position = 0  # How far the text is covered, and where the last copy ended in the base.
    stride, allowance = _ANCHOR, len(text) // 4
    while done < len(text):
        anchor = text[done : done + _ANCHOR]
        if (start := base.find(anchor, position)) >= 0:
            length = _common_length(base, start, text, done)
            done, position, stride = done + length, start + length, _ANCHOR
            pieces.append((start, position))
        else:  # Each miss searches the base, so the stride doubles to keep the misses few.
            pieces.append(new := text[done : done + stride])
            done, allowance, stride = done + len(new), allowance - len(new), 2 * stride
        if allowance < 0 or len(pieces) > _MOST_PIECES:
            return None
    return pieces


def _common_length(base: str, start: int, text: str, at: int) -> int:
    """For how many characters the base from `start` equals the text from `at`."""
    length, stride = 0, len(text) - at
    while stride:
        part = text[at + length : at + length + stride]
        if part and base.startswith(part, start + length):
            length += len(part)
        else:
            stride //= 2
    return length
