"""``tenancy node transfer``."""

from typing import NamedTuple, override

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli import summaries
from osc_tenancy.cli.audited import AuditedJob
from osc_tenancy.cli.checks import Due
from osc_tenancy.cli.job import Written
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import handover, transfer
from osc_tenancy.core.handover import Handover, Holders
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.state import labels, lookup
from osc_tenancy.core.state.snapshot import Aggregate, Child, Snapshot


class Request(NamedTuple):
    """Names or IDs, as the operator gave them."""

    nodes: list[str]
    #: The project whose nodes to take, in place of ``nodes``.
    former: str | None
    holders: Holders


def run_transfer(run: Invocation, request: Request) -> Report:
    if bool(request.nodes) == (request.former is not None):
        raise errors.TenancyError('Give either nodes or --from.')
    path = WritePath(run)
    job = _Transfer(run, request)
    written = path.carry_out(job)
    report = path.report(written, job.warnings() + job.caveats())
    return report._replace(
        newsworthy=report.newsworthy or bool(job.warnings())
    )


class _Transfer(AuditedJob):
    can_do_without_a_probe = True

    def __init__(self, run: Invocation, request: Request) -> None:
        super().__init__(run)
        self._request, self._handover = request, Handover({})

    @override
    def wanted(self, found: list[Aggregate]) -> Wanted:
        children = [*self._handover.parents]
        return super().wanted(found)._replace(children=children)

    @override
    def read(self) -> Snapshot:
        """Read the cloud, and find in it the nodes that are to move."""
        self._handover = Handover({})
        snapshot = super().read()
        names = lookup.Lookup(snapshot, self.criteria.selection.project_domain)
        holders = {
            field: None if text is None else names.project(text)
            for field, text in self._request.holders.items()
        }
        former = None
        moves: dict[str, Holders]
        if self._request.former is None:
            moves = dict.fromkeys(self._named(snapshot, names), holders)
        else:
            former = names.holder(self._request.former)
            moves = handover.replacing(former, snapshot.nodes, holders)
        children = self._children([*moves], former)
        if former:
            nodes = (child.node for child in children)
            moves |= handover.replacing(former, nodes, holders)
        self._handover = handover.with_children(moves, snapshot, children)
        moving = (
            c.node for c in children if c.node.uuid in self._handover.moves
        )
        return replace(snapshot, nodes=(*snapshot.nodes, *moving))

    @override
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        audit = self.judge(
            self.criteria.audit(snapshot), self.criteria.policy(snapshot)
        )
        return transfer.plan(audit, self._handover, shown)

    @override
    def check_due(self, plan: Plan) -> Due | None:
        return Due.after(self.audit)

    @override
    def warnings(self) -> list[str]:
        cloud = self.audit.cloud
        return [
            f'The child node {child.name or child.uuid} of '
            f'{labels.node(cloud, parent)} has another holder, so it stays '
            'as it is.'
            for child, parent in self._handover.left
        ]

    @override
    def shortfalls(self, written: Written) -> list[str]:
        after = self.audit.following(written.plan.ready)
        if written.after:
            after = self.audit.again(written.after)
        return summaries.of_shortfalls(
            transfer.shortfalls(self.audit, after, self._handover), written
        )

    def _named(self, snapshot: Snapshot, names: lookup.Lookup) -> list[str]:
        found = {
            lookup.one('node', text, names.machines(text))
            for text in self._request.nodes
        }
        if others := found.difference(node.uuid for node in snapshot.nodes):
            name = min(p.name for p in snapshot.providers if p.uuid in others)
            raise errors.TenancyError(
                f'{name} is no Ironic node, so it has no owner.'
            )
        return sorted(found)

    def _children(self, parents: list[str], former: str | None) -> list[Child]:
        if self.connection.is_a_file:
            return []  # A snapshot has no child nodes.
        services = self.connection.services
        return services.ironic.children(services.run, parents, former)
