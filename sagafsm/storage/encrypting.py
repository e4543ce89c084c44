"""Which texts of each stored record are encrypted. Records are copied, and never changed."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sagafsm.messages import Progress
from sagafsm.stores.protocol import Change, DeadLetter, Effects, Outgoing, Post, Posted, Row


class Texts:
    """Applies `convert(text, place)` to all that users can put in a record.

    `convert` is a keyring's `encrypt` or its `decrypt`, so both agree on every place.
    """

    def __init__(self, convert: Callable[[str, str], str]) -> None:
        self._convert = convert

    def row(self, row: Row, *, with_input: bool = True) -> Row:
        convert, uid = self._convert, row.uid
        return replace(
            row,
            head=convert(row.head, f"head of {uid}"),
            input=convert(row.input, f"input of {uid}") if with_input else "",
            data=row.data and convert(row.data, f"data of {uid}"),
        )

    def page(self, uid: str, page: str) -> str:
        return self._convert(page, f"journal of {uid}")

    def body(self, instance: str | None, body: str) -> str:
        """A request and a dead letter share a place, as a store turns one into the other."""
        return self._convert(body, f"message for {instance!r}")

    def reason(self, reason: str) -> str:
        return self._convert(reason, "reason")

    def post(self, post: Post) -> Post:
        return replace(post, body=self.body(post.instance, post.body))

    def posted(self, posted: Posted) -> Posted:
        reason = posted.reason and self._verdict(posted.number, posted.reason)
        return replace(posted, body=self.body(posted.instance, posted.body), reason=reason)

    def _verdict(self, number: int, reason: str) -> str:
        return self._convert(reason, f"verdict on request {number}")

    def dead_letter(self, letter: DeadLetter) -> DeadLetter:
        body = self.body(letter.instance, letter.body)
        return replace(letter, reason=self.reason(letter.reason), body=body)

    def outgoing(self, event: Outgoing) -> Outgoing:
        return replace(event, body=self._convert(event.body, f"event of {event.saga}"))

    def progress(self, report: Progress) -> Progress:
        return replace(report, value=self._convert(report.value, f"progress of {report.key}"))

    def part(self, uid: str, text: str) -> str:
        return self._convert(text, f"handover of {uid}")

    def note(self, kind: str, about: str, text: str) -> str:
        # What a peer knows of versions is only names. It is kept for ever, so if it were
        # encrypted, its key could never be retired.
        return text if kind == "versions" else self._convert(text, f"note on {about}")

    def effects(self, effects: Effects) -> Effects:
        return replace(
            effects,
            spawns=[self.row(each) for each in effects.spawns],
            posts=[self.post(each) for each in effects.posts],
            dead_letters=[self.dead_letter(each) for each in effects.dead_letters],
            verdicts=[
                (number, verdict, reason and self._verdict(number, reason))
                for number, verdict, reason in effects.verdicts
            ],
            outgoing=[self.outgoing(each) for each in effects.outgoing],
            references=[
                replace(each, if_taken=self.post(each.if_taken)) for each in effects.references
            ],
        )

    def changes(self, changes: Sequence[Change], *, rewrites_input: bool) -> list[Change]:
        """An input never changes, so it is left out for a store that writes it only once."""
        return [
            replace(
                each,
                row=self.row(each.row, with_input=each.is_new or rewrites_input),
                page=self.page(each.row.uid, each.page),
                effects=each.effects and self.effects(each.effects),
            )
            for each in changes
        ]
