"""Keeps the secrets in URLs out of logs and errors."""

import re
from urllib.parse import unquote

# Greedy up to the last @, because a password may hold an unescaped /, ? or @.
_USER = re.compile(r"(?<=://)(.*)@", re.DOTALL)


def public(url: str) -> str:
    """The URL without its user, password and query."""
    return re.split(r"[?#]", _USER.sub("", url))[0]


def scrubbed(message: str, url: str) -> str:
    """A driver's message without anything secret from the URL that it was given."""
    user = _USER.search(url)
    password = user[1].partition(":")[2] if user else ""
    secrets = (
        [password, *re.split(r"[/@?#:%]", password)]
        if re.search(r"[/@?#:%]", password)
        else [password]
    )
    secrets += re.findall(r"(?i)(?:password|token|key|secret)=([^&]+)", url)
    message = message.replace(url, public(url))
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", message)
    return message
