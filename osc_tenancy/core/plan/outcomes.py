"""What became of each change, and whether the cloud agrees."""

from collections.abc import Iterable
import enum
from typing import NamedTuple

from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.holds import Hold
from osc_tenancy.core.plan.kinds import Kind, Target
from osc_tenancy.core.state.index import CloudIndex


class Result(enum.StrEnum):
    """Most in need of attention first."""

    FAILED = 'failed'
    SKIPPED = 'skipped'
    HELD = 'held'
    PLANNED = 'planned'
    APPLIED = 'applied'


#: For sorting: each result's place in that order.
RANK = {result: position for position, result in enumerate(Result)}


class Outcome(NamedTuple):
    change: Change
    result: Result
    #: A hold, or what a service or the run said of a failure.
    reason: Hold | str | None = None

    def why(self, cloud: CloudIndex) -> str | None:
        """Put the reason into words."""
        if self.reason is None or isinstance(self.reason, str):
            return self.reason
        return self.reason.words(cloud)


def preview(plan: Iterable[Change]) -> list[Outcome]:
    return [
        Outcome(
            change, Result.HELD if change.held else Result.PLANNED, change.held
        )
        for change in plan
    ]


def having(outcomes: list[Outcome], *results: Result) -> list[Change]:
    return [each.change for each in outcomes if each.result in results]


def without_the_deleted(
    outcomes: list[Outcome], after: CloudIndex
) -> list[Outcome]:
    """Leave out the changes to machines that were deleted meanwhile."""

    def is_deleted(change: Change) -> bool:
        if change.node and change.node not in after.nodes:
            return True
        return changes.machine_is_gone(after, change)

    return [
        each
        for each in outcomes
        if each.result is Result.HELD or not is_deleted(each.change)
    ]


def overwritten_traits(
    outcomes: list[Outcome], after: CloudIndex
) -> list[Change]:
    """Return the Placement traits that nova-compute has set back for now.

    It copies traits from a list of nodes that may be a minute old. If Ironic
    has the change, its next pass brings that to Placement too.
    """
    return [
        change
        for change, result, _ in outcomes
        if change.kind is Kind.PROVIDER_TRAIT
        and result is Result.APPLIED
        and changes.current_value(after, change) != change.new
        and (change.item in after.nodes[change.node or ''].traits)
        == bool(change.new)
    ]


def confirm(outcomes: list[Outcome], after: CloudIndex) -> list[Outcome]:
    """Believe the read-back over the replies, which can be lost or wrong."""
    names = {aggregate.name for aggregate in after.aggregates.values()}
    confirmed = []
    for outcome in outcomes:
        change, result, _ = outcome
        is_there = changes.current_value(after, change) == change.new
        if change.kind is Kind.AGGREGATE and change.new:
            # If the reply was lost, so was the new aggregate's UUID.
            is_there = is_there or change.aggregate_name in names
        if result is Result.APPLIED and not is_there:
            outcome = Outcome(
                change, Result.FAILED, 'written, but not there when read back'
            )
        elif result is Result.FAILED and is_there:
            outcome = Outcome(change, Result.APPLIED)
        confirmed.append(outcome)
    return confirmed


def machines_touched(cloud: CloudIndex, sent: list[Change]) -> set[str]:
    """Return the nodes and VM hosts that were written to, or granted."""
    machines = {change.node for change in sent if change.node}
    for change in sent:
        target = change.kind.spec.target
        is_a_vm_host = target is Target.PROVIDER and not change.node
        if target is Target.NODE or is_a_vm_host:
            machines.add(change.target)
    for host in {c.item for c in sent if c.kind is Kind.HOST}:
        machines |= cloud.nodes_of(cloud.providers_on.get(host, ()))
    for uuid in {c.target for c in sent if c.is_tenant_key and c.new}:
        if aggregate := cloud.aggregates.get(uuid):
            machines |= cloud.nodes_of(cloud.members(aggregate))
    return machines
