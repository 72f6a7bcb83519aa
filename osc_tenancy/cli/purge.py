"""``tenancy purge``."""

from typing import override

from msgspec.structs import replace

from osc_tenancy.cli import rows, summaries
from osc_tenancy.cli.audited import AuditedJob
from osc_tenancy.cli.job import Written
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud import leftovers
from osc_tenancy.cloud.leftovers import Leftovers
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import purge
from osc_tenancy.core.plan import holds
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.state import labels, layers
from osc_tenancy.core.state.aggregates import MARKER_KEY
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import NOBODY
from osc_tenancy.core.state.settings import REQUIRED_OPTION
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


def run_purge(run: Invocation) -> Report:
    path = WritePath(run)
    job = _Purge(run)
    written, remarks = path.carry_out(job), job.warnings()
    if written.after:
        remarks.append('Stop cron too, or the next heal brings it all back.')
    return path.report(written, remarks + job.caveats())


class _Purge(AuditedJob):
    needs_a_yes = True
    # By trait: the flavors that require it.
    _required: dict[str, list[str]]
    _leftovers = Leftovers((), frozenset(), None)
    _stranded = NOBODY

    @override
    def wanted(self, found: list[Aggregate]) -> Wanted:
        # Traits and hosts may be left from before they were turned off.
        asked = super().wanted(found)
        has_hosts = any(a.hosts and MARKER_KEY in a.metadata for a in found)
        return asked._replace(traits=True, hosts=asked.hosts or has_hosts)

    @override
    def read(self) -> Snapshot:
        snapshot, self._required = super().read(), {}
        if not self.connection.is_a_file:
            services = self.connection.services
            self._required = services.nova.flavors_by_required_trait()
            self._leftovers = leftovers.find(services, CloudIndex(snapshot))
        return snapshot

    @override
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        self.audit = self.criteria.audit(snapshot)
        # Purge removes the same under any settings, so it has no what-if.
        self.refuse_contradictions(self.audit, self.criteria.policy(snapshot))
        plan = purge.plan(self.audit.verdicts, self._required, shown)
        self._stranded = plan.stranded
        return plan

    @override
    def has_work(self, plan: Plan) -> bool:
        return bool(plan.ready) or any(self._leftovers.without(self._required))

    @override
    def warnings(self) -> list[str]:
        cloud = self.audit.cloud
        if not (stranded := cloud.numbering.ids(self._stranded)):
            return []
        return [
            f'Purge keeps what {labels.projects(cloud, stranded)} need, who '
            f'would have nowhere to boot. {self._way_out()}'
        ]

    @override
    def tidy(self, after: Snapshot) -> Snapshot:
        services = self.connection.services
        found = leftovers.find(services, CloudIndex(after))
        with services.run.signals.postponed():
            found.without(self._required).remove(services)
        kept = found.traits.intersection(self._required)
        self._leftovers = Leftovers((), kept, None)
        left = tuple(a for a in after.aggregates if a != found.settings)
        return replace(after, aggregates=left, killed_probes=())

    @override
    def shortfalls(self, written: Written) -> list[str]:
        left, lines = self._leftovers, []
        for trait in sorted(left.traits.intersection(self._required)):
            hold = holds.FlavorsNeedTrait(tuple(self._required[trait]))
            why = hold.words(written.plan.cloud)
            lines.append(f'The name {trait} stays in Placement, since {why}.')
        if any(left.without(self._required)) and not written.plan.ready:
            lines.append('Only unused names and records are left to remove.')
        if written.after:
            after = self.audit.again(written.after)
            lines += summaries.of_shortfalls(
                [
                    f'Still to do: {rows.describe(after.cloud, change)}.'
                    for change in purge.removals(after.verdicts)
                ],
                written,
            )
        return lines

    def _way_out(self) -> str:
        known = self.audit.enforcement
        if not known.settings.unconfined_reach_nothing:
            return (
                'Aggregates of yours confine them: add machines to those, or '
                'remove their tenant keys, and purge again.'
            )
        scheduler = known.observed or known.settings.schedulers[0]
        relaxed = replace(scheduler, aggregate_required=False)
        # Until a weaker mode is accepted, the gate allows for the old one too.
        accept = layers.command_to_store({'scheduler': tuple(relaxed.modes)})
        if not scheduler.aggregate_required and known.observed:
            return (
                'Nova no longer requires an aggregate. If that is meant, '
                f'purge again after: {accept}'
            )
        return (
            f'Set [scheduler] {REQUIRED_OPTION} = false in nova.conf, restart '
            f'nova-scheduler, and purge again after: {accept}'
        )
