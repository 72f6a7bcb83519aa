"""Reading a snapshot: bulk requests to the four services, side by side.

Any failed request fails the whole read. There is no partial snapshot.
"""

from collections.abc import Callable, Collection, Iterable
import datetime
import functools
import re
from typing import NamedTuple

import msgspec

from osc_tenancy.cloud import follow_up, grid, placement, room
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.state import aggregates, evidence, locks, traits
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import (
    Aggregate,
    Node,
    Project,
    Provider,
    Snapshot,
)

_TRAIT = re.compile('[A-Z0-9_]+')


class Wanted(NamedTuple):
    """The optional parts of a snapshot."""

    traits: bool = True
    hosts: bool = True
    # Whose instances are on shared nodes. No finding depends on that, and it
    # can take a request for each node.
    all_occupants: bool = False
    # Which machines Placement has room on. No finding depends on that either.
    room: bool = False
    # UUIDs or names of aggregates whose members are needed, whatever their
    # metadata.
    members_of: Collection[str] = ()
    # Nodes to read one by one if the list lacks them, as it does child nodes.
    children: Collection[str] = ()
    # UUIDs or names of dedicated aggregates, besides those that are stored.
    dedicated: Collection[str] = ()

    @classmethod
    def by(cls, settings: Settings) -> Wanted:
        return cls(
            settings.traits,
            settings.host_filter,
            dedicated=settings.dedicated_aggregates,
        )


#: Says what is wanted, given the aggregates, which have the stored settings.
type Choose = Callable[[list[Aggregate]], Wanted]


class Reader:
    def __init__(self, services: Services, wanted: Wanted | Choose) -> None:
        self._services = services
        self._choose = wanted if callable(wanted) else lambda _: wanted
        self._placement = services.placement

    def everything(self, aggregates_first: bool = False) -> Snapshot:
        """Read the whole cloud.

        A command that will write needs ``aggregates_first``. The aggregates
        have the lock and the counter of writers, which show that another
        command wrote during the rest of the read only if they are read first.
        """
        services = self._services
        with services.run.threads(6) as pool:
            logged_in = pool.submit(lambda: services.ironic)
            in_nova = pool.submit(services.nova.aggregates)
            if aggregates_first:
                in_nova.result()
            listing = pool.submit(self._placement.providers)

            def likely_nodes() -> list[str]:
                names = (row.name for row in listing.result())
                return list(filter(evidence.UUID.fullmatch, names))

            nodes = pool.submit(
                lambda: logged_in.result().nodes(services.run, likely_nodes)
            )
            projects = pool.submit(services.keystone.projects)
            domains = pool.submit(services.keystone.domain_names)
            found = in_nova.result()
            wanted = self._choose(found)
            hosts = pool.submit(services.nova.hosts if wanted.hosts else dict)
            rows = listing.result()
            others = {
                row.uuid
                for row in self._placement.providers(
                    required=f'!{evidence.COMPUTE_NODE}'
                )
            }
            member_of = self._memberships(found, wanted)
            having = self._traits(found, wanted)
            host_of = hosts.result()
            providers = [
                _provider(
                    row,
                    member_of.get(row.uuid, ()),
                    having.get(row.uuid, ()),
                    row.uuid not in others,
                    host_of.get(row.uuid) or host_of.get(row.name),
                )
                for row in rows
            ]
            snapshot = self._snapshot(
                projects.result(),
                domains.result(),
                self._with_children(nodes.result(), wanted),
                providers,
                found,
            )
        return room.added(services, snapshot) if wanted.room else snapshot

    def some(
        self, machines: Collection[str], known: Snapshot | None = None
    ) -> Snapshot:
        """Read a few nodes or VM hosts, and no list of all of them."""
        services, keystone = self._services, self._services.keystone
        with services.run.threads(3) as pool:
            found = pool.submit(services.nova.aggregates)
            listed = pool.submit(
                lambda: known.projects if known else keystone.projects()
            )
            domains = pool.submit(
                lambda: known.domains if known else keystone.domain_names()
            )
            read = services.run.map(self._machine, machines)
            nodes = [node for node, _ in read if node]
            providers = [provider for _, each in read for provider in each]
            return self._snapshot(
                listed.result(),
                domains.result(),
                nodes,
                providers,
                found.result(),
            )

    def again(self, machines: Collection[str], known: Snapshot) -> Snapshot:
        """Return ``known``, with these machines and all aggregates reread."""
        fresh = self.some(machines, known)
        hosts = {provider.uuid: provider.host for provider in known.providers}
        stale = {*machines, *(provider.uuid for provider in fresh.providers)}
        return msgspec.structs.replace(
            fresh,
            nodes=(
                *(n for n in known.nodes if n.uuid not in stale),
                *fresh.nodes,
            ),
            providers=(
                *(
                    p
                    for p in known.providers
                    if p.uuid not in stale and p.name not in stale
                ),
                *(
                    msgspec.structs.replace(p, host=hosts.get(p.uuid))
                    for p in fresh.providers
                ),
            ),
        )

    def _with_children(self, nodes: list[Node], wanted: Wanted) -> list[Node]:
        if not wanted.children:
            return nodes
        services = self._services
        missing = sorted({*wanted.children}.difference(n.uuid for n in nodes))
        found = services.run.map(services.ironic.node, missing)
        return [*nodes, *filter(None, found)]

    def _machine(self, identity: str) -> tuple[Node | None, list[Provider]]:
        node = self._services.ironic.node(identity)
        identity = node.uuid if node else identity
        rows = self._placement.providers(name=identity)
        if evidence.UUID.fullmatch(identity) and all(
            r.uuid != identity for r in rows
        ):
            rows += self._placement.providers(uuid=identity)
        providers = []
        for row in rows:
            member_of = self._placement.read(row.uuid, 'aggregates')
            having = self._placement.read(row.uuid, 'traits')
            if member_of is not None and having is not None:
                is_compute_node = evidence.COMPUTE_NODE in having
                providers.append(
                    _provider(row, member_of, having, is_compute_node)
                )
        return node, providers

    def _memberships(
        self, found: list[Aggregate], wanted: Wanted
    ) -> grid.KeysByProvider:
        # Few providers are in more than one single-tenant aggregate, which
        # lets many of those be looked up at once.
        of_one_tenant, others = [], []
        for aggregate in found:
            if len(aggregates.tenant_keys(aggregate)) == 1:
                of_one_tenant.append(aggregate.uuid)
            elif (
                aggregates.members_matter(aggregate)
                or aggregate.name in wanted.members_of
                or aggregate.uuid in wanted.members_of
            ):
                others.append(aggregate.uuid)
        index = grid.Index(self._services.run, self._placement, 'aggregates')
        index.add_sparse(of_one_tenant)
        index.add_each(others)
        return index.found

    def _traits(
        self, found: list[Aggregate], wanted: Wanted
    ) -> grid.KeysByProvider:
        index = grid.Index(self._services.run, self._placement, 'traits')
        names = {evidence.SHARING}.union(
            *map(aggregates.required_traits, found)
        )
        index.add_each(sorted(filter(_TRAIT.fullmatch, names)))
        if wanted.traits:
            in_use = self._placement.traits_in_use()
            for prefix in traits.PREFIXES:
                index.add_sparse(
                    [name for name in in_use if name.startswith(prefix)]
                )
        return index.found

    def _snapshot(
        self,
        projects: Iterable[Project],
        domains: dict[str, str],
        nodes: list[Node],
        providers: list[Provider],
        found: list[Aggregate],
    ) -> Snapshot:
        services, now = self._services, datetime.datetime.now(datetime.UTC)
        wanted = self._choose(found)

        def is_our_lock(aggregate: Aggregate) -> bool:
            """This run's own lock is no part of the cloud that it judges."""
            return (
                locks.is_lock(aggregate)
                and locks.holder(aggregate).run == services.run.request_id
            )

        listed = Snapshot(
            cloud=services.identity,
            taken_at=now.isoformat(timespec='seconds'),
            login_project=services.login_project,
            projects=tuple(projects),
            nodes=tuple(nodes),
            providers=tuple(providers),
            aggregates=tuple(a for a in found if not is_our_lock(a)),
            domains=domains,
            nova_version=services.nova.version() if wanted.hosts else None,
        )
        return follow_up.complete(
            services,
            listed,
            wanted.hosts,
            wanted.all_occupants,
            wanted.dedicated,
        )


def _provider(
    row: placement.Row,
    member_of: Iterable[str],
    having: Collection[str],
    is_compute_node: bool,
    host: str | None = None,
) -> Provider:
    is_child = row.parent_provider_uuid is not None
    return Provider(
        row.uuid,
        row.name,
        evidence.kind_in_placement(is_child, having, is_compute_node),
        _shared(frozenset(member_of)),
        _shared(frozenset(having)),
        host,
    )


@functools.lru_cache(maxsize=1 << 14)
def _shared(items: frozenset[str]) -> frozenset[str]:
    """Keep one copy of a set that many providers have, to save memory."""
    return items
