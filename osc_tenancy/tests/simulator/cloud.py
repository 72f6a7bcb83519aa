"""What the services hold, and what happens to it other than by a request."""

import collections
import itertools
import uuid

from msgspec.structs import replace

from osc_tenancy.core.state.snapshot import (
    Instance,
    Node,
    Project,
    Provider,
    Snapshot,
)
from osc_tenancy.tests import messy
from osc_tenancy.tests.simulator import kernel

ADMIN = Project('ad' * 16, 'admin')
COMPUTE_NODE = frozenset(['COMPUTE_NODE'])


def without_probes(found):
    return tuple(f for f in found if not f.name.startswith('tenancy-probe-'))


class Cloud:
    """It uses the snapshot's plain values, but no logic of the product."""

    def __init__(self, rng, admin=ADMIN, vm_host=messy.VM_HOST):
        self._rng, self.admin, self.nova = rng, admin, None
        self.projects, self.nodes, self.parents = {admin.id: admin}, {}, {}
        self.providers, self.aggregates = {}, {}
        self.generations, self.inventories = collections.Counter(), {}
        self.traits = {*COMPUTE_NODE, 'OWNER_NOVA'}
        self.flavors, self.servers, self.resource_classes = {}, {}, set()
        #: A second nova-scheduler, which takes every other request.
        self.other_nova = None
        #: The numbers of the requests at which Placement fails the scheduler.
        self.requests, self.placement_fails_at = 0, ()
        #: The projects that have no quota left.
        self.over_quota = set()
        self.version = 2, 104
        #: The IDs that the real services have just given, to be given here.
        self.next_ids = []
        self._ids = itertools.count(100)
        self._reuses_ids = rng.random() < 0.5
        self._add_compute_node(vm_host)

    def load(self, snapshot):
        """Start from a cloud that has had a long life."""
        self.projects |= {each.id: each for each in snapshot.projects}
        self.nodes = {
            node.uuid: replace(node, state='available')
            for node in snapshot.nodes
        }
        self.aggregates = {each.id: each for each in snapshot.aggregates}
        self.providers, self.version = {}, snapshot.nova_version
        for provider in snapshot.providers:
            if provider.kind == 'auxiliary':
                self.providers[provider.uuid] = provider
                self.inventories[provider.uuid] = {'DISK_GB': {'total': 1}}
            else:
                self._add_compute_node(provider)

    def view(self):
        """Return all but a probe's temporary objects."""
        kinds = self.projects, self.nodes, self.providers, self.aggregates
        found = (without_probes(each.values()) for each in kinds)
        return Snapshot('', '2027-01-01', self.admin.id, *found)

    def new_uuid(self):
        if self.next_ids:
            return self.next_ids.pop(0)
        return str(uuid.UUID(int=self._rng.getrandbits(128), version=4))

    def new_aggregate_id(self):
        if self.next_ids:
            return self.next_ids.pop(0)
        # SQLite hands a deleted row's ID out again, and MariaDB does not.
        if self._reuses_ids:
            return max(self.aggregates, default=0) + 1
        return next(self._ids)

    def edit_node(self, node, **fields):
        self.nodes[node] = replace(self.nodes[node], **fields)

    def edit_provider(self, provider, **fields):
        self.providers[provider] = replace(self.providers[provider], **fields)
        self.generations[provider] += 1

    # ``mirror`` repeats each of these on the real services.

    def configure(self, nova):
        self.nova = nova

    def enrol(self, node, name, owner, host, parent=None):
        self.nodes[node] = Node(node, name, owner, state='available')
        if parent:
            self.parents[node] = parent
        else:
            self._add_compute_node(Provider(node, node, host=host))
        self.periodic()

    def periodic(self):
        """Copy each node's traits to its provider, as nova-compute does."""
        for node in self.nodes.keys() & self.providers.keys():
            traits = self.nodes[node].traits | COMPUTE_NODE
            self.traits |= traits
            if traits != self.providers[node].traits:
                self.edit_provider(node, traits=traits)

    def set_state(self, node, state):
        self.edit_node(node, state=state)

    def deploy(self, node, project, instance):
        instance = Instance(instance, project, since=kernel.wall_time())
        self.edit_node(node, state='active', instance=instance)
        if not self.nodes[node].lessee:
            self.edit_node(node, lessee=project, automatic_lessee=True)
        self.edit_provider(node)

    def undeploy(self, node):
        self.edit_node(node, state='available', instance=None)
        if self.nodes[node].automatic_lessee:
            self.edit_node(node, lessee=None, automatic_lessee=False)

    def _add_compute_node(self, provider):
        traits = provider.traits | COMPUTE_NODE
        self.providers[provider.uuid] = replace(provider, traits=traits)
        self.traits |= traits
