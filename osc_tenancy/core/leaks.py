"""Leaks: a project can reach, or sits on, a node it is not entitled to."""

import collections
from collections.abc import Iterator

from osc_tenancy.core import aggregates, crowd, findings, model
from osc_tenancy.core import survey as surveys
from osc_tenancy.core.findings import Code, Finding

FILTER_REMEDY = 'Make [tenancy] in nova.conf agree with the settings here.'
MIXED_HOST_REMEDY = (
    'The host filter cannot tell nodes apart. Give each tenant its own '
    'nova-compute (shard or conductor group), or turn on the pre-filter or '
    'the owner filter and take the host out of its tenant aggregates.'
)


class _Opening:
    """Many nodes that leak for one reason, gathered into one finding."""

    def __init__(self) -> None:
        self.nodes: set[str] = set()
        self._allowed_on_all: dict[frozenset[str], frozenset[str]] = {}

    def add(self, private: surveys.Private, projects: frozenset[str]) -> None:
        self.nodes.add(private.node.uuid)
        so_far = self._allowed_on_all.get(projects, private.allowed)
        self._allowed_on_all[projects] = so_far & private.allowed

    @property
    def intruders(self) -> crowd.Crowd:
        groups = self._allowed_on_all.items()
        if len(groups) == 1:
            return crowd.Crowd(*next(iter(groups)))
        return crowd.Crowd(p for some, but in groups for p in some - but)


def find(survey: surveys.Survey) -> Iterator[Finding]:
    yield from _foreign_instances(survey)
    scheduler = survey.settings.schedulers[0]
    per_node: dict[tuple[str, str | None], Finding] = {}
    openings: dict[str | None, _Opening] = collections.defaultdict(_Opening)
    for reach in survey.reaches:
        for uuid, private in survey.private.items():
            for aggregate, projects in reach.routes(private.provider):
                if projects <= private.allowed:
                    continue
                intruders = crowd.Crowd(projects, but=private.allowed)
                if aggregate:
                    if (uuid, aggregate.name) not in per_node:
                        per_node[uuid, aggregate.name] = _grant(
                            survey, private, aggregate, intruders
                        )
                elif scheduler.prefilter or not scheduler.modes:
                    openings[None].add(private, projects)
                elif scheduler.owner_filter:
                    per_node[uuid, None] = _filter(survey, private, intruders)
                else:
                    openings[private.provider.host].add(private, projects)
    yield from per_node.values()
    if not scheduler.modes:
        yield _not_enforced(openings[None])
    elif not scheduler.prefilter:
        yield from (_host(survey, *each) for each in openings.items())
    elif openings:
        yield _unconfined(survey, openings[None])


def _foreign_instances(survey: surveys.Survey) -> Iterator[Finding]:
    fleet, exempt = survey.fleet, survey.settings.rules.exempt_projects
    for node in fleet.nodes.values():
        claimants = survey.claimants[node.uuid]
        if not (claimants and node.instance and node.instance.project):
            continue
        occupant = node.instance.project
        if occupant not in claimants and occupant not in exempt:
            yield Finding(
                Code.FOREIGN_INSTANCE,
                f'{fleet.project_label(occupant)} runs instance '
                f'{node.instance.uuid} on {fleet.node_label(node.uuid)}, '
                f'which is for {findings.name_projects(fleet, claimants)}.',
                'Have the instance deleted, or lease the node to its project.',
                nodes=frozenset([node.uuid]),
                projects=crowd.Crowd([occupant]),
            )


def _intrusion(
    survey: surveys.Survey, private: surveys.Private, intruders: crowd.Crowd
) -> str:
    fleet = survey.fleet
    return (
        f'{findings.name_projects(fleet, intruders)} can land on '
        f'{fleet.node_label(private.node.uuid)}, which is for '
        f'{findings.name_projects(fleet, private.entitled)}'
    )


def _grant(
    survey: surveys.Survey,
    private: surveys.Private,
    aggregate: model.Aggregate,
    intruders: crowd.Crowd,
) -> Finding:
    fleet = survey.fleet
    role = fleet.role(aggregate)
    problem = (
        f'{_intrusion(survey, private, intruders)}, through '
        f'{fleet.aggregate_label(aggregate.name)}'
    )
    if fleet.tenants(aggregate) <= private.allowed:
        problem += ", if Nova's database ignores case and trailing spaces"
    use = role is aggregates.Role.OPERATORS and aggregates.other_use(aggregate)
    return Finding(
        Code.NODE_IN_POOL
        if role is aggregates.Role.POOL
        else Code.FOREIGN_GRANT,
        f'{problem}.',
        f'It is also {use}: move its tenant keys to another aggregate, or '
        f'heal with --adopt {aggregate.uuid}'
        if use
        else 'Heal takes that grant away.',
        heals=not use,
        nodes=frozenset([private.node.uuid]),
        provider=private.provider.uuid,
        projects=intruders,
        aggregate=aggregate.name,
    )


def _filter(
    survey: surveys.Survey, private: surveys.Private, intruders: crowd.Crowd
) -> Finding:
    return Finding(
        Code.FILTER_LEAK,
        f'{_intrusion(survey, private, intruders)}, through the owner filter.',
        FILTER_REMEDY,
        nodes=frozenset([private.node.uuid]),
        provider=private.provider.uuid,
        projects=intruders,
    )


def _not_enforced(opening: _Opening) -> Finding:
    return Finding(
        Code.NOT_ENFORCED,
        'nova.conf turns on no tenancy mechanism, so any project can land on '
        f'any node ({len(opening.nodes):,} are private).',
        'Set [scheduler]limit_tenants_to_placement_aggregate, or enable '
        'NodeOwnerFilter.',
        nodes=frozenset(opening.nodes),
        projects=opening.intruders,
    )


def _unconfined(survey: surveys.Survey, opening: _Opening) -> Finding:
    intruders = opening.intruders
    return Finding(
        Code.UNCONFINED_PROJECTS,
        f'{findings.counted(intruders, "project")} in no aggregate can land '
        f'on {findings.counted(opening.nodes, "private node")}: '
        f'{findings.name_projects(survey.fleet, intruders)}.',
        'Heal confines each to its own nodes and the shared pool.',
        heals=True,
        nodes=frozenset(opening.nodes),
        projects=intruders,
    )


def _host(
    survey: surveys.Survey, host: str | None, opening: _Opening
) -> Finding:
    fleet, intruders = survey.fleet, opening.intruders
    uniform = survey.uniform_hosts.get(host or '')
    heals = False
    if host is None:
        remedy = 'Nova lists no hypervisor for them: map their nova-compute.'
    elif not uniform:
        remedy = MIXED_HOST_REMEDY
    elif not uniform.entitled:
        remedy = 'Give its nodes an owner that is a project.'
    elif culprits := _culprits(survey, host, uniform):
        remedy = (
            f'Take the host out of {fleet.aggregate_label(culprits[0].name)}, '
            f'or heal with --adopt {culprits[0].uuid}'
        )
    else:
        remedy, heals = 'Heal keeps the host for its tenants.', True
    return Finding(
        Code.MIXED_HOST if host and not uniform else Code.OPEN_HOST,
        f'{findings.name_projects(fleet, intruders)} can land on '
        f'{findings.counted(opening.nodes, "private node")} of host '
        f'{host or "(unknown)"}.',
        remedy,
        heals=heals,
        nodes=frozenset(opening.nodes),
        projects=intruders,
        host=host,
    )


def _culprits(
    survey: surveys.Survey, host: str, uniform: surveys.Private
) -> list[model.Aggregate]:
    """Return the aggregates, not heal's to change, that admit strangers."""
    fixed = aggregates.Role.OPERATORS, aggregates.Role.POOL
    return [
        aggregate
        for aggregate in survey.fleet.aggregates_with.get(host, [])
        if survey.fleet.role(aggregate) in fixed
        and survey.admits_strangers(aggregate, uniform)
    ]
