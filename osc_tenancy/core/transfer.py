"""Handing nodes over, with no moment at which the wrong project can land.

The change to Ironic is one more change in the plan. So the gate finds the
order by itself: changing the owner first would leave the old one a leak, and
granting the node first would give the new one a leak. The only safe order is
to close the node, change Ironic, and then open it.
"""

from collections.abc import Iterator
import dataclasses

from msgspec.structs import replace

from osc_tenancy.core import heal
from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import SetUp
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.handover import Handover, held_by
from osc_tenancy.core.plan import prerequisites, simulate
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.plan.gate import Gate, Plan
from osc_tenancy.core.plan.repairs import closed_hosts
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet
from osc_tenancy.core.state.snapshot import Provider


def plan(
    audit: Audit, handover: Handover, reviewed: list[Change] | None = None
) -> Plan:
    asked = prerequisites.of_holders(audit.cloud, [*_draft(audit, handover)])
    nodes = frozenset(handover.moves.keys() - handover.parents.keys())
    while True:
        # A node that cannot change hands must not be prepared for it either.
        left_out = {change.node for change in asked if change.held}
        going = [change for change in asked if change.node not in left_out]
        judged = _plan(audit, nodes - left_out, going, reviewed)
        newly_held = {
            change.fact: change
            for change in judged.changes
            if change.kind is Kind.HOLDER
            and change.held
            and change.node not in left_out
        }
        if newly_held.keys().isdisjoint(change.fact for change in going):
            held = [change for change in asked if change.node in left_out]
            shown = [c for c in judged.changes if c.node not in left_out]
            return dataclasses.replace(judged, changes=shown + held)
        asked = prerequisites.of_holders(
            audit.cloud,
            [newly_held.get(change.fact, change) for change in asked],
        )


def shortfalls(before: Audit, after: Audit, handover: Handover) -> list[str]:
    """Say where Ironic, or anyone's reach, is not what was asked for."""
    cloud, found = after.cloud, []
    for uuid, holders in sorted(handover.moves.items()):
        name = labels.node(before.cloud, uuid)
        if not (node := cloud.nodes.get(uuid)):
            found.append(f'{name} has been deleted.')
            continue
        for field, new in holders.items():
            if getattr(node, field) != new:
                found.append(f'{name} does not have the {field} asked for.')
            elif held_by(node, field) != new:
                found.append(f'{name}: {prerequisites.AUTOMATIC_LESSEE}.')
        for provider in cloud.providers_of.get(uuid, ()):
            access = after.verdicts.on(provider)
            losers = _former_users(before, after, provider)
            for projects, problem in (
                (access.lockout, 'cannot reach'),
                (access.leak & losers, 'can still reach'),
            ):
                if projects:
                    who = labels.projects(cloud, cloud.numbering.ids(projects))
                    found.append(f'{who} {problem} {name}; audit says why.')
    return found


def _former_users(
    before: Audit, after: Audit, provider: Provider
) -> ProjectSet:
    """Return who may have lost a node. Other strangers are heal's concern."""
    was, now = (
        each.verdicts.ownership.private.get(provider.uuid)
        for each in (before, after)
    )
    # If Ironic was changed earlier, nothing tells who had the node then.
    if not was or (now and was.entitled == now.entitled):
        return after.cloud.numbering.everyone
    return after.cloud.numbering.set_of(was.entitled)


def _draft(audit: Audit, handover: Handover) -> Iterator[Change]:
    cloud = audit.cloud
    for uuid, holders in sorted(handover.moves.items()):
        node, leader = cloud.nodes[uuid], handover.leader(uuid)
        after = replace(cloud.nodes[leader], **handover.moves[leader])
        for field, new in holders.items():
            old = getattr(node, field)
            # An automatic lessee has yet to be granted the lease.
            if new and old == new:
                old = held_by(node, field)
            if old != new:
                yield Change(
                    Kind.HOLDER,
                    uuid,
                    field,
                    old,
                    new,
                    node=leader,
                    project=new or old,
                    claimants=audit.settings.rules.claimants(after),
                )


def _plan(
    audit: Audit,
    nodes: frozenset[str],
    going: list[Change],
    reviewed: list[Change] | None,
) -> Plan:
    # The repairs are those that these nodes would need once they had moved.
    moved = Audit(
        simulate.snapshot(audit.snapshot, going),
        audit.settings,
        replace(audit.selection, nodes=tuple(sorted(nodes))),
    )
    losers = _Losers(moved, {change.target for change in going})
    gate = Gate(audit.verdicts, losers)
    if not nodes:
        return gate.judge(going, reviewed)
    hosts = [*closed_hosts.draft(audit.verdicts, moved.verdicts)]
    extra = [*going, *hosts, *_clearing_up(moved, hosts)]
    return heal.through(gate, moved, reviewed, extra)


def _clearing_up(moved: Audit, hosts: list[Change]) -> list[Change]:
    """Return what ends the aggregates that released hosts leave empty."""
    leaving = [change for change in hosts if change.new is None]
    if not leaving:
        return []
    left, drafted = (
        {c.target for c in leaving},
        {c.fact for c in moved.repairs},
    )
    return [
        change
        for change in moved.following(leaving).repairs
        if change.aggregate in left and change.fact not in drafted
    ]


class _Losers:
    """Excuses the loss of a moving node, to all who will not be entitled."""

    def __init__(self, moved: Audit, nodes: set[str]) -> None:
        self._cloud, self._nodes = moved.cloud, nodes
        self._private = moved.verdicts.ownership.private
        self._heals = heal.Exceptions(moved)

    def __call__(self, set_up: SetUp, harm: Effect) -> ProjectSet:
        node = self._cloud.node_of.get(harm.provider.uuid)
        if (
            harm.shift is Shift.LEAK_OPENED
            or not node
            or node.uuid not in self._nodes
        ):
            return self._heals(set_up, harm)
        private = self._private.get(harm.provider.uuid)
        return harm.projects & ~(private.entitled_set if private else NOBODY)
