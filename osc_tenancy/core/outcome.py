"""What became of each change, and whether the cloud agrees."""

from collections.abc import Iterable
import enum
from typing import NamedTuple

import msgspec

from osc_tenancy.core import changes
from osc_tenancy.core import fleet as fleets
from osc_tenancy.core import survey as surveys
from osc_tenancy.core.changes import Change, Kind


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


def confirm(outcomes: list[Outcome], after: fleets.Fleet) -> list[Outcome]:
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


def machines_touched(fleet: fleets.Fleet, sent: list[Change]) -> set[str]:
    """Return the nodes and VM hosts whose reach or traits were changed."""
    machines = {
        c.node or c.target for c in sent if c.node or c.kind is Kind.MEMBER
    }
    for host in {c.item for c in sent if c.kind is Kind.HOST}:
        machines |= fleet.nodes_of(fleet.providers_on[host])
    for name in {c.target for c in sent if _is_key_grant(c)}:
        machines |= fleet.nodes_of(fleet.members.get(name, ()))
    return machines


def stale_grants(
    before: surveys.Survey, after: surveys.Survey, applied: list[Change]
) -> set[Change]:
    """Return the grants of nodes whose entitlement changed under the run."""
    fleet = after.fleet
    moved = {
        uuid
        for uuid, claimants in after.claimants.items()
        if before.claimants.get(uuid, claimants) != claimants
    }
    stale = {c for c in applied if c.new and c.node in moved}
    # A key is to blame only where no membership of this run is.
    joined = {(c.target, c.item) for c in stale if c.kind is Kind.MEMBER}
    providers = [p for uuid in moved for p in fleet.providers_of.get(uuid, ())]
    hosts = {provider.host for provider in providers}
    exposed = {
        aggregate.name
        for provider in providers
        for aggregate in fleet.aggregates_of(provider)
        if (provider.uuid, aggregate.name) not in joined
    }
    return stale | {
        change
        for change in applied
        if (_is_key_grant(change) and change.target in exposed)
        or (change.kind is Kind.HOST and change.new and change.item in hosts)
    }


def retractions(stale: Iterable[Change]) -> list[Change]:
    """Undo stale memberships; removing a key or a host could open more."""
    return [
        msgspec.structs.replace(
            change.inverted(), stage=changes.Stage.FILL, needs=(), gives=()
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
