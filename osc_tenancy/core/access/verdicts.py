"""The one verdict: what a compute node is to a project.

Findings, ``list``, the show commands and the gate all ask here, so they
cannot disagree.
"""

from collections.abc import Iterable
import enum
import functools
from typing import NamedTuple

from osc_tenancy.core.access.reach import Reach, set_ups
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.ownership import Ownership
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet, union
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Aggregate, Provider


class Verdict(enum.StrEnum):
    #: It reaches a private node that it is entitled to.
    OWN = 'own'
    #: It reaches a shared node or VM host.
    SHARED = 'shared'
    #: It reaches a private node that it is not entitled to.
    LEAK = 'leak'
    #: It cannot reach its own node, or shared capacity that it is due.
    LOCKOUT = 'lockout'


class Access(NamedTuple):
    """The projects that get each verdict on one provider."""

    own: ProjectSet = NOBODY
    shared: ProjectSet = NOBODY
    leak: ProjectSet = NOBODY
    lockout: ProjectSet = NOBODY


class Verdicts:
    def __init__(
        self,
        cloud: CloudIndex,
        settings: Settings,
        planned_values: Iterable[str] = (),
    ) -> None:
        self.cloud, self.settings = cloud, settings
        self.ownership = Ownership(cloud, settings)
        #: The reach under each set-up that the cloud might have.
        self.reaches = [
            Reach(cloud, set_up)
            for set_up in set_ups(cloud, settings, planned_values)
        ]

    def under(self, reach: Reach, provider: Provider) -> Access:
        """Judge a provider for all projects at once, under one set-up."""
        if provider.kind != 'compute':
            return Access()
        reached = reach.projects(provider)
        # Nothing lands on a provider that lacks the trait which its isolated
        # aggregate requires, or that is missing from the default zone. That
        # is a lockout. But a leak there is still a leak, since it takes
        # effect as soon as somebody mends the trait or the zone.
        blocked = not reach.isolating_traits(provider) <= provider.traits
        if not reach.set_up.names_a_zone:
            blocked = blocked or reach.misses_default_zone(provider)
        usable = NOBODY if blocked else reached
        if (entitled := self.entitled(reach, provider)) is not None:
            own = entitled & usable
            return Access(own, NOBODY, reached & ~entitled, entitled & ~own)
        return Access(NOBODY, usable, NOBODY, self._denied(reach, provider))

    def on(self, provider: Provider) -> Access:
        """Judge a provider by the worst of the set-ups it might be under."""
        return functools.reduce(
            _worse, [self.under(reach, provider) for reach in self.reaches]
        )

    def of(self, project: str, provider: Provider) -> Verdict | None:
        for verdict, projects in self.on(provider)._asdict().items():
            if self.cloud.numbering.has(projects, project):
                return Verdict(verdict)
        return None

    def admits_strangers(self, aggregate: Aggregate, host: str) -> bool:
        """Does this aggregate let others onto a private host?"""
        private = self.ownership.private_hosts[host]
        entitled = self.cloud.numbering.set_of(private.entitled)
        return any(
            (reach.admitted_through([aggregate.uuid]) or NOBODY) & ~entitled
            for reach in self.reaches
        )

    def entitled(self, reach: Reach, provider: Provider) -> ProjectSet | None:
        """Return who is entitled to a provider, or None if it is shared."""
        if provider.uuid in reach.moved:
            return self.ownership.entitled_after(reach.moved[provider.uuid])
        private = self.ownership.private.get(provider.uuid)
        return (
            self.cloud.numbering.set_of(private.entitled) if private else None
        )

    @functools.cached_property
    def left_out(self) -> frozenset[str]:
        """Return the pinned providers that stay out of the pool.

        Heal pools one only to keep things as they are: the pool's projects
        all reach it now, and some of them would lose it otherwise.
        """
        cloud, pool = self.cloud, self.cloud.pool
        named = functools.cache(
            lambda uuid: cloud.numbering.set_of(
                cloud.meant_by(cloud.aggregates[uuid])
            )
        )
        found = set()
        for uuid, pinning in self.ownership.pinned.items():
            provider = cloud.providers[uuid]
            if pool and pool.uuid in provider.aggregates:
                continue
            gaining = losing = NOBODY
            for reach in self.reaches:
                if reach.scheduler.prefilter:
                    passing = self._poolable & reach.filtered(provider)
                    gaining |= passing & ~reach.placed(provider)
                    losing |= passing & reach.unconfined
            losing &= ~union(named(each.uuid) for each in pinning)
            if gaining or not losing:
                found.add(uuid)
        return frozenset(found)

    def _denied(self, reach: Reach, provider: Provider) -> ProjectSet:
        """Return the projects that are due a shared provider, and lack it.

        The operator's own filters and aggregates may refuse a project on
        purpose, so only what the pool or our aggregates deny is counted.
        """
        denied = NOBODY
        if self._pool_is_due(reach) and provider.uuid not in self.left_out:
            passing = self._poolable & reach.filtered(provider)
            denied = passing & ~reach.placed(provider)
        if provider.host in self._hosts_we_close:
            admitted = reach.admitted_to(provider.host)
            if admitted is not None:
                denied |= self.cloud.numbering.everyone & ~admitted
        return denied

    def _pool_is_due(self, reach: Reach) -> bool:
        # Whom the operator has confined is worked out from exact keys. If the
        # database also matches inexact ones, a project that lacks the pool
        # may be confined on purpose, so that is no lockout.
        if not reach.scheduler.prefilter or reach.set_up.loose_values:
            return False
        # Where Nova requires an aggregate, a project has no shared capacity
        # until the operator asks for the pool.
        return not reach.scheduler.aggregate_required or bool(
            self.cloud.pool or self.settings.shared_pool
        )

    @functools.cached_property
    def _poolable(self) -> ProjectSet:
        return self.cloud.numbering.set_of(self.ownership.poolable)

    @functools.cached_property
    def _hosts_we_close(self) -> set[str]:
        return {
            host
            for aggregate in self.cloud.having_role(Role.PROJECT, Role.CLOSED)
            for host in aggregate.hosts
        }


def _worse(one: Access, other: Access) -> Access:
    return Access(
        one.own & other.own,
        one.shared & other.shared,
        one.leak | other.leak,
        one.lockout | other.lockout,
    )
