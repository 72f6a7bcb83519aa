"""Reach: which projects Nova's scheduler lets land on a provider.

A request meets up to three barriers, and reach is what gets through all:

===========  ==============  ==============================================
Barrier      Acts on         Lets through
===========  ==============  ==============================================
pre-filter   a provider      the tenants of its Placement aggregates, and
                             (unless one is required) projects in none
host filter  a nova-compute  the tenants of its aggregates; all, if none
owner filter a node          whom Ironic entitles; all, if it is shared
===========  ==============  ==============================================
"""

from collections.abc import Iterable, Mapping
import copy
import enum
import itertools
from typing import NamedTuple, Self

from osc_tenancy.core.state import aggregates, zones
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import (
    NOBODY,
    Packed,
    ProjectSet,
    union,
)
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import Aggregate, Node, Provider

# Nova 30 taught the host filter to read suffixed keys. Nova 29 and 30 both
# end at this microversion, so the API cannot tell them apart.
_NOVA_29_OR_30 = (2, 96)


class Barrier(enum.Enum):
    PREFILTER = enum.auto()
    SHARED_DISK = enum.auto()
    HOST_FILTER = enum.auto()
    OWNER_FILTER = enum.auto()


class SetUp(NamedTuple):
    """One way that the cloud's scheduler might behave."""

    scheduler: Scheduler
    # Nova's database ignores case and trailing spaces in a key's value.
    loose_values: bool = False
    # The host filter reads filter_tenant_id1 as well as filter_tenant_id.
    suffixed_host_keys: bool = True
    # The request names a zone, so the default one does not apply. The gate
    # must keep what a project reaches in that way too.
    names_a_zone: bool = False


class Route(NamedTuple):
    """One way in: through an aggregate, or else by needing none."""

    aggregate: Aggregate | None
    projects: ProjectSet


def set_ups(
    cloud: CloudIndex, settings: Settings, planned_values: Iterable[str] = ()
) -> list[SetUp]:
    """Return each set-up that the cloud might have, the plainest first.

    ``planned_values`` are the values of tenant keys that are yet to be set.
    """
    matches = cloud.spellings.matches
    values = itertools.chain(
        planned_values,
        *(
            aggregates.tenant_keys(a).values()
            for a in cloud.aggregates.values()
        ),
    )
    collation_matters = settings.prefilter and any(
        matches(value) != matches(value, loosely=True) for value in values
    )
    version = cloud.snapshot.nova_version or _NOVA_29_OR_30
    suffixes = [version > _NOVA_29_OR_30]
    if settings.host_filter and version == _NOVA_29_OR_30:
        suffixes = [True, False]
    return [
        SetUp(scheduler, loose, suffixed, names_a_zone)
        for loose in ([False, True] if collation_matters else [False])
        for scheduler in settings.schedulers
        for suffixed in suffixes
        for names_a_zone in (
            [False, True] if scheduler.default_zone in cloud.zones else [False]
        )
    ]


class Reach:
    def __init__(self, cloud: CloudIndex, set_up: SetUp) -> None:
        self.cloud, self.set_up = cloud, set_up
        self.scheduler = set_up.scheduler
        self.aggregates: dict[str, Aggregate] = {}
        #: By provider: its aggregates in Placement.
        self.member_of = {u: p.aggregates for u, p in cloud.providers.items()}
        #: By provider: its node as a plan leaves it, if it changes hands.
        self.moved: dict[str, Node] = {}
        # By aggregate: the projects that the pre-filter finds in it.
        self._tenants: dict[str, Packed] = {}
        #: The projects that the pre-filter lets through with no aggregate.
        self.unconfined = NOBODY
        self._everyone = cloud.numbering.everyone
        self._unpack = cloud.numbering.unpack
        self._hosts: dict[str, frozenset[str]] = {}
        self._admitted: dict[str, Packed | None] = {}
        self._required_traits: dict[str, frozenset[str]] = {}
        self._learn(cloud.aggregates.values())

    def edited(
        self,
        changed: Iterable[Aggregate],
        member_of: Mapping[str, frozenset[str]],
        moved: Mapping[str, Node],
    ) -> Self:
        """Return the reach with these aggregates, memberships and nodes."""
        other = copy.copy(self)
        other.moved = {**self.moved, **moved}
        if member_of:
            other.member_of = {**self.member_of, **member_of}
        if changed := list(changed):
            other._learn(changed)
        return other

    def projects(self, provider: Provider) -> ProjectSet:
        """Return the projects that some request can land here for."""
        return self.placed(provider) & self.filtered(provider)

    def routes(self, provider: Provider) -> list[Route]:
        """Split ``projects`` by how each gets past the pre-filter."""
        reached = self.projects(provider)
        routes = [Route(None, self.unconfined)]
        if self.scheduler.prefilter:
            routes += [
                Route(self.aggregates[uuid], self._unpack(self._tenants[uuid]))
                for uuid in sorted(self.member_of[provider.uuid])
                if uuid in self.aggregates
            ]
        return [
            Route(aggregate, passed)
            for aggregate, projects in routes
            if (passed := projects & reached)
        ]

    def barriers(self, project: str, provider: Provider) -> list[Barrier]:
        """Return all that turns a project away from a provider."""
        admitted = {
            Barrier.PREFILTER: self.prefiltered(provider.uuid),
            Barrier.SHARED_DISK: self.with_disk(provider),
            Barrier.HOST_FILTER: self.admitted_to(provider.host),
            Barrier.OWNER_FILTER: self._admitted_by_owner(provider),
        }
        return [
            barrier
            for barrier, projects in admitted.items()
            if projects is not None
            and not self.cloud.numbering.has(projects, project)
        ]

    def prefiltered(self, provider_uuid: str) -> ProjectSet:
        projects = self.unconfined
        for uuid in self.member_of.get(provider_uuid, ()):
            projects |= self._unpack(self._tenants.get(uuid, NOBODY))
        return projects

    def aggregates_naming(self, project: str) -> list[str]:
        """Return the aggregates that the pre-filter finds a project in."""
        return sorted(
            uuid
            for uuid, tenants in self._tenants.items()
            if self.cloud.numbering.has(self._unpack(tenants), project)
        )

    def placed(self, provider: Provider) -> ProjectSet:
        """Return the projects that Placement offers a provider to."""
        projects = self.prefiltered(provider.uuid)
        if provider.disk_from:
            projects &= self.with_disk(provider)
        return projects

    def filtered(self, provider: Provider) -> ProjectSet:
        """Return the projects that the host and owner filters let through."""
        projects = self._everyone
        if (by_host := self.admitted_to(provider.host)) is not None:
            projects = by_host
        if (by_owner := self._admitted_by_owner(provider)) is not None:
            projects &= by_owner
        return projects

    def admitted_to(self, host: str | None) -> ProjectSet | None:
        """Return whom the host filter admits, or None if the host is open."""
        if not self.scheduler.host_filter or host not in self._hosts:
            return None
        return self.admitted_through(self._hosts[host])

    def admitted_through(self, uuids: Iterable[str]) -> ProjectSet | None:
        """Return whom the host filter admits to a host in these aggregates."""
        keyed = [p for u in uuids if (p := self._admitted.get(u)) is not None]
        return self.cloud.numbering.unpack_union(keyed) if keyed else None

    def isolating_traits(self, provider: Provider) -> frozenset[str]:
        """Return the traits that a request must require to land here.

        An image property can ask for them, so they keep no project out.
        """
        if not self._required_traits:
            return frozenset()
        return frozenset(
            trait
            for uuid in self.member_of[provider.uuid]
            for trait in self._required_traits.get(uuid, ())
        )

    def misses_default_zone(self, provider: Provider) -> bool:
        """Is a provider beyond every request that names no zone?"""
        # If no aggregate has the zone's name, Nova asks Placement for none.
        zone = self.cloud.zones.get(self.scheduler.default_zone or '', [])
        return bool(zone) and not zones.has(
            zone, self.member_of[provider.uuid]
        )

    def with_disk(self, provider: Provider) -> ProjectSet:
        """Return the projects that Placement finds disk for on a provider."""
        # It wants the sharing provider in the project's aggregates too.
        if not provider.disk_from:
            return self._everyone
        return union(map(self.prefiltered, provider.disk_from))

    def _admitted_by_owner(self, provider: Provider) -> ProjectSet | None:
        rules = self.scheduler.owner_filter
        if rules is None or provider.uuid not in self.cloud.node_of:
            return None
        node = (
            self.moved.get(provider.uuid) or self.cloud.node_of[provider.uuid]
        )
        ids = rules.admitted(node)
        return None if ids is None else self.cloud.numbering.set_of(ids)

    def _learn(self, changed: Iterable[Aggregate]) -> None:
        """Read aggregates as each barrier would, into fresh dictionaries."""
        scheduler, numbering = self.scheduler, self.cloud.numbering
        self.aggregates, self._tenants = {**self.aggregates}, {**self._tenants}
        self._hosts, self._admitted = {**self._hosts}, {**self._admitted}
        self._required_traits = {**self._required_traits}
        for aggregate in changed:
            uuid = aggregate.uuid
            self._tenants[uuid] = numbering.pack(
                self.cloud.named_in(aggregate, self.set_up.loose_values)
            )
            if scheduler.host_filter:
                self._learn_hosts(aggregate)
            if scheduler.isolation:
                required = aggregates.required_traits(aggregate)
                self._required_traits[uuid] = required
            self.aggregates[uuid] = aggregate
        if not scheduler.prefilter:
            self.unconfined = self._everyone
        elif not scheduler.aggregate_required:
            confined = numbering.unpack_union(self._tenants.values())
            self.unconfined = self._everyone & ~confined

    def _learn_hosts(self, aggregate: Aggregate) -> None:
        uuid = aggregate.uuid
        values = [
            value
            for key, value in aggregates.tenant_keys(aggregate).items()
            if self.set_up.suffixed_host_keys or key == aggregates.TENANT_KEY
        ]
        # Unlike the pre-filter, the host filter splits a value on commas.
        named = [part.strip() for value in values for part in value.split(',')]
        self._admitted[uuid] = (
            self.cloud.numbering.pack(named) if values else None
        )
        former = self.aggregates.get(uuid)
        for host in aggregate.hosts ^ (former.hosts if former else set()):
            self._hosts[host] = self._hosts.get(host, frozenset()) ^ {uuid}
