"""The SQL behind `KeepsLines`."""

import math
from collections.abc import Sequence

from sagafsm.stores.lines import Backlog, Pause
from sagafsm.stores.protocol import Claim, Line, Standing
from sagafsm.stores.sql import claiming
from sagafsm.stores.sql.session import Session

LINE = "saga, version, participant, kind"
"""The columns of a line, in the order of `Line`'s fields."""


def write(session: Session, standings: Sequence[Standing]) -> None:
    session.run("DELETE FROM {t}lines WHERE uid {in}", [each.uid for each in standings])
    session.many(
        f"INSERT INTO {{t}}lines (uid, {LINE}, since) VALUES (?, ?, ?, ?, ?, ?)",
        [(each.uid, *line, since) for each in standings for line, since in each.since.items()],
    )


def occupied(session: Session) -> list[Line]:
    """Each query jumps to the next line in the index, so a line's length costs nothing."""
    lines: list[Line] = []
    # SQLite starts at the first entry that is not below the values, so the last lies past the line.
    while found := session.run(
        f"SELECT {LINE} FROM {{t}}lines WHERE ({LINE}, since) > (?, ?, ?, ?, ?) "
        f"ORDER BY {LINE} LIMIT 1",
        *(lines[-1] if lines else ("", 0, "", "")),
        math.inf,
    ):
        lines.append(Line(*found[0]))
    return lines


def claim(
    session: Session, runner: str, counts: Sequence[tuple[Line, int]]
) -> list[tuple[Line, Claim]]:
    claims = []
    for line, count in counts:
        # The subquery makes the database walk the line in order, and stop when it has enough.
        front = session.run(
            f"SELECT uid FROM {{t}}lines AS line WHERE ({LINE}) = (?, ?, ?, ?) AND "
            "(SELECT coalesce(owned_by, ?) FROM {t}instances WHERE uid = line.uid) = ? "
            "ORDER BY since LIMIT ?",
            *line,
            runner,
            runner,
            count,
        )
        uids = [uid for (uid,) in front]
        by_uid = {each.uid: each for each in claiming.lock_claimable(session, runner, uids)}
        claims += [(line, by_uid[uid]) for uid in uids if uid in by_uid]
    # An instance that cannot run here must not stay at the front. Any other joins again if need be.
    session.many(
        "DELETE FROM {t}lines WHERE uid = ? AND participant = ? AND kind = ?",
        [(each.uid, line.participant, line.kind) for line, each in claims],
    )
    claiming.own(session, runner, [each for _, each in claims])
    return claims


def backlog(session: Session, now: float) -> list[Backlog]:
    # An instance that a request or a lapsed lease has put first has no time in `due`.
    for_a_runner = session.run(
        "SELECT saga, version, NULL, count(*), min(CASE WHEN due > 0 THEN due ELSE ? END) "
        "FROM {t}instances WHERE due <= ? GROUP BY saga, version",
        now,
        now,
    )
    in_lines = session.run(
        "SELECT saga, version, participant, count(*), min(since) FROM {t}lines "
        "GROUP BY saga, version, participant"
    )
    return [
        Backlog((saga, version), participant, count, since)
        for saga, version, participant, count, since in (*for_a_runner, *in_lines)
    ]


def pause(session: Session, new: Pause) -> bool:
    add = "INSERT INTO {t}pauses VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING since"
    return bool(session.run(add, new.participant, new.since, new.by))


def resume(session: Session, participant: str) -> bool:
    delete = "DELETE FROM {t}pauses WHERE participant = ? RETURNING since"
    return bool(session.run(delete, participant))


def pauses(session: Session) -> list[Pause]:
    found = session.run("SELECT participant, since, paused_by FROM {t}pauses")
    return [Pause(*each) for each in sorted(found)]
