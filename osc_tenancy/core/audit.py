"""One pass over a snapshot: what is wrong, and what would repair it."""

import datetime
import functools
from typing import NamedTuple

import msgspec

from osc_tenancy import flags
from osc_tenancy.core import probe
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings import (
    leaks,
    lockouts,
    policy,
    records,
    scheduler,
)
from osc_tenancy.core.findings.catalogue import (
    Basis,
    Code,
    Finding,
    Found,
)
from osc_tenancy.core.plan import drift, simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.desired import DesiredState
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.repairs import (
    hosts,
    keys,
    lifecycle,
    members,
    traits,
    zones,
)
from osc_tenancy.core.plan.selection import (
    IgnoreRules,
    Narrowing,
    Rule,
    Selection,
)
from osc_tenancy.core.state import layers, witnesses
from osc_tenancy.core.state.belief import HOUR, Belief, Checking, Evidence
from osc_tenancy.core.state.enforcement import Enforcement
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Snapshot

_RANK = {code: rank for rank, code in enumerate(Code)}
_WHOLE_CLOUD, _HOURLY = Selection(), Checking()


class Monitored(NamedTuple):
    """What the metrics say of the scheduler."""

    #: None if nothing is stated or probed.
    modes: list[str] | None
    checked_at: datetime.datetime | None
    #: The most time that should pass between checks. None if they are off.
    interval: datetime.timedelta | None


class _Sifted(NamedTuple):
    heeded: list[Finding]
    ignored: list[Finding]


class Audit:
    def __init__(
        self,
        snapshot: Snapshot,
        settings: Settings,
        selection: Selection = _WHOLE_CLOUD,
        checking: Checking = _HOURLY,
        journalled: flags.Values | None = None,
    ) -> None:
        """``journalled`` is what journals know of a policy that is lost."""
        self._journalled = journalled or {}
        # A flag or a block is no evidence of what a lost setting was.
        lost = {
            name: flags.DEFAULTS[name] for name in witnesses.lost(snapshot)
        }
        settings = layers.applied(settings, lost)
        self.snapshot, self.settings = snapshot, settings
        self.selection, self.checking = selection, checking
        # An aggregate that is to be adopted is judged as ours already.
        self._adoptions = lifecycle.adoptions(snapshot, settings.adopt)
        if self._adoptions:
            snapshot = simulate.snapshot(snapshot, self._adoptions)
        self.cloud = CloudIndex(snapshot)
        self.enforcement = Enforcement(settings, snapshot)
        self.verdicts = Verdicts(self.cloud, self.enforcement.settings)
        self.narrowing = Narrowing(self.verdicts.ownership, selection)
        self._rules = IgnoreRules(self.verdicts.ownership, selection)

    def again(self, snapshot: Snapshot) -> Audit:
        """Audit the cloud as a heal has left it, with its adoptions done."""
        settings = msgspec.structs.replace(self.settings, adopt=frozenset())
        return Audit(
            snapshot, settings, self.selection, self.checking, self._journalled
        )

    def following(self, changes: list[Change]) -> Audit:
        """Audit the cloud as these changes would leave it."""
        if not changes:
            return self
        return self.again(simulate.snapshot(self.snapshot, changes))

    @functools.cached_property
    def light_check(self) -> probe.LightCheck:
        seen = self.enforcement.probe
        return probe.light_check(
            seen.modes if seen else (),
            any(s.owner_filter for s in self.verdicts.settings.schedulers),
            self.snapshot.aggregates,
            self.snapshot.login_project,
        )

    @functools.cached_property
    def belief(self) -> Belief:
        evidence = Evidence(
            leaks.last_unexplained_landing(
                self.verdicts, self.enforcement.observed
            ),
            bool(self.snapshot.killed_probes),
            bool(self.light_check.positions),
        )
        return self.enforcement.belief(evidence, self.checking)

    def monitored(self, at_best: datetime.timedelta = HOUR) -> Monitored:
        known, belief = self.enforcement, self.belief
        scheduler = known.observed or known.stated
        return Monitored(
            scheduler.modes if scheduler else None,
            belief.checked_at,
            max(belief.interval, at_best) if self.checking.is_on else None,
        )

    @property
    def findings(self) -> list[Finding]:
        """Return the findings that were asked for, worst first."""
        return self._sifted.heeded

    @property
    def ignored(self) -> list[Finding]:
        return self._sifted.ignored

    @functools.cached_property
    def repairs(self) -> list[Change]:
        """Return the changes that the whole cloud needs, in no set order."""
        drafts = list(self._adoptions)
        if self.verdicts.settings.prefilter or self.settings.host_filter:
            found = heeded = Found(self._of_reach)
            if any(map(self._rules.covering, self._of_reach)):
                heeded = Found(
                    f for f in self._of_reach if not self._rules.covering(f)
                )
            desired = DesiredState(self.verdicts, heeded)
            joins = [
                *members.draft(desired, found),
                *hosts.draft(desired, found),
            ]
            drafts += lifecycle.draft(desired)
            drafts += joins
            drafts += keys.Keys(desired, found, joins).draft()
        drafts += [*zones.draft(self.verdicts, drafts)]
        if self.settings.traits:
            drafts += traits.draft(self.verdicts.ownership)
        return drafts

    @functools.cached_property
    def ignored_repairs(self) -> dict[Change, list[Rule]]:
        return {
            change: rules
            for change in self.repairs
            if (rules := self._rules.covering(change))
        }

    @functools.cached_property
    def kept_out_of_pool(self) -> dict[str, Rule]:
        """Return the providers that a rule keeps out of the pool, with it.

        Pooled projects do without them. Until a pool works, only a rule that
        names the provider counts, since everyone would lose it at once.
        """
        return {
            change.target: rule
            for change, rules in self.ignored_repairs.items()
            if change.kind is Kind.MEMBER and change.new and not change.project
            if not change.is_for_a_zone
            for rule in rules
            if rule.kind == 'node' or self.cloud.pooled
        }

    @functools.cached_property
    def _of_reach(self) -> list[Finding]:
        return [
            *leaks.find(self.verdicts, self._rules.projects),
            *lockouts.find(self.verdicts),
        ]

    @functools.cached_property
    def _sifted(self) -> _Sifted:
        used = {r for rules in self.ignored_repairs.values() for r in rules}
        found = [
            *self._of_reach,
            *drift.find(self.cloud, self.repairs),
            *records.find(self.verdicts),
            *policy.find(self.verdicts, self._journalled),
            *scheduler.find(self.verdicts, self.enforcement, self.belief),
        ]
        if self.enforcement.is_unknown:
            used.update(r for f in found for r in self._rules.covering(f))
            found = self._what_is_certain(found)
        heeded, ignored = [], []
        for finding in found:
            rules = self._rules.covering(finding)
            used.update(rules)
            if self.narrowing.includes(finding):
                if rules:
                    ignored.append(finding)
                else:
                    heeded.append(finding)
        heeded += self._rules.unused(used)
        heeded.sort(key=lambda finding: (_RANK[finding.code], finding.problem))
        return _Sifted(heeded, ignored)

    def _what_is_certain(self, found: list[Finding]) -> list[Finding]:
        """Say to probe first, in place of all that depends on the mode."""
        certain = [
            f for f in found if f.code.basis in (Basis.RECORDS, Basis.POLICY)
        ]
        if len(certain) == len(found) and not self.verdicts.ownership.private:
            return certain
        # Whoever ignores that advice must not get a clean audit by it.
        is_ignored = self._rules.covering(scheduler.PROBE_FIRST)
        return [*(found if is_ignored else certain), scheduler.PROBE_FIRST]
