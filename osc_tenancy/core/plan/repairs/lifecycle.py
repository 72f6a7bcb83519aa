"""Creating, adopting, marking and deleting our aggregates."""

from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.plan.desired import Layout
from osc_tenancy.core.plan.repairs import conditions, members
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Aggregate

NAME_THE_SCHEDULER = (
    'right under only one pre-filter mode: give --scheduler prefilter or '
    '--scheduler prefilter-required'
)


def adoptions(cloud: CloudIndex, names: frozenset[str]) -> list[Change]:
    return [
        Change(
            Stage.CREATE,
            Kind.KEY,
            name,
            aggregates.MARKER_KEY,
            old=cloud.by_name[name].metadata.get(aggregates.MARKER_KEY),
            new=aggregates.ADOPTED_MARKER,
            finding=Code.UNFINISHED,
            gives=(conditions.made(name),),
        )
        for name in sorted(names)
        if name in cloud.by_name
        and cloud.role(cloud.by_name[name]) is Role.OPERATORS
    ]


def draft(layout: Layout) -> Iterator[Change]:
    if layout.pool:
        settings = layout.settings
        in_doubt = not (settings.scheduler or settings.shared_pool)
        yield from _make(
            layout,
            Stage.KEY_POOL,
            layout.pool,
            aggregates.POOL_MARKER,
            held=NAME_THE_SCHEDULER if in_doubt else None,
        )
    for project, name in sorted(layout.homes.items()):
        marker = aggregates.PROJECT_MARKER_PREFIX + project
        yield from _make(layout, Stage.KEY, name, marker, project)
    for aggregate in layout.retiring.values():
        if _ends_up_empty(layout, aggregate):
            yield from _delete(layout, aggregate)


def _make(
    layout: Layout,
    marking_stage: Stage,
    name: str,
    marker: str,
    project: str | None = None,
    held: str | None = None,
) -> Iterator[Change]:
    existing = layout.cloud.by_name.get(name)
    if not existing:
        yield Change(
            Stage.CREATE,
            Kind.AGGREGATE,
            name,
            new=changes.PRESENT,
            project=project,
            gives=(conditions.made(name),),
            held=held,
        )
    if not existing or not existing.metadata:
        # It rides along with the tenant keys; until then the name will do.
        yield Change(
            marking_stage,
            Kind.KEY,
            name,
            aggregates.MARKER_KEY,
            new=marker,
            project=project,
            finding=Code.UNFINISHED if existing else None,
            needs=(conditions.made(name),),
            gives=(conditions.marked(name),),
        )


def _ends_up_empty(layout: Layout, aggregate: Aggregate) -> bool:
    return not (
        layout.hosts_left(aggregate)
        or aggregates.has_other_keys(aggregate)
        or any(
            members.stays_regardless(layout, aggregate, provider)
            for provider in layout.cloud.members[aggregate.name]
        )
    )


def _delete(layout: Layout, aggregate: Aggregate) -> Iterator[Change]:
    name = aggregate.name
    is_pool = layout.cloud.role(aggregate) is Role.POOL
    project = None if is_pool else layout.project_of(aggregate)
    # Deleting an aggregate would leave its UUID on any remaining providers.
    empty = (
        conditions.cleared(name),
        conditions.emptied(name),
        conditions.unhosted(name),
        conditions.unkeyed(name),
    )
    if aggregate.metadata:
        yield Change(
            Stage.UNMARK,
            Kind.KEY,
            name,
            aggregates.MARKER_KEY,
            old=layout.cloud.markers[name],
            project=project,
            finding=Code.STALE_AGGREGATE,
            needs=empty,
            gives=(conditions.marked(name),),
        )
    yield Change(
        Stage.DELETE,
        Kind.AGGREGATE,
        name,
        old=changes.PRESENT,
        project=project,
        finding=Code.STALE_AGGREGATE,
        needs=(*empty, conditions.marked(name)),
    )
