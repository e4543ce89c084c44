"""Users' text, written so that Mermaid shows it as it is."""

import re

_MERMAID_SYNTAX = re.compile(
    r"""[^\w .,\x80-\U0010ffff]  # punctuation
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore that Markdown would take for emphasis
    | (?<=direction)\s  # "direction LR" is obeyed wherever it stands
    | (?<=\d)\.(?=\s|$)  # a numbered list""",
    re.VERBOSE | re.IGNORECASE,
)
# Pairs that Mermaid acts on even when escaped: a line break, maths, an icon, and its own stand-ins
# for entities. An invisible word joiner goes between them.
_MERMAID_PAIRS = re.compile(r"(?<=\\)(?=n)|(?<=\$)(?=\$)|(?<=:)(?=fa-)|(?<=ﬂ)(?=°)|(?<=¶)(?=ß)")


def mermaid_text(text: str | list[str]) -> str:
    """A line, or a list of lines, that Mermaid shows as it is, in any kind of label."""
    lines = (
        _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", _MERMAID_PAIRS.sub("\u2060", line))
        for line in ([text] if isinstance(text, str) else text)
    )
    return "<br>".join(lines).strip() or "#160;"
