"""Keeping a fresh plan to what a person has reviewed.

A reviewed plan is never run as it stands, since the cloud may have changed.
The command plans afresh, and the reviewed plan only says what is approved.
"""

from typing import NamedTuple

from osc_tenancy.core.plan import changes, identity
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.holds import Because, Hold
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state.ownership import Ownership


class Differences(NamedTuple):
    #: The fresh changes that were not approved, each with the hold to give it.
    unapproved: dict[Change, Hold]
    #: Approved changes that are no longer right, all held.
    outdated: list[Change]


def compare(
    ownership: Ownership, fresh: list[Change], reviewed: list[Change] | None
) -> Differences:
    if reviewed is None:
        return Differences({}, [])
    cloud = ownership.cloud
    reviewed = changes.ready(identity.resolve(cloud, reviewed))
    approved = set(map(_essence, reviewed))
    still_wanted = set(map(_essence, fresh))
    outdated = {
        change.fact: change.hold(_why_outdated(ownership, change))
        for change in reviewed
        if _essence(change) not in still_wanted
        and changes.current_value(cloud, change) != change.new
    }
    unapproved = {}
    for change in fresh:
        if _essence(change) not in approved:
            earlier = outdated.pop(change.fact, None)
            reason = earlier.held if earlier else None
            unapproved[change] = reason or Because.NOT_REVIEWED
    return Differences(unapproved, list(outdated.values()))


def _essence(change: Change) -> tuple[object, ...]:
    return *change.fact, change.old, change.new, change.claimants


def _why_outdated(ownership: Ownership, change: Change) -> Hold:
    if (
        change.node
        and change.kind is not Kind.HOLDER
        and ownership.claimants.get(change.node) != change.claimants
    ):
        return Because.ENTITLEMENT_OUTDATED
    if changes.current_value(ownership.cloud, change) != change.old:
        return Because.VALUE_OUTDATED
    return Because.PLAN_OUTDATED
