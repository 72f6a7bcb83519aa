"""Reach: which projects Nova's scheduler lets land on a provider.

A request passes up to three gates, and reach is what gets through all:

===========  ==============  ==============================================
Gate         Acts on         Lets through
===========  ==============  ==============================================
pre-filter   a provider      the tenants of its Placement aggregates, and
                             (unless one is required) projects in none
host filter  a nova-compute  the tenants of its aggregates; all, if none
owner filter a node          whom Ironic entitles; all, if it is shared
===========  ==============  ==============================================

Providers share their sets of projects, so that nothing here grows with
projects times nodes.
"""

import enum
import functools
from typing import NamedTuple

from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import Projects
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import Aggregate, Provider

# Nova 30 taught the host filter suffixed keys, but 29 and 30 both end at
# this microversion.
_NOVA_29_OR_30 = (2, 96)


class Gate(enum.Enum):
    PREFILTER = 'the pre-filter'
    HOST_FILTER = 'the host filter'
    OWNER_FILTER = 'the owner filter'


class Route(NamedTuple):
    """One way in. Without an aggregate, it is open for want of one."""

    aggregate: Aggregate | None
    projects: Projects


class Reach:
    def __init__(
        self,
        cloud: CloudIndex,
        scheduler: Scheduler,
        loose_values: bool = False,
        suffixed_host_keys: bool = True,
    ) -> None:
        self.cloud = cloud
        self.scheduler = scheduler
        self.loose_values = loose_values
        self.suffixed_host_keys = suffixed_host_keys
        self._canonical: dict[Projects, Projects] = {}
        self._routes: dict[object, tuple[Route, ...]] = {}
        self._gates_by_aggregates: dict[object, Projects | None] = {}
        self._both = functools.cache(lambda a, b: self._share(a & b))
        self._tenants = {
            uuid: self._share(cloud.tenants(aggregate, loose_values))
            for uuid, aggregate in cloud.aggregates.items()
        }
        self.confined: Projects = frozenset().union(*self._tenants.values())
        self._passing_freely = self._share(self._unhindered())
        self._isolating = {
            uuid: traits
            for uuid, aggregate in cloud.aggregates.items()
            if scheduler.isolation
            and (traits := aggregates.required_traits(aggregate))
        }

    def over(self, cloud: CloudIndex) -> 'Reach':
        """Return the reach of the same set-up over another fleet."""
        return Reach(
            cloud, self.scheduler, self.loose_values, self.suffixed_host_keys
        )

    def routes(self, provider: Provider) -> tuple[Route, ...]:
        """Return every way that some request can land on a provider."""
        gates = self.host_gate(provider.host), self.owner_gate(provider)
        key = provider.aggregates, gates
        if key not in self._routes:
            self._routes[key] = tuple(
                Route(route.aggregate, projects)
                for route in self.prefilter_routes(provider)
                if (projects := self.filtered(route.projects, provider))
            )
        return self._routes[key]

    def has_route(self, project: str, provider: Provider) -> bool:
        return any(project in r.projects for r in self.routes(provider))

    def reaches(
        self,
        project: str,
        provider: Provider,
        asking_for: frozenset[str] = frozenset(),
    ) -> bool:
        """Can a request that requires these traits land on a provider?"""
        asked_enough = self.isolating_traits(provider) <= asking_for
        return asked_enough and self.has_route(project, provider)

    def barriers(self, project: str, provider: Provider) -> list[Gate]:
        """Return the gates that turn a project away from a provider."""
        routes = self.prefilter_routes(provider)
        host, owner = self.host_gate(provider.host), self.owner_gate(provider)
        passes = {
            Gate.PREFILTER: any(project in r.projects for r in routes),
            Gate.HOST_FILTER: host is None or project in host,
            Gate.OWNER_FILTER: owner is None or project in owner,
        }
        return [gate for gate, passed in passes.items() if not passed]

    def prefilter_routes(self, provider: Provider) -> list[Route]:
        routes = [Route(None, self._passing_freely)]
        if self.scheduler.prefilter:
            routes += [
                Route(aggregate, self._tenants[aggregate.uuid])
                for aggregate in self.cloud.aggregates_of(provider)
            ]
        return routes

    def filtered(self, projects: Projects, provider: Provider) -> Projects:
        """Return those that the host and owner filters let through."""
        for gate in self.owner_gate(provider), self.host_gate(provider.host):
            if gate is not None:
                projects = self._both(projects, gate)
        return projects

    def host_gate(self, host: str | None) -> Projects | None:
        """Return whom the host filter admits, or None if everyone."""
        if not self.scheduler.host_filter or host is None:
            return None
        return self.gate_of(self.cloud.aggregates_with.get(host, []))

    def gate_of(self, found: list[Aggregate]) -> Projects | None:
        """Return whom the host filter admits to a host in these."""
        names = tuple(aggregate.name for aggregate in found)
        if names not in self._gates_by_aggregates:
            values = [
                value
                for aggregate in found
                for key, value in aggregates.tenant_keys(aggregate).items()
                if self.suffixed_host_keys or key == aggregates.TENANT_KEY
            ]
            named = {part.strip() for v in values for part in v.split(',')}
            self._gates_by_aggregates[names] = (
                self._share(self.cloud.everyone & named) if values else None
            )
        return self._gates_by_aggregates[names]

    def owner_gate(self, provider: Provider) -> Projects | None:
        """Return whom the owner filter admits, or None if everyone."""
        rules = self.scheduler.owner_filter
        if rules is None or provider.uuid not in self.cloud.node_of:
            return None
        return rules.admitted(self.cloud.node_of[provider.uuid])

    def isolating_traits(self, provider: Provider) -> frozenset[str]:
        """Return the traits that a request must require to land here.

        An image property can ask for them, so they keep no project out.
        """
        isolating = self._isolating.keys() & provider.aggregates
        return frozenset().union(*map(self._isolating.__getitem__, isolating))

    def _unhindered(self) -> Projects:
        if not self.scheduler.prefilter:
            return self.cloud.everyone
        if self.scheduler.aggregate_required:
            return frozenset()
        return self.cloud.everyone - self.confined

    def _share(self, projects: Projects) -> Projects:
        # Equal sets become one object, which a cache compares in one step.
        return self._canonical.setdefault(projects, projects)


def possibilities(cloud: CloudIndex, settings: Settings) -> list[Reach]:
    """Return the reach under each set-up that the cloud might have.

    A leak or lockout under any of them is reported. The last matches values
    exactly.
    """
    loose_matters = settings.prefilter and any(
        cloud.tenants(aggregate) != cloud.tenants(aggregate, loosely=True)
        for aggregate in cloud.aggregates.values()
    )
    version = cloud.snapshot.nova_version or _NOVA_29_OR_30
    suffixes = [version > _NOVA_29_OR_30]
    if settings.host_filter and version == _NOVA_29_OR_30:
        suffixes = [False, True]
    return [
        Reach(cloud, scheduler, loose, suffixed)
        for loose in ([True, False] if loose_matters else [False])
        for scheduler in settings.schedulers
        for suffixed in suffixes
    ]
