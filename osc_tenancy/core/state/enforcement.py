"""What Nova enforces, from what was stated and what a probe has seen."""

import datetime
import functools

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.core.state import filter_answer, stored
from osc_tenancy.core.state.settings import (
    NOVA_DEFAULT_MAX_RESULTS,
    Scheduler,
    Settings,
)
from osc_tenancy.core.state.snapshot import Snapshot

#: nova.conf can change at any time, so a probe's result is trusted this long.
SHELF_LIFE = datetime.timedelta(days=7)


class Enforcement:
    def __init__(self, stated: Settings, snapshot: Snapshot) -> None:
        self._given, self._taken_at = stated, snapshot.taken_at
        self.stated = stated.scheduler
        self.probe = stored.observation(snapshot.aggregates)
        if stated.confine and not (
            self.settings.prefilter or self.settings.enforces_nothing
        ):
            raise errors.TenancyError(
                '--confine needs the pre-filter, since nothing else can keep '
                'a project off shared nodes and VM hosts.'
            )

    @functools.cached_property
    def is_old(self) -> bool:
        if not self.probe:
            return False
        now = datetime.datetime.fromisoformat(self._taken_at)
        # A time far in the future is no more to be trusted than an old one.
        return abs(now.astimezone() - self.probe.at) > SHELF_LIFE

    @property
    def is_unknown(self) -> bool:
        return not self.stated and (not self.probe or self.is_old)

    @functools.cached_property
    def observed(self) -> Scheduler | None:
        """Return the scheduler as probed, and as stated where no probe sees.

        A probe cannot see the host filter, nor an owner filter that is not
        the first of Nova's filters.
        """
        if not self.probe:
            return None
        base = self.stated or Scheduler()
        seen = Scheduler.from_modes(self.probe.modes, self._given.rules)
        max_results = base.max_results
        if max_results == NOVA_DEFAULT_MAX_RESULTS:
            max_results = self.probe.max_results or max_results
        return replace(
            base,
            prefilter=seen.prefilter,
            aggregate_required=seen.aggregate_required,
            owner_filter=base.owner_filter or seen.owner_filter,
            max_results=max_results,
        )

    @property
    def modes_differ(self) -> bool:
        """However old the probe: a disagreement must not expire unresolved."""
        return bool(
            self.stated
            and self.observed
            and self.stated.modes != self.observed.modes
        )

    @property
    def filter_rules_differ(self) -> bool:
        said = self.probe.filter_rules if self.probe else None
        rules = self.observed.owner_filter if self.observed else None
        return bool(
            said
            and rules
            and not self.is_unknown
            and said != filter_answer.digest(rules)
        )

    @property
    def unverified_modes(self) -> list[str]:
        """Return the stated modes that no recent probe has spoken to."""
        modes = self.stated.modes if self.stated else []
        if not self.probe or self.is_old:
            return modes
        unseen = {'host-filter', 'owner-filter'}.difference(self.probe.modes)
        return [mode for mode in modes if mode in unseen]

    @functools.cached_property
    def settings(self) -> Settings:
        """Return the settings to judge by."""
        if self.is_unknown or not self.observed:
            return self._given
        if self.modes_differ:
            return replace(self._given, observed=self.observed)
        return replace(self._given, scheduler=self.observed)

    def calls_for_a_probe(self, has_changes: bool) -> bool:
        """Should heal probe first? Each probe leaves errors in Nova's log."""
        if not self.observed:
            return has_changes
        return (
            self.is_old
            or self.modes_differ
            or self.filter_rules_differ
            or not self.observed.modes
        )
