"""The same history on the real services, request by request.

Each request goes to a real service first, and then to the one in memory, which
must give the same answer. The command gets the real one. Whenever no command
is running, both clouds must hold the same, and the real scheduler must agree
with the naive one. So all that the oracle judges is true of the real cloud.
"""

import collections
import functools
import multiprocessing.util

from msgspec.structs import replace

from osc_tenancy.core.state.snapshot import (
    Aggregate,
    Node,
    Project,
    Provider,
    Snapshot,
)
from osc_tenancy.tests import messy
from osc_tenancy.tests.simulator import services
from osc_tenancy.tests.simulator.cloud import Cloud, without_probes
from osc_tenancy.tests.simulator.world import World
from tools import sandbox

_GENERATION = 'resource_provider_generation'
# In memory, these replies have only what the commands need of them.
_NOT_COMPARED = (
    'roles',
    'users',
    'version',
    'traits',
    'flavors',
    'inventories',
    'resource_classes',
    'provision_updated_at',
)


@functools.cache
def _sandbox():
    box = sandbox.Sandbox(thrifty=True).start()
    # A worker process does not run atexit's handlers.
    multiprocessing.util.Finalize(None, box.stop, exitpriority=0)
    return box


class Mirror(World):
    def __init__(self, rng):
        box = self._box = _sandbox()
        box.reset()
        vm_host = replace(messy.VM_HOST, uuid=box.vm_provider)
        super().__init__(
            rng, Cloud(rng, Project(box.admin_project, 'admin'), vm_host)
        )
        self._clients = {
            'identity': box.keystone,
            'compute': box.nova,
            'placement': box.placement,
            'baremetal': box.ironic,
        }
        # By provider and its real generation: its generation in memory.
        self._generations = {}

    def answer(self, request):
        if request.path == '/auth/tokens':
            return super().answer(request)
        status, body = self._ask(request)
        if not services.is_modelled(request):
            return status, body
        self._hand_down_ids(request, body if status < 300 else None)
        expected, ours = super().answer(self._translated(request))
        self.met['requests compared'] += 1
        assert expected == (200 if status < 300 else status), (
            request[:3],
            expected,
            status,
            body,
        )
        if status < 300 and ours:
            self._note_generations(request, body, ours)
            assert _covers(body, ours), (request[:3], ours, body)
        return status, body

    def perform(self, event, *arguments):
        getattr(self, f'_{event}')(*arguments)
        super().perform(event, *arguments)

    def rest(self):
        ours, real = self.state.cloud, read_databases(self._box)
        assert _essence(real) == _essence(ours), (real, ours)
        found = self._box.reachable_by_project(p.id for p in ours.projects)
        reach = {(p, each) for p, its in found.items() for each in its}
        # The real scheduler also passes over the nodes that have no room.
        query = '/resource_providers?resources=CUSTOM_BAREMETAL:1'
        rows = self._box.placement.get(query, raise_exc=False).json()
        free = {row['uuid'] for row in rows.get('resource_providers', ())}
        full = {node.uuid for node in ours.nodes} - free
        naive = {pair for pair in self.state.reach if pair[1] not in full}
        assert reach == naive, f'the naive scheduler is wrong: {reach ^ naive}'
        self.met['clouds judged by the real scheduler'] += 1

    def _ask(self, request):
        box, client = self._box, self._clients[request.service]
        if request[1:3] == ('POST', '/servers'):
            client = box.client('compute', {'project_id': request.project})
        path = request.path.replace(
            '/users/admin/', f'/users/{box.admin_user}/'
        )
        reply = client.request(
            path,
            request.method,
            params=request.query,
            json=request.body,
            raise_exc=False,
            **{'microversion': request.microversion}
            if request.microversion
            else {},
        )
        if request[1:3] == ('POST', '/servers') and reply.ok:
            box.settled(reply.json()['server']['id'])
        return reply.status_code, reply.json() if reply.content else None

    def _hand_down_ids(self, request, body):
        """Have the cloud in memory give a new thing the same ID."""
        if request.method == 'POST' and body:
            made = next(iter(body.values()))
            if request.path == '/os-aggregates':
                self.cloud.next_ids = [made['id'], made['uuid']]
            elif request.path in ('/projects', '/servers'):
                self.cloud.next_ids = [made['id']]

    def _translated(self, request):
        if (
            not isinstance(request.body, dict)
            or _GENERATION not in request.body
        ):
            return request
        real = request.path.split('/')[2], request.body[_GENERATION]
        generation = {_GENERATION: self._generations.get(real, 0)}
        return request._replace(body=request.body | generation)

    def _note_generations(self, request, real, ours):
        if _GENERATION in ours:
            key = request.path.split('/')[2], real[_GENERATION]
            self._generations[key] = ours.pop(_GENERATION)
        for row in ours.get('resource_providers', ()):
            del row['generation']

    def _configure(self, nova):
        rules = {'lessee': nova.lessee, 'exempt_projects': sorted(nova.exempt)}
        options = {'tenancy': rules}
        if 'owner-filter' in nova.modes:
            # A probe hears the owner filter only if it is the first.
            filters = ['NodeOwnerFilter', 'ComputeFilter']
            if 'host-filter' in nova.modes:
                filters.append('AggregateMultiTenancyIsolation')
            options['filter_scheduler'] = {'enabled_filters': filters}
        self._box.configure_scheduler(*nova.modes, options=options)

    def _enrol(self, node, name, owner, host, parent=None):
        self._box.enrol(name, owner, host=host, uuid=node, parent=parent)
        self._periodic()

    def _periodic(self):
        self._box.periodic()

    def _set_state(self, node, state):
        self._box.set_state(node, state)

    def _deploy(self, node, project, instance):
        self._box.deploy(node, project, instance=instance)

    def _undeploy(self, node):
        self._box.undeploy(node)


def _covers(real, ours):
    """Does the real reply say all that ours does, with no row more or less?"""
    if isinstance(ours, dict):
        return isinstance(real, dict) and all(
            key in _NOT_COMPARED or (key in real and _covers(real[key], value))
            for key, value in ours.items()
        )
    if isinstance(ours, list):
        return len(real) == len(ours) and all(
            any(_covers(row, each) for row in real) for each in ours
        )
    return real == ours


def _essence(cloud):
    def custom(traits):
        return {trait for trait in traits if trait.startswith('CUSTOM_')}

    return (
        {(p.id, p.name) for p in cloud.projects},
        {n.uuid: (n.owner, n.lessee, n.traits) for n in cloud.nodes},
        {p.uuid: (p.aggregates, custom(p.traits)) for p in cloud.providers},
        {a.uuid: a for a in cloud.aggregates},
    )


def read_databases(box):
    """Read the cloud without the product's reader, and far more quickly."""
    execute = box.db.execute

    def grouped(database, query):
        groups = collections.defaultdict(frozenset)
        for key, *values in execute(database, query):
            groups[key] |= {tuple(values) if values[1:] else values[0]}
        return groups

    node_traits = grouped('ironic', 'SELECT node_id, trait FROM node_traits')
    member_of = grouped(
        'placement',
        'SELECT resource_provider_id, uuid FROM resource_provider_aggregates'
        ' JOIN placement_aggregates ON id = aggregate_id',
    )
    traits = grouped(
        'placement',
        'SELECT resource_provider_id, name FROM resource_provider_traits'
        " JOIN traits ON id = trait_id WHERE name LIKE 'CUSTOM%'",
    )
    host_of = dict(execute('nova', 'SELECT uuid, host FROM compute_nodes'))
    hosts = grouped(
        'nova_api', 'SELECT aggregate_id, host FROM aggregate_hosts'
    )
    metadata = grouped(
        'nova_api', 'SELECT aggregate_id, `key`, value FROM aggregate_metadata'
    )
    return Snapshot(
        cloud='sandbox',
        taken_at='2027-01-01T00:00:00+00:00',
        login_project=box.admin_project,
        projects=without_probes(
            Project(*row)
            for row in execute(
                'keystone',
                'SELECT id, name FROM project WHERE is_domain = 0'
                ' ORDER BY name',
            )
        ),
        nodes=tuple(
            Node(*row, traits=node_traits[number])
            for number, *row in execute(
                'ironic',
                'SELECT id, uuid, name, owner, lessee FROM nodes ORDER BY id',
            )
        ),
        providers=without_probes(
            Provider(
                each,
                name,
                aggregates=member_of[number],
                traits=traits[number],
                host=host_of.get(each),
            )
            for number, each, name in execute(
                'placement',
                'SELECT id, uuid, name FROM resource_providers ORDER BY name',
            )
        ),
        aggregates=without_probes(
            Aggregate(
                number, each, name, hosts[number], dict(metadata[number])
            )
            for number, each, name in execute(
                'nova_api',
                'SELECT id, uuid, name FROM aggregates ORDER BY name',
            )
        ),
    )
