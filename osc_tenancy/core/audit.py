"""One pass over a snapshot: what is wrong, and what would repair it."""

import functools
import itertools

import msgspec

from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.findings import leaks, lockouts, notes
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.plan import changes, drift
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.desired import Layout
from osc_tenancy.core.plan.repairs import (
    conditions,
    hosts,
    keys,
    lifecycle,
    members,
)
from osc_tenancy.core.plan.repairs.causes import Causes
from osc_tenancy.core.plan.repairs.traits import Traits
from osc_tenancy.core.plan.selection import Focus, IgnoreRules, Selection
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Snapshot

_RANK = {code: rank for rank, code in enumerate(Code)}
_DRAFTERS = lifecycle.draft, members.draft, keys.draft, hosts.draft


class Audit:
    def __init__(
        self,
        snapshot: Snapshot,
        settings: Settings,
        selection: Selection = Selection(),  # noqa: B008
    ) -> None:
        self.snapshot, self.settings = snapshot, settings
        self.selection = selection
        self._adoptions: list[Change] = []
        if settings.adopt:
            cloud = CloudIndex(snapshot)
            self._adoptions = lifecycle.adoptions(cloud, settings.adopt)
            snapshot = changes.simulate(snapshot, self._adoptions)
        self.survey = Survey(snapshot, settings)
        self.cloud = self.survey.cloud
        self.focus = Focus(self.survey, selection)
        self.ignore_rules = IgnoreRules(self.survey, selection)

    def over(self, snapshot: Snapshot) -> 'Audit':
        """Audit the cloud again after a heal, whose adoptions are past."""
        settings = msgspec.structs.replace(self.settings, adopt=frozenset())
        return Audit(snapshot, settings, self.selection)

    def following(self, plan: list[Change]) -> 'Audit':
        """Audit the cloud as a plan would leave it."""
        ready = changes.ready(plan)
        return (
            self.over(changes.simulate(self.snapshot, ready))
            if ready
            else self
        )

    @functools.cached_property
    def excused_from_pool(self) -> set[str]:
        """Return the providers whose absence from a working pool is ignored.

        The operator accepts that gap, so it keeps no new project unconfined.
        """
        return {
            change.target
            for change in self.repairs
            if conditions.POOL_FILLED in change.gives
            and self.survey.pooled
            and self.ignore_rules.cover(change)
        }

    @functools.cached_property
    def repairs(self) -> list[Change]:
        """Return the changes that the whole cloud needs, in running order."""
        drafts = list(self._adoptions)
        if self.settings.prefilter or self.settings.host_filter:
            heeded = itertools.filterfalse(
                self.ignore_rules.cover, self._by_reach
            )
            wanted = Layout(self.survey, list(heeded))
            cause = Causes(wanted, self._by_reach)
            for draft in _DRAFTERS:
                drafts += map(cause.attribute, draft(wanted))
        if self.settings.traits:
            drafts += self._traits.draft()
        return sorted(drafts, key=lambda change: changes.ORDER[change.stage])

    @property
    def findings(self) -> list[Finding]:
        """Return what is in scope and not ignored, worst first."""
        return self._sifted[0]

    @property
    def ignored(self) -> int:
        return self._sifted[1]

    @functools.cached_property
    def _traits(self) -> Traits:
        return Traits(self.survey)

    @functools.cached_property
    def _by_reach(self) -> list[Finding]:
        return [*leaks.find(self.survey), *lockouts.find(self.survey)]

    @functools.cached_property
    def _sifted(self) -> tuple[list[Finding], int]:
        everything = [
            *self._by_reach,
            *drift.find(self.cloud, self.repairs),
            *(self._traits.from_config() if self.settings.traits else ()),
            *notes.find(self.survey),
        ]
        heeded, ignored = [], 0
        for finding in everything:
            if self.ignore_rules.cover(finding):
                ignored += self.focus.includes(finding)
            elif self.focus.includes(finding):
                heeded.append(finding)
        heeded += self.ignore_rules.unused()
        heeded.sort(key=lambda finding: (_RANK[finding.code], finding.problem))
        return heeded, ignored
