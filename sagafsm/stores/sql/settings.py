"""The SQL behind `KeepsSettings`."""

from sagafsm.stores.sql.session import Session


def read(session: Session, name: str) -> str | None:
    found = session.run("SELECT value FROM {t}settings WHERE name = ?", name)
    return found[0][0] if found else None


def with_prefix(session: Session, prefix: str) -> dict[str, str]:
    select = "SELECT name, value FROM {t}settings WHERE {position}(name, ?) = 1"
    return dict(session.run(select, prefix))


def write(session: Session, name: str, value: str, *, replace: bool) -> str:
    # Setting the old value again changes nothing, but makes the statement return it.
    winner = "excluded" if replace else "stored"
    found = session.run(
        "INSERT INTO {t}settings AS stored VALUES (?, ?) "
        f"ON CONFLICT (name) DO UPDATE SET value = {winner}.value RETURNING value",
        name,
        value,
    )
    return str(found[0][0])


def delete(session: Session, name: str) -> None:
    session.run("DELETE FROM {t}settings WHERE name = ?", name)
