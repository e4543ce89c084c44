"""Chooses the journals to read, so that the time for `stats` hardly follows the store's size.

Each group is sampled apart, and a small one more densely. Failures gather in the few instances
that are stuck or compensated, and calls in the few that are long. A sample of the whole would miss
most of those, or let one of them stand for hundreds that are not like it.
"""

import math
import zlib
from collections.abc import Mapping
from typing import get_args

from sagafsm import limits
from sagafsm.core.records import Status
from sagafsm.stores.surveys import Group, Scope, Survey, TakesSurveys

_FEWEST = 100
"""A group with no more instances than this is read whole."""
_NONE = {Group(status, long): 0.0 for status in get_args(Status) for long in (False, True)}


class Sampler:
    """The shares to pick depend on the counts, which only a survey gives.

    So a question first tries the shares that it needed last time, and mostly takes one survey.
    """

    def __init__(self) -> None:
        self._shares: dict[tuple[str, int | None, int | None], dict[Group, float]] = {}

    def survey(self, store: TakesSurveys, scope: Scope, now: float) -> Survey:
        period = None if scope.since is None else int(now - scope.since).bit_length()
        question = scope.saga, scope.version, period
        tried = self._shares.get(question, _NONE)
        survey = store.survey(scope, tried)
        if (needed := _shares(survey.sizes)) != tried:
            survey = store.survey(scope, needed)
        if survey.counts:
            self._shares[question] = needed
        return survey._replace(picked=_within_the_limit(survey.picked))


def _shares(sizes: Mapping[Group, int]) -> dict[Group, float]:
    """A group with four times the instances gets twice the sample. Whole ones are left out."""
    if sum(sizes.values()) <= limits.STATS_INSTANCES:
        return {}
    scale = limits.STATS_INSTANCES / sum(map(math.sqrt, sizes.values()))
    shares = {group: max(_FEWEST, scale * math.sqrt(size)) / size for group, size in sizes.items()}
    # They are rounded to steps of a fifth, so that they stay the same while the store grows.
    rounded = {group: 1.2 ** round(math.log(share, 1.2)) for group, share in shares.items()}
    return {group: share for group, share in rounded.items() if share < 1}


def _within_the_limit(picked: dict[Group, dict[str, int]]) -> dict[Group, dict[str, int]]:
    """If the journals are too long together, each group gets an equal part of the limit."""
    commits = {group: sum(revisions.values()) for group, revisions in picked.items()}
    if sum(commits.values()) <= limits.STATS_COMMITS:
        return picked
    kept = {}
    for group, revisions in picked.items():
        share = limits.STATS_COMMITS / len(picked) / max(1, commits[group])
        shuffled = sorted(revisions, key=lambda uid: zlib.crc32(uid.encode()))
        kept[group] = {uid: revisions[uid] for uid in shuffled[: math.ceil(share * len(shuffled))]}
    return kept
