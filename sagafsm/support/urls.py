"""Keeps the secrets in URLs out of logs and errors."""

import re
from urllib.parse import unquote

# This matches up to the last @, because a password may hold an unescaped /, ? or @.
_USER = re.compile(r"(?<=://)(.*)@", re.DOTALL)
_IN_QUERY = re.compile(r"(?i)(?:password|token|key|secret)=(.+?)(?=&\w+=|$)", re.DOTALL)
_PLACE = re.compile(r"(?<=[?&])(?:host|hostaddr|port|dbname|service|schema)=[^&]*")


def public(url: str) -> str:
    """The URL without its user, password and query."""
    user = _USER.search(url)
    if user and re.search(r"[?#]|password=", user[1]):  # That @ may be inside a secret.
        return url[: user.start()] + "..."
    return re.split(r"[?#;\s]", _USER.sub("", url).strip())[0]


def locating(url: str) -> str:
    """A valid PostgreSQL URL made `public`, with the parameters that say which store it is."""
    place = "&".join(_PLACE.findall(url))
    return f"{public(url)}?{place}" if place else public(url)


def scrubbed(message: str, url: str) -> str:
    """A driver's message without anything secret from the URL that it was given."""
    user = _USER.search(url)
    password = user[1].partition(":")[2] if user else ""
    secrets = [password, *_IN_QUERY.findall(url)]
    # A driver may split a secret at any of these, and quote one piece.
    secrets += [piece for secret in secrets for piece in re.split(r"[/@?#:%,&=\[\]\s]", secret)]
    message = message.replace(url, public(url))
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", message)
    return message
