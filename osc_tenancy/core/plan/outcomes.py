"""What became of each change, and whether the cloud agrees."""

import collections
from collections.abc import Iterable
import enum
from typing import NamedTuple

import msgspec

from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.state.index import CloudIndex


class Result(enum.StrEnum):
    """Most in need of attention first."""

    FAILED = 'failed'
    SKIPPED = 'skipped'
    HELD = 'held'
    PLANNED = 'planned'
    APPLIED = 'applied'


class Outcome(NamedTuple):
    change: Change
    result: Result
    reason: str | None = None


def preview(plan: Iterable[Change]) -> list[Outcome]:
    return [
        Outcome(
            change, Result.HELD if change.held else Result.PLANNED, change.held
        )
        for change in plan
    ]


def having(outcomes: list[Outcome], *results: Result) -> list[Change]:
    return [each.change for each in outcomes if each.result in results]


def confirm(outcomes: list[Outcome], after: CloudIndex) -> list[Outcome]:
    """Believe the read-back over the replies, which can be lost."""
    confirmed = []
    for outcome in outcomes:
        change, result, _ = outcome
        holds = changes.current_value(after, change) == change.new
        if result is Result.APPLIED and not holds:
            outcome = Outcome(
                change, Result.FAILED, 'written, but not there when read back'
            )
        elif result is Result.FAILED and holds:
            outcome = Outcome(change, Result.APPLIED)
        confirmed.append(outcome)
    return confirmed


def machines_touched(cloud: CloudIndex, sent: list[Change]) -> set[str]:
    """Return the nodes and VM hosts whose reach or traits were changed."""
    machines = {
        c.node or c.target for c in sent if c.node or c.kind is Kind.MEMBER
    }
    for host in {c.item for c in sent if c.kind is Kind.HOST}:
        machines |= cloud.nodes_of(cloud.providers_on[host])
    for name in {c.target for c in sent if _is_key_grant(c)}:
        machines |= cloud.nodes_of(cloud.members.get(name, ()))
    return machines


def stale_grants(
    before: Survey, after: Survey, applied: list[Change]
) -> set[Change]:
    """Return the grants that a change of entitlement has made wrong."""
    cloud = after.cloud
    moved = {
        uuid: claimants
        for uuid, claimants in after.claimants.items()
        if before.claimants.get(uuid, claimants) != claimants
    }
    stale = {
        change
        for change in applied
        if change.new
        and change.node in moved
        and change.project not in moved[change.node]
    }
    taken_back = {(c.target, c.item) for c in stale if c.kind is Kind.MEMBER}
    # Keys and hosts grant nodes wholesale: who may be admitted through each?
    admitted = collections.defaultdict(list)
    for uuid, claimants in moved.items():
        for provider in cloud.providers_of.get(uuid, ()) if claimants else ():
            admitted[Kind.HOST, provider.host].append(claimants)
            for aggregate in cloud.aggregates_of(provider):
                if (provider.uuid, aggregate.name) not in taken_back:
                    admitted[Kind.KEY, aggregate.name].append(claimants)
    for change in applied:
        is_host = change.kind is Kind.HOST
        if _is_key_grant(change) or (is_host and change.new):
            limits = admitted[
                change.kind, change.item if is_host else change.target
            ]
            if any(change.project not in claimants for claimants in limits):
                stale.add(change)
    return stale


def retractions(stale: Iterable[Change]) -> list[Change]:
    """Undo stale memberships; removing a key or a host could open more."""
    return [
        msgspec.structs.replace(
            change.inverted(), stage=Stage.FILL, needs=(), gives=()
        )
        for change in stale
        if change.kind is Kind.MEMBER
    ]


def _is_key_grant(change: Change) -> bool:
    return (
        change.kind is Kind.KEY
        and change.new is not None
        and change.new == change.project
    )
