"""The effect of changes: the difference in verdicts before and after."""

import collections
import enum
from typing import NamedTuple

from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.state.project_sets import (
    NOBODY,
    ProjectSet,
    Tally,
    union,
)
from osc_tenancy.core.state.snapshot import Provider


class Shift(enum.IntEnum):
    """How a verdict changes. The negative ones do harm."""

    LEAK_OPENED = -1
    OWN_LOST = -2
    SHARED_LOST = -3
    LEAK_CLOSED = 1
    OWN_GAINED = 2
    SHARED_GAINED = 3

    @property
    def is_harmful(self) -> bool:
        return self < 0

    @property
    def reversed(self) -> Shift:
        return Shift(-self)


class Effect(NamedTuple):
    shift: Shift
    provider: Provider
    projects: ProjectSet


class Extent(NamedTuple):
    """How far one shift goes."""

    providers: set[str]
    #: By project: on how many of those providers it has the shift.
    counts: collections.Counter[str]


def on(
    verdicts: Verdicts, before: Reach, after: Reach, provider: Provider
) -> list[Effect]:
    """Return what changes on one provider, under one set-up."""
    old = verdicts.under(before, provider)
    new = verdicts.under(after, provider)
    if old == new:
        return []
    # If a node is released, its owner has lost nothing while it still has the
    # node as shared capacity. The same goes for the other way round.
    kept = (old.own | old.shared) & (new.own | new.shared)
    found = []
    for was, now, grown, shrunk in (
        (old.leak, new.leak, Shift.LEAK_OPENED, Shift.LEAK_CLOSED),
        (old.own, new.own, Shift.OWN_GAINED, Shift.OWN_LOST),
        (old.shared, new.shared, Shift.SHARED_GAINED, Shift.SHARED_LOST),
    ):
        if was != now and (different := (was ^ now) & ~kept):
            if added := different & now:
                found.append(Effect(grown, provider, added))
            if removed := different & was:
                found.append(Effect(shrunk, provider, removed))
    return found


def projects(
    verdicts: Verdicts,
    before: Reach,
    after: Reach,
    provider: Provider,
    shift: Shift,
) -> ProjectSet:
    """Return the projects that have this shift on a provider."""
    found = on(verdicts, before, after, provider)
    return union(effect.projects for effect in found if effect.shift is shift)


def in_any(
    verdicts: Verdicts, pairs: list[tuple[Reach, Reach]], provider: Provider
) -> dict[Shift, ProjectSet]:
    """Return who has each shift on a provider, in any pair of reaches."""
    shifted: dict[Shift, ProjectSet] = {}
    for before, after in pairs:
        for shift, _, some in on(verdicts, before, after, provider):
            shifted[shift] = shifted.get(shift, NOBODY) | some
    return shifted


def extents(
    verdicts: Verdicts, pairs: list[tuple[Reach, Reach]]
) -> dict[Shift, Extent]:
    """Add up the effects. One counts if any pair of reaches shows it."""
    cloud = verdicts.cloud
    providers = collections.defaultdict(set)
    tallies = {shift: Tally(cloud.numbering) for shift in Shift}
    for provider in cloud.providers.values() if pairs else ():
        for shift, some in in_any(verdicts, pairs, provider).items():
            providers[shift].add(provider.uuid)
            tallies[shift].add(some)
    return {
        s: Extent(uuids, tallies[s].counts()) for s, uuids in providers.items()
    }
