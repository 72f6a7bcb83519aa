"""What people and other services do to a cloud."""

import itertools
import re

from osc_tenancy.tests import messy, naive
from osc_tenancy.tests.simulator import services

# Each with how often it is picked.
EDITS = {
    'change_owner': 8,
    'change_lessee': 4,
    'clear_every_owner': 1,
    'enrol': 4,
    'enrol_child': 1,
    'add_project': 5,
    'delete_project': 2,
    'add_aggregate': 3,
    'add_zone': 2,
    'delete_aggregate': 2,
    'rename': 2,
    'edit_key': 3,
    'edit_members': 4,
    'edit_hosts': 2,
    'pin_vm_host': 2,
    'lose_settings': 2,
    'add_flavor': 1,
    'boot': 3,
    'delete_server': 2,
    'clean': 2,
    'periodic': 1,
}
#: These change nobody's reach or entitlement, so they excuse no command.
ROUTINE = 'boot', 'clean', 'periodic'
ADVICE_ON_DISK = re.compile(
    r'add its sharing provider (\S+) \S+ to (.+?) in Placement'
)


class Operators:
    def __init__(self, world):
        self._world, self._rng = world, world.rng
        self._numbers = itertools.count(100)

    def act(self, names=tuple(EDITS)):
        [name] = self._rng.choices(names, [EDITS[each] for each in names])
        getattr(self, name)()
        return name

    def change_owner(self):
        if node := self._any('nodes'):
            self._set_node(node, 'owner', self._holder())

    def change_lessee(self):
        if node := self._any('nodes'):
            lessee = None if node.lessee else self._holder()
            self._set_node(node, 'lessee', lessee)

    def clear_every_owner(self):
        for node in self._cloud.nodes:
            self._set_node(node, 'owner', None)
            self._set_node(node, 'lessee', None)
        self.add_project()

    def enrol(self):
        hosts = {provider.host for provider in self._cloud.providers}
        # The host filter can tell nodes apart only on hosts of their own.
        free = [host for host in messy.IRONIC_HOSTS if host not in hosts]
        crowded = not free and 'host-filter' in self._world.cloud.nova.modes
        if len(self._cloud.nodes) < (3 if crowded else 7):
            self._enrol(
                self._holder(), self._rng.choice(free or messy.IRONIC_HOSTS)
            )

    def enrol_child(self):
        node, parents = self._any('nodes'), self._world.cloud.parents
        if node and node.uuid not in parents:
            same = self._rng.random() < 0.7
            owner = node.owner if same else self._holder()
            self._enrol(owner, messy.IRONIC_HOSTS[0], node.uuid)

    def add_project(self):
        if len(self._cloud.projects) < 7:
            body = {'name': self._name('project'), 'domain_id': 'default'}
            self._send('identity', 'POST', '/projects', {'project': body})

    def delete_project(self):
        project, cloud = self._any('projects').id, self._world.cloud
        needed = project in (cloud.admin.id, *cloud.nova.exempt)
        if len(self._cloud.projects) > 3 and not needed:
            self._send('identity', 'DELETE', f'/projects/{project}')

    def add_aggregate(self):
        metadata = {'filter_tenant_id': self._value()}
        if self._rng.random() < 0.3:
            metadata['filter_tenant_id2'] = self._value()
        if self._rng.random() < 0.2:
            metadata['blazar:owner'] = ''
        made = self._create(metadata)
        for provider in self._cloud.providers:
            if self._rng.random() < 0.3:
                self._toggle(provider, made)

    def add_zone(self):
        provider = self._any('providers')
        if provider and provider.host and self._can_rezone(provider.host):
            zone = self._name('zone')
            self._create_blank(zone)
            made = self._cloud.aggregates[-1]
            metadata = {'availability_zone': zone}
            self._act_on(made, 'set_metadata', metadata=metadata)
            self._act_on(made, 'add_host', host=provider.host)

    def delete_aggregate(self):
        found = self._any('aggregates')
        if found and not (naive.marker(found) and self._rng.random() < 0.7):
            self._send('compute', 'DELETE', f'/os-aggregates/{found.id}')

    def rename(self):
        if found := self._any('aggregates'):
            body = {'aggregate': {'name': self._name('renamed')}}
            self._send('compute', 'PUT', f'/os-aggregates/{found.id}', body)

    def edit_key(self):
        rng = self._rng
        if not (found := self._any('aggregates')):
            return
        keys = sorted(k for k in found.metadata if k.startswith('filter'))
        if keys and rng.random() < 0.4:
            edit = {rng.choice(keys): None}
        elif rng.random() < 0.03:
            edit = {'osc_tenancy': 'pool'}
        else:
            suffix = rng.choice(('', '1', '_x'))
            edit = {f'filter_tenant_id{suffix}': self._value()}
        self._act_on(found, 'set_metadata', metadata=edit)

    def edit_members(self):
        found = self._any('aggregates')
        if found and (provider := self._any('providers')):
            self._toggle(provider, found)

    def edit_hosts(self):
        found, provider = self._any('aggregates'), self._any('providers')
        if found and provider and provider.host:
            is_in = provider.host in found.hosts
            action = 'remove_host' if is_in else 'add_host'
            is_a_zone = 'availability_zone' in found.metadata
            if not is_a_zone or self._can_rezone(provider.host, found):
                self._act_on(found, action, host=provider.host)

    def pin_vm_host(self):
        hosts = {provider.host for provider in self._cloud.providers}
        if messy.VM_HOST.host in hosts:
            made = self._create({'filter_tenant_id': self._value()})
            self._act_on(made, 'add_host', host=messy.VM_HOST.host)

    def lose_settings(self):
        """Do as a script would that tidies up aggregates with no hosts."""
        for found in self._cloud.aggregates:
            if found.name != 'tenancy-settings':
                continue
            if self._rng.random() < 0.6:
                self._send('compute', 'DELETE', f'/os-aggregates/{found.id}')
            else:
                unmark = {'osc_tenancy': None}
                self._act_on(found, 'set_metadata', metadata=unmark)

    def pool_the_disks(self):
        disks = [p for p in self._cloud.providers if p.kind == 'auxiliary']
        if disks and not self._marked('pool'):
            taken = {each.name for each in self._cloud.aggregates}
            pool = 'tenancy-shared-pool'
            names = pool, *(f'{pool}.{n}' for n in range(2, len(taken) + 2))
            self._create_blank(
                next(each for each in names if each not in taken)
            )
        for disk, pool in itertools.product(disks, self._marked('pool')):
            self._put_into(disk.uuid, pool)

    def follow_advice_on_disk(self, reason):
        """Do what a hold says, as one who has only its words to go by."""
        disk, where = ADVICE_ON_DISK.search(reason).groups()
        if name := re.search(r'openstack aggregate create (\S+)\)', reason):
            self._create_blank(name[1])
        cloud = self._cloud
        if where == 'the pool':
            found = self._marked('pool')
        elif where.startswith('aggregate '):
            name = where.removeprefix('aggregate ')
            found = [each for each in cloud.aggregates if each.name == name]
        else:
            name = where.removesuffix("'s aggregate")
            [project] = (each for each in cloud.projects if each.name == name)
            found = self._marked(f'project:{project.id}')
        assert found, f'there is no such aggregate: {reason}'
        [uuid] = (each.uuid for each in cloud.providers if each.name == disk)
        for aggregate in found:
            self._put_into(uuid, aggregate)

    def _create_blank(self, name):
        if all(each.name != name for each in self._cloud.aggregates):
            body = {'aggregate': {'name': name}}
            self._send('compute', 'POST', '/os-aggregates', body)

    def _marked(self, marker):
        found = self._cloud.aggregates
        return [each for each in found if naive.marker(each) == marker]

    def _put_into(self, uuid, aggregate):
        [provider] = (p for p in self._cloud.providers if p.uuid == uuid)
        if aggregate.uuid not in provider.aggregates:
            self._toggle(provider, aggregate)

    def add_flavor(self):
        name, project = self._name('flavor'), self._any('projects').id
        body = {'id': name, 'name': name, 'vcpus': 1, 'ram': 1, 'disk': 1}
        self._send('compute', 'POST', '/flavors', {'flavor': body})
        specs = {f'trait:CUSTOM_OWNER_{project.upper()}': 'required'}
        path = f'/flavors/{name}/os-extra_specs'
        self._send('compute', 'POST', path, {'extra_specs': specs})

    def boot(self):
        world, node = self._world, self._any('nodes')
        if node and node.state == 'available':
            able = [
                project.id
                for project in self._cloud.projects
                if (project.id, node.uuid) in world.state.reach
            ]
            if able:
                project = self._rng.choice(able)
                instance = world.cloud.new_uuid()
                world.happen('deploy', node.uuid, project, instance)

    def delete_server(self):
        for node in [each for each in self._cloud.nodes if each.instance][:1]:
            self._world.happen('undeploy', node.uuid)

    def clean(self):
        """Finish the cleaning of a node, or else start one."""
        nodes = self._cloud.nodes
        if busy := [n for n in nodes if n.state in services.BUSY_STATES]:
            self._world.happen('set_state', busy[0].uuid, 'available')
        elif (node := self._any('nodes')) and not node.instance:
            state = self._rng.choice(services.BUSY_STATES)
            self._world.happen('set_state', node.uuid, state)

    def periodic(self):
        self._world.happen('periodic')

    @property
    def _cloud(self):
        return self._world.state.cloud

    def _any(self, kind):
        """Pick one, but leave the lock and the stored settings alone."""
        found = [
            each
            for each in getattr(self._cloud, kind)
            if kind != 'aggregates' or not naive.is_bookkeeping(each)
        ]
        return self._rng.choice(found) if found else None

    def _can_rezone(self, host, leaving=None):
        """Nova keeps a host to one zone, and there while it has servers."""
        cloud = self._cloud
        busy = {node.uuid for node in cloud.nodes if node.instance}
        return not any(
            p.host == host and p.uuid in busy for p in cloud.providers
        ) and not any(
            host in a.hosts and 'availability_zone' in a.metadata
            for a in cloud.aggregates
            if a != leaving
        )

    def _holder(self):
        if self._rng.random() < 0.25:
            return None
        project = self._any('projects')
        return project.name if self._rng.random() < 0.05 else project.id

    def _value(self):
        project, other = self._any('projects').id, self._any('projects')
        if self._rng.random() < 0.8:
            return project
        return self._rng.choice(
            (project.upper(), other.name, f'{project},{other.id}')
        )

    def _name(self, kind):
        return f'{kind}-{next(self._numbers)}'

    def _create(self, metadata):
        self._create_blank(self._name('rack'))
        made = self._cloud.aggregates[-1]
        self._act_on(made, 'set_metadata', metadata=metadata)
        return made

    def _enrol(self, *details):
        uuid = self._world.cloud.new_uuid()
        self._world.happen('enrol', uuid, self._name('node'), *details)

    def _set_node(self, node, field, value):
        edit = {'op': 'add', 'value': value} if value else {'op': 'remove'}
        patch = [{'path': f'/{field}', **edit}]
        self._send('baremetal', 'PATCH', f'/v1/nodes/{node.uuid}', patch)

    def _act_on(self, aggregate, action, **arguments):
        path = f'/os-aggregates/{aggregate.id}/action'
        self._send('compute', 'POST', path, {action: arguments})

    def _toggle(self, provider, aggregate):
        path = f'/resource_providers/{provider.uuid}/aggregates'
        now = self._send('placement', 'GET', path)
        now['aggregates'] = sorted({*now['aggregates']} ^ {aggregate.uuid})
        self._send('placement', 'PUT', path, now)

    def _send(self, service, method, path, body=None):
        request = services.Request(service, method, path, {}, body)
        return self._world.send(request)[1]
