"""The checks that a plan must pass before its first write."""

from collections.abc import Iterator

import msgspec

from osc_tenancy import errors
from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings import catalogue
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import Subtractor

# Below this many nodes, a share of the fleet says little.
_FEWEST_TO_REFUSE = 10


def check(
    audit: Audit,
    predicted: Audit,
    plan: list[Change],
    max_revoke: float,
) -> None:
    """Raise if the plan does harm, or takes more than a routine heal would."""
    before, after, plan = audit.survey, predicted.survey, changes.ready(plan)
    if harm := next(_harms(before, after, audit.excused_from_pool), None):
        raise errors.TenancyError(
            f'Refusing to heal: {harm}. This is a fault in osc-tenancy; '
            'please report it, with a snapshot.'
        )
    groups = {
        'lose an explicit grant': _losing_a_grant(before, plan),
        'be left to nobody (are their owners project IDs?)': _left_to_nobody(
            before, after
        ),
        'become private to the project of this login (if it only enrolled '
        'them, give it as --shared-owner)': _taken_by_login(
            before, after, plan
        ),
    }
    affected = len(set().union(*groups.values()))
    total = len(before.cloud.nodes)
    if affected >= _FEWEST_TO_REFUSE and affected * 100 > total * max_revoke:
        reasons = [f'{len(g):,} would {why}' for why, g in groups.items() if g]
        raise errors.TenancyError(
            f'Refusing to heal {affected:,} of {total:,} nodes at once: '
            f'{"; ".join(reasons)}. If that is right, give '
            f'--max-revoke {-(-affected * 100 // total)}.'
        )


def _harms(before: Survey, after: Survey, excused: set[str]) -> Iterator[str]:
    """Describe each new leak, and each loss of rightful shared capacity."""
    cloud, minus = before.cloud, Subtractor()
    bare = _without_ours(before)
    for old in before.reaches:
        new, baseline = old.over(after.cloud), old.over(bare)
        for uuid, private in before.private.items():
            known = [private.allowed, *_groups(old, uuid)]
            for projects in _groups(new, uuid):
                if gained := minus(projects, known):
                    yield (
                        f'{catalogue.name_projects(cloud, gained)} would gain '
                        f'{cloud.provider_label(uuid)}'
                    )
        if old.loose_values:
            continue  # A loose match is never counted as a grant.
        for provider in (p for p in before.shared if p.uuid not in excused):
            kept = _groups(new, provider.uuid)
            rightful = _groups(baseline, provider.uuid)
            for projects in _groups(old, provider.uuid):
                lost = minus(projects, kept)
                if lost != (surplus := minus(lost, rightful)):
                    yield (
                        f'{catalogue.name_projects(cloud, lost - surplus)} '
                        f'would lose {cloud.provider_label(provider.uuid)}'
                    )


def _groups(each: Reach, uuid: str) -> list[frozenset[str]]:
    return [
        route.projects for route in each.routes(each.cloud.providers[uuid])
    ]


def _without_ours(survey: Survey) -> CloudIndex:
    theirs = tuple(survey.having_role(Role.OPERATORS, Role.ADOPTED))
    snapshot = survey.cloud.snapshot
    return CloudIndex(msgspec.structs.replace(snapshot, aggregates=theirs))


def _losing_a_grant(before: Survey, plan: list[Change]) -> set[str]:
    cloud = before.cloud
    nodes: set[str] = set()
    unkeyed = set()
    for change in plan:
        if change.old is None or not change.aggregate:
            continue
        aggregate = cloud.by_name[change.aggregate]
        if change.kind is Kind.HOST:
            nodes |= cloud.nodes_of(cloud.providers_on[change.item])
        elif change.node and cloud.tenants(aggregate, loosely=True):
            nodes.add(change.node)
        elif change.kind is Kind.KEY and cloud.matches(change.old):
            unkeyed.add((aggregate.name, change.old))
    for name, project in unkeyed:
        if cloud.role(cloud.by_name[name]) is not Role.POOL:
            nodes.update(
                private.node.uuid
                for provider in cloud.members[name]
                if (private := before.private.get(provider.uuid))
                and project not in private.entitled
            )
    return nodes


def _left_to_nobody(before: Survey, after: Survey) -> set[str]:
    pairs = [(old, old.over(after.cloud)) for old in before.reaches]
    return {
        node.uuid
        for uuid, node in before.cloud.node_of.items()
        if any(
            _groups(old, uuid) and not _groups(new, uuid) for old, new in pairs
        )
    }


def _taken_by_login(
    before: Survey, after: Survey, plan: list[Change]
) -> set[str]:
    login = before.cloud.snapshot.login_project
    granted = {c.target for c in plan if c.kind is Kind.MEMBER and c.new}

    def leaks(survey: Survey, uuid: str) -> bool:
        allowed = before.private[uuid].allowed
        return any(
            not projects <= allowed
            for each in survey.reaches
            for projects in _groups(each, uuid)
        )

    return {
        private.node.uuid
        for uuid, private in before.private.items()
        if login in private.entitled
        and (
            uuid in granted or (leaks(before, uuid) and not leaks(after, uuid))
        )
    }
