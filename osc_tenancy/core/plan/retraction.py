"""Taking back grants that went stale, as a node changed hands mid-run."""

import collections
from collections.abc import Collection, Iterable

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Gate, Plan
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.ownership import Ownership
from osc_tenancy.core.state.settings import Settings

_STALE = "the node's entitlement changed during the run"


def stale_grants(
    before: Ownership, after: CloudIndex, applied: list[Change]
) -> set[Change]:
    """Return the grants whose node is no longer for their project."""
    now, expected = Ownership(after, before.settings), before.claimants
    if holders := [change for change in applied if change.kind is Kind.HOLDER]:
        expected = expected | {
            change.target: change.claimants for change in holders
        }
    entitled_now = {
        uuid: now.entitled_to(uuid)
        for uuid, claimants in now.claimants.items()
        if claimants != expected.get(uuid, claimants)
    }
    if not entitled_now:
        return set()
    stale = {
        change
        for change in applied
        if change.new
        and change.kind is not Kind.HOLDER
        and not change.is_for_a_zone
        and change.machine in entitled_now
        and change.project not in (entitled_now[change.machine] or ())
    }
    # A key or a host grants many nodes at once, and is stale if any of them
    # is now private to others.
    taken_back = {(c.target, c.item) for c in stale if c.kind is Kind.MEMBER}
    granted_by = collections.defaultdict(list)
    for uuid, entitled in entitled_now.items():
        if entitled is None:
            continue
        for provider in after.providers_of_machine(uuid):
            granted_by[Kind.HOST, provider.host].append(entitled)
            for aggregate in provider.aggregates:
                if (provider.uuid, aggregate) not in taken_back:
                    granted_by[Kind.KEY, aggregate].append(entitled)
    for change in applied:
        if change.new and (change.is_tenant_key or change.kind is Kind.HOST):
            where = change.item if change.kind is Kind.HOST else change.target
            nodes = granted_by[change.kind, where]
            if any(change.project not in entitled for entitled in nodes):
                stale.add(change)
    return stale


def plan(
    after: CloudIndex, settings: Settings, stale: Iterable[Change]
) -> Plan:
    """Plan to take back stale memberships, which may be leaks of our making.

    That only restores what was there before the run, so any loss is waived.
    Stale keys and hosts stay, since removing one could open far more.
    """
    gate = Gate(Verdicts(after, settings), lambda _, harm: harm.projects)
    return gate.judge([c.inverted() for c in stale if c.kind is Kind.MEMBER])


def as_failures(
    outcomes: list[Outcome],
    stale: Collection[Change],
    retracted: Iterable[Change],
) -> list[Outcome]:
    taken_back = {change.fact for change in retracted}
    return [
        Outcome(
            each.change,
            Result.FAILED,
            f'{_STALE}, so it was taken back'
            if each.change.fact in taken_back
            else _STALE,
        )
        if each.change in stale
        else each
        for each in outcomes
    ]
