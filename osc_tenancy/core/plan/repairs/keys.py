"""Tenant keys on our aggregates.

A project's first key takes away all else that it could reach, and losing
its last key can give it the whole cloud. So keys wait for the most.
"""

from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.plan.desired import Layout
from osc_tenancy.core.plan.repairs import conditions
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.snapshot import Aggregate

_GATES_HOSTS = (
    "the aggregate's keys also decide who gets onto hosts with other "
    'tenants or shared nodes: take those hosts out of it'
)


def draft(layout: Layout) -> Iterator[Change]:
    cloud = layout.cloud
    if layout.pool:
        yield from _name_exactly(layout, layout.pool, layout.survey.poolable)
    for name, tenants in layout.mended.items():
        yield from _name_exactly(layout, name, tenants)
    for project, name in sorted(layout.homes.items()):
        existing = cloud.by_name.get(name)
        keys = aggregates.tenant_keys(existing) if existing else {}
        old = keys.pop(aggregates.TENANT_KEY, None)
        if old != project:
            yield _add(layout, name, aggregates.TENANT_KEY, project, old)
        for key in keys:
            yield _remove(layout, cloud.by_name[name], key)
    for aggregate in layout.retiring.values():
        if not layout.keeps_keys(aggregate):
            for key in aggregates.tenant_keys(aggregate):
                yield _remove(layout, aggregate, key)


def _name_exactly(
    layout: Layout, name: str, tenants: frozenset[str]
) -> Iterator[Change]:
    """Leave one key for each of these projects, and no other."""
    existing = layout.cloud.by_name.get(name)
    keys = aggregates.tenant_keys(existing) if existing else {}
    missing = set(tenants)
    for key, value in keys.items():
        if value in missing:
            missing.remove(value)
        elif existing and (tenants or not layout.hosts_left(existing)):
            # With no key left, the host filter would open its hosts.
            yield _remove(layout, existing, key)
    taken = {key.lower() for key in keys}
    for project in sorted(missing):
        key = aggregates.free_name(aggregates.key_for(project), taken)
        taken.add(key.lower())
        yield _add(layout, name, key, project)


def _add(
    layout: Layout,
    name: str,
    key: str,
    project: str,
    old: str | None = None,
) -> Change:
    survey, settings = layout.survey, layout.settings
    on_pool = name == layout.pool
    confines = (
        settings.unconfined_reach_all
        and project not in survey.reaches[-1].confined
    )
    reaches_all_now = (
        confines
        and not settings.unconfined_reach_nothing
        and project not in survey.reaches[0].confined
    )
    needs = [conditions.made(name), conditions.marked(name)]
    gives = [conditions.keyed(name)]
    if not reaches_all_now:
        needs.append(conditions.cleared(name))
    if confines:
        needs.append(conditions.homed(project))
    if on_pool:
        gives.append(conditions.pooled(project))
        if confines or not survey.pooled:
            needs.append(conditions.POOL_FILLED)
    else:
        gives.append(conditions.homed(project))
        if survey.shared or name in layout.mended:
            needs.append(conditions.pooled(project))
    if old is not None:
        needs += _safe_without(layout, old)
        gives.append(conditions.unkeyed(name))
    stage = Stage.KEY_POOL if on_pool else Stage.KEY
    if _waits_for_hosts(layout, name):
        stage = Stage.REKEY
        needs.append(conditions.unhosted(name))
    return Change(
        stage,
        Kind.KEY,
        name,
        key,
        old=old,
        new=project,
        project=project,
        finding=Code.UNFINISHED,
        needs=tuple(needs),
        gives=tuple(gives),
        held=_held(layout, name),
    )


def _remove(layout: Layout, aggregate: Aggregate, key: str) -> Change:
    name, value = aggregate.name, aggregate.metadata[key]
    retiring = name in layout.retiring
    late = retiring or _waits_for_hosts(layout, name)
    return Change(
        Stage.RETIRE if late else Stage.UNKEY,
        Kind.KEY,
        name,
        key,
        old=value,
        project=min(
            layout.cloud.likely_projects(value), default=value or None
        ),
        finding=Code.STALE_AGGREGATE if retiring else Code.STALE_KEY,
        needs=(
            conditions.made(name),
            *([conditions.unhosted(name)] if late else []),
            *([] if name == layout.pool else [conditions.keyed(name)]),
            *_safe_without(layout, value),
        ),
        gives=(conditions.unkeyed(name),),
        held=_held(layout, name),
    )


def _safe_without(layout: Layout, value: str) -> list[str]:
    """Return what keeps a value's projects confined, with shared capacity."""
    survey = layout.survey
    projects = layout.cloud.matches(value, loosely=True)
    needs = list(map(conditions.keyed, layout.newly_naming(projects)))
    if projects & survey.poolable or projects & survey.pooled:
        needs.append(conditions.POOL_FILLED)
    return [
        *needs,
        *map(conditions.pooled, sorted(projects & survey.poolable)),
    ]


def _waits_for_hosts(layout: Layout, name: str) -> bool:
    return name in layout.mended and layout.gates_hosts(
        layout.cloud.by_name[name]
    )


def _held(layout: Layout, name: str) -> str | None:
    aggregate = layout.cloud.by_name.get(name)
    if not aggregate or not layout.gates_hosts(aggregate):
        return None
    uniform = layout.survey.uniform_hosts
    if name == layout.pool or not all(h in uniform for h in aggregate.hosts):
        return _GATES_HOSTS
    return None
