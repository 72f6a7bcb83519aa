"""Put a fleet straight into the sandbox's databases, and read it back."""

import collections
from collections import abc
import datetime
import json
import uuid

from osc_tenancy.core.state.aggregates import SETTINGS_NAME
from tools import sandbox
from tools.benchmark import fleets
from tools.sandbox import wipe

# Some of what nova-compute reports, and a trait write has to keep.
_STANDARD_TRAITS = {'COMPUTE_NODE', 'COMPUTE_NET_ATTACH_INTERFACE'}
_BARE_METAL = 'CUSTOM_BAREMETAL'
# Placement fails on a row with no time to give as Last-Modified.
_CREATED = '2025-01-01 00:00:00'
_SETTINGS_AFTER_A_HEAL = {
    'osc_tenancy': 'settings',
    # An earlier commit that is raced must be able to read them too.
    'osc_tenancy:version': '2',
    'osc_tenancy:writers': '1',
}


def load(box: sandbox.Sandbox, fleet: fleets.Fleet, *, healed: bool) -> None:
    """Replace whatever the sandbox holds."""
    # Copying a row that Ironic wrote suits the columns of any release.
    box.reset()
    sample = box.enrol('template')
    template = box.db.first_row('ironic', 'nodes')
    standard_traits = _STANDARD_TRAITS
    if box.compute:
        box.periodic()
        standard_traits = box.provider_traits(sample)
        _compute_nodes(box, fleet, sample)
        wipe.providers(box.db)
    box.db.execute('ironic', 'DELETE FROM nodes')

    tenancy = fleets.Tenancy({}, {}, {})
    if healed:
        tenancy = fleet.healed(box.admin_project)
    providers = _number(
        [*(node.uuid for node in fleet.nodes), *fleet.vm_hosts]
    )
    _projects(box, fleet)
    _nodes(box, fleet, template, tenancy)
    _providers(box, fleet, providers)
    _provider_traits(box, tenancy, providers, standard_traits)
    _aggregates(box, tenancy, providers)
    if healed:
        box.create_aggregate(SETTINGS_NAME, _SETTINGS_AFTER_A_HEAL)


def change_owners(
    box: sandbox.Sandbox, before: fleets.Fleet, after: fleets.Fleet
) -> None:
    for old, new in zip(before.nodes, after.nodes, strict=True):
        if old != new:
            box.update_node(new.uuid, owner=new.owner)


def stamp_nodes(box: sandbox.Sandbox, changed: int) -> None:
    """Date this many nodes now, and the others yesterday."""
    now = datetime.datetime.now(datetime.UTC)
    for test, when in ('>', now - datetime.timedelta(days=1)), ('<=', now):
        box.db.execute(
            'ironic',
            f'UPDATE nodes SET updated_at = ? WHERE id {test} ?',
            f'{when:%Y-%m-%d %H:%M:%S}',
            changed,
        )


def delete_projects(
    box: sandbox.Sandbox, fleet: fleets.Fleet, count: int
) -> None:
    """Delete this many of the projects that own nothing."""
    owners = {node.owner for node in fleet.nodes}
    for project in [p for p in fleet.projects if p not in owners][:count]:
        box.db.execute('keystone', 'DELETE FROM project WHERE id = ?', project)


def is_healed(box: sandbox.Sandbox, fleet: fleets.Fleet) -> bool:
    """Tell whether all three stores hold exactly the healed state."""
    aggregates = [a for a in box.aggregates() if a['name'] != SETTINGS_NAME]
    names = {each['uuid']: each['name'] for each in aggregates}
    members = _group(
        box,
        'placement',
        'SELECT a.uuid, p.uuid FROM resource_provider_aggregates'
        ' JOIN placement_aggregates a ON a.id = aggregate_id'
        ' JOIN resource_providers p ON p.id = resource_provider_id',
    )
    provider_traits = _group(
        box,
        'placement',
        'SELECT p.uuid, t.name FROM resource_provider_traits'
        ' JOIN traits t ON t.id = trait_id'
        ' JOIN resource_providers p ON p.id = resource_provider_id'
        " WHERE t.name LIKE 'CUSTOM%'",
    )
    node_traits = _group(
        box,
        'ironic',
        'SELECT uuid, trait FROM node_traits JOIN nodes ON id = node_id',
    )
    found = fleets.Tenancy(
        {each['name']: each['metadata'] for each in aggregates},
        {names.get(key, key): value for key, value in members.items()},
        node_traits,
    )
    wanted = fleet.healed(box.admin_project)
    return found == wanted and provider_traits == wanted.traits


def _group(box: sandbox.Sandbox, name: str, query: str) -> dict[str, set[str]]:
    groups = collections.defaultdict(set)
    for key, value in box.db.execute(name, query):
        groups[key].add(value)
    return dict(groups)


def _number(keys: abc.Iterable[str]) -> dict[str, int]:
    return {key: number for number, key in enumerate(keys, 1)}


def _projects(box: sandbox.Sandbox, fleet: fleets.Fleet) -> None:
    rows = (
        {
            'id': project,
            'name': f'team-{index}',
            'extra': '{}',
            'description': '',
            'enabled': True,
            'domain_id': 'default',
            'parent_id': 'default',
            'is_domain': False,
        }
        for index, project in enumerate(fleet.projects)
    )
    box.db.insert('keystone', 'project', rows)


def _nodes(
    box: sandbox.Sandbox,
    fleet: fleets.Fleet,
    template: dict[str, object],
    tenancy: fleets.Tenancy,
) -> None:
    ids = _number(node.uuid for node in fleet.nodes)
    nodes = (
        template
        | {
            'id': ids[node.uuid],
            'uuid': node.uuid,
            'name': node.name,
            'owner': node.owner,
            'lessee': node.lessee,
            'instance_uuid': node.instance,
            'instance_info': json.dumps(
                {'project_id': node.lessee} if node.instance else {}
            ),
            'provision_state': 'active' if node.instance else 'available',
        }
        for node in fleet.nodes
    )
    traits = (
        {'node_id': ids[node], 'trait': trait, 'version': '1.0'}
        for node, names in tenancy.traits.items()
        for trait in names
    )
    box.db.insert('ironic', 'nodes', nodes)
    box.db.insert('ironic', 'node_traits', traits)


def _compute_nodes(
    box: sandbox.Sandbox, fleet: fleets.Fleet, sample: str
) -> None:
    """Replace Nova's record of one node with a copy for each of the fleet."""
    rows = box.db.rows('nova', 'compute_nodes')
    [template] = (row for row in rows if row['uuid'] == sample)
    del template['id']
    box.db.execute('nova', 'DELETE FROM compute_nodes WHERE uuid = ?', sample)
    copies = (
        template | {'uuid': node.uuid, 'hypervisor_hostname': node.uuid}
        for node in fleet.nodes
    )
    box.db.insert('nova', 'compute_nodes', copies)


def _providers(
    box: sandbox.Sandbox, fleet: fleets.Fleet, ids: dict[str, int]
) -> None:
    box.placement.put(f'/resource_classes/{_BARE_METAL}')
    classes = dict(
        box.db.execute('placement', 'SELECT name, id FROM resource_classes')
    )
    hosts = {host: f'vm-{index}' for index, host in enumerate(fleet.vm_hosts)}
    providers = (
        {
            'id': number,
            'uuid': provider,
            'name': hosts.get(provider, provider),
            'generation': 1,
            'root_provider_id': number,
            'created_at': _CREATED,
        }
        for provider, number in ids.items()
    )
    inventories = (
        {
            'resource_provider_id': number,
            'resource_class_id': classes[
                'VCPU' if provider in hosts else _BARE_METAL
            ],
            'total': 64 if provider in hosts else 1,
            'reserved': 0,
            'min_unit': 1,
            'max_unit': 1,
            'step_size': 1,
            'allocation_ratio': 1.0,
            'created_at': _CREATED,
        }
        for provider, number in ids.items()
    )
    box.db.insert('placement', 'resource_providers', providers)
    box.db.insert('placement', 'inventories', inventories)
    _allocations(box, fleet, ids, classes[_BARE_METAL])


def _allocations(
    box: sandbox.Sandbox,
    fleet: fleets.Fleet,
    providers: dict[str, int],
    resource_class: int,
) -> None:
    ids = _number(fleet.projects)
    deployed = [node for node in fleet.nodes if node.instance]
    projects = ({'id': ids[each], 'external_id': each} for each in ids)
    consumers = (
        {
            'uuid': node.instance,
            'project_id': ids[str(node.lessee)],
            'user_id': 1,
            'generation': 1,
        }
        for node in deployed
    )
    allocations = (
        {
            'resource_provider_id': providers[node.uuid],
            'consumer_id': node.instance,
            'resource_class_id': resource_class,
            'used': 1,
            'created_at': _CREATED,
        }
        for node in deployed
    )
    box.db.insert('placement', 'users', [{'id': 1, 'external_id': 'user'}])
    box.db.insert('placement', 'projects', projects)
    box.db.insert('placement', 'consumers', consumers)
    box.db.insert('placement', 'allocations', allocations)


def _provider_traits(
    box: sandbox.Sandbox,
    tenancy: fleets.Tenancy,
    providers: dict[str, int],
    standard: set[str],
) -> None:
    custom = sorted(set[str]().union(*tenancy.traits.values()))
    traits = ({'name': name, 'created_at': _CREATED} for name in custom)
    box.db.insert('placement', 'traits', traits)
    ids = dict(box.db.execute('placement', 'SELECT name, id FROM traits'))
    rows = (
        {'resource_provider_id': number, 'trait_id': ids[trait]}
        for provider, number in providers.items()
        for trait in standard.union(tenancy.traits.get(provider, ()))
    )
    box.db.insert('placement', 'resource_provider_traits', rows)


def _aggregates(
    box: sandbox.Sandbox, tenancy: fleets.Tenancy, providers: dict[str, int]
) -> None:
    ids = _number(tenancy.metadata)
    common = {
        name: {
            'id': number,
            'uuid': str(uuid.uuid5(uuid.NAMESPACE_OID, name)),
            'created_at': _CREATED,
        }
        for name, number in ids.items()
    }
    named = (row | {'name': name} for name, row in common.items())
    metadata = (
        {'aggregate_id': ids[name], 'key': key, 'value': value}
        for name, entries in tenancy.metadata.items()
        for key, value in entries.items()
    )
    members = (
        {'aggregate_id': ids[name], 'resource_provider_id': providers[member]}
        for name, uuids in tenancy.members.items()
        for member in uuids
    )
    box.db.insert('nova_api', 'aggregates', named)
    box.db.insert('nova_api', 'aggregate_metadata', metadata)
    box.db.insert('placement', 'placement_aggregates', common.values())
    box.db.insert('placement', 'resource_provider_aggregates', members)
