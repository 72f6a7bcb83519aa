"""Asking after whatever one list mentions and another lacks."""

import collections
import re

import msgspec

from osc_tenancy import errors
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Node, Provider, Snapshot

UUID = re.compile('[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')

# Listing a project's instances takes two requests.
_WORTH_A_LISTING = 3
# Fewer may be a small cloud's last nodes, deleted a moment ago.
_TOO_MANY_ORPHANS = 3


def complete(services: Services, snapshot: Snapshot) -> Snapshot:
    for step in _late_nodes, _occupants, _unlisted_projects:
        snapshot = step(services, snapshot)
    _require_one_cloud(snapshot)
    return snapshot


def _late_nodes(services: Services, snapshot: Snapshot) -> Snapshot:
    """Tell a node enrolled a moment ago from an orphan, or from a VM host."""
    listed = {node.uuid for node in snapshot.nodes}
    unclaimed = [
        provider
        for provider in snapshot.providers
        if provider.name not in listed
        and provider.uuid not in listed
        and provider.kind == 'compute'
        and UUID.fullmatch(provider.name)
    ]

    def identify(provider: Provider) -> Node | Provider:
        if node := services.ironic.node(provider.name):
            return node
        if services.placement.hosts_vms(provider.uuid):
            return provider
        return msgspec.structs.replace(provider, kind='orphan')

    found = services.run.map(identify, unclaimed)
    revised = {each.uuid: each for each in found if isinstance(each, Provider)}
    late = [each for each in found if isinstance(each, Node)]
    return msgspec.structs.replace(
        snapshot,
        nodes=(*snapshot.nodes, *late),
        providers=tuple(revised.get(p.uuid, p) for p in snapshot.providers),
    )


def _require_one_cloud(snapshot: Snapshot) -> None:
    """Another cloud's Ironic would make every node look deleted."""
    orphans = sum(p.kind == 'orphan' for p in snapshot.providers)
    if orphans >= _TOO_MANY_ORPHANS and not CloudIndex(snapshot).node_of:
        raise errors.PartialView(
            f'Ironic knows none of the {orphans:,} nodes that Nova has. '
            'Is it the Ironic of this cloud and region?'
        )


def _occupants(services: Services, snapshot: Snapshot) -> Snapshot:
    """Find whose instances these are; before Nova 30, Ironic is not told.

    Most belong to the node's holder, and one listing finds all of those.
    """
    holders = {
        node.instance.uuid: holder
        for node in snapshot.nodes
        if node.instance and not node.instance.project
        for holder in Rules(lessee='exclusive').claimants(node)
    }
    counts = collections.Counter(holders.values())
    common = [p for p, count in counts.items() if count >= _WORTH_A_LISTING]
    occupants: dict[str, str | None] = {}
    if common and services.nova.lists_instances_by_project():
        listings = services.run.map(services.nova.instances_of, common)
        for project, instances in zip(common, listings, strict=True):
            occupants |= dict.fromkeys(instances, project)
    rest = [uuid for uuid in holders if uuid not in occupants]
    occupants |= zip(
        rest,
        services.run.map(services.placement.project_of, rest),
        strict=True,
    )

    def occupied(node: Node) -> Node:
        if not node.instance or node.instance.uuid not in holders:
            return node
        project = occupants[node.instance.uuid]
        return msgspec.structs.replace(
            node,
            instance=msgspec.structs.replace(node.instance, project=project),
        )

    return msgspec.structs.replace(
        snapshot, nodes=tuple(map(occupied, snapshot.nodes))
    )


def _unlisted_projects(services: Services, snapshot: Snapshot) -> Snapshot:
    mentioned = {h for n in snapshot.nodes for h in (n.owner, n.lessee) if h}
    for aggregate in snapshot.aggregates:
        for value in aggregates.tenant_keys(aggregate).values():
            mentioned.update(part.strip() for part in value.split(','))
    unlisted = sorted(
        mentioned - {project.id for project in snapshot.projects}
    )
    late = filter(None, services.run.map(services.keystone.project, unlisted))
    return msgspec.structs.replace(
        snapshot, projects=(*snapshot.projects, *late)
    )
