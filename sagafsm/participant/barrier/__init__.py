"""The barrier, which makes a participant's work safe against repeated and reordered calls.

It keeps one row for each step, in the participant's own database. A call locks that row, runs the
work only if the row says that it is due, and commits the work's writes together with the row.

    running   `Barrier`: the transaction around the row and the work
    rules     What a row means for each call, with no I/O
    table     The SQL, and how a row is written in the table's columns
"""

from sagafsm.participant.barrier.running import Barrier

__all__ = ["Barrier"]
