"""Real servers, through Nova's API, conductor, scheduler and Ironic driver."""

import urllib.parse

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER

FOREIGN = 'foreign-instance'


class BootTest(base.CloudTest):
    """The only node is acme's, so a bare-metal server lands there or fails."""

    def setUp(self):
        super().setUp()
        self.acme, self.cray = map(self.box.create_project, ('acme', 'cray'))
        self.node = self.box.enrol('a1', self.acme)
        self.box.periodic()

    def assert_runs_on(self, provider, server):
        self.assertEqual('ACTIVE', server['status'], server.get('fault'))
        self.assertEqual(provider, self.box.provider_of(server))
        return server

    def assert_lands(self, project, flavor='metal', **request):
        server = self.box.boot(project, flavor, **request)
        return self.assert_runs_on(self.node, server)

    def assert_no_valid_host(self, project, **request):
        server = self.box.boot(project, **request)
        self.assertEqual('ERROR', server['status'])
        self.assertIn('No valid host', server['fault']['message'])

    def assert_heal_writes_nothing(self, expect=0):
        with self.proxied() as proxy:
            self.heal(*PREFILTER, expect=expect)
        self.assertEqual([], proxy.writes)

    def intruders(self, *flags):
        return [
            (row['Node'], row['Project'])
            for row in self.audit(*flags).rows
            if row['Code'] == FOREIGN
        ]

    def lessee(self, node):
        return self.box.ironic.get(f'/v1/nodes/{node}').json()['lessee']


class TestStrangers(BootTest):
    def test_heal_shuts_out_a_stranger_but_not_the_owner(self):
        server = self.assert_lands(self.cray)
        self.assertEqual([(self.node, self.cray)], self.intruders(*PREFILTER))
        self.box.delete_server(server)

        self.heal(*PREFILTER)
        self.assert_no_valid_host(self.cray)
        self.assert_runs_on(
            self.box.vm_provider, self.box.boot(self.cray, 'vm')
        )
        self.assert_lands(self.acme)
        self.audit(*PREFILTER, expect=0)

    def test_an_owner_changed_under_a_server(self):
        self.heal(*PREFILTER)
        server = self.assert_lands(self.acme)
        self.box.update_node(self.node, owner=self.cray)
        self.heal(*PREFILTER, expect=3)
        self.assertEqual([(self.node, self.acme)], self.intruders(*PREFILTER))

        self.box.delete_server(server)
        self.audit(*PREFILTER, expect=0)
        self.assert_no_valid_host(self.acme)
        self.assert_lands(self.cray)


class TestAutomaticLessees(BootTest):
    def setUp(self):
        super().setUp()
        if self.box.release == 'zed':
            self.skipTest("Zed takes the lessee from Nova's own token")

    def test_a_shared_node_stays_shared_as_servers_come_and_go(self):
        spare = self.box.enrol('spare')
        self.box.periodic()
        self.heal(*PREFILTER)
        server = self.assert_runs_on(spare, self.box.boot(self.cray))
        self.assertEqual(self.cray, self.lessee(spare))
        self.assert_heal_writes_nothing()

        self.box.delete_server(server)
        self.assertIsNone(self.lessee(spare))
        self.assert_heal_writes_nothing()
        self.assertIn(spare, self.box.reachable(self.acme))

    def test_landing_on_an_owned_node_grants_a_stranger_nothing(self):
        server = self.assert_lands(self.cray)
        self.assertEqual(self.cray, self.lessee(self.node))
        self.heal(*PREFILTER, expect=3)
        self.assertEqual(
            {base.owner_trait(self.acme)}, self.box.node_traits(self.node)
        )

        self.box.delete_server(server)
        self.assert_heal_writes_nothing()
        self.assert_no_valid_host(self.cray)


class TestForcedBoots(BootTest):
    def setUp(self):
        super().setUp()
        self.host = self.box.ironic_hosts[0]
        self.forced = {
            'role': 'admin',
            'availability_zone': f'nova:{self.host}:{self.node}',
        }

    def assert_only_force_gets_through(self, mode):
        self.box.configure_scheduler(mode)
        self.assert_no_valid_host(
            self.cray, role='admin', hypervisor_hostname=self.node
        )
        self.assert_lands(self.cray, **self.forced)
        self.assertEqual(
            [(self.node, self.cray)], self.intruders('--scheduler', mode)
        )

    def test_force_skips_the_owner_filter(self):
        self.assert_only_force_gets_through('owner-filter')

    def test_force_skips_the_host_filter(self):
        self.box.create_aggregate(
            'acme', {'filter_tenant_id': self.acme}, hosts=[self.host]
        )
        self.assert_only_force_gets_through('host-filter')

    def test_force_does_not_skip_the_prefilter(self):
        self.heal(*PREFILTER)
        self.assert_no_valid_host(self.cray, **self.forced)
        self.assert_lands(self.acme, **self.forced)


class TestRebuilds(BootTest):
    def test_a_server_from_before_heal_can_be_rebuilt(self):
        server = self.assert_lands(self.acme)
        self.heal(*PREFILTER)
        self.assert_runs_on(self.node, self.box.rebuild(server))
        self.assert_heal_writes_nothing()

    def test_heal_leaves_the_trait_that_a_rebuild_needs(self):
        # Ironic refuses to rebuild unless the node still has each trait that
        # the server's flavor required.
        self.heal(*PREFILTER)
        self.box.periodic()
        trait = base.owner_trait(self.acme)
        self.box.nova.post(
            '/flavors/metal/os-extra_specs',
            json={'extra_specs': {f'trait:{trait}': 'required'}},
        )
        server = self.assert_lands(self.acme)
        self.box.update_node(self.node, owner=self.cray)
        self.heal(*PREFILTER, expect=3)
        self.assertIn(trait, self.box.node_traits(self.node))
        self.assert_runs_on(self.node, self.box.rebuild(server))


class TestOccupants(BootTest):
    def test_one_listing_finds_the_servers_that_ironic_cannot_name(self):
        box = self.box
        stranger = self.assert_lands(self.cray)
        others = [box.enrol(f'a{n}', self.acme) for n in (2, 3, 4)]
        box.periodic()
        for _ in others:
            self.assertEqual('ACTIVE', box.boot(self.acme)['status'])
        if box.release != 'zed':
            # Leave the nodes as a Nova before release 30 does.
            for node in (self.node, *others):
                box.update_node(node, **{'instance_info/project_id': None})

        with self.proxied() as proxy:
            found = self.intruders(*PREFILTER)
        self.assertEqual([(self.node, self.cray)], found)
        urls = [urllib.parse.urlsplit(r.path) for r in proxy.requests]
        listed = {
            urllib.parse.parse_qs(url.query)['project_id'][0]
            for url in urls
            if url.path.endswith('/servers')
        }
        self.assertEqual({self.acme}, listed & {self.acme, self.cray})
        # Only the server that the owner's list lacks is asked after singly.
        self.assertEqual(
            [f'/allocations/{stranger["id"]}'],
            [url.path for url in urls if url.path.startswith('/allocations')],
        )


class TestDedicatedHosts(BootTest):
    """The one VM host is shared, then acme's, and then shared again."""

    def boot_vm(self, project):
        server = self.box.boot(project, 'vm')
        return self.assert_runs_on(self.box.vm_provider, server)

    def check(self, mode):
        box, flags = self.box, ('--scheduler', mode, '--traits', 'off')
        box.configure_scheduler(mode)
        self.heal(*flags)
        strangers = self.boot_vm(self.cray)
        made = box.create_aggregate(
            'acmes', {'filter_tenant_id': self.acme}, [box.vm_host]
        )
        self.heal(*flags, '--dedicated-aggregate', 'acmes', expect=3)
        self.assert_no_valid_host(self.cray, flavor='vm')
        self.boot_vm(self.acme)
        self.assertEqual(
            [(box.vm_provider, self.cray)], self.intruders(*flags)
        )

        shown = self.tenancy('node', 'show', box.vm_host, *flags, '-f', 'json')
        self.assertEqual(['acmes'], shown.rows['dedicated_by'])
        self.assertIn(self.acme, str(shown.rows['entitled']))
        self.assertIn(strangers['id'], str(shown.rows['findings']))
        listed = self.tenancy('access', 'list', *flags, '-f', 'json', expect=0)
        self.assertEqual(
            [self.acme], listed.column('Project', Provider=box.vm_provider)
        )
        shown = self.tenancy('project', 'show', 'acme', *flags, '-f', 'json')
        self.assertEqual(1, shown.rows['dedicated_hosts'])
        box.delete_server(strangers)
        self.audit(*flags, expect=0)

        box.nova.post(
            f'/os-aggregates/{made["id"]}/action',
            json={'remove_host': {'host': box.vm_host}},
        )
        self.heal(*flags)
        self.boot_vm(self.cray)

    def test_under_the_prefilter(self):
        self.check('prefilter')

    def test_under_the_host_filter(self):
        self.check('host-filter')
