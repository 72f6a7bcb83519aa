"""Findings about the records themselves, which only a person can mend."""

from collections.abc import Iterator
import shlex

from osc_tenancy.core import aggregates, crowd, findings, model
from osc_tenancy.core import survey as surveys
from osc_tenancy.core.aggregates import Role
from osc_tenancy.core.findings import Code, Finding


def find(survey: surveys.Survey) -> Iterator[Finding]:
    for node in survey.fleet.nodes.values():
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


def _node(survey: surveys.Survey, node: model.Node) -> Iterator[Finding]:
    fleet, rules = survey.fleet, survey.settings.rules
    holders = {'owner': rules.owner_of(node), 'lessee': rules.lessee_of(node)}
    for field, value in holders.items():
        if value and value not in fleet.projects:
            yield _unknown_project(survey, node, field, value)
    if node.uuid not in fleet.providers_of:
        yield Finding(
            Code.NO_PROVIDER,
            f'{fleet.node_label(node.uuid)} has no resource provider, so Nova '
            'cannot use it.',
            'If it should, check that a nova-compute manages it.',
            nodes=frozenset([node.uuid]),
        )
    instance = node.instance
    if instance and not instance.project and survey.claimants[node.uuid]:
        yield Finding(
            Code.OCCUPANT_UNKNOWN,
            f'No service records whose instance {instance.uuid} on '
            f'{fleet.node_label(node.uuid)} is.',
            'Expected if it was deployed without Nova.',
            nodes=frozenset([node.uuid]),
        )


def _unknown_project(
    survey: surveys.Survey, node: model.Node, field: str, value: str
) -> Finding:
    fleet = survey.fleet
    problem = (
        f'The {field} of {fleet.node_label(node.uuid)}, {value!r}, is no '
        "project's ID, so it entitles nobody."
    )
    remedy = f'Set the {field} to a project ID, or clear it.'
    likely = fleet.likely_projects(value)
    if len(likely) == 1:
        problem += f' It may mean {fleet.project_label(likely[0])}.'
        remedy = (
            f'If so: openstack baremetal node set {node.uuid} '
            f'--{field} {shlex.quote(likely[0])}'
        )
    return Finding(
        Code.UNKNOWN_PROJECT,
        problem,
        remedy,
        nodes=frozenset([node.uuid]),
        projects=crowd.Crowd(likely),
    )


def _providers(survey: surveys.Survey) -> Iterator[Finding]:
    fleet = survey.fleet
    for provider in fleet.providers.values():
        if provider.kind == 'orphan':
            yield Finding(
                Code.ORPHAN_PROVIDER,
                f'Provider {provider.name} is named like a node, but Ironic '
                'has no such node.',
                'nova-compute should delete it; heal leaves it alone.',
                provider=provider.uuid,
            )
    for provider in survey.shared:
        if provider.uuid in fleet.node_of and not all(
            reach.routes(provider) for reach in survey.reaches
        ):
            yield Finding(
                Code.SHARED_UNREACHABLE,
                f'{fleet.provider_label(provider.uuid)} is shared, but no '
                'project can reach it.',
                'If the pre-filter keeps them out, heal with --shared-pool.',
                nodes=fleet.nodes_of([provider]),
                provider=provider.uuid,
            )


def _disabled_projects(survey: surveys.Survey) -> Iterator[Finding]:
    for project in sorted(survey.entitled_projects):
        if not survey.fleet.projects[project].enabled:
            yield Finding(
                Code.PROJECT_DISABLED,
                f'{survey.fleet.project_label(project)} is disabled, so its '
                'nodes stand idle.',
                'Enable it, or give its nodes to another project.',
                projects=crowd.Crowd([project]),
            )


def _inert_values(survey: surveys.Survey) -> Iterator[Finding]:
    fleet = survey.fleet
    for aggregate in survey.having_role(Role.OPERATORS):
        if survey.settings.host_filter and aggregate.hosts:
            continue  # The host filter has its own use for the value.
        for key, value in aggregates.tenant_keys(aggregate).items():
            if fleet.matches(value):
                continue
            problem = (
                f'{key}={value!r} on aggregate {aggregate.name} is not '
                'exactly '
                "one project's ID, so the pre-filter cannot be relied on to "
                'match it.'
            )
            if likely := frozenset(fleet.likely_projects(value)):
                problem += (
                    f' It may mean {findings.name_projects(fleet, likely)}.'
                )
            yield Finding(
                Code.INERT_VALUE,
                problem,
                f'Heal mends it with --adopt {aggregate.uuid}',
                projects=crowd.Crowd(likely),
                aggregate=aggregate.name,
            )
