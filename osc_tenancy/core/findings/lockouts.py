"""Lockouts: a project cannot reach what it is entitled to.

The verdict says who is locked out. This only works out why, and words it.
"""

import collections
from collections.abc import Iterator
import functools

from osc_tenancy.core.access.reach import Barrier
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings import remedies
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import aggregates, labels
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.ownership import PrivateNode
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet, union
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Aggregate, Provider

_MOST_NAMES = 5


def find(verdicts: Verdicts) -> Iterator[Finding]:
    yield from _own_nodes(verdicts)
    yield from _isolated_nodes(verdicts)
    yield from _incomplete_zones(verdicts)
    yield from _outside_the_default_zone(verdicts)
    yield from _placement_limit(verdicts)
    yield from _shared_capacity(verdicts)
    yield from _shared_on_closed_hosts(verdicts)


def _own_nodes(verdicts: Verdicts) -> Iterator[Finding]:
    cloud = verdicts.cloud
    misspelt = functools.cache(functools.partial(_misspelt_keys, cloud))
    by_host = collections.defaultdict(list)
    for private in verdicts.ownership.private.values():
        provider = private.provider
        for project in cloud.numbering.each(verdicts.on(provider).lockout):
            barriers = {
                barrier
                for reach in verdicts.reaches
                for barrier in reach.barriers(project, provider)
            }
            if Barrier.PREFILTER in barriers:
                keys = [
                    (aggregate, key)
                    for aggregate in cloud.aggregates_of(provider)
                    if (key := misspelt(aggregate.uuid).get(project))
                ]
                yield _by_prefilter(cloud, private, project, keys)
            if Barrier.SHARED_DISK in barriers:
                disk = labels.provider(cloud, min(provider.disk_from))
                yield _lockout(
                    cloud, private, project, 'it has only shared disk'
                )._replace(
                    code=Code.DISK_UNREACHABLE,
                    remedy=f'In Placement, add {disk} to an aggregate that '
                    'names the project.',
                )
            if Barrier.OWNER_FILTER in barriers:
                yield _lockout(
                    cloud, private, project, 'the owner filter refuses it'
                )._replace(
                    code=Code.FILTER_LOCKOUT, remedy=remedies.ALIGN_THE_FILTER
                )
            if Barrier.HOST_FILTER in barriers:
                by_host[provider.host].append((private.node.uuid, project))
    for host, pairs in by_host.items():
        nodes, projects = map(frozenset, zip(*pairs, strict=True))
        yield Finding(
            Code.HOST_LOCKOUT,
            f'The host filter keeps {labels.projects(cloud, projects)} from '
            f'{labels.counted(nodes, "own node")} on host {host}.',
            'Heal admits them to the host.'
            if host in verdicts.ownership.private_hosts
            else remedies.SPLIT_THE_HOST,
            nodes=nodes,
            projects=sorted(projects),
            host=host,
        )


def _lockout(
    cloud: CloudIndex, private: PrivateNode, project: str, why: str
) -> Finding:
    return Finding(
        Code.NODE_UNREACHABLE,
        f'{labels.project(cloud, project)} cannot reach its node '
        f'{labels.node(cloud, private.node.uuid)}: {why}.',
        'Heal puts the node in an aggregate for that project.',
        nodes=frozenset([private.node.uuid]),
        provider=private.provider.uuid,
        projects=(project,),
    )


def _misspelt_keys(cloud: CloudIndex, uuid: str) -> dict[str, str]:
    """Return an aggregate's keys that Nova does not match, by whom meant."""
    keys = aggregates.tenant_keys(cloud.aggregates[uuid])
    return {
        project: key
        for key, value in keys.items()
        if not cloud.spellings.matches(value)
        for project in cloud.spellings.likely_projects(value)
    }


def _by_prefilter(
    cloud: CloudIndex,
    private: PrivateNode,
    project: str,
    misspelt: list[tuple[Aggregate, str]],
) -> Finding:
    for aggregate, key in misspelt:
        why = (
            f'Nova does not match {key}={aggregate.metadata[key]!r} on '
            f'{labels.aggregate(cloud, aggregate.name)}'
        )
        return _lockout(cloud, private, project, why)._replace(
            code=Code.VALUE_UNMATCHED, aggregate=aggregate
        )
    return _lockout(cloud, private, project, 'they share no aggregate')


def _isolated_nodes(verdicts: Verdicts) -> Iterator[Finding]:
    cloud, scheduler = verdicts.cloud, verdicts.settings.scheduler
    if not (scheduler and scheduler.isolation):
        return
    requiring = {
        u: aggregates.required_traits(a) for u, a in cloud.aggregates.items()
    }
    for node, provider, entitled in verdicts.ownership.private.values():
        required = frozenset().union(
            *(reach.isolating_traits(provider) for reach in verdicts.reaches)
        )
        if not (required and entitled):
            continue
        lacking = required - provider.traits
        aggregate = next(
            a
            for a in cloud.aggregates_of(provider)
            if requiring[a.uuid] & (lacking or required)
        )
        traits = ', '.join(sorted(lacking or required))
        who = labels.projects(cloud, entitled)
        what = labels.node(cloud, node.uuid)
        where = labels.aggregate(cloud, aggregate.name)
        if lacking:
            code = Code.NODE_ISOLATED
            problem = (
                f'{who} cannot reach {what}: {where} requires {traits}, which '
                'the node lacks.'
            )
            remedy = 'Give the node that trait, or take it out of there.'
        else:
            code = Code.TRAIT_REQUIRED
            problem = (
                f'{who} can reach {what} only by asking for {traits}, which '
                f'{where} requires.'
            )
            remedy = 'Make sure that one of their flavors requires it.'
        yield Finding(
            code,
            problem,
            remedy,
            nodes=frozenset([node.uuid]),
            provider=provider.uuid,
            projects=sorted(entitled),
            aggregate=aggregate,
        )


def of_zone(settings: Settings, aggregate: Aggregate) -> Code:
    """Return the finding for a node that this aggregate's zone lacks."""
    zone = aggregates.zone_of(aggregate)
    if any(each.default_zone == zone for each in settings.schedulers):
        return Code.DEFAULT_ZONE_INCOMPLETE
    return Code.ZONE_INCOMPLETE


def _incomplete_zones(verdicts: Verdicts) -> Iterator[Finding]:
    cloud, by_host = verdicts.cloud, collections.defaultdict(list)
    for uuid, aggregate in cloud.missed_by_zone.items():
        if uuid in cloud.node_of:
            provider = cloud.providers[uuid]
            by_host[provider.host, aggregate.uuid].append(provider)
    for (host, uuid), providers in by_host.items():
        aggregate = cloud.aggregates[uuid]
        code = of_zone(verdicts.settings, aggregate)
        which = 'zone' if code is Code.ZONE_INCOMPLETE else 'the default zone'
        yield Finding(
            code,
            f'Host {host} is in {which} {aggregates.zone_of(aggregate)}, but '
            f'Placement lacks {labels.counted(providers, "node")} of it '
            'there, which a request for that zone cannot find: '
            f'{_first_few(cloud, providers)}.',
            f'Heal adds each to aggregate {aggregate.name}, in Placement.',
            nodes=cloud.nodes_of(providers),
            aggregate=aggregate,
            host=host,
        )


def _outside_the_default_zone(verdicts: Verdicts) -> Iterator[Finding]:
    """Find the nodes whose nova-compute is in another zone, or in none."""
    cloud = verdicts.cloud
    for zone, reach in {
        reach.scheduler.default_zone: reach for reach in verdicts.reaches
    }.items():
        if not zone or zone not in cloud.zones:
            continue
        hosts = frozenset().union(*(a.hosts for a in cloud.zones[zone]))
        providers = [
            provider
            for provider in map(cloud.providers.__getitem__, cloud.node_of)
            if provider.host not in hosts
            and reach.misses_default_zone(provider)
        ]
        if providers:
            aggregate = min(cloud.zones[zone], key=lambda each: each.id)
            yield Finding(
                Code.OUTSIDE_DEFAULT_ZONE,
                f'The default zone is {zone}, so a request that names no zone '
                f'cannot find {labels.counted(providers, "node")} outside it: '
                f'{_first_few(cloud, providers)}.',
                f'Add their nova-compute to aggregate {aggregate.name} and '
                'heal, or unset [DEFAULT]default_schedule_zone. If their '
                'users always name a zone, ignore this code.',
                nodes=cloud.nodes_of(providers),
                aggregate=aggregate,
            )


def _first_few(cloud: CloudIndex, providers: list[Provider]) -> str:
    names = sorted(labels.provider(cloud, p.uuid) for p in providers)
    return labels.listed(names[:_MOST_NAMES], len(names))


def _placement_limit(verdicts: Verdicts) -> Iterator[Finding]:
    limit, private = (
        verdicts.settings.placement_limit,
        verdicts.ownership.private,
    )
    size = len(verdicts.cloud.node_of)
    if limit and private and size > limit:
        yield Finding(
            Code.PLACEMENT_LIMIT,
            f'The owner filter sees at most {limit:,} of {size:,} nodes, so '
            'a small owner can get a false NoValidHost.',
            'Raise [scheduler]max_placement_results above the fleet size.',
            nodes=frozenset(each.node.uuid for each in private.values()),
        )


def _shared_capacity(verdicts: Verdicts) -> Iterator[Finding]:
    cloud = verdicts.cloud
    pooled, unpooled = cloud.pooled_set, NOBODY
    for provider in verdicts.ownership.shared:
        # Those that a filter refuses are reported with the host.
        denied = union(
            verdicts.under(reach, provider).lockout & reach.filtered(provider)
            for reach in verdicts.reaches
        )
        unpooled |= denied & ~pooled
        if cloud.pool and denied & pooled:
            yield _beyond_the_pool(
                cloud, cloud.pool, provider, denied & pooled
            )
    for project in cloud.numbering.each(unpooled):
        yield Finding(
            Code.PROJECT_UNPOOLED,
            f'{labels.project(cloud, project)} is not in the shared pool, so '
            'it cannot reach VM hosts and unowned nodes.',
            'Heal gives it that capacity.',
            projects=(project,),
        )


def _beyond_the_pool(
    cloud: CloudIndex, pool: Aggregate, provider: Provider, denied: ProjectSet
) -> Finding:
    name = labels.provider(cloud, provider.uuid)
    projects = cloud.numbering.ids(denied)
    so = f'so {labels.counted(projects, "project")} cannot reach it'
    if pool.uuid in provider.aggregates:
        code = Code.DISK_UNREACHABLE
        problem = f'{name} has only shared disk, which is outside the pool'
        remedy = f'To mend it, {remedies.pooling_disk(cloud, provider)}.'
    else:
        code = Code.POOL_INCOMPLETE
        problem = f'{name} is shared but not in the pool'
        remedy = 'Heal adds it to the pool.'
    return Finding(
        code,
        f'{problem}, {so}.',
        remedy,
        nodes=cloud.nodes_of([provider]),
        provider=provider.uuid,
        projects=projects,
        aggregate=pool,
    )


def _shared_on_closed_hosts(verdicts: Verdicts) -> Iterator[Finding]:
    cloud = verdicts.cloud
    for aggregate in cloud.having_role(Role.PROJECT, Role.CLOSED):
        for host in sorted(aggregate.hosts):
            denied = [
                provider
                for provider in cloud.providers_on.get(host, [])
                if provider.uuid not in verdicts.ownership.private
                and any(
                    verdicts.under(reach, provider).lockout
                    & ~reach.filtered(provider)
                    for reach in verdicts.reaches
                )
            ]
            if denied:
                yield Finding(
                    Code.HOST_LOCKOUT,
                    f'{labels.aggregate(cloud, aggregate.name)} keeps others '
                    f'from {labels.counted(denied, "shared node")} on host '
                    f'{host}.',
                    'Heal never opens a host. If it has no private nodes, '
                    'take it out of that aggregate.',
                    nodes=cloud.nodes_of(denied),
                    aggregate=aggregate,
                    host=host,
                )
