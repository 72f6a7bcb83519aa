"""A snapshot, with the four services' records joined to each other."""

import collections
from collections.abc import Iterable, Iterator
import functools

from osc_tenancy.core.state import aggregates, zones
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.project_sets import Numbering, ProjectSet
from osc_tenancy.core.state.snapshot import Aggregate, Provider, Snapshot
from osc_tenancy.core.state.spelling import Spellings


class CloudIndex:
    """Everything here is looked up by ID or UUID, never by name."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.projects = {p.id: p for p in snapshot.projects}
        self.numbering = Numbering(self.projects)
        self.spellings = Spellings(self.projects)
        self.nodes = {n.uuid: n for n in snapshot.nodes}
        self.providers = {p.uuid: p for p in snapshot.providers}
        self.aggregates = {
            a.uuid: a for a in sorted(snapshot.aggregates, key=lambda a: a.id)
        }
        #: The Ironic node behind each provider that has one.
        self.node_of = {
            p.uuid: node
            for p in snapshot.providers
            if (node := self.nodes.get(p.uuid) or self.nodes.get(p.name))
        }
        self.markers = {
            uuid: aggregates.marker(aggregate, self.projects)
            for uuid, aggregate in self.aggregates.items()
        }
        self._tenants: dict[tuple[str, bool], frozenset[str]] = {}
        self._meant: dict[str, frozenset[str]] = {}

    @functools.cached_property
    def providers_of(self) -> dict[str, list[Provider]]:
        """Return each node's providers."""
        providers = collections.defaultdict(list)
        for uuid, node in self.node_of.items():
            providers[node.uuid].append(self.providers[uuid])
        return dict(providers)

    @functools.cached_property
    def providers_on(self) -> dict[str, list[Provider]]:
        """Return the compute nodes of each nova-compute host."""
        providers = collections.defaultdict(list)
        for provider in self.snapshot.providers:
            if provider.host and provider.kind == 'compute':
                providers[provider.host].append(provider)
        return dict(providers)

    @functools.cached_property
    def aggregates_with(self) -> dict[str, list[Aggregate]]:
        """Return the aggregates that each nova-compute host is in."""
        found = collections.defaultdict(list)
        for aggregate in self.aggregates.values():
            for host in aggregate.hosts:
                found[host].append(aggregate)
        return dict(found)

    def aggregates_of(self, provider: Provider) -> list[Aggregate]:
        """Return the Nova aggregates that Placement has a provider in."""
        return [
            self.aggregates[uuid]
            for uuid in sorted(provider.aggregates)
            if uuid in self.aggregates
        ]

    def members(self, aggregate: Aggregate) -> list[Provider]:
        return self._members.get(aggregate.uuid, [])

    def nodes_of(self, providers: Iterable[Provider]) -> frozenset[str]:
        return frozenset(
            self.node_of[p.uuid].uuid
            for p in providers
            if p.uuid in self.node_of
        )

    def machine(self, provider: Provider) -> str:
        """Return the UUID of a provider's node, or its own if it has none."""
        return (self.node_of.get(provider.uuid) or provider).uuid

    def providers_of_machine(self, uuid: str) -> list[Provider]:
        if uuid in self.nodes or uuid not in self.providers:
            return self.providers_of.get(uuid, [])
        return [self.providers[uuid]]

    @functools.cached_property
    def vm_hosts(self) -> list[Provider]:
        return [
            provider
            for uuid, provider in self.providers.items()
            if provider.kind == 'compute' and uuid not in self.node_of
        ]

    def tenants(
        self, aggregate: Aggregate, loosely: bool = False
    ) -> frozenset[str]:
        """Return the projects that the pre-filter finds in an aggregate."""
        key = aggregate.uuid, loosely
        if key not in self._tenants:
            self._tenants[key] = frozenset(self.named_in(aggregate, loosely))
        return self._tenants[key]

    def named_in(self, aggregate: Aggregate, loosely: bool) -> list[str]:
        """Like ``tenants``, for an aggregate as a plan would leave it."""
        return [
            project
            for key, value in aggregate.metadata.items()
            if key.startswith(aggregates.TENANT_KEY)
            for project in self.spellings.matches(value, loosely)
        ]

    def meant_by(self, aggregate: Aggregate) -> frozenset[str]:
        """Return whom an aggregate names, as either filter might read it."""
        if aggregate.uuid not in self._meant:
            self._meant[aggregate.uuid] = frozenset(self._meant_by(aggregate))
        return self._meant[aggregate.uuid]

    def _meant_by(self, aggregate: Aggregate) -> Iterator[str]:
        for value in aggregates.tenant_keys(aggregate).values():
            if self.role(aggregate) is Role.ADOPTED:
                # Heal gives these projects exact keys, so they count already.
                yield from self.spellings.likely_projects(value)
            for part in value.split(','):
                yield from self.spellings.matches(part.strip(), loosely=True)

    def named_by(
        self, found: Iterable[Aggregate], loosely: bool = False
    ) -> frozenset[str]:
        return frozenset().union(*(self.tenants(a, loosely) for a in found))

    @functools.cached_property
    def confined(self) -> frozenset[str]:
        """Return the projects that some aggregate names."""
        return self.named_by(self.aggregates.values())

    @functools.cached_property
    def other_uses(self) -> dict[str, str]:
        """Return what else each aggregate is for, if not just tenancy."""
        return {
            uuid: use
            for uuid, aggregate in self.aggregates.items()
            if (use := aggregates.other_use(aggregate))
        }

    @functools.cached_property
    def zones(self) -> dict[str, list[Aggregate]]:
        return zones.by_name(self.snapshot)

    @functools.cached_property
    def missed_by_zone(self) -> dict[str, Aggregate]:
        return zones.missed(self.snapshot)

    @functools.cached_property
    def ambiguous_names(self) -> set[str]:
        """Return the names that projects of several domains have."""
        counts = collections.Counter(p.name for p in self.projects.values())
        return {name for name, count in counts.items() if count > 1}

    @functools.cached_property
    def aggregate_names(self) -> frozenset[str]:
        """Return them in lower case, since Nova's database may ignore case."""
        return frozenset(a.name.lower() for a in self.aggregates.values())

    def role(self, aggregate: Aggregate) -> Role:
        return self._roles[aggregate.uuid]

    def having_role(self, *roles: Role) -> list[Aggregate]:
        return [a for a in self.aggregates.values() if self.role(a) in roles]

    @functools.cached_property
    def pool(self) -> Aggregate | None:
        """Return the shared pool, in preference to a blank of its name."""
        pools = self.having_role(Role.POOL)
        return min(pools, key=lambda a: not a.metadata, default=None)

    @functools.cached_property
    def pooled(self) -> frozenset[str]:
        return self.tenants(self.pool) if self.pool else frozenset()

    @functools.cached_property
    def pooled_set(self) -> ProjectSet:
        return self.numbering.set_of(self.pooled)

    @functools.cached_property
    def duplicate_markers(self) -> dict[str, list[Aggregate]]:
        """Return each marker that several aggregates carry, with those."""
        carriers = collections.defaultdict(list)
        for uuid, marker in self.markers.items():
            unique = aggregates.role(marker) in (Role.POOL, Role.PROJECT)
            if unique and self.aggregates[uuid].metadata:
                carriers[marker].append(self.aggregates[uuid])
        return {m: found for m, found in carriers.items() if len(found) > 1}

    @functools.cached_property
    def _roles(self) -> dict[str, Role]:
        roles = {u: aggregates.role(m) for u, m in self.markers.items()}
        # A marker that was copied does not make the copy ours. The original
        # most likely has the name that heal gave it, or else the most keys.
        for marker, carriers in self.duplicate_markers.items():
            original = max(
                carriers,
                key=lambda a: (
                    aggregates.marker_for_name(a.name, self.projects)
                    == marker,
                    len(aggregates.tenant_keys(a)),
                ),
            )
            for copy in carriers:
                if copy is not original:
                    roles[copy.uuid] = Role.OPERATORS
        return roles

    @functools.cached_property
    def _members(self) -> dict[str, list[Provider]]:
        members = collections.defaultdict(list)
        for provider in self.snapshot.providers:
            for uuid in provider.aggregates:
                members[uuid].append(provider)
        return dict(members)
