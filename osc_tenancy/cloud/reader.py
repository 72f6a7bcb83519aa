"""Reading a snapshot: bulk requests to the four services, side by side.

Any failed request fails the whole read. There is no partial snapshot.
"""

import collections
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent import futures
import contextlib
import datetime
import functools
import re
from typing import NamedTuple, TypeVar

import msgspec

from osc_tenancy.cloud import placement
from osc_tenancy.cloud import services as all_services
from osc_tenancy.core import aggregates, model
from osc_tenancy.core.repair import traits

T = TypeVar('T')
R = TypeVar('R')

_UUID = re.compile('[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')
_TRAIT = re.compile('[A-Z0-9_]+')
_SHARING_TRAIT = 'MISC_SHARES_VIA_AGGREGATE'


class Wanted(NamedTuple):
    """The optional parts of a snapshot."""

    traits: bool = True
    hosts: bool = True
    # Aggregates whose members are needed even if they name no tenant.
    members_of: Collection[str] = ()


class Reader:
    def __init__(
        self, services: all_services.Services, wanted: Wanted
    ) -> None:
        self._services, self._wanted = services, wanted
        self._placement = services.placement

    def everything(self) -> model.Snapshot:
        services = self._services
        with self._threads(5) as pool:
            nodes = pool.submit(lambda: services.ironic.nodes())
            projects = pool.submit(services.keystone.projects)
            hosts = pool.submit(
                services.nova.hosts if self._wanted.hosts else dict
            )
            rows = pool.submit(self._placement.providers)
            found = services.nova.aggregates()
            providers = self._providers_in_bulk(rows, found, hosts)
            return self._complete(
                projects.result(), nodes.result(), providers, found
            )

    def some(
        self, machines: Collection[str], known: model.Snapshot | None = None
    ) -> model.Snapshot:
        """Read a few nodes or VM hosts, at a cost that the fleet does not set.

        They replace their older selves in ``known``, if that is given.
        """
        services = self._services
        with self._threads(2) as pool:
            found = pool.submit(services.nova.aggregates)
            projects = pool.submit(
                (lambda: list(known.projects))
                if known
                else services.keystone.projects
            )
            _ = services.ironic  # Prove the view once, not in each thread.
            read = self._map(self._machine, machines)
            nodes = [node for node, _ in read if node]
            providers = [provider for _, each in read for provider in each]
            fresh = self._complete(
                projects.result(), nodes, providers, found.result()
            )
        if not known:
            return fresh
        hosts = {provider.uuid: provider.host for provider in known.providers}
        stale = {*machines, *(p.uuid for p in providers)}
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
                    if stale.isdisjoint((p.uuid, p.name))
                ),
                *(
                    msgspec.structs.replace(p, host=hosts.get(p.uuid))
                    for p in fresh.providers
                ),
            ),
        )

    def _machine(
        self, identity: str
    ) -> tuple[model.Node | None, list[model.Provider]]:
        node = self._services.ironic.node(identity)
        identity = node.uuid if node else identity
        rows = self._placement.providers(name=identity)
        if _UUID.fullmatch(identity) and all(r.uuid != identity for r in rows):
            rows += self._placement.providers(uuid=identity)
        providers = []
        for row in rows:
            member_of = self._placement.read(row.uuid, 'aggregates')
            having = self._placement.read(row.uuid, 'traits')
            if member_of is not None and having is not None:
                providers.append(_provider(row, member_of, having))
        return node, providers

    def _providers_in_bulk(
        self,
        rows: 'futures.Future[list[placement.Row]]',
        found: list[model.Aggregate],
        hosts: 'futures.Future[dict[str, str]]',
    ) -> list[model.Provider]:
        watched = [
            aggregate.uuid
            for aggregate in found
            if aggregates.members_matter(aggregate)
            or aggregate.name in self._wanted.members_of
        ]
        names = {_SHARING_TRAIT}.union(*map(aggregates.required_traits, found))
        if self._wanted.traits:
            in_use = self._placement.traits_in_use('CUSTOM_')
            names.update(
                name for name in in_use if name.startswith(traits.PREFIXES)
            )
        member_of = self._invert(
            lambda uuid: self._placement.providers(member_of=uuid), watched
        )
        having = self._invert(
            self._placement.with_trait, filter(_TRAIT.fullmatch, names)
        )
        host_of = hosts.result()
        return [
            _provider(
                row,
                member_of.get(row.uuid, ()),
                having.get(row.uuid, ()),
                host_of.get(row.uuid) or host_of.get(row.name),
            )
            for row in rows.result()
        ]

    def _invert(
        self, query: Callable[[str], list[placement.Row]], keys: Iterable[str]
    ) -> dict[str, list[str]]:
        """Return, by provider, the keys whose query lists it."""
        keys = list(keys)
        found = collections.defaultdict(list)
        listed = self._map(lambda key: [row.uuid for row in query(key)], keys)
        for key, uuids in zip(keys, listed, strict=True):
            for uuid in uuids:
                found[uuid].append(key)
        return found

    def _complete(
        self,
        projects: list[model.Project],
        nodes: list[model.Node],
        providers: list[model.Provider],
        found: list[model.Aggregate],
    ) -> model.Snapshot:
        """Ask after whatever one list mentions and another lacks."""
        services = self._services
        nodes, providers = self._with_late_nodes(nodes, providers)
        nodes = self._with_occupants(nodes)
        mentioned = {
            holder for n in nodes for holder in (n.owner, n.lessee) if holder
        }
        for aggregate in found:
            for value in aggregates.tenant_keys(aggregate).values():
                mentioned.update(part.strip() for part in value.split(','))
        unlisted = sorted(mentioned - {project.id for project in projects})
        late = filter(None, self._map(services.keystone.project, unlisted))
        return model.Snapshot(
            cloud=services.identity,
            taken_at=datetime.datetime.now(datetime.UTC).isoformat(
                timespec='seconds'
            ),
            login_project=services.login_project,
            projects=(*projects, *late),
            nodes=tuple(nodes),
            providers=tuple(providers),
            aggregates=tuple(found),
            nova_version=services.nova.version()
            if self._wanted.hosts
            else None,
        )

    def _with_late_nodes(
        self, nodes: list[model.Node], providers: list[model.Provider]
    ) -> tuple[list[model.Node], list[model.Provider]]:
        """Tell a node enrolled a moment ago from an orphan or a VM host."""
        listed = {node.uuid for node in nodes}
        unclaimed = [
            p
            for p in providers
            if p.name not in listed
            and p.uuid not in listed
            and p.kind == 'compute'
            and _UUID.fullmatch(p.name)
        ]
        late = self._map(
            lambda p: self._services.ironic.node(p.name), unclaimed
        )
        nodeless = [
            p.uuid for p, node in zip(unclaimed, late, strict=True) if not node
        ]
        vms = self._map(self._placement.hosts_vms, nodeless)
        orphans = {
            uuid
            for uuid, has_vms in zip(nodeless, vms, strict=True)
            if not has_vms
        }
        return [*nodes, *filter(None, late)], [
            msgspec.structs.replace(p, kind='orphan')
            if p.uuid in orphans
            else p
            for p in providers
        ]

    def _with_occupants(self, nodes: list[model.Node]) -> list[model.Node]:
        """Find whose instances these are; before Nova 30, Ironic is not told.

        Most belong to the node's holder, and one listing finds all of those.
        """
        unknown = {
            node.instance.uuid: node
            for node in nodes
            if node.instance
            and not node.instance.project
            and (node.owner or node.lessee)
        }
        suspects = collections.Counter(
            n.lessee or n.owner or '' for n in unknown.values()
        )
        common = [project for project, count in suspects.items() if count > 2]
        if common and not self._services.nova.lists_instances_by_project():
            common = []
        listed = self._map(self._services.nova.instances_of, common)
        occupant: dict[str, str | None] = {
            uuid: project
            for project, uuids in zip(common, listed, strict=True)
            for uuid in uuids
        }
        rest = [uuid for uuid in unknown if uuid not in occupant]
        occupant |= zip(
            rest, self._map(self._placement.project_of, rest), strict=True
        )
        return [
            _occupied(node, node.instance, occupant[node.instance.uuid])
            if node.instance and node.instance.uuid in unknown
            else node
            for node in nodes
        ]

    def _map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        with self._threads(self._services.run.concurrency) as pool:
            return list(pool.map(function, items))

    @contextlib.contextmanager
    def _threads(self, count: int) -> Iterator[futures.Executor]:
        pool = futures.ThreadPoolExecutor(count)
        try:
            yield pool
        except BaseException:
            self._services.run.stopping.set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _provider(
    row: placement.Row,
    member_of: Iterable[str],
    having: Iterable[str],
    host: str | None = None,
) -> model.Provider:
    having = _shared(frozenset(having))
    auxiliary = row.parent_provider_uuid or _SHARING_TRAIT in having
    return model.Provider(
        row.uuid,
        row.name,
        'auxiliary' if auxiliary else 'compute',
        _shared(frozenset(member_of)),
        having,
        host,
    )


@functools.lru_cache(maxsize=1 << 14)
def _shared(items: frozenset[str]) -> frozenset[str]:
    """Most providers have the same few sets; keep one copy of each."""
    return items


def _occupied(
    node: model.Node, instance: model.Instance, project: str | None
) -> model.Node:
    project = project or (node.lessee if node.automatic_lessee else None)
    return msgspec.structs.replace(
        node, instance=msgspec.structs.replace(instance, project=project)
    )
