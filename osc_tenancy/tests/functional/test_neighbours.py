"""Other services that write to Placement, Nova's aggregates and Keystone.

Neutron is the real one. Blazar, Cyborg, Heat and Zun do not run here, so the
tests make the writes that their source does.
"""

import re
import shlex
import uuid

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import NO_TRAITS, POOL, PREFILTER

QUICKLY = *PREFILTER, *NO_TRAITS
NO_VALID_HOST = 'No valid host'


class NeighbourTest(base.CloudTest):
    """An owner with a node, a project with none, and a VM host."""

    def setUp(self):
        super().setUp()
        box = self.box
        self.acme, self.cray = map(box.create_project, ('acme', 'cray'))
        self.a1 = box.enrol('a1', self.acme)
        box.periodic()
        self.host = box.ironic_hosts[0]
        self.shared = {box.vm_provider}
        self.holdings = {self.acme: {self.a1}, self.cray: set()}

    def act_on(self, aggregate, **action):
        path = f'/os-aggregates/{aggregate["id"]}/action'
        self.box.nova.post(path, json=action)

    def assert_runs_on(self, provider, server):
        self.assertEqual('ACTIVE', server['status'], server.get('fault'))
        self.assertEqual(provider, self.box.provider_of(server))
        return server

    def assert_no_valid_host(self, server):
        self.assertEqual('ERROR', server['status'])
        self.assertIn(NO_VALID_HOST, server['fault']['message'])

    def only_finding(self, code, *flags, expect=3):
        rows = self.audit(*flags, expect=expect).rows
        self.assertEqual([code], [row['Code'] for row in rows], rows)
        return rows[0]

    def show(self, node, *flags):
        return self.tenancy(
            'node', 'show', node, '-f', 'json', *flags, expect=0
        ).rows

    def conf(self, text):
        (self.home / 'nova.conf').write_text(text)
        return '--nova-conf', 'nova.conf', *NO_TRAITS


class TestNeutron(NeighbourTest):
    def test_a_segment_that_the_first_release_pooled(self):
        box = self.box
        routed = {'query_placement_for_routed_network_aggregates': True}
        box.configure_scheduler('prefilter', options={'scheduler': routed})
        network, segment = box.create_routed_network('rack', self.host)
        self.addCleanup(box.delete_routed_network, network, segment)
        its_own = box.provider_aggregates(segment)
        self.heal(*QUICKLY)
        self.assertEqual(its_own, box.provider_aggregates(segment))

        def boot_in_the_wrong_rack():
            server = box.boot(self.cray, 'vm', networks=[{'uuid': network}])
            box.delete_server(server)
            return server

        # Nova takes each of the provider's aggregates for the segment.
        pool = self.aggregate(POOL)
        box.set_provider_aggregates(segment, its_own | {pool['uuid']})
        fault = boot_in_the_wrong_rack().get('fault', {})
        self.assertNotIn(NO_VALID_HOST, fault.get('message', ''))

        with self.proxied() as proxy:
            self.heal(*QUICKLY)
        [write] = proxy.changes
        self.assertIn(segment, write.path)
        self.assert_each_reaches_its_own()
        self.assert_no_valid_host(boot_in_the_wrong_rack())

        # Neutron deletes the first aggregate that the provider is in.
        box.delete_routed_network(network, segment)
        self.assertIsNone(self.aggregate(f'Neutron segment id {segment}'))
        self.assertEqual(pool, self.aggregate(POOL))
        self.assert_each_reaches_its_own()


class TestProviders(NeighbourTest):
    def create_provider(self, name, parent=None, traits=(), **totals):
        placement = self.box.placement
        made = placement.post(
            '/resource_providers',
            json={'name': name, 'parent_provider_uuid': parent},
        ).json()
        for kind in totals:
            if kind.startswith('CUSTOM_'):
                placement.put(f'/resource_classes/{kind}')
        placement.put(
            f'/resource_providers/{made["uuid"]}/inventories',
            json={
                'resource_provider_generation': made['generation'],
                'inventories': {k: {'total': n} for k, n in totals.items()},
            },
        )
        self.box.set_provider_traits(made['uuid'], traits)
        return made['uuid']

    def run_container(self, provider, project):
        self.box.placement.put(
            f'/allocations/{uuid.uuid4()}',
            json={
                'allocations': {provider: {'resources': {'VCPU': 1}}},
                'consumer_generation': None,
                'project_id': project,
                'user_id': self.box.admin_user,
            },
            microversion='1.28',
        )

    def reserve(self, project, host):
        """Start a Blazar instance reservation, and return its aggregate."""
        reservation = str(uuid.uuid4())
        metadata = {
            'reservation': reservation,
            'filter_tenant_id': project,
            'affinity_id': str(uuid.uuid4()),
            'blazar:owner': project,
        }
        return self.box.create_aggregate(reservation, metadata, [host])

    def end(self, reservation):
        for host in reservation['hosts']:
            self.act_on(reservation, remove_host={'host': host})
        self.box.nova.delete(f'/os-aggregates/{reservation["id"]}')

    def test_blazar_cyborg_and_zun_keep_what_they_wrote(self):
        box, vm = self.box, self.box.vm_provider
        owner = {'blazar:owner': box.admin_project}
        freepool = box.create_aggregate('freepool', owner, [box.vm_host])
        lease = self.reserve(self.cray, box.vm_host)
        slot = f'CUSTOM_RESERVATION_{lease["name"].upper().replace("-", "_")}'
        blazar = self.create_provider('blazar_vm-1', vm, **{slot: 1})
        cyborg = self.create_provider(
            'vm-1_0000:3b:00.0', vm, ['CUSTOM_FPGA_INTEL'], FPGA=1
        )
        # Nova's search for this name also finds vm-1.
        zun = self.create_provider('vm', VCPU=8, MEMORY_MB=8192, DISK_GB=80)
        self.run_container(zun, self.cray)
        # With host_shared_with_nova, Zun uses Nova's provider.
        self.run_container(vm, self.acme)

        def theirs():
            aggregates, providers, _ = self.state()
            return (
                [aggregates[a['name']] for a in (freepool, lease)],
                [providers[p] for p in (blazar, cyborg, zun)],
            )

        before = theirs()
        self.heal(*PREFILTER)
        self.assertEqual(before, theirs())
        self.assert_each_reaches_its_own()

        # The first release took any root provider for a machine.
        box.set_provider_aggregates(zun, [self.aggregate(POOL)['uuid']])
        self.assertEqual([zun], self.heal(*QUICKLY).column('Target'))
        self.assertEqual(before, theirs())

        # The children serve a pooled project, though only their root is in.
        self.end(lease)
        self.assert_each_reaches_its_own()
        specs = {f'resources:{slot}': '1', 'resources1:FPGA': '1'}
        box.nova.post(
            '/flavors/vm/os-extra_specs', json={'extra_specs': specs}
        )
        server = self.assert_runs_on(vm, box.boot(self.cray, 'vm'))
        held = box.placement.get(f'/allocations/{server["id"]}').json()
        self.assertEqual({vm, blazar, cyborg}, set(held['allocations']))
        self.audit(*QUICKLY, expect=0)

    def test_a_reservation_of_an_owned_node_is_reported_and_left(self):
        lease = self.reserve(self.cray, self.host)
        self.create_provider(f'blazar_{self.a1}', self.a1, CUSTOM_SLOT=1)
        reasons = self.heal(*QUICKLY, expect=3).column('Reason', Result='held')
        self.assertIn('Blazar', ' '.join(reasons))
        self.assertIn(self.a1, self.box.reachable(self.cray))
        row = self.only_finding('foreign-grant', *QUICKLY)
        self.assertEqual((self.a1, self.cray), (row['Node'], row['Project']))

        self.end(lease)
        self.assert_each_reaches_its_own()


class TestHeat(NeighbourTest):
    def setUp(self):
        super().setUp()
        keystone = self.box.keystone
        made = keystone.post('/domains', json={'domain': {'name': 'heat'}})
        self.domain = made.json()['domain']['id']
        path, disabled = f'/domains/{self.domain}', {'enabled': False}
        self.addCleanup(keystone.delete, path)
        self.addCleanup(keystone.patch, path, json={'domain': disabled})

    def create_stack(self):
        project = {
            'name': f'{self.acme}-{uuid.uuid4()}'[:64],
            'domain_id': self.domain,
            'description': 'Heat stack user project',
        }
        made = self.box.keystone.post('/projects', json={'project': project})
        return made.json()['project']['id']

    def test_stacks_come_and_go_in_an_ignored_domain(self):
        flags = *QUICKLY, '--ignore-domain', 'heat'
        first = self.create_stack()
        self.heal(*flags)
        self.assertNotIn(first, self.aggregate(POOL)['metadata'].values())
        self.assert_each_reaches_its_own()

        self.box.delete_project(first)
        stack = self.create_stack()
        self.assertEqual([], self.audit(*flags, expect=0).rows)
        # As the manual warns, the rule leaves the project unconfined.
        self.assertIn(self.a1, self.box.reachable(stack))
        self.only_finding('unconfined-projects', *QUICKLY)

        # The rule hides no project of another domain.
        dune = self.box.create_project('dune')
        self.holdings[dune] = set()
        self.assertEqual([dune], self.heal(*flags).column('Project'))
        self.assert_each_reaches_its_own()

    def test_a_stack_that_was_pooled_before_the_rule(self):
        stack = self.create_stack()
        self.heal(*QUICKLY)
        self.assertEqual(self.shared, self.box.reachable(stack))
        self.box.delete_project(stack)
        self.heal(*QUICKLY, '--ignore-domain', 'heat')
        self.assertNotIn(stack, self.aggregate(POOL)['metadata'].values())
        self.assert_each_reaches_its_own()


class TestRemedies(NeighbourTest):
    def setUp(self):
        super().setUp()
        if self.box.release == 'zed':
            self.skipTest("Zed takes the lessee from Nova's own token")

    def follow(self, finding):
        """Run the command that a remedy ends with, as a system admin."""
        [command] = re.findall(': openstack (.*)', finding['Remedy'])
        argv = '--os-cloud', 'sandbox-system', *shlex.split(command)
        ran = self.start(*argv).wait()
        self.assertEqual(0, ran.exit_code, ran)

    def reject_a_deployment(self, project):
        """Have Ironic refuse a deployment after it has set the lessee."""
        info = {'project_id': project, 'traits': ['CUSTOM_ABSENT']}
        self.box.update_node(self.a1, instance_info=info)
        reply = self.box.ironic.put(
            f'/v1/nodes/{self.a1}/states/provision',
            json={'target': 'active'},
            raise_exc=False,
        )
        self.assertFalse(reply.ok)
        self.box.update_node(self.a1, instance_info={})

    def test_a_lease_after_a_rejected_deployment(self):
        box = self.box
        self.heal(*QUICKLY)
        self.reject_a_deployment(self.acme)
        self.follow(self.only_finding('lease-in-doubt', *QUICKLY))
        self.audit(*QUICKLY, expect=0)

        box.update_node(self.a1, lessee=self.cray)
        self.assertEqual([], self.heal(*QUICKLY, expect=3).rows)
        self.assert_each_reaches_its_own()
        self.assertRegex(
            self.only_finding('lease-in-doubt', *QUICKLY)['Remedy'],
            'boot and delete one server on the node, then lease it again',
        )
        server = self.assert_runs_on(self.a1, box.boot(self.acme))
        self.assertIn(
            f'once instance {server["id"]} is deleted, lease the node again',
            self.only_finding('lease-in-doubt', *QUICKLY)['Remedy'],
        )
        box.delete_server(server)
        box.update_node(self.a1, lessee=self.cray)
        self.heal(*QUICKLY)
        self.holdings[self.cray].add(self.a1)
        self.assert_each_reaches_its_own()

    def test_accepting_a_foreign_instance(self):
        box = self.box
        server = self.assert_runs_on(self.a1, box.boot(self.cray))
        # Ironic has made cray the automatic lessee of a1, but not of a2.
        a2 = box.enrol('a2', self.acme)
        box.deploy(a2, self.cray, record_project=False)
        rows = self.audit(*QUICKLY).rows
        found = {r['Node']: r for r in rows if r['Code'] == 'foreign-instance'}
        self.assertEqual(server['id'], found[self.a1]['Instance'])
        self.assertNotIn('openstack', found[self.a1]['Remedy'])
        box.delete_server(server)
        self.follow(found[a2])
        self.heal(*QUICKLY)

        box.undeploy(a2)
        self.holdings = {self.acme: {self.a1, a2}, self.cray: {a2}}
        self.assert_each_reaches_its_own()


class TestZones(NeighbourTest):
    def create_zone(self, name, *hosts):
        return self.box.create_aggregate(
            name, {'availability_zone': name}, hosts
        )

    def by_default(self, zone):
        """Make it the real scheduler's default, and return the flags."""
        default = {'DEFAULT': {'default_schedule_zone': zone}}
        self.box.configure_scheduler('prefilter', options=default)
        return self.conf(
            f'[DEFAULT]\ndefault_schedule_zone = {zone}\n'
            '[scheduler]\nlimit_tenants_to_placement_aggregate = true\n'
        )

    def test_a_zone_that_has_one_of_its_hosts_nodes(self):
        box = self.box
        c1 = box.enrol('c1', self.cray)
        box.periodic()
        self.heal(*QUICKLY)
        east = self.create_zone('east', self.host)
        self.assertIn(east['uuid'], box.provider_aggregates(self.a1))

        note = self.only_finding('zone-incomplete', *QUICKLY, expect=0)
        self.assertEqual(c1, note['Node'])
        self.assertEqual([note], self.show(c1, *QUICKLY)['findings'])
        self.assertEqual([], self.show(self.a1, *QUICKLY)['findings'])
        self.assert_no_valid_host(
            box.boot(self.cray, availability_zone='east')
        )
        self.assertIn(c1, box.reachable(self.cray))

        flags = self.by_default('east')
        self.assert_no_valid_host(box.boot(self.cray))
        lockout = self.only_finding('default-zone-incomplete', *flags)
        shown = self.show(c1, *flags)
        self.assertEqual([lockout], shown['findings'])
        self.assertRegex(str(shown['locked_out']), 'cray.*default zone')

        self.assertEqual('heal', lockout['Fixed By'])
        self.heal(*flags, '--journal', 'j')
        self.assertEqual([], self.audit(*flags, expect=0).rows)
        self.assert_runs_on(c1, box.boot(self.cray))
        self.tenancy('undo', 'j', expect=0)
        self.assertNotIn(east['uuid'], box.provider_aggregates(c1))

    def test_heal_lets_an_owner_boot_by_zone_and_nobody_else(self):
        box = self.box
        c1 = box.enrol('c1', self.cray)
        box.periodic()
        self.create_zone('east', self.host)
        self.heal(*QUICKLY)
        self.assertEqual([], self.audit(*QUICKLY, expect=0).rows)
        stranger = box.create_project('stranger')
        self.heal(*QUICKLY)
        self.assert_no_valid_host(box.boot(stranger, availability_zone='east'))
        self.assert_runs_on(c1, box.boot(self.cray, availability_zone='east'))

    def test_a_default_zone_that_has_only_vm_hosts(self):
        box = self.box
        c1 = box.enrol('c1', self.cray)
        c2 = box.enrol('c2', self.cray)
        box.periodic()
        self.heal(*QUICKLY)
        az1 = self.create_zone('az1', box.vm_host)
        flags = self.by_default('az1')
        self.assert_no_valid_host(box.boot(self.cray))
        lockout = self.only_finding('outside-default-zone', *flags)
        self.assertEqual(3, lockout['Node Count'])
        self.assertEqual([], self.heal(*flags, expect=3).rows)
        # This is why the gate still guards such a node.
        server = box.boot(self.cray, availability_zone='nova')
        self.assertEqual('ACTIVE', server['status'])
        box.delete_server(server)

        box.update_node(c2, owner=self.acme)
        self.act_on(az1, add_host={'host': self.host})
        self.heal(*flags)
        self.assert_runs_on(c1, box.boot(self.cray))

    def test_shared_nodes_that_no_request_can_find(self):
        box = self.box
        stray = box.enrol('stray')
        isolated = box.enrol('isolated', host=box.ironic_hosts[1])
        box.periodic()
        self.create_zone('east', self.host)
        box.create_aggregate(
            'gpus', {'trait:CUSTOM_GPU': 'required'}, providers=[isolated]
        )
        flags = self.conf(
            '[DEFAULT]\ndefault_schedule_zone = east\n'
            '[scheduler]\nlimit_tenants_to_placement_aggregate = true\n'
            'enable_isolated_aggregate_filtering = true\n'
        )
        audit = self.audit(*flags)
        [problem] = audit.column('Problem', Code='default-zone-incomplete')
        self.assertIn('stray', problem)
        for node, cause in (stray, 'default zone'), (isolated, 'CUSTOM_GPU'):
            [remedy] = audit.column(
                'Remedy', Code='shared-unreachable', Node=node
            )
            self.assertIn(cause, remedy)

    def test_a_host_that_moved_to_another_zone(self):
        box = self.box
        c1 = box.enrol('c1', self.cray)
        box.enrol('c2', self.cray, host=box.ironic_hosts[1])
        box.periodic()
        self.heal(*QUICKLY)
        # Nova moves one node with its host, and leaves the rest behind.
        west = self.create_zone('west', *box.ironic_hosts)
        kept = box.provider_aggregates(c1)
        box.set_provider_aggregates(c1, kept | {west['uuid']})
        self.act_on(west, remove_host={'host': self.host})
        self.create_zone('east', self.host)
        self.assert_no_valid_host(
            box.boot(self.cray, availability_zone='east')
        )
        note = self.only_finding('zone-incomplete', *QUICKLY, expect=0)
        self.assertEqual(c1, note['Node'])
        self.assertEqual([note], self.show(c1, *QUICKLY)['findings'])

        [reason] = self.heal(*QUICKLY).column('Reason', Result='held')
        [other] = re.findall(r'take it out of aggregate (\S*)', reason)
        box.set_provider_aggregates(c1, box.provider_aggregates(c1) - {other})
        self.heal(*QUICKLY)
        self.assert_runs_on(c1, box.boot(self.cray, availability_zone='east'))


class TestSiteFilters(NeighbourTest):
    def test_the_summary_names_a_filter_that_audit_cannot_judge(self):
        audit = self.audit(
            *self.conf(
                '[filter_scheduler]\n'
                'available_filters = nova.scheduler.filters.all_filters\n'
                'available_filters = blazarnova.scheduler.filters'
                '.blazar_filter.BlazarFilter\n'
                'enabled_filters = ComputeFilter,BlazarFilter\n'
            )
        )
        self.assertIn('cannot judge what BlazarFilter may', audit.stderr)
        [problem] = audit.column('Problem', Code='not-enforced')
        self.assertIn('Unless BlazarFilter does', problem)
