"""Lockouts: a project cannot reach what it is entitled to."""

import collections
from collections.abc import Iterator
import functools

from osc_tenancy.core.access.reach import Gate
from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.findings import catalogue, leaks
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.project_sets import Crowd, Subtractor
from osc_tenancy.core.state.snapshot import Aggregate


def find(survey: Survey) -> Iterator[Finding]:
    yield from _private_nodes(survey)
    yield from _isolated_nodes(survey)
    yield from _placement_limit(survey)
    if survey.settings.prefilter:
        yield from _missing_from_pool(survey)
        yield from _unpooled_projects(survey)
    if survey.settings.host_filter:
        yield from _shared_behind_our_gate(survey)


def _private_nodes(survey: Survey) -> Iterator[Finding]:
    misspelt = functools.cache(functools.partial(_misspelt, survey))
    by_host = collections.defaultdict(list)
    for private in survey.private.values():
        provider = private.provider
        for project in sorted(private.entitled):
            barriers = {
                gate
                for each in survey.reaches
                if not each.has_route(project, provider)
                for gate in each.barriers(project, provider)
            }
            if not barriers:
                continue
            lockout = Finding(
                Code.NODE_UNREACHABLE,
                f'{survey.cloud.project_label(project)} cannot reach its node '
                f'{survey.cloud.node_label(private.node.uuid)}',
                'Heal puts the node in an aggregate for that project.',
                heals=True,
                nodes=frozenset([private.node.uuid]),
                provider=provider.uuid,
                projects=Crowd([project]),
            )
            if Gate.PREFILTER in barriers:
                keys = [
                    (aggregate, key)
                    for aggregate in survey.cloud.aggregates_of(provider)
                    if (key := misspelt(aggregate.name).get(project))
                ]
                yield _by_prefilter(survey, lockout, keys)
            if Gate.OWNER_FILTER in barriers:
                yield lockout._replace(
                    code=Code.FILTER_LOCKOUT,
                    problem=f'{lockout.problem}: the owner filter refuses it.',
                    remedy=leaks.FILTER_REMEDY,
                    heals=False,
                )
            if Gate.HOST_FILTER in barriers:
                by_host[provider.host].append((private.node.uuid, project))
    for host, pairs in by_host.items():
        nodes, projects = map(frozenset, zip(*pairs, strict=True))
        uniform = host in survey.uniform_hosts
        yield Finding(
            Code.HOST_LOCKOUT,
            f'The host filter keeps '
            f'{catalogue.name_projects(survey.cloud, projects)} from '
            f'{catalogue.counted(nodes, "own node")} on host {host}.',
            'Heal admits them to the host.'
            if uniform
            else leaks.MIXED_HOST_REMEDY,
            heals=uniform,
            nodes=nodes,
            projects=Crowd(projects),
            host=host,
        )


def _misspelt(survey: Survey, name: str) -> dict[str, str]:
    """Return, by the project meant, the keys that Nova does not match."""
    cloud = survey.cloud
    return {
        project: key
        for key, value in aggregates.tenant_keys(cloud.by_name[name]).items()
        if not cloud.matches(value)
        for project in cloud.likely_projects(value)
    }


def _by_prefilter(
    survey: Survey,
    lockout: Finding,
    misspelt: list[tuple[Aggregate, str]],
) -> Finding:
    if not misspelt:
        return lockout._replace(
            problem=f'{lockout.problem}: they share no aggregate.'
        )
    aggregate, key = misspelt[0]
    return lockout._replace(
        code=Code.VALUE_UNMATCHED,
        problem=f'{lockout.problem}: Nova does not match '
        f'{key}={aggregate.metadata[key]!r} on '
        f'{survey.cloud.aggregate_label(aggregate.name)}.',
        aggregate=aggregate.name,
    )


def _isolated_nodes(survey: Survey) -> Iterator[Finding]:
    cloud, any_reach = survey.cloud, survey.reaches[0]
    if not any_reach.scheduler.isolation:
        return
    for node, provider, entitled, _ in survey.private.values():
        required = any_reach.isolating_traits(provider)
        if not (required and entitled):
            continue
        lacking = required - provider.traits
        aggregate = next(
            a
            for a in cloud.aggregates_of(provider)
            if aggregates.required_traits(a) & (lacking or required)
        )
        traits = ', '.join(sorted(lacking or required))
        who = catalogue.name_projects(cloud, entitled)
        where = cloud.aggregate_label(aggregate.name)
        if lacking:
            code = Code.NODE_ISOLATED
            problem = (
                f'{who} cannot reach {cloud.node_label(node.uuid)}: {where} '
                f'requires {traits}, which the node lacks.'
            )
            remedy = 'Give the node that trait, or take it out of there.'
        else:
            code = Code.TRAIT_REQUIRED
            problem = (
                f'{who} can reach {cloud.node_label(node.uuid)} only by '
                f'asking for {traits}, which {where} requires.'
            )
            remedy = 'Make sure that one of their flavors requires it.'
        yield Finding(
            code,
            problem,
            remedy,
            nodes=frozenset([node.uuid]),
            provider=provider.uuid,
            projects=Crowd(entitled),
            aggregate=aggregate.name,
        )


def _placement_limit(survey: Survey) -> Iterator[Finding]:
    scheduler, size = survey.settings.schedulers[0], len(survey.cloud.node_of)
    if (
        scheduler.owner_filter
        and not scheduler.prefilter
        and survey.private
        and size > scheduler.max_results
    ):
        yield Finding(
            Code.PLACEMENT_LIMIT,
            f'The owner filter sees at most {scheduler.max_results:,} of '
            f'{size:,} nodes, so a small owner can get a false NoValidHost.',
            'Raise [scheduler]max_placement_results above the fleet size.',
            nodes=frozenset(p.node.uuid for p in survey.private.values()),
        )


def _missing_from_pool(survey: Survey) -> Iterator[Finding]:
    cloud, exact = survey.cloud, survey.reaches[-1]
    pooled, minus = survey.pooled & survey.poolable, Subtractor()
    for provider in survey.shared:
        if not survey.pool or survey.pool.uuid in provider.aggregates:
            continue
        routes = exact.prefilter_routes(provider)
        without = minus(pooled, (route.projects for route in routes))
        if barred := exact.filtered(without, provider):
            yield Finding(
                Code.POOL_INCOMPLETE,
                f'{cloud.provider_label(provider.uuid)} is shared but not in '
                f'the pool, so {catalogue.counted(barred, "project")} cannot '
                'reach it.',
                'Heal adds it to the pool.',
                heals=True,
                nodes=cloud.nodes_of([provider]),
                provider=provider.uuid,
                projects=Crowd(barred),
                aggregate=survey.pool.name,
            )


def _unpooled_projects(survey: Survey) -> Iterator[Finding]:
    settings = survey.settings
    if survey.pool or settings.shared_pool:
        reaches = survey.reaches
    else:
        # With an aggregate required, they would have none without us too.
        reaches = [
            r for r in survey.reaches if not r.scheduler.aggregate_required
        ]
    kinds = {p.aggregates: p for p in survey.shared}.values()
    for project in sorted(survey.poolable - survey.pooled):
        if any(
            Gate.PREFILTER in each.barriers(project, provider)
            for each in reaches
            if not each.loose_values
            and (each.scheduler.aggregate_required or project in each.confined)
            for provider in kinds
        ):
            yield Finding(
                Code.PROJECT_UNPOOLED,
                f'{survey.cloud.project_label(project)} is not in the shared '
                'pool, so it cannot reach VM hosts and unowned nodes.',
                'Heal gives it that capacity.',
                heals=True,
                projects=Crowd([project]),
            )


def _shared_behind_our_gate(survey: Survey) -> Iterator[Finding]:
    cloud = survey.cloud
    for aggregate in survey.having_role(Role.PROJECT):
        if not aggregates.tenant_keys(aggregate):
            continue
        for host in sorted(aggregate.hosts):
            shared = [
                provider
                for provider in cloud.providers_on.get(host, [])
                if provider.uuid not in survey.private
            ]
            if shared:
                yield Finding(
                    Code.HOST_LOCKOUT,
                    f'{cloud.aggregate_label(aggregate.name)} keeps others '
                    f'from {catalogue.counted(shared, "shared node")} on host '
                    f'{host}.',
                    'Heal never opens a host. If it has no private nodes, '
                    'take it out of that aggregate.',
                    nodes=cloud.nodes_of(shared),
                    aggregate=aggregate.name,
                    host=host,
                )
