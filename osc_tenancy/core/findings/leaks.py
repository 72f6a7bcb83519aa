"""Leaks: a project can reach, or sits on, a node it is not entitled to."""

import collections
from collections.abc import Iterator

from osc_tenancy.core.access.verdicts import Private, Survey
from osc_tenancy.core.findings import catalogue
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.project_sets import Crowd
from osc_tenancy.core.state.snapshot import Aggregate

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

    def add(self, private: Private, projects: frozenset[str]) -> None:
        self.nodes.add(private.node.uuid)
        so_far = self._allowed_on_all.get(projects, private.allowed)
        self._allowed_on_all[projects] = so_far & private.allowed

    @property
    def intruders(self) -> Crowd:
        groups = self._allowed_on_all.items()
        if len(groups) == 1:
            return Crowd(*next(iter(groups)))
        return Crowd(p for some, but in groups for p in some - but)


def find(survey: Survey) -> Iterator[Finding]:
    yield from _foreign_instances(survey)
    scheduler = survey.settings.schedulers[0]
    per_node: dict[tuple[str, str | None], Finding] = {}
    openings: dict[str | None, _Opening] = collections.defaultdict(_Opening)
    for reach in survey.reaches:
        for uuid, private in survey.private.items():
            for aggregate, projects in reach.routes(private.provider):
                if projects <= private.allowed:
                    continue
                intruders = Crowd(projects, but=private.allowed)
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


def _foreign_instances(survey: Survey) -> Iterator[Finding]:
    cloud, exempt = survey.cloud, survey.settings.rules.exempt_projects
    for node in cloud.nodes.values():
        claimants = survey.claimants[node.uuid]
        if not (claimants and node.instance and node.instance.project):
            continue
        occupant = node.instance.project
        if occupant not in claimants and occupant not in exempt:
            yield Finding(
                Code.FOREIGN_INSTANCE,
                f'{cloud.project_label(occupant)} runs instance '
                f'{node.instance.uuid} on {cloud.node_label(node.uuid)}, '
                f'which is for {catalogue.name_projects(cloud, claimants)}.',
                'Have the instance deleted, or lease the node to its project.',
                nodes=frozenset([node.uuid]),
                projects=Crowd([occupant]),
            )


def _intrusion(survey: Survey, private: Private, intruders: Crowd) -> str:
    cloud = survey.cloud
    return (
        f'{catalogue.name_projects(cloud, intruders)} can land on '
        f'{cloud.node_label(private.node.uuid)}, which is for '
        f'{catalogue.name_projects(cloud, private.entitled)}'
    )


def _grant(
    survey: Survey,
    private: Private,
    aggregate: Aggregate,
    intruders: Crowd,
) -> Finding:
    cloud = survey.cloud
    role = cloud.role(aggregate)
    problem = (
        f'{_intrusion(survey, private, intruders)}, through '
        f'{cloud.aggregate_label(aggregate.name)}'
    )
    if cloud.tenants(aggregate) <= private.allowed:
        problem += ", if Nova's database ignores case and trailing spaces"
    use = role is Role.OPERATORS and aggregates.other_use(aggregate)
    return Finding(
        Code.NODE_IN_POOL if role is Role.POOL else Code.FOREIGN_GRANT,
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


def _filter(survey: Survey, private: Private, intruders: Crowd) -> Finding:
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


def _unconfined(survey: Survey, opening: _Opening) -> Finding:
    intruders = opening.intruders
    return Finding(
        Code.UNCONFINED_PROJECTS,
        f'{catalogue.counted(intruders, "project")} in no aggregate can land '
        f'on {catalogue.counted(opening.nodes, "private node")}: '
        f'{catalogue.name_projects(survey.cloud, intruders)}.',
        'Heal confines each to its own nodes and the shared pool.',
        heals=True,
        nodes=frozenset(opening.nodes),
        projects=intruders,
    )


def _host(survey: Survey, host: str | None, opening: _Opening) -> Finding:
    cloud, intruders = survey.cloud, opening.intruders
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
            f'Take the host out of {cloud.aggregate_label(culprits[0].name)}, '
            f'or heal with --adopt {culprits[0].uuid}'
        )
    else:
        remedy, heals = 'Heal keeps the host for its tenants.', True
    return Finding(
        Code.MIXED_HOST if host and not uniform else Code.OPEN_HOST,
        f'{catalogue.name_projects(cloud, intruders)} can land on '
        f'{catalogue.counted(opening.nodes, "private node")} of host '
        f'{host or "(unknown)"}.',
        remedy,
        heals=heals,
        nodes=frozenset(opening.nodes),
        projects=intruders,
        host=host,
    )


def _culprits(survey: Survey, host: str, uniform: Private) -> list[Aggregate]:
    """Return the aggregates, not heal's to change, that admit strangers."""
    fixed = Role.OPERATORS, Role.POOL
    return [
        aggregate
        for aggregate in survey.cloud.aggregates_with.get(host, [])
        if survey.cloud.role(aggregate) in fixed
        and survey.admits_strangers(aggregate, uniform)
    ]
