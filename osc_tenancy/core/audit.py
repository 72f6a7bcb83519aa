"""One pass over a snapshot: what is wrong, and what would repair it."""

import functools
import itertools

import msgspec

from osc_tenancy.core import (
    changes,
    drift,
    findings,
    leaks,
    lockouts,
    model,
    notes,
    policy,
)
from osc_tenancy.core import fleet as fleets
from osc_tenancy.core import scope as scopes
from osc_tenancy.core import survey as surveys
from osc_tenancy.core.findings import Finding
from osc_tenancy.core.repair import (
    causes,
    conditions,
    hosts,
    keys,
    layout,
    lifecycle,
    members,
    traits,
)

_RANK = {code: rank for rank, code in enumerate(findings.Code)}
_DRAFTERS = lifecycle.draft, members.draft, keys.draft, hosts.draft


class Audit:
    def __init__(
        self,
        snapshot: model.Snapshot,
        settings: policy.Settings,
        selection: scopes.Selection = scopes.Selection(),  # noqa: B008
    ) -> None:
        self.snapshot, self.settings = snapshot, settings
        self.selection = selection
        self._adoptions: list[changes.Change] = []
        if settings.adopt:
            fleet = fleets.Fleet(snapshot)
            self._adoptions = lifecycle.adoptions(fleet, settings.adopt)
            snapshot = changes.simulate(snapshot, self._adoptions)
        self.survey = surveys.Survey(snapshot, settings)
        self.fleet = self.survey.fleet
        self.focus = scopes.Focus(self.survey, selection)
        self.ignore_rules = scopes.IgnoreRules(self.survey, selection)

    def over(self, snapshot: model.Snapshot) -> 'Audit':
        """Audit the cloud again after a heal, whose adoptions are past."""
        settings = msgspec.structs.replace(self.settings, adopt=frozenset())
        return Audit(snapshot, settings, self.selection)

    def following(self, plan: list[changes.Change]) -> 'Audit':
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
    def repairs(self) -> list[changes.Change]:
        """Return the changes that the whole cloud needs, in running order."""
        drafts = list(self._adoptions)
        if self.settings.prefilter or self.settings.host_filter:
            heeded = itertools.filterfalse(
                self.ignore_rules.cover, self._by_reach
            )
            wanted = layout.Layout(self.survey, list(heeded))
            cause = causes.Causes(wanted, self._by_reach)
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
    def _traits(self) -> traits.Traits:
        return traits.Traits(self.survey)

    @functools.cached_property
    def _by_reach(self) -> list[Finding]:
        return [*leaks.find(self.survey), *lockouts.find(self.survey)]

    @functools.cached_property
    def _sifted(self) -> tuple[list[Finding], int]:
        everything = [
            *self._by_reach,
            *drift.find(self.fleet, self.repairs),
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
