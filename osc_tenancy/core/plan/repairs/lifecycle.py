"""Creating, adopting, marking and deleting our aggregates."""

from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.desired import DesiredState
from osc_tenancy.core.plan.holds import Because
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import MARKER_KEY, Role
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


def adoptions(snapshot: Snapshot, adopt: frozenset[str]) -> list[Change]:
    projects = {project.id for project in snapshot.projects}
    return [
        changes.to_key(
            each, MARKER_KEY, aggregates.ADOPTED_MARKER, None, Code.UNFINISHED
        )
        for each in snapshot.aggregates
        if each.uuid in adopt
        and not aggregates.has_settings(each)
        and aggregates.role(aggregates.marker(each, projects))
        is Role.OPERATORS
    ]


def draft(desired: DesiredState) -> Iterator[Change]:
    if desired.pool:
        settings = desired.settings
        in_doubt = (
            settings.unconfined_reach_nothing
            and settings.unconfined_reach_all
            and not settings.shared_pool
        )
        for change in _make(desired, desired.pool, aggregates.POOL_MARKER):
            creates = change.kind is Kind.AGGREGATE
            yield (
                change.hold(Because.MODE_UNKNOWN)
                if creates and in_doubt
                else change
            )
    for project, aggregate in sorted(desired.homes.items()):
        marker = aggregates.PROJECT_MARKER_PREFIX + project
        yield from _make(desired, aggregate, marker, project)
    for aggregate in desired.retiring.values():
        if _ends_up_empty(desired, aggregate):
            yield from _delete(desired, aggregate)


def _make(
    desired: DesiredState,
    aggregate: Aggregate,
    marker: str,
    project: str | None = None,
) -> Iterator[Change]:
    exists = aggregate.uuid in desired.cloud.aggregates
    if not exists:
        yield changes.to_aggregate(aggregate, True, project, None)
    if not aggregate.metadata:
        finding = Code.UNFINISHED if exists else None
        yield changes.to_key(aggregate, MARKER_KEY, marker, project, finding)


def _ends_up_empty(desired: DesiredState, aggregate: Aggregate) -> bool:
    return not (
        desired.keeps_hosts(aggregate)
        or aggregates.has_other_keys(aggregate)
        or any(
            desired.keeps_member(aggregate, provider)
            for provider in desired.cloud.members(aggregate)
        )
    )


def _delete(desired: DesiredState, aggregate: Aggregate) -> Iterator[Change]:
    is_pool = desired.cloud.role(aggregate) is Role.POOL
    project = None if is_pool else desired.project_of(aggregate)
    finding = Code.STALE_AGGREGATE
    if aggregate.metadata:
        # A change of its own, so that undo knows which marker to put back.
        yield changes.to_key(aggregate, MARKER_KEY, None, project, finding)
    yield changes.to_aggregate(aggregate, False, project, finding)
