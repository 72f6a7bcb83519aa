"""Nodes that Nova counts in an availability zone, but Placement does not.

A request for a zone finds only the providers that Placement has in one of the
zone's aggregates. ``openstack aggregate add host`` puts just one node of an
Ironic nova-compute there.
"""

import collections

from osc_tenancy.core.state import evidence
from osc_tenancy.core.state.aggregates import zone_of
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


def may_be_incomplete(snapshot: Snapshot) -> bool:
    """Is it worth the slow listing that tells each node's nova-compute?"""
    zoned = {a.uuid: a for a in snapshot.aggregates if zone_of(a) and a.hosts}
    if not zoned:
        return False
    nodes = {node.uuid for node in snapshot.nodes}
    vm_hosts_in: collections.Counter[str] = collections.Counter()
    memberships = set()
    for provider in snapshot.providers:
        if evidence.has_node(provider, nodes):
            memberships.add(provider.aggregates)
        elif provider.kind == 'compute':
            vm_hosts_in.update(provider.aggregates)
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


def missed(snapshot: Snapshot) -> dict[str, Aggregate]:
    """Return the providers that their zone lacks, with its aggregate."""
    by_zone, by_host = collections.defaultdict(set), {}
    for aggregate in snapshot.aggregates:
        if zone := zone_of(aggregate):
            by_zone[zone].add(aggregate.uuid)
            by_host.update(dict.fromkeys(aggregate.hosts, aggregate))
    return {
        provider.uuid: aggregate
        for provider in (snapshot.providers if by_host else ())
        if provider.host in by_host
        and (aggregate := by_host[provider.host])
        and by_zone[zone_of(aggregate) or ''].isdisjoint(provider.aggregates)
    }
