"""The first heal, and the life of a healed cloud."""

import itertools
import time

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import POOL, PREFILTER, REQUIRED


class TestFirstHeal(base.FleetTest):
    @base.quick
    def test_prefilter(self):
        self.assertIn(self.b1, self.box.reachable(self.acme))
        self.assert_heals(
            *PREFILTER, finding={'unconfined-projects', 'trait-missing'}
        )
        trait = base.owner_trait(self.acme)
        self.assertEqual({trait}, self.box.node_traits(self.a1))
        self.assertEqual(
            {self.a1, self.a2}, self.box.reachable(self.acme, [trait])
        )

    def test_prefilter_required_gives_no_shared_capacity_unasked(self):
        self.box.configure_scheduler('prefilter-required')
        shared, self.shared = self.shared, set()
        self.assert_heals(*REQUIRED, finding={'node-unreachable'})
        self.assertEqual(
            {'shared-unreachable'}, self.codes(*REQUIRED, expect=0)
        )
        self.shared = shared
        self.assert_heals(
            *REQUIRED, '--shared-pool', finding={'project-unpooled'}
        )

    def test_unstated_settings_hold_what_depends_on_them(self):
        before = self.reach()
        audit = self.audit()
        self.assertEqual(
            {'enforcement-unverified', 'trait-missing'},
            set(audit.column('Code')),
        )
        self.assertIn('true under every mode', audit.stderr)
        heal = self.heal(expect=3)
        self.assertEqual(
            {'node-trait', 'provider-trait'},
            set(heal.column('Kind', Result='applied')),
        )
        self.assertIn('worse of the two', heal.stderr)
        for reason in heal.column('Reason', Result='held'):
            self.assertIn('--scheduler prefilter', reason)
        self.assertEqual(([], before), (self.aggregates(), self.reach()))
        # The pool is then right under either mode, though none is verified.
        self.heal('--shared-pool', expect=3)
        self.assert_each_reaches_its_own()
        self.assertEqual({'enforcement-unverified'}, self.codes())

    @base.quick
    def test_dry_run_shows_the_same_plan_and_writes_nothing(self):
        with self.proxied() as proxy:
            preview = self.heal(*PREFILTER, '--dry-run', expect=3)
            self.audit(*PREFILTER)
        self.assertEqual([], proxy.writes)
        applied = self.heal(*PREFILTER).rows
        self.assertEqual(
            [row | {'Result': 'applied'} for row in preview.rows], applied
        )

    def test_one_put_a_provider_in_a_safe_order_under_one_request_id(self):
        with self.proxied() as proxy:
            self.heal(*PREFILTER)
        paths = [r.path for r in proxy.changes if 'aggregates' in r.path]
        fills = [
            path for path in paths if path.startswith('/resource_providers')
        ]
        self.assertEqual(5, len(set(fills)))
        # The pool and those with no nodes come before owners and traits.
        self.assertEqual(fills, paths[3:5] + paths[6:9])
        for key in paths[5], paths[9]:
            self.assertIn(f'/{self.aggregate(POOL)["id"]}/action', key)
        others = [r.path for r in proxy.changes if r.service != 'baremetal']
        self.assertEqual(paths, others[: len(paths)])
        ids = {
            r.headers.get('X-OpenStack-Request-ID') for r in proxy.requests[2:]
        }
        self.assertRegex(ids.pop(), '^req-[-0-9a-f]{36}$')
        self.assertEqual(set(), ids)

    def test_traits_go_one_at_a_time_while_a_leak_is_open(self):
        # A trait adds 1 while it is held up. A membership is a 0.
        events = []

        def hook(request):
            if request.is_write and request.service == 'baremetal':
                events.append(1)
                time.sleep(0.2)
                events.append(-1)
            elif request.is_write and request.path.endswith('/aggregates'):
                events.append(0)

        with self.proxied(hook):
            self.heal(*PREFILTER)
        while events[-1]:
            events.pop()
        self.assertEqual(1, max(itertools.accumulate(events)))

    def test_audit_requests_do_not_grow_with_nodes(self):
        self.heal(*PREFILTER)
        with self.proxied() as proxy:
            self.audit(*PREFILTER, expect=0)
        nodes = self.a1, self.a2, self.b1, self.spare
        per_node = [
            r.path
            for r in proxy.requests
            if r.path.partition('?')[0].endswith((*nodes, '/aggregates'))
        ]
        self.assertEqual([], per_node)

    def test_traits_off(self):
        self.assert_heals(*PREFILTER, '--traits', 'off')
        self.assertEqual(set(), self.box.node_traits(self.a1))

    def test_a_project_that_the_operator_confined_stays_out_of_the_pool(self):
        self.box.create_aggregate(
            'cray-vms',
            {'filter_tenant_id': self.cray},
            hosts=[self.box.vm_host],
        )
        self.heal(*PREFILTER, '--shared-aggregate', 'cray-vms')
        self.assertEqual({self.box.vm_provider}, self.box.reachable(self.cray))
        self.assert_settled(*PREFILTER)

    def test_a_hand_built_cloud_with_the_right_reach_is_clean(self):
        for project, own in self.holdings.items():
            self.box.create_aggregate(
                f'of-{project}',
                {'filter_tenant_id7': project},
                providers=own | self.shared,
            )
        self.assert_each_reaches_its_own()
        self.assert_settled(*PREFILTER, '--traits', 'off')

    def test_narrowing_to_a_node_keeps_its_owners_other_capacity(self):
        before = self.reach()
        self.heal(*PREFILTER, '--node', 'a1', expect=3)
        expected = before | {self.acme: {self.a1, self.a2} | self.shared}
        self.assertEqual(expected, self.reach())
        self.assertEqual(set(), self.box.node_traits(self.a2))
        self.assertEqual(
            {'unconfined-projects'}, self.codes(*PREFILTER, '--node', self.a1)
        )

    def test_narrowing_to_a_project(self):
        before = self.reach()
        self.heal(*PREFILTER, '--project', 'cray')
        self.assertEqual(before | {self.cray: self.shared}, self.reach())
        self.audit(*PREFILTER, '--project', self.cray, expect=0)

    @base.quick
    def test_a_bad_name_or_column_stops_before_any_write(self):
        with self.proxied() as proxy:
            for flag in (
                '--node',
                '--project',
                '--shared-owner',
                '--adopt',
                '-c',
            ):
                self.assertIn(
                    'nonesuch',
                    self.heal(*PREFILTER, flag, 'nonesuch', expect=1).stderr,
                )
        self.assertEqual([], proxy.writes)


class TestLifeAfterHeal(base.HealedTest):
    @base.quick
    def test_an_owner_changes(self):
        self.give(self.a1, self.bolt)
        self.assert_heals(
            *PREFILTER,
            finding={'foreign-grant', 'node-unreachable', 'trait-stale'},
        )

    def test_an_owner_is_cleared(self):
        self.give(self.a1, None)
        self.assert_heals(
            *PREFILTER, finding={'pool-incomplete', 'stale-member'}
        )

    def test_a_shared_node_gets_an_owner(self):
        self.give(self.spare, self.cray)
        self.assert_heals(*PREFILTER, finding={'node-in-pool'})

    def test_a_lease_starts_and_ends(self):
        self.box.update_node(self.a1, lessee=self.cray)
        self.audit(*PREFILTER, '--lessee', 'ignore', expect=0)
        self.holdings[self.cray].add(self.a1)
        self.assert_heals(*PREFILTER, finding={'node-unreachable'})
        self.holdings[self.acme].remove(self.a1)
        self.assert_heals(
            *PREFILTER, '--lessee', 'exclusive', finding={'foreign-grant'}
        )
        self.box.update_node(self.a1, lessee=None)
        self.give(self.a1, self.acme)
        self.assert_heals(
            *PREFILTER, finding={'foreign-grant', 'stale-aggregate'}
        )

    @base.quick
    def test_a_project_is_created(self):
        self.holdings[self.box.create_project('dune')] = set()
        self.assert_heals(*PREFILTER, finding={'unconfined-projects'})

    def test_a_project_is_deleted(self):
        self.box.delete_project(self.bolt)
        del self.holdings[self.bolt]
        self.assertLessEqual(
            {'unknown-project', 'stale-key', 'stale-aggregate'},
            self.codes(*PREFILTER),
        )
        self.assertIn(
            'Left over: 1 drift', self.heal(*PREFILTER, expect=3).stderr
        )
        self.assert_each_reaches_its_own()
        self.assertNotIn(self.bolt, str(self.box.aggregates()))
        self.give(self.b1, None)
        self.assert_heals(*PREFILTER)

    def test_a_project_loses_its_last_node(self):
        self.give(self.b1, self.acme)
        self.assert_heals(*PREFILTER, finding={'stale-aggregate'})
        self.assertIsNone(self.aggregate(f'tenancy-{self.bolt}'))
        self.assertEqual(1, len(self.box.provider_aggregates(self.b1)))

    def test_a_deleted_nodes_provider_is_left_alone_until_nova_removes_it(
        self,
    ):
        self.box.delete_node(self.b1)
        self.assertEqual({'orphan-provider'}, self.codes(*PREFILTER, expect=0))
        self.assertEqual([], self.heal(*PREFILTER).rows)
        self.box.periodic()
        self.holdings[self.bolt].clear()
        self.assert_heals(*PREFILTER, finding={'stale-aggregate'})

    def test_append_mode_only_adds(self):
        self.give(self.a1, self.bolt)
        heal = self.heal(*PREFILTER, '--mode', 'append', expect=3)
        self.assertEqual({None}, set(heal.column('Old', Result='applied')))
        self.assertEqual({None}, set(heal.column('New', Result='held')))
        reach = self.reach()
        self.assertIn(self.a1, reach[self.acme] & reach[self.bolt])

    def test_a_foreign_instance_after_an_owner_change(self):
        self.box.deploy(self.a1, self.acme)
        self.audit(*PREFILTER, expect=0)
        self.give(self.a1, self.bolt)
        self.heal(*PREFILTER, expect=3)
        [row] = self.audit(*PREFILTER).rows
        self.assertEqual(
            ('foreign-instance', self.a1, self.acme),
            (row['Code'], row['Node'], row['Project']),
        )

    def test_an_occupant_that_ironic_was_not_told_of(self):
        a3 = self.box.enrol('a3', self.acme)
        for node, project in (
            (self.a1, self.acme),
            (self.a2, self.cray),
            (a3, self.acme),
        ):
            self.box.deploy(node, project, record_project=False)
        audit = self.audit(*PREFILTER)
        self.assertEqual(
            [self.cray], audit.column('Project', Code='foreign-instance')
        )

    def test_a_trait_that_an_instance_requires_stays(self):
        trait = base.owner_trait(self.acme)
        self.box.deploy(self.a1, self.acme, traits=[trait])
        self.give(self.a1, self.bolt)
        heal = self.heal(*PREFILTER, expect=3)
        self.assertEqual([trait, trait], heal.column('Item', Result='held'))
        self.assertIn(trait, self.box.node_traits(self.a1))
