"""Who can land where and why, in sentences."""

import collections

import msgspec

from osc_tenancy.core.access.reach import Gate, Reach, Route
from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.findings import catalogue
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.snapshot import Provider, Snapshot

_EXAMPLES = 5
_REQUIRED = 'placement_aggregate_required_for_tenants'


def only(snapshot: Snapshot, machine: str) -> Snapshot:
    """Cut a snapshot down to one node or VM host."""
    return msgspec.structs.replace(
        snapshot,
        nodes=tuple(n for n in snapshot.nodes if n.uuid == machine),
        providers=tuple(
            p for p in snapshot.providers if machine in (p.uuid, p.name)
        ),
    )


def ways_in(survey: Survey, provider: Provider) -> list[str]:
    """Say who can land on a provider, and through what."""
    lines = [
        f'{catalogue.name_projects(survey.cloud, route.projects)}: '
        f'{_through(each, route, provider)}'
        for each in survey.reaches
        for route in each.routes(provider)
    ]
    if traits := survey.reaches[0].isolating_traits(provider):
        lines.append(
            f'Only requests that require {", ".join(sorted(traits))} '
            '(enable_isolated_aggregate_filtering)'
        )
    return list(dict.fromkeys(lines)) or ['Nobody']


def kept_out(survey: Survey, provider: Provider) -> list[str]:
    """Say which entitled projects cannot land on a provider, and why."""
    private = survey.private.get(provider.uuid)
    return [
        f'{survey.cloud.project_label(project)}: {why}'
        for project in sorted(private.entitled if private else ())
        if (why := _why_not(survey, project, provider))
    ]


def confinement(survey: Survey, project: str) -> list[str]:
    """Say what the scheduler's settings mean for one project."""
    cloud, scheduler = survey.cloud, survey.settings.schedulers[0]
    lines = [
        f'{cloud.aggregate_label(aggregate.name)}: {key} '
        f'({catalogue.counted(cloud.members[aggregate.name], "provider")})'
        for aggregate in cloud.aggregates.values()
        if scheduler.prefilter and project in cloud.tenants(aggregate)
        for key in cloud.keys_naming(aggregate, project)
    ]
    if scheduler.prefilter and not lines:
        if survey.settings.unconfined_reach_all:
            lines.append(
                f'In no aggregate: not confined while {_REQUIRED} is off'
            )
        if survey.settings.unconfined_reach_nothing:
            lines.append(
                f'In no aggregate: refused everywhere while {_REQUIRED} is on'
            )
    if scheduler.host_filter:
        lines.append(
            'Kept off hosts whose aggregates name only other projects'
        )
    if rules := scheduler.owner_filter:
        exempt = project in rules.exempt_projects
        lines.append(
            'Exempt from the owner filter'
            if exempt
            else "Kept off other projects' nodes by the owner filter"
        )
    return lines or ['Nothing is enforced']


def project_reach(survey: Survey, project: str) -> dict[str, list[str]]:
    """Sort every provider by what it is to a project, with the reason."""
    groups: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
    providers = [
        *(p.provider for p in survey.private.values()),
        *survey.shared,
    ]
    for provider in providers:
        private = survey.private.get(provider.uuid)
        if private and project not in private.allowed:
            heading, why = 'wrongly_reachable', _why(survey, project, provider)
        elif why := _why_not(survey, project, provider):
            heading = 'locked_out' if private else 'shared_unreachable'
        else:
            heading = 'own_reachable' if private else 'shared_reachable'
            why = _why(survey, project, provider)
        if why:
            groups[heading, why].append(provider.uuid)
    lines: dict[str, list[str]] = {
        heading: []
        for heading in (
            'own_reachable',
            'locked_out',
            'wrongly_reachable',
            'shared_reachable',
            'shared_unreachable',
        )
    }
    for (heading, why), uuids in sorted(groups.items()):
        labels = sorted(map(survey.cloud.provider_label, uuids))
        lines[heading].append(
            f'{catalogue.listed(labels[:_EXAMPLES], len(labels))}: {why}'
        )
    return lines


def _why(survey: Survey, project: str, provider: Provider) -> str | None:
    for each in reversed(survey.reaches):
        for route in each.routes(provider):
            if project in route.projects:
                own = Route(route.aggregate, frozenset([project]))
                return _through(each, own, provider)
    return None


def _why_not(survey: Survey, project: str, provider: Provider) -> str | None:
    for each in survey.reaches:
        if barriers := each.barriers(project, provider):
            return '; '.join(
                _refusal(each, gate, project, provider) for gate in barriers
            )
        if lacking := each.isolating_traits(provider) - provider.traits:
            traits = ', '.join(sorted(lacking))
            return f'an isolated aggregate requires {traits}, which it lacks'
    return None


def _refusal(each: Reach, gate: Gate, project: str, provider: Provider) -> str:
    if gate is Gate.OWNER_FILTER:
        return 'the owner filter refuses it'
    if gate is Gate.HOST_FILTER:
        return f'the aggregates of host {provider.host} name only others'
    if project in each.confined:
        return "not in any of the project's aggregates"
    return f'the project is in no aggregate, with {_REQUIRED} on'


def _through(each: Reach, route: Route, provider: Provider) -> str:
    cloud, steps = each.cloud, []
    if route.aggregate:
        step = f'through {cloud.aggregate_label(route.aggregate.name)}'
        if len(route.projects) == 1:
            keys = cloud.keys_naming(route.aggregate, min(route.projects))
            step += f', key {keys[0]}'
        if route.projects.isdisjoint(cloud.tenants(route.aggregate)):
            step += ', if the database ignores case and trailing spaces'
        steps.append(step)
    elif each.scheduler.prefilter:
        steps.append(f'in no aggregate, with {_REQUIRED} off')
    if each.host_gate(provider.host) is not None:
        names = [
            cloud.aggregate_label(aggregate.name)
            for aggregate in cloud.aggregates_with[provider.host or '']
            if aggregates.tenant_keys(aggregate)
        ]
        steps.append(
            f'admitted to host {provider.host} by {" or ".join(names)}'
        )
    elif each.scheduler.host_filter:
        steps.append('its host has no tenant keys')
    if each.scheduler.owner_filter:
        steps.append('passed by the owner filter')
    return '; '.join(steps) or 'nothing is enforced'
