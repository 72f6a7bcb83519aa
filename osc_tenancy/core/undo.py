"""The plan that reverses a run, around what others have done since."""

from collections.abc import Container
from typing import NamedTuple

import msgspec

from osc_tenancy.core import aggregates, changes, entitlement
from osc_tenancy.core import fleet as fleets
from osc_tenancy.core.aggregates import Role
from osc_tenancy.core.changes import Change, Kind
from osc_tenancy.core.repair import conditions, traits


class Record(NamedTuple):
    """What a run wrote, or may have, and under which rules."""

    cloud: str
    rules: entitlement.Rules
    written: list[Change]


def make(
    fleet: fleets.Fleet, record: Record, only: Container[object] | None = None
) -> list[Change]:
    """Retrace the run's steps, so each state passed is one that it passed."""
    plan = [
        change
        for change in _reversed(_net(record.written))
        if changes.current_value(fleet, change) != change.new
    ]
    if only is not None:
        plan = [c if c.fact in only else c.hold('not agreed to') for c in plan]
    recreated = {c.target for c in plan if c.kind is Kind.AGGREGATE and c.new}
    plan = changes.spread_holds(
        [
            _held_if_changed(fleet, record.rules, change, recreated)
            for change in plan
        ]
    )
    while (careful := _sparing_later_work(fleet, plan)) != plan:
        plan = careful
    return plan


def _net(written: list[Change]) -> list[Change]:
    """Merge the writes to one fact, as when a stale grant was taken back."""
    net: dict[object, Change] = {}
    for change in written:
        first = net.get(change.fact, change)
        net[change.fact] = msgspec.structs.replace(first, new=change.new)
    return [change for change in net.values() if change.old != change.new]


def _reversed(written: list[Change]) -> list[Change]:
    inverses = [change.inverted() for change in reversed(written)]
    tenancy = [c for c in inverses if c.stage not in changes.TRAIT_STAGES]
    of_traits = [c for c in inverses if c.stage in changes.TRAIT_STAGES]
    return [
        *tenancy,
        # Removals first, for a node at the trait limit.
        *sorted(
            of_traits, key=lambda c: (changes.ORDER[c.stage], bool(c.new))
        ),
    ]


def _held_if_changed(
    fleet: fleets.Fleet,
    rules: entitlement.Rules,
    change: Change,
    recreated: set[str],
) -> Change:
    name = change.aggregate
    on_provider = change.kind in (Kind.MEMBER, Kind.PROVIDER_TRAIT)
    if name and name not in fleet.by_name and name not in recreated:
        return change.hold('the aggregate is gone')
    if on_provider and change.target not in fleet.providers:
        return change.hold('the provider is gone')
    if change.kind is Kind.NODE_TRAIT and change.target not in fleet.nodes:
        return change.hold('the node is gone')
    if changes.current_value(fleet, change) != change.old:
        return change.hold('someone has changed it since')
    node = fleet.nodes.get(change.node or '')
    if node and change.new and rules.claimants(node) != change.claimants:
        return change.hold("the node's entitlement has changed since")
    removes_trait = not name and not change.new
    if node and removes_trait and (use := traits.in_use(node, change.item)):
        return change.hold(use)
    return change


def _sparing_later_work(
    fleet: fleets.Fleet, plan: list[Change]
) -> list[Change]:
    """Hold the removals that others' later changes depend on."""
    doomed = {c.target for c in plan if c.kind is Kind.AGGREGATE and c.old}
    rest = [
        c for c in changes.ready(plan) if c.kind is not Kind.AGGREGATE or c.new
    ]
    after = fleets.Fleet(changes.simulate(fleet.snapshot, rest))
    still_homed = {
        project
        for aggregate in after.aggregates.values()
        if after.role(aggregate) is Role.PROJECT
        for project in after.tenants(aggregate)
    }

    def reason_to_spare(change: Change) -> str | None:
        if change.kind is Kind.KEY and change.item != aggregates.MARKER_KEY:
            was_unconfined = conditions.homed(change.old or '') in change.gives
            on_pool = change.stage is changes.Stage.KEY_POOL
            if on_pool and was_unconfined and change.old in still_homed:
                return 'the project has an aggregate now, so it needs the pool'
        elif change.aggregate in doomed:
            left = after.by_name[change.aggregate]
            if aggregates.tenant_keys(left):
                return 'the aggregate keeps tenants that depend on it'
            # Nova takes a node out again along with its host.
            hosts = fleet.by_name[left.name].hosts
            in_use = any(p.host not in hosts for p in after.members[left.name])
            if change.kind in (Kind.KEY, Kind.AGGREGATE) and (
                in_use or left.hosts or aggregates.has_other_keys(left)
            ):
                return 'others have added to the aggregate since'
        return None

    return changes.spread_holds(
        [
            change.hold(reason)
            if change.new is None and (reason := reason_to_spare(change))
            else change
            for change in plan
        ]
    )
