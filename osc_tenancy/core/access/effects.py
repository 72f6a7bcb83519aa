"""The effect of changes: the difference in verdicts before and after."""

import collections
from collections.abc import Iterable
import dataclasses
import enum
from typing import NamedTuple

from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet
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
    def reversed(self) -> 'Shift':
        return Shift(-self)


class Effect(NamedTuple):
    shift: Shift
    provider: Provider
    projects: ProjectSet


@dataclasses.dataclass
class Extent:
    """The providers and the projects that have a part in one shift."""

    providers: set[str] = dataclasses.field(default_factory=set)
    projects: ProjectSet = NOBODY


def on(
    verdicts: Verdicts, before: Reach, after: Reach, provider: Provider
) -> list[Effect]:
    """Return what changes on one provider, under one set-up."""
    old = verdicts.under(before, provider)
    new = verdicts.under(after, provider)
    found = []
    for was, now, grown, shrunk in (
        (old.leak, new.leak, Shift.LEAK_OPENED, Shift.LEAK_CLOSED),
        (old.own, new.own, Shift.OWN_GAINED, Shift.OWN_LOST),
        (old.shared, new.shared, Shift.SHARED_GAINED, Shift.SHARED_LOST),
    ):
        if different := was ^ now:
            if added := different & now:
                found.append(Effect(grown, provider, added))
            if removed := different & was:
                found.append(Effect(shrunk, provider, removed))
    return found


def extents(
    verdicts: Verdicts, pairs: Iterable[tuple[Reach, Reach]]
) -> dict[Shift, Extent]:
    """Add up the effects between each pair of reaches, before and after."""
    found: dict[Shift, Extent] = collections.defaultdict(Extent)
    for before, after in pairs:
        for provider in verdicts.cloud.providers.values():
            for effect in on(verdicts, before, after, provider):
                found[effect.shift].providers.add(provider.uuid)
                found[effect.shift].projects |= effect.projects
    return dict(found)
