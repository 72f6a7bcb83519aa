"""The commands give one answer, and it is the real scheduler's."""

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import NO_TRAITS, PREFILTER

EXEMPT = '--exempt-project', 'cray', *NO_TRAITS


class TestAgreement(base.FleetTest):
    def read(self, *argv):
        return self.tenancy(*argv, '-f', 'json', expect=0)

    def test_an_ignored_host_is_kept_out_of_the_pool_by_name(self):
        flags = *PREFILTER, *NO_TRAITS, '--ignore-node', 'vm-1'
        audit, heal = self.audit(*flags), self.heal(*flags)
        self.assertNotIn('ignore-unused', audit.column('Code'))
        for ran in audit, heal:
            self.assertIn('--ignore-node vm-1', ran.stderr)
        self.shared.remove(self.box.vm_provider)
        self.assert_each_reaches_its_own()

    def test_an_exempt_project_under_the_prefilter(self):
        self.heal(*PREFILTER, *NO_TRAITS)
        self.assert_locked_out_of({'a1', 'a2', 'b1'}, *PREFILTER)
        self.heal(*PREFILTER, *EXEMPT)
        self.holdings[self.cray] = {self.a1, self.a2, self.b1}
        self.assert_each_reaches_its_own()
        self.assert_locked_out_of(set(), *PREFILTER)

    def test_an_exempt_project_under_the_host_filter(self):
        box, flags = self.box, ('--scheduler', 'host-filter', *EXEMPT)
        box.configure_scheduler('host-filter')
        self.give(self.b1, self.acme)
        self.give(self.spare, self.acme)
        self.holdings[self.bolt] = {
            box.enrol('b2', self.bolt, host=box.ironic_hosts[1])
        }
        box.periodic()
        self.heal(*flags)
        self.holdings[self.cray] = set().union(*self.holdings.values())
        self.assert_each_reaches_its_own()
        self.audit(*flags, expect=0)

    def assert_locked_out_of(self, names, *mode):
        nodes = {'a1': self.a1, 'a2': self.a2, 'b1': self.b1}
        reach = self.box.reachable(self.cray)
        self.assertEqual(names, {n for n in nodes if nodes[n] not in reach})
        listed = self.read('list', *mode, *EXEMPT)
        self.assertEqual(
            [len(names)], listed.column('Locked Out', Name='cray')
        )
        shown = self.read('project', 'show', 'cray', *mode, *EXEMPT).rows
        self.assertEqual(
            names,
            {
                p['name']
                for why in shown['locked_out']
                for p in why['providers']
            },
        )

    def test_node_show_knows_what_audit_and_placement_do(self):
        self.box.configure_scheduler(
            'owner-filter', options={'scheduler': {'max_placement_results': 2}}
        )
        # Placement returns two of the four nodes, so an owner misses one.
        reach = self.reach()
        missed = min(
            node
            for project, own in self.holdings.items()
            for node in own - reach[project]
        )
        flags = '--scheduler=owner-filter', '--max-placement-results=2'
        codes = self.audit(*flags, '--node', missed).column('Code')
        self.assertIn('placement-limit', codes)
        shown = self.read('node', 'show', missed, *flags).rows['findings']
        self.assertCountEqual(codes, [finding['Code'] for finding in shown])

        self.box.deploy(self.spare, self.cray, record_project=False)
        node = self.read('node', 'show', 'spare', *PREFILTER).rows
        self.assertEqual(self.cray, node['occupant']['project'])
        project = self.read('project', 'show', 'cray', *PREFILTER).rows
        self.assertEqual(1, project['occupied'])

    def test_node_show_knows_what_another_node_holds_up(self):
        self.heal(*PREFILTER)
        # To give acme its key back would also give it b1.
        home = self.aggregate(f'tenancy-{self.acme}')
        self.set_metadata(home['name'], filter_tenant_id=None)
        self.box.set_provider_aggregates(
            self.b1, self.box.provider_aggregates(self.b1) | {home['uuid']}
        )
        flags = *PREFILTER, '--mode', 'append'
        audited = self.audit(*flags, '--node', 'a1')
        self.assertEqual(['person'], audited.column('Fixed By', Node=self.a1))
        self.assertEqual(
            [row for row in audited.rows if row['Node'] == self.a1],
            self.read('node', 'show', 'a1', *flags).rows['findings'],
        )

    def test_fixed_by_follows_the_plan_when_no_mode_is_given(self):
        before = self.audit()
        self.assertIn('held', self.heal(expect=3).column('Result'))
        self.assertEqual({'heal', 'person'}, set(before.column('Fixed By')))
        self.assertCountEqual(
            before.column('Problem', **{'Fixed By': 'person'}),
            self.audit().column('Problem'),
        )
