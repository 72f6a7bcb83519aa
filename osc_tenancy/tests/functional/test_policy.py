"""One policy that cron cannot undo, judged by the real scheduler."""

import shlex

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER, REQUIRED, SETTINGS

WITNESS = 'CUSTOM_TENANCY_SETTING_'


class PolicyTest(base.FleetTest):
    def build_cloud(self):
        self.build_fleet()
        self.settings('set', *PREFILTER, '--traits', 'off')
        self.heal()

    def settings(self, *argv, expect=0):
        return self.tenancy('settings', *argv, '-f', 'json', expect=expect)

    def follow(self, advice):
        """Run the command that some advice ends with."""
        _, _, command = advice.strip().rpartition('openstack tenancy ')
        self.tenancy(*shlex.split(command), expect=0)

    def witnesses(self):
        found = self.box.placement.get(f'/traits?name=startswith:{WITNESS}')
        return {t.removeprefix(WITNESS) for t in found.json()['traits']}


class TestStoring(PolicyTest):
    @base.quick
    def test_cron_keeps_to_what_a_heal_was_given(self):
        self.heal('--confine', 'bolt', '--journal', 'j')
        self.assertEqual({self.b1}, self.reach()[self.bolt])
        self.assertEqual({'CONFINE'}, self.witnesses())
        self.assertEqual([], self.heal().rows)

        self.tenancy('undo', 'j', expect=0)
        self.assert_each_reaches_its_own()
        self.assertEqual(set(), self.witnesses())
        self.edit_cloud(tenancy={'confine': ['bolt']})
        self.follow(self.heal(expect=1).stderr)
        self.heal()
        self.assertEqual({self.b1}, self.reach()[self.bolt])

    def test_a_transfer_takes_no_policy_of_its_own(self):
        before = self.state()
        transfer = 'node transfer a1 --lease-to cray --lessee exclusive'
        refused = self.tenancy(*transfer.split(), expect=1)
        self.assertEqual(before, self.state())
        self.follow(refused.stderr)
        self.tenancy(*transfer.split(), expect=0)
        self.expect_with(self.a1, self.cray)
        self.assert_settled()
        self.assert_each_reaches_its_own()

    def test_nova_conf_gives_a_policy_too(self):
        (self.home / 'nova.conf').write_text(
            '[scheduler]\nlimit_tenants_to_placement_aggregate = true\n'
            '[filter_scheduler]\nenabled_filters = NodeOwnerFilter\n'
            'available_filters = '
            'osc_tenancy.scheduler.owner_filter.NodeOwnerFilter\n'
            '[tenancy]\nlessee = exclusive\n'
        )
        self.settings('unset', '--scheduler')
        self.heal('--nova-conf', 'nova.conf')
        shown = self.settings('show').rows
        self.assertEqual(
            ('exclusive', 'stored', 'default'),
            (
                shown['lessee'],
                shown['sources']['lessee'],
                shown['sources']['confine'],
            ),
        )
        self.settings('set', '--lessee', 'ignore')
        self.heal('--nova-conf', 'nova.conf', expect=1)

    def test_set_shows_who_is_set_free_and_append_keeps_them(self):
        self.heal('--confine', 'cray')
        before = self.state()
        shown = self.settings('set', '--confine=bolt', '--dry-run', expect=3)
        self.assertRegex(shown.stderr, '--confine: from cray .* to bolt')
        self.assertRegex(shown.stderr, 'cray .* gains 2 machines')
        self.assertRegex(shown.stderr, 'bolt .* loses 2 machines')
        self.assertEqual(before, self.state())

        self.settings('set', '--append', '--confine=bolt', '--journal=j')
        self.heal()
        reach = self.reach()
        self.assertEqual(
            ({self.b1}, set()), (reach[self.bolt], reach[self.cray])
        )
        self.tenancy('undo', 'j', expect=0)
        self.assertEqual([self.cray], self.settings('show').rows['confine'])

    def test_what_is_stored_is_never_taken_for_a_name(self):
        box = self.box
        box.update_node(self.spare, owner='ops')
        self.heal('--exempt-project', 'cray', '--shared-owner', 'ops')
        box.keystone.delete(f'/projects/{self.cray}')
        del self.holdings[self.cray]
        for name in self.cray, 'ops':
            self.holdings[newcomer := box.create_project(name)] = set()
        self.give(self.a2, newcomer)
        self.heal()
        self.assert_each_reaches_its_own()

    def test_a_stored_ignore_rule_holds_for_cron(self):
        self.settings('set', '--ignore-node', 'a1')
        self.box.update_node(self.a1, owner=self.bolt)
        self.assertEqual([], self.heal().rows)
        self.settings('unset', '--ignore-node')
        self.expect_with(self.a1, self.bolt)
        self.assert_heals()

    def test_a_setting_that_the_mode_cannot_enforce_stops_nothing(self):
        self.heal('--confine', 'cray')
        self.box.configure_scheduler('owner-filter')
        ran = self.settings('set', '--scheduler', 'owner-filter')
        self.assertIn('--confine has no effect', ran.stderr)
        self.assertIn('setting-unenforced', self.codes())
        self.heal(expect=3)
        self.tenancy('purge', '--yes', expect=0)
        self.assertEqual(set(), self.witnesses())


class TestLosing(PolicyTest):
    def check(self, lose, source):
        self.box.update_node(self.a1, lessee=self.bolt)
        self.heal('--lessee', 'exclusive', '--confine', 'cray')
        reach = self.reach()
        lose()
        flags = *PREFILTER, *base.NO_TRAITS
        self.holdings[newcomer := self.box.create_project('dune')] = set()
        for _ in range(2):
            self.heal(*flags, expect=3)
            self.assertEqual(reach | {newcomer: self.shared}, self.reach())

        lost = [
            r for r in self.audit(*flags).rows if r['Code'] == 'setting-lost'
        ]
        self.assertEqual(2, len(lost))
        for row in lost:
            self.assertIn(source, row['Problem'])
            self.follow(row['Remedy'])
        self.assertEqual([], self.heal(*flags).rows)
        self.assertEqual(
            'settings', self.aggregate(SETTINGS)['metadata']['osc_tenancy']
        )

    def test_the_aggregate_is_deleted(self):
        path = f'/os-aggregates/{self.aggregate(SETTINGS)["id"]}'
        self.check(lambda: self.box.nova.delete(path), 'A journal')

    def test_its_marker_is_removed(self):
        self.check(
            lambda: self.set_metadata(SETTINGS, osc_tenancy=None),
            'The aggregate has',
        )


class TestPinned(base.FleetTest):
    def pin(self):
        self.box.create_aggregate(
            'crays', {'filter_tenant_id': self.cray}, [self.box.vm_host]
        )

    def reaching_the_vm_host(self):
        vm = self.box.vm_provider
        return {project for project, its in self.reach().items() if vm in its}

    def test_the_pool_gives_it_to_nobody(self):
        self.box.configure_scheduler('prefilter-required')
        self.pin()
        self.heal(*REQUIRED, '--shared-pool')
        self.assertEqual({self.cray}, self.reaching_the_vm_host())
        [remedy] = self.audit(*REQUIRED, expect=0).column(
            'Remedy', Code='pinned-outside-pool'
        )
        PolicyTest.follow(self, remedy)
        self.heal(*REQUIRED)
        self.assertEqual(set(self.holdings), self.reaching_the_vm_host())

    def test_one_that_everyone_reached_is_left_to_the_operator(self):
        self.pin()
        self.heal(*PREFILTER, expect=3)
        self.assertEqual(set(self.holdings), self.reaching_the_vm_host())
        [remedy] = self.audit(*PREFILTER).column(
            'Remedy', Code='pinned-in-pool'
        )
        PolicyTest.follow(self, remedy)
        self.holdings[self.box.create_project('dune')] = set()
        self.heal(*PREFILTER)
        self.assertEqual({self.cray}, self.reaching_the_vm_host())

    def test_a_released_node_is_not_left_pinned(self):
        self.heal(*PREFILTER)
        self.box.nova.delete(
            f'/os-aggregates/{self.aggregate(f"tenancy-{self.bolt}")["id"]}'
        )
        made = self.box.create_aggregate(
            'bolts', {'filter_tenant_id': self.bolt}
        )
        self.box.set_provider_aggregates(self.b1, [made['uuid']])
        self.tenancy(
            'node', 'transfer', 'b1', '--release', *PREFILTER, expect=0
        )
        self.expect_with(self.b1, None)
        self.assert_each_reaches_its_own()
        self.assert_settled(*PREFILTER)
