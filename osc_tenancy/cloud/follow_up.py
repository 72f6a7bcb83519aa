"""Completing a snapshot, with requests for what its lists leave open.

The four services are listed at slightly different times, and some lists can
omit rows. So what one list mentions and another lacks is asked for by itself.
"""

import collections
from collections.abc import Collection
import functools

from msgspec.structs import replace

from osc_tenancy.cloud.services import Services
from osc_tenancy.core.state import (
    aggregates,
    evidence,
    locks,
    lookup,
    probes,
    stored,
    witnesses,
    zones,
)
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.snapshot import (
    Instance,
    Node,
    Provider,
    ProviderKind,
    Snapshot,
)

# Listing a project's instances takes two requests, and asking Placement about
# one instance takes one.
_WORTH_A_LISTING = 3
_DISK = 'DISK_GB:1'


def complete(
    services: Services,
    snapshot: Snapshot,
    hosts: bool,
    all_occupants: bool,
    dedicated: Collection[str],
) -> Snapshot:
    snapshot = _witnesses(services, _without_probes(services, snapshot))
    snapshot = _shared_disks(services, _identify_providers(services, snapshot))
    if hosts or zones.may_be_incomplete(snapshot):
        snapshot = _every_host(services, snapshot)
    snapshot = _dedicated_hosts(services, snapshot, dedicated)
    snapshot = _occupants(services, snapshot, all_occupants)
    evidence.require_one_cloud(snapshot)
    return _unlisted_projects(services, snapshot)


def _without_probes(services: Services, snapshot: Snapshot) -> Snapshot:
    """Leave out the temporary objects of running and killed probes."""
    found = {a.name for a in snapshot.aggregates if probes.is_a_name(a.name)}
    # A probe runs only under the lock.
    killed = () if locks.find(snapshot.aggregates) else tuple(sorted(found))
    unexplained = [
        p
        for p in snapshot.projects
        if probes.is_a_name(p.name) and p.name not in found
    ]
    if unexplained:
        # A project named like a probe's has no aggregate in the list. It is a
        # probe's if the aggregate has since appeared, or the project has gone.
        found.update(
            a.name
            for a in services.nova.aggregates()
            if probes.is_a_name(a.name)
        )
        found.update(
            p.name for p in unexplained if not services.keystone.project(p.id)
        )
    snapshot = probes.without_their_objects(snapshot, found)
    return replace(snapshot, killed_probes=killed)


def _witnesses(services: Services, snapshot: Snapshot) -> Snapshot:
    found = services.placement.traits_starting(witnesses.PREFIX)
    snapshot = replace(
        snapshot, witnesses=found.intersection(witnesses.SETTINGS)
    )
    if not (lost := witnesses.lost(snapshot)):
        return snapshot
    # A setting that was stored after the aggregates were listed is not lost.
    since = stored.values(services.nova.aggregates()).keys() & lost.keys()
    late = {witnesses.TRAITS[name] for name in since}
    return replace(snapshot, witnesses=snapshot.witnesses - late)


def _identify_providers(services: Services, snapshot: Snapshot) -> Snapshot:
    """Find out what each provider is, where the lists leave that open."""
    listed = {node.uuid for node in snapshot.nodes}
    late: list[Node] = []

    @functools.cache
    def with_free_cpus() -> set[str]:
        rows = services.placement.providers(
            required=f'!{evidence.COMPUTE_NODE}', resources='VCPU:1'
        )
        return {row.uuid for row in rows}

    def identify(provider: Provider) -> ProviderKind:
        if evidence.has_node(provider, listed):
            return 'compute'
        if evidence.is_named_like_a_node(provider):
            # Its node may have been enrolled after the nodes were listed.
            if node := services.ironic.node(provider.name):
                late.append(node)
                return 'compute'
            hosts_vms = services.placement.hosts_vms(provider.uuid)
            return evidence.kind_without_a_node(hosts_vms)
        # A VM host lacks its trait for a few minutes if someone overwrites
        # its traits, and must not drop out of the pool for that.
        in_doubt = provider.aggregates or provider.uuid in with_free_cpus()
        is_novas = in_doubt and services.nova.has_hypervisor(provider.name)
        return 'compute' if is_novas else 'other'

    unknown = [
        p
        for p in snapshot.providers
        if p.kind == 'other'
        or (
            not evidence.has_node(p, listed)
            and evidence.is_named_like_a_node(p)
        )
    ]
    revised = {
        provider.uuid: replace(provider, kind=kind)
        for provider, kind in zip(
            unknown, services.run.map(identify, unknown), strict=True
        )
    }
    return replace(
        snapshot,
        nodes=(*snapshot.nodes, *late),
        providers=tuple(revised.get(p.uuid, p) for p in snapshot.providers),
    )


def _vm_hosts(snapshot: Snapshot) -> list[Provider]:
    nodes = {node.uuid for node in snapshot.nodes}
    return [
        p
        for p in snapshot.providers
        if p.kind == 'compute' and not evidence.has_node(p, nodes)
    ]


def _shared_disks(services: Services, snapshot: Snapshot) -> Snapshot:
    """Find the VM hosts that get their disk only from a sharing provider."""
    placement = services.placement
    vm_hosts = {p.uuid for p in _vm_hosts(snapshot)}
    if not vm_hosts:
        return snapshot
    providers = {p.uuid: p for p in snapshot.providers}
    for disk in placement.providers(
        required=evidence.SHARING, resources=_DISK
    ):
        member_of = placement.read(disk.uuid, 'aggregates') or frozenset()
        providers[disk.uuid] = replace(
            providers.get(
                disk.uuid, Provider(disk.uuid, disk.name, 'auxiliary')
            ),
            aggregates=member_of,
        )
        for aggregate in sorted(member_of):
            served = placement.providers(member_of=aggregate)
            with_disk = placement.providers(
                member_of=aggregate, resources=_DISK
            )
            diskless = {r.uuid for r in served} - {r.uuid for r in with_disk}
            for uuid in diskless & vm_hosts:
                disk_from = providers[uuid].disk_from | {disk.uuid}
                providers[uuid] = replace(providers[uuid], disk_from=disk_from)
    return replace(snapshot, providers=tuple(providers.values()))


def _every_host(services: Services, snapshot: Snapshot) -> Snapshot:
    """Ask Nova for each machine whose nova-compute host is not yet known.

    Its list of hypervisors can leave some out. A host that seemed to have one
    tenant's nodes only would then be closed to the owners of the others.
    """
    missing = {
        p.name
        for p in snapshot.providers
        if p.kind in ('compute', 'orphan') and not p.host
    }
    if not (found := services.nova.hosts_of(missing)):
        return snapshot
    providers = tuple(
        replace(p, host=p.host or found.get(p.name))
        for p in snapshot.providers
    )
    return replace(snapshot, providers=providers)


def _dedicated_hosts(
    services: Services, snapshot: Snapshot, given: Collection[str]
) -> Snapshot:
    """Find the VM hosts of the dedicated aggregates, and their servers."""
    kept = stored.values(snapshot.aggregates).get('dedicated-aggregate', ())
    names = lookup.Lookup(snapshot)
    uuids = {u for text in (*given, *kept) for u in names.aggregates(text)}
    hosts = {
        h for a in snapshot.aggregates if a.uuid in uuids for h in a.hosts
    }
    if not hosts:
        return snapshot
    vm_hosts = _vm_hosts(snapshot)
    host_of = services.nova.hosts_of({p.name for p in vm_hosts if not p.host})

    def completed(provider: Provider) -> Provider:
        host = provider.host or host_of.get(provider.name)
        is_dedicated = (host or provider.name) in hosts
        uuids = (
            services.placement.consumers(provider.uuid) if is_dedicated else ()
        )
        return replace(
            provider, host=host, instances=tuple(map(Instance, uuids))
        )

    revised = {p.uuid: p for p in services.run.map(completed, vm_hosts)}
    providers = tuple(revised.get(p.uuid, p) for p in snapshot.providers)
    return replace(snapshot, providers=providers)


def _occupants(
    services: Services, snapshot: Snapshot, on_shared_nodes: bool
) -> Snapshot:
    """Find whose instances these are, where Ironic does not say.

    Nova tells Ironic only from release 30. Most instances belong to their
    machine's lessee, owner or tenant, and one listing finds all of a
    project's.
    """
    rules = Rules(lessee='exclusive')
    likely_occupants = {
        node.instance.uuid: min(rules.claimants(node), default=None)
        for node in snapshot.nodes
        if node.instance
        and not node.instance.project
        and (on_shared_nodes or rules.claimants(node))
    }
    for host in (p for p in snapshot.providers if p.instances):
        tenant = _a_tenant_of(snapshot, host)
        likely_occupants |= {each.uuid: tenant for each in host.instances}
    counts = collections.Counter(filter(None, likely_occupants.values()))
    common = [p for p, count in counts.items() if count >= _WORTH_A_LISTING]
    occupants: dict[str, str | None] = {}
    if common and services.nova.lists_instances_by_project():
        listings = services.run.map(services.nova.instances_of, common)
        for project, instances in zip(common, listings, strict=True):
            occupants |= dict.fromkeys(instances, project)
    rest = [uuid for uuid in likely_occupants if uuid not in occupants]
    occupants |= zip(
        rest,
        services.run.map(services.placement.project_of, rest),
        strict=True,
    )

    def occupied(node: Node) -> Node:
        if not node.instance or node.instance.uuid not in likely_occupants:
            return node
        project = occupants[node.instance.uuid]
        return replace(
            node,
            instance=replace(node.instance, project=project),
        )

    def with_owners(host: Provider) -> Provider:
        if not host.instances:
            return host
        found = (Instance(i.uuid, occupants[i.uuid]) for i in host.instances)
        return replace(host, instances=tuple(found))

    return replace(
        snapshot,
        nodes=tuple(map(occupied, snapshot.nodes)),
        providers=tuple(map(with_owners, snapshot.providers)),
    )


def _a_tenant_of(snapshot: Snapshot, host: Provider) -> str | None:
    values = (
        value
        for aggregate in snapshot.aggregates
        if (host.host or host.name) in aggregate.hosts
        for value in aggregates.tenant_keys(aggregate).values()
    )
    return next(values, None)


def _unlisted_projects(services: Services, snapshot: Snapshot) -> Snapshot:
    """Ask for each project that is mentioned but was not in the list."""
    mentioned = {h for n in snapshot.nodes for h in (n.owner, n.lessee) if h}
    for aggregate in snapshot.aggregates:
        for value in aggregates.tenant_keys(aggregate).values():
            mentioned.update(part.strip() for part in value.split(','))
    unlisted = sorted(
        mentioned - {project.id for project in snapshot.projects}
    )
    late = filter(None, services.run.map(services.keystone.project, unlisted))
    return replace(snapshot, projects=(*snapshot.projects, *late))
