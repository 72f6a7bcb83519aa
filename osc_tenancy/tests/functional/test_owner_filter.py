"""NodeOwnerFilter, inside the real scheduler."""

from concurrent import futures
import time

from osc_tenancy.tests.functional import base
from tools import sandbox

OWNER_FILTER = '--scheduler', 'owner-filter'


class TestOwnerFilter(base.FleetTest):
    def setUp(self):
        super().setUp()
        self.configure()

    def configure(self, ironic=None, **tenancy):
        options = {
            'tenancy': tenancy,
            'ironic': ironic or {},
        }
        self.box.configure_scheduler('owner-filter', options=options)

    def through_a_proxy(self, **tenancy):
        proxy = self.enterContext(sandbox.Proxy(self.box))
        self.configure(
            {'endpoint_override': proxy.urls['baremetal']}, **tenancy
        )
        return proxy

    def assert_only_vms_are_scheduled(self, logged):
        self.assertIsNone(self.box.select(self.acme))
        self.assertEqual(
            self.box.vm_provider, self.box.select(self.acme, baremetal=False)
        )
        self.assertIn(logged, (self.box.home / 'nova.log').read_text())

    @base.quick
    def test_own_node_is_chosen_and_a_foreign_one_never(self):
        self.box.update_node(self.spare, owner=self.acme)
        self.assertEqual(
            {self.b1}, {self.box.select(self.bolt) for _ in range(10)}
        )
        self.assertIsNone(self.box.select(self.bolt, node=self.a1))

    def test_no_valid_host_when_only_foreign_nodes_are_free(self):
        self.assertEqual(self.spare, self.box.select(self.cray))
        self.box.deploy(self.spare, self.cray)
        self.assertIsNone(self.box.select(self.cray))

    def test_an_owner_change_takes_effect_within_the_cache_time(self):
        self.configure(cache_seconds=1)
        self.assertIsNone(self.box.select(self.bolt, node=self.a1))
        self.box.update_node(self.a1, owner=self.bolt)
        time.sleep(1)
        self.assertEqual(self.a1, self.box.select(self.bolt, node=self.a1))
        self.assertIsNone(self.box.select(self.acme, node=self.a1))

    def test_an_owner_trait_grants_nothing(self):
        self.box.ironic.put(
            f'/v1/nodes/{self.a1}/traits/{base.owner_trait(self.bolt)}'
        )
        self.box.periodic()
        self.assertIsNone(self.box.select(self.bolt, node=self.a1))

    def test_an_exempt_project(self):
        self.configure(exempt_projects=[self.cray])
        self.assertEqual(self.a1, self.box.select(self.cray, node=self.a1))

    def test_a_lease(self):
        self.box.update_node(self.a1, lessee=self.cray)
        for policy, admitted in (
            ('both', {self.acme, self.cray}),
            ('exclusive', {self.cray}),
            ('ignore', {self.acme}),
        ):
            self.configure(lessee=policy)
            self.assertEqual(
                admitted,
                {p for p in self.holdings if self.box.select(p, node=self.a1)},
            )

    def test_a_forced_boot_skips_it_and_audit_finds_the_occupant(self):
        self.assertEqual(
            self.a1, self.box.select(self.bolt, node=self.a1, force=True)
        )
        self.box.deploy(self.a1, self.bolt)
        self.assertIn('foreign-instance', self.codes(*OWNER_FILTER))

    def test_only_an_endpoint_with_no_version_is_discovered_and_once(self):
        proxy = self.enterContext(sandbox.Proxy(self.box))
        for suffix, discovery in ('', ['/']), ('/v1', []), ('/v1/', []):
            with self.subTest(suffix):
                proxy.requests.clear()
                self.configure(
                    {'endpoint_override': proxy.urls['baremetal'] + suffix}
                )
                self.assertEqual(
                    self.a1, self.box.select(self.acme, node=self.a1)
                )
                self.assertIsNone(self.box.select(self.bolt, node=self.a1))
                paths = [request.path for request in proxy.requests]
                self.assertEqual(
                    discovery,
                    [p for p in paths if not p.startswith('/v1/nodes')],
                )

    @base.quick
    def test_ironic_down(self):
        self.through_a_proxy().hook = lambda request: sandbox.Fault.UNAVAILABLE
        self.assert_only_vms_are_scheduled('HTTP 503')

    def test_ironic_slow(self):
        self.through_a_proxy(timeout=0.5).hook = lambda request: (
            sandbox.Fault.HANG
        )
        self.assert_only_vms_are_scheduled('timed out')

    def test_a_partial_view(self):
        if self.box.release == 'zed':
            self.skipTest(
                "Zed's default policy shows a project admin every node"
            )
        self.configure(
            {'system_scope': None, 'project_id': self.box.admin_project}
        )
        self.assert_only_vms_are_scheduled('only part of the fleet')

    def test_a_node_that_ironic_does_not_know(self):
        self.box.delete_node(self.spare)
        self.assertIsNone(self.box.select(self.cray))
        self.assertIn(self.spare, (self.box.home / 'nova.log').read_text())

    def test_vms_and_a_warm_cache_make_no_call(self):
        proxy = self.through_a_proxy(cache_seconds=600)
        self.box.select(self.acme, baremetal=False)
        self.assertEqual([], proxy.requests)
        self.box.select(self.acme)
        proxy.requests.clear()
        with futures.ThreadPoolExecutor() as pool:
            list(pool.map(self.box.select, self.holdings))
        self.assertEqual([], proxy.requests)

    def test_a_forked_worker_reads_for_itself(self):
        proxy = self.through_a_proxy(cache_seconds=600)
        runs = self.box.run_owner_filter(
            self.acme, [self.a1, self.b1], 3, fork=True
        )
        self.assertEqual([[self.a1]] * 3, [run['passed'] for run in runs])
        # Each process checks once that it can see every node.
        self.assertEqual(2, sum('project=' in r.path for r in proxy.requests))

    def test_many_candidates_are_listed_and_agree_with_reach(self):
        self.holdings[self.bolt] |= {
            self.box.enrol(f'n{i}', self.bolt) for i in range(22)
        }
        self.box.periodic()
        proxy = self.through_a_proxy()
        self.assert_each_reaches_its_own()
        self.assertEqual(
            [], [r.path for r in proxy.requests if '/nodes/' in r.path]
        )
        self.configure(unowned_nodes='closed')
        self.shared.remove(self.spare)
        self.assert_each_reaches_its_own()

    def test_heal_keeps_only_traits(self):
        self.assert_heals(*OWNER_FILTER, finding={'trait-missing'})
        self.assertEqual([], self.aggregates())
        self.assertEqual(
            {'placement-limit'},
            self.codes(*OWNER_FILTER, '--max-placement-results', '3'),
        )

    def test_nova_conf_gives_audit_the_filters_own_settings(self):
        self.configure(shared_owners=[self.bolt], exempt_projects=[self.cray])
        (self.home / 'nova.conf').write_text(
            '[filter_scheduler]\nenabled_filters = ComputeFilter, '
            'NodeOwnerFilter\n'
            'available_filters = nova.scheduler.filters.all_filters\n'
            'available_filters = '
            'osc_tenancy.scheduler.NodeOwnerFilter\n'
            f'[tenancy]\nshared_owners = {self.bolt}\nexempt_projects = '
            f'{self.cray}\n'
        )
        flags = '--nova-conf', 'nova.conf', '--traits', 'off'
        self.audit(*flags, expect=0)
        rows = self.tenancy('list', '-f', 'json', *flags, expect=0).rows
        expected = {
            project: len(reach) - 1 for project, reach in self.reach().items()
        }
        self.assertEqual(
            expected, {row['ID']: row['Reachable'] for row in rows}
        )
        self.box.update_node(self.a1, owner=self.bolt)
        self.box.update_node(self.a2, lessee=self.box.admin_project)
        self.assertEqual(
            {'filter-leak'}, self.codes(*flags, '--lessee', 'ignore')
        )
        (self.home / 'more.conf').write_text('[tenancy]\nlessee = exclusive\n')
        flags += '--nova-conf', 'more.conf', '--lessee', 'both'
        self.assertEqual({'filter-lockout'}, self.codes(*flags))

    def test_moving_from_the_pool_leaves_no_gap(self):
        self.box.configure_scheduler('prefilter')
        self.heal(*base.PREFILTER)
        for modes in ('prefilter', 'owner-filter'), ('owner-filter',):
            self.box.configure_scheduler(*modes)
            self.assert_each_reaches_its_own()
            self.assert_settled(*(f'--scheduler={mode}' for mode in modes))
