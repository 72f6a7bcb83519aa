"""Findings about the records themselves, which only a person can mend."""

from collections.abc import Iterator
import shlex

from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.findings import catalogue
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.project_sets import Crowd
from osc_tenancy.core.state.snapshot import Node


def find(survey: Survey) -> Iterator[Finding]:
    for node in survey.cloud.nodes.values():
        yield from _node(survey, node)
    yield from _providers(survey)
    yield from _disabled_projects(survey)
    if survey.settings.prefilter:
        yield from _inert_values(survey)
    elif survey.pool and survey.settings.schedulers[0].modes:
        yield Finding(
            Code.AGGREGATES_UNUSED,
            'The pre-filter is off, so the shared pool does nothing and heal '
            'does not keep it up.',
            'Heal with --scheduler prefilter before turning that on again.',
            aggregate=survey.pool.name,
        )


def _node(survey: Survey, node: Node) -> Iterator[Finding]:
    cloud, rules = survey.cloud, survey.settings.rules
    holders = {'owner': rules.owner_of(node), 'lessee': rules.lessee_of(node)}
    for field, value in holders.items():
        if value and value not in cloud.projects:
            yield _unknown_project(survey, node, field, value)
    if node.uuid not in cloud.providers_of:
        yield Finding(
            Code.NO_PROVIDER,
            f'{cloud.node_label(node.uuid)} has no resource provider, so Nova '
            'cannot use it.',
            'If it should, check that a nova-compute manages it.',
            nodes=frozenset([node.uuid]),
        )
    instance = node.instance
    if instance and not instance.project and survey.claimants[node.uuid]:
        yield Finding(
            Code.OCCUPANT_UNKNOWN,
            f'No service records whose instance {instance.uuid} on '
            f'{cloud.node_label(node.uuid)} is.',
            'Expected if it was deployed without Nova.',
            nodes=frozenset([node.uuid]),
        )


def _unknown_project(
    survey: Survey, node: Node, field: str, value: str
) -> Finding:
    cloud = survey.cloud
    problem = (
        f'The {field} of {cloud.node_label(node.uuid)}, {value!r}, is no '
        "project's ID, so it entitles nobody."
    )
    remedy = f'Set the {field} to a project ID, or clear it.'
    likely = cloud.likely_projects(value)
    if len(likely) == 1:
        problem += f' It may mean {cloud.project_label(likely[0])}.'
        remedy = (
            f'If so: openstack baremetal node set {node.uuid} '
            f'--{field} {shlex.quote(likely[0])}'
        )
    return Finding(
        Code.UNKNOWN_PROJECT,
        problem,
        remedy,
        nodes=frozenset([node.uuid]),
        projects=Crowd(likely),
    )


def _providers(survey: Survey) -> Iterator[Finding]:
    cloud = survey.cloud
    for provider in cloud.providers.values():
        if provider.kind == 'orphan':
            yield Finding(
                Code.ORPHAN_PROVIDER,
                f'Provider {provider.name} is named like a node, but Ironic '
                'has no such node.',
                'nova-compute should delete it; heal leaves it alone.',
                provider=provider.uuid,
            )
    for provider in survey.shared:
        if provider.uuid in cloud.node_of and not all(
            reach.routes(provider) for reach in survey.reaches
        ):
            yield Finding(
                Code.SHARED_UNREACHABLE,
                f'{cloud.provider_label(provider.uuid)} is shared, but no '
                'project can reach it.',
                'If the pre-filter keeps them out, heal with --shared-pool.',
                nodes=cloud.nodes_of([provider]),
                provider=provider.uuid,
            )


def _disabled_projects(survey: Survey) -> Iterator[Finding]:
    for project in sorted(survey.entitled_projects):
        if not survey.cloud.projects[project].enabled:
            yield Finding(
                Code.PROJECT_DISABLED,
                f'{survey.cloud.project_label(project)} is disabled, so its '
                'nodes stand idle.',
                'Enable it, or give its nodes to another project.',
                projects=Crowd([project]),
            )


def _inert_values(survey: Survey) -> Iterator[Finding]:
    cloud = survey.cloud
    for aggregate in survey.having_role(Role.OPERATORS):
        if survey.settings.host_filter and aggregate.hosts:
            continue  # The host filter has its own use for the value.
        for key, value in aggregates.tenant_keys(aggregate).items():
            if cloud.matches(value):
                continue
            problem = (
                f'{key}={value!r} on aggregate {aggregate.name} is not '
                'exactly '
                "one project's ID, so the pre-filter cannot be relied on to "
                'match it.'
            )
            if likely := frozenset(cloud.likely_projects(value)):
                problem += (
                    f' It may mean {catalogue.name_projects(cloud, likely)}.'
                )
            yield Finding(
                Code.INERT_VALUE,
                problem,
                f'Heal mends it with --adopt {aggregate.uuid}',
                projects=Crowd(likely),
                aggregate=aggregate.name,
            )
