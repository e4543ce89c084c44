"""The SQL behind `KeepsEditions`, and for the latest definition of each version."""

from collections.abc import Collection

from sagafsm.stores.editions import Edition, fingerprint_of
from sagafsm.stores.protocol import SagaKey
from sagafsm.stores.sql.session import Session


def save_latest(session: Session, saga: SagaKey, text: str) -> None:
    session.run(
        "INSERT INTO {t}definitions VALUES (?, ?, ?) "
        "ON CONFLICT (saga, version) DO UPDATE SET latest_body = excluded.latest_body",
        *saga,
        text,
    )


def latest(session: Session) -> dict[SagaKey, str]:
    found = session.run("SELECT saga, version, latest_body FROM {t}definitions")
    return {(saga, version): body for saga, version, body in found}


def read(session: Session, known: Collection[str]) -> list[Edition]:
    found = session.run(
        "SELECT saga, version, fingerprint, CASE WHEN fingerprint {in} THEN '' ELSE body END, "
        "live_until FROM {t}editions ORDER BY number",
        list(known),
    )
    return [
        edition_of(saga, version, body, live_until, known)
        if fingerprint is None
        else Edition(saga, version, fingerprint, body, live_until)
        for saga, version, fingerprint, body, live_until in found
    ]


def edition_of(
    saga: str, version: int, body: str, live_until: float, known: Collection[str]
) -> Edition:
    """The edition for a definition that was stored without a fingerprint."""
    fingerprint = fingerprint_of(body)
    return Edition(saga, version, fingerprint, "" if fingerprint in known else body, live_until)


def add(session: Session, edition: Edition) -> None:
    _add_fingerprints(session)
    session.run(
        "INSERT INTO {t}editions AS stored (saga, version, fingerprint, live_until, body) "
        "VALUES (?, ?, ?, ?, ?) ON CONFLICT (fingerprint) DO UPDATE "
        "SET live_until = excluded.live_until WHERE stored.live_until < excluded.live_until",
        edition.saga,
        edition.version,
        edition.fingerprint,
        edition.live_until,
        edition.body,
    )


def renew(session: Session, fingerprints: Collection[str], until: float) -> None:
    _add_fingerprints(session)
    # A locked row is being renewed by another runner, whose connection may have gone silent.
    session.run(
        "UPDATE {t}editions SET live_until = ? WHERE number IN (SELECT number FROM {t}editions "
        "WHERE fingerprint {in} AND live_until < ? {skip})",
        until,
        list(fingerprints),
        until,
    )


def _add_fingerprints(session: Session) -> None:
    """Give the editions that the upgrade copied their fingerprints."""
    found = session.run(
        "SELECT number, body FROM {t}editions WHERE fingerprint IS NULL ORDER BY number {lock}"
    )
    session.many(
        "UPDATE {t}editions SET fingerprint = ? WHERE number = ?",
        [(fingerprint_of(body), number) for number, body in found],
    )
