"""Nodes that Nova counts in an availability zone, but Placement does not.

A request for a zone finds only the providers that Placement has in one of the
zone's aggregates. ``openstack aggregate add host`` puts just one node of an
Ironic nova-compute there.
"""

import collections
from collections.abc import Iterable

from osc_tenancy.core.state import aggregates, evidence
from osc_tenancy.core.state.aggregates import Role, zone_of
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


def may_be_incomplete(snapshot: Snapshot) -> bool:
    """Is it worth the slow listing that tells each node's nova-compute?"""
    zoned = {a.uuid: a for a in snapshot.aggregates if zone_of(a) and a.hosts}
    if not zoned:
        return False
    nodes = {node.uuid for node in snapshot.nodes}
    vm_hosts_in: collections.Counter[str] = collections.Counter()
    listed = {uuid: {*map(_short, a.hosts)} for uuid, a in zoned.items()}
    memberships = set()
    for provider in snapshot.providers:
        if evidence.has_node(provider, nodes):
            memberships.add(provider.aggregates)
        elif provider.kind == 'compute':
            # Placement may still have a host that has left the zone.
            vm_hosts_in.update(
                uuid
                for uuid in provider.aggregates & zoned.keys()
                if _short(provider.name) in listed[uuid]
            )
    # A zone with more hosts than VM hosts must have an Ironic nova-compute.
    with_ironic = {
        zone_of(aggregate)
        for uuid, aggregate in zoned.items()
        if len(aggregate.hosts) > vm_hosts_in[uuid]
    }
    # Being in one such zone proves nothing about another: a node stays where
    # it was when its host changes zone, or when it changes host.
    for zone in with_ironic:
        uuids = {a.uuid for a in snapshot.aggregates if zone_of(a) == zone}
        if any(map(uuids.isdisjoint, memberships)):
            return True
    return False


def by_name(snapshot: Snapshot) -> dict[str, list[Aggregate]]:
    """Return each zone's aggregates. A provider need be in only one."""
    found = collections.defaultdict(list)
    for aggregate in snapshot.aggregates:
        if zone := zone_of(aggregate):
            found[zone].append(aggregate)
    return dict(found)


def has(zone: Iterable[Aggregate], member_of: frozenset[str]) -> bool:
    return any(aggregate.uuid in member_of for aggregate in zone)


def missed(snapshot: Snapshot) -> dict[str, Aggregate]:
    """Return the providers that their zone lacks, with the aggregate to join.

    Of a host's aggregates, one that is nothing but a zone is preferred.
    """
    zones, by_host = by_name(snapshot), {}
    for zone in zones.values():
        for aggregate in sorted(zone, key=lambda a: (not other_use(a), -a.id)):
            by_host.update(dict.fromkeys(aggregate.hosts, (zone, aggregate)))
    found = {}
    for provider in snapshot.providers if by_host else ():
        if provider.host in by_host:
            zone, aggregate = by_host[provider.host]
            if not has(zone, provider.aggregates):
                found[provider.uuid] = aggregate
    return found


def other_use(aggregate: Aggregate) -> str | None:
    """Say what else it would mean for a node to join a zone's aggregate."""
    if aggregates.is_reservation(aggregate):
        return 'is a Blazar reservation'
    if aggregates.tenant_keys(aggregate):
        return 'names tenants'
    if aggregates.required_traits(aggregate):
        return 'requires a trait'
    marker = aggregate.metadata.get(aggregates.MARKER_KEY, '')
    if aggregates.role(marker) not in (Role.OPERATORS, Role.ADOPTED):
        return 'is one that heal keeps for tenants'
    return None


def _short(hostname: str) -> str:
    """A hypervisor's name often has a domain that its host's name lacks."""
    return hostname.partition('.')[0]
