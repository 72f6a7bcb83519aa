"""Counts of nodes for each project."""

import collections
from collections.abc import Iterable
from typing import NamedTuple

from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.state.snapshot import Project, Provider


class Tally(NamedTuple):
    project: Project
    owned: int
    leased: int
    reachable: int
    wrongly_reachable: int
    locked_out: int


def by_project(survey: Survey) -> list[Tally]:
    """Count under each possible set-up, and keep the highest of each."""
    cloud, rules = survey.cloud, survey.settings.rules
    owned = collections.Counter(map(rules.owner_of, cloud.nodes.values()))
    leased = collections.Counter(map(rules.lessee_of, cloud.nodes.values()))
    shared = [p for p in survey.shared if p.uuid in cloud.node_of]
    reachable: collections.Counter[str] = collections.Counter()
    wrongly: collections.Counter[str] = collections.Counter()
    locked_out: collections.Counter[str] = collections.Counter()
    for each in survey.reaches:
        private = _reached(each, (p.provider for p in survey.private.values()))
        rightly: collections.Counter[str] = collections.Counter()
        barred: collections.Counter[str] = collections.Counter()
        for _, provider, entitled, allowed in survey.private.values():
            lacks_trait = each.isolating_traits(provider) - provider.traits
            for project in allowed:
                has_route = each.has_route(project, provider)
                rightly[project] += has_route
                barred[project] += project in entitled and bool(
                    lacks_trait or not has_route
                )
        reachable |= private + _reached(each, shared)
        wrongly |= private - rightly
        locked_out |= barred
    columns = owned, leased, reachable, wrongly, locked_out
    return [
        Tally(project, *(column[project.id] for column in columns))
        for project in sorted(
            cloud.projects.values(), key=lambda p: (p.name, p.id)
        )
    ]


def _reached(
    each: Reach, providers: Iterable[Provider]
) -> collections.Counter[str]:
    """Count the providers that each project reaches.

    The largest group on a provider is counted as a whole, once at the end.
    """
    kinds = collections.Counter(
        tuple(route.projects for route in each.routes(provider))
        for provider in providers
    )
    counts: collections.Counter[str] = collections.Counter()
    wholes: collections.Counter[frozenset[str]] = collections.Counter()
    for groups, times in kinds.items():
        *smaller, largest = sorted(groups, key=len) or [frozenset()]
        wholes[largest] += times
        for project in frozenset().union(*smaller) - largest:
            counts[project] += times
    for group, times in wholes.items():
        for project in group:
            counts[project] += times
    return counts
