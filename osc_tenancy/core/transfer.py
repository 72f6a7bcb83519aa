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
from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.handover import Handover, granted_to
from osc_tenancy.core.plan import prerequisites, simulate
from osc_tenancy.core.plan.changes import Change, ready
from osc_tenancy.core.plan.gate import Gate, Plan, Waiver, until_stable
from osc_tenancy.core.plan.holds import Because
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.repairs import hosts, members
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.project_sets import ProjectSet, union
from osc_tenancy.core.state.snapshot import Provider


def plan(
    audit: Audit, handover: Handover, reviewed: list[Change] | None = None
) -> Plan:
    cloud = audit.cloud
    return until_stable(
        prerequisites.of_holders(cloud, [*_draft(audit, handover)]),
        lambda asked: _plan_moves(audit, handover, asked, reviewed),
        lambda asked, planned: prerequisites.of_holders(
            cloud, _as_judged(asked, planned)
        ),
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
            elif granted_to(node, field) != new:
                why = Because.AUTOMATIC_LESSEE.words(cloud)
                found.append(f'{name}: {why}.')
        for provider in cloud.providers_of.get(uuid, ()):
            access = after.verdicts.on(provider)
            losers = _former_users(before, after, provider)
            for projects, problem in (
                (_locked_out(after, provider, access.lockout), 'cannot reach'),
                (access.leak & losers, 'can still reach'),
            ):
                if projects:
                    who = labels.projects(cloud, cloud.numbering.ids(projects))
                    found.append(f'{who} {problem} {name}; audit says why.')
    return found


def _locked_out(
    after: Audit, provider: Provider, lockout: ProjectSet
) -> ProjectSet:
    """Return who cannot reach a node, by the requests that its users make.

    An operator who ignores that it is outside the default zone has said that
    they name its zone.
    """
    verdicts, node = after.verdicts, after.cloud.machine(provider)
    if not lockout or provider.uuid in after.cloud.missed_by_zone:
        return lockout
    if not any(
        finding.code is Code.OUTSIDE_DEFAULT_ZONE and node in finding.nodes
        for finding in after.ignored
    ):
        return lockout
    return union(
        verdicts.under(reach, provider).lockout
        for reach in verdicts.reaches
        if reach.set_up.names_a_zone or not reach.misses_default_zone(provider)
    )


def _former_users(
    before: Audit, after: Audit, provider: Provider
) -> ProjectSet:
    """Return who may have lost a node. Other strangers are heal's concern."""
    was, now = (
        each.verdicts.ownership.private.get(provider.uuid)
        for each in (before, after)
    )
    # A rerun finds Ironic already changed, and cannot tell who had the node.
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
            # Ironic may name this lessee only because it has booted there,
            # which grants nothing. Then the lease still has to be made.
            if new and old == new:
                old = granted_to(node, field)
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


def _plan_moves(
    audit: Audit,
    handover: Handover,
    asked: list[Change],
    reviewed: list[Change] | None,
) -> Plan:
    """Plan the new holders that are not held, and the repairs they need."""
    # A node that cannot change hands must not be prepared for it either.
    held, going = [c for c in asked if c.held], ready(asked)
    staying = {change.node for change in held}
    nodes = handover.moves.keys() - handover.parents.keys() - staying
    # A zone that requests must name is no part of handing a node over.
    ignored = *audit.selection.ignore_codes, Code.ZONE_INCOMPLETE
    # The repairs are those that these nodes would need once they had moved.
    moved = Audit(
        simulate.snapshot(audit.snapshot, going),
        audit.settings,
        replace(
            audit.selection, nodes=tuple(sorted(nodes)), ignore_codes=ignored
        ),
    )
    if unpinning := [*_unpinning(audit, moved, handover, nodes)]:
        going = [*going, *unpinning]
        moved = moved.following(ready(unpinning))
    gate = Gate(audit.verdicts, _nodes_given_up(moved, going))
    if nodes:
        moves = [*hosts.for_transfer(audit.verdicts, moved.verdicts)]
        going = [*going, *moves, *_clearing_up(moved, moves)]
        judged = heal.plan_repairs(gate, moved, reviewed, going)
    else:
        judged = gate.judge(going, reviewed)
    shown = [c for c in judged.changes if c.node not in staying]
    return dataclasses.replace(judged, changes=shown + held)


def _unpinning(
    before: Audit, moved: Audit, handover: Handover, nodes: set[str]
) -> Iterator[Change]:
    """Take a released node out of the aggregates that would keep it pinned."""
    cloud, ownership = moved.cloud, moved.verdicts.ownership
    for uuid, pinning in ownership.pinned.items():
        provider = cloud.providers[uuid]
        if (node := cloud.machine(provider)) not in nodes:
            continue
        was_private = before.verdicts.ownership.claimants[node]
        if was_private or 'owner' in handover.moves[node]:
            for aggregate in pinning:
                yield members.leaving(ownership, provider, aggregate)


def _as_judged(asked: list[Change], planned: Plan) -> list[Change]:
    """Give each new holder the hold that the gate has put on it, if any."""
    held = {change.fact: change for change in planned.changes if change.held}
    return [held.get(change.fact, change) for change in asked]


def _clearing_up(moved: Audit, moves: list[Change]) -> list[Change]:
    """Return what ends the aggregates that released hosts leave empty."""
    leaving = [change for change in moves if change.new is None]
    if not leaving:
        return []
    left = {change.target for change in leaving}
    drafted = {change.fact for change in moved.repairs}
    return [
        change
        for change in moved.following(leaving).repairs
        if change.aggregate in left and change.fact not in drafted
    ]


def _nodes_given_up(moved: Audit, going: list[Change]) -> Waiver:
    """Waive the loss of a moving node, to all who will not be entitled."""
    nodes = {uuid for c in going for uuid in (c.target, c.node)}
    as_in_a_heal = heal.capacity_given_up(moved)

    def waiver(set_up: SetUp, harm: Effect) -> ProjectSet:
        node = moved.cloud.node_of.get(harm.provider.uuid)
        is_moving = node is not None and node.uuid in nodes
        if harm.shift is Shift.LEAK_OPENED or not is_moving:
            return as_in_a_heal(set_up, harm)
        private = moved.verdicts.ownership.private.get(harm.provider.uuid)
        entitled = private.entitled if private else ()
        return harm.projects & ~moved.cloud.numbering.set_of(entitled)

    return waiver
