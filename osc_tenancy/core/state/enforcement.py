"""The schedulers to judge by, from what was stated and what probes saw."""

from collections.abc import Collection
import datetime
import functools

from msgspec.structs import replace

from osc_tenancy.core.state import belief, filter_answer, record, stored
from osc_tenancy.core.state.belief import Belief, Checking, Evidence
from osc_tenancy.core.state.settings import (
    NOVA_DEFAULT_MAX_RESULTS,
    Scheduler,
    Settings,
)
from osc_tenancy.core.state.snapshot import Snapshot


class Enforcement:
    """A probe that is too old to trust is still used: it beats a guess."""

    def __init__(self, stated: Settings, snapshot: Snapshot) -> None:
        self._given, self._taken_at = stated, snapshot.taken_at
        self.stated = stated.scheduler
        self.record = record.read(snapshot.aggregates)
        self.probe = self.record.probe
        self._stored = stored.values(snapshot.aggregates).get('scheduler')

    @property
    def is_unknown(self) -> bool:
        return not (self.stated or self.probe)

    @functools.cached_property
    def observed(self) -> Scheduler | None:
        """Return the scheduler as probed, and as stated where no probe sees.

        A probe cannot see the host filter, nor an owner filter that is not
        the first of Nova's filters. But one that used to answer is gone.
        """
        if not self.probe:
            return None
        seen = self._with_modes(self.probe.modes)
        if self.stated and not (self.lost and self.lost.owner_filter):
            unheard = self.stated.owner_filter
            return replace(seen, owner_filter=seen.owner_filter or unheard)
        return seen

    @functools.cached_property
    def lost(self) -> Scheduler | None:
        """Return the stronger scheduler that an earlier probe saw, if any."""
        modes = self.probe and record.lost(self.probe, self._stored)
        return self._with_modes(modes) if modes else None

    @functools.cached_property
    def settings(self) -> Settings:
        """Return the settings to judge by, with the wanted scheduler first."""
        by_modes = {
            tuple(each.modes): each
            for each in (self.stated, self.lost, self.observed)
            if each
        }
        if not by_modes:
            return self._given
        first, *others = by_modes.values()
        return replace(self._given, scheduler=first, also=tuple(others))

    @property
    def modes_differ(self) -> bool:
        return bool(self.settings.also)

    def belief(self, evidence: Evidence, checking: Checking) -> Belief:
        rules = self.stated.owner_filter if self.stated else None
        claim = belief.Claim(
            self.stated.modes if self.stated else None,
            self._stored,
            filter_answer.digest(rules or self._given.rules),
        )
        now = datetime.datetime.fromisoformat(self._taken_at).astimezone()
        return belief.assess(self.record, claim, evidence, checking, now)

    def _with_modes(self, modes: Collection[str]) -> Scheduler:
        base = self.stated or Scheduler()
        seen = Scheduler.from_modes(
            modes, base.owner_filter or self._given.rules
        )
        max_results = base.max_results
        if self.probe and max_results == NOVA_DEFAULT_MAX_RESULTS:
            max_results = self.probe.max_results or max_results
        return replace(
            base,
            prefilter=seen.prefilter,
            aggregate_required=seen.aggregate_required,
            owner_filter=seen.owner_filter,
            max_results=max_results,
        )
