"""Explain, review, undo, snapshots and ignore rules."""

import json
import signal

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import POOL, PREFILTER


class TestExplain(base.HealedTest):
    def show(self, kind, subject, *flags):
        return self.tenancy(
            kind, 'show', subject, '-f', 'json', *PREFILTER, *flags, expect=0
        ).rows

    @base.quick
    def test_list_counts_what_the_scheduler_allows(self):
        self.give(self.a1, self.bolt)
        self.box.update_node(self.a2, lessee=self.cray)
        self.holdings[self.cray].add(self.a2)
        rows = self.tenancy('list', '-f', 'json', *PREFILTER, expect=0).rows
        expected = {}
        for project, reach in self.reach().items():
            own = self.holdings[project]
            expected[project] = (
                len(reach) - 1,
                len(reach - own - self.shared),
                len(own - reach),
            )
        self.assertEqual(
            expected,
            {
                r['ID']: (
                    r['Reachable'],
                    r['Wrongly Reachable'],
                    r['Locked Out'],
                )
                for r in rows
            },
        )
        self.assertEqual(
            [(1, 0), (0, 0), (2, 0), (0, 1)],
            [(r['Owned'], r['Leased']) for r in rows],
        )

    @base.quick
    def test_why_they_got_my_node_and_why_no_valid_host(self):
        self.box.deploy(self.a1, self.acme)
        self.give(self.a1, self.bolt)
        node = self.show('node', 'a1')
        self.assertEqual(
            [
                {
                    'projects': [{'id': self.acme, 'name': 'acme'}],
                    'reason': "through acme's aggregate, key filter_tenant_id",
                },
                {
                    'projects': [{'id': self.bolt, 'name': 'bolt'}],
                    'reason': "not in any of the project's aggregates",
                },
            ],
            node['reachable_by'] + node['locked_out'],
        )
        self.assertEqual(self.acme, node['occupant']['project'])
        self.assertEqual('foreign-instance', node['findings'][0]['Code'])
        for project, field in (
            ('bolt', 'locked_out'),
            (self.acme, 'wrongly_reachable'),
        ):
            [why] = self.show('project', project)[field]
            self.assertEqual([{'id': self.a1, 'name': 'a1'}], why['providers'])

    def test_a_vm_host_and_an_unknown_node(self):
        [way] = self.show('node', 'vm-1')['reachable_by']
        self.assertEqual('through the shared pool', way['reason'])
        for name in 'nonesuch', '../x', 'detail', '..':
            ran = self.tenancy('node', 'show', name, expect=1)
            self.assertIn('No node has the name or ID', ran.stderr)

    def test_node_show_lists_neither_nodes_nor_providers(self):
        with self.proxied() as proxy:
            self.show('node', self.a1)
        self.assertEqual(
            [],
            [
                r.path
                for r in proxy.requests
                if 'limit=1000' in r.path and 'nodes' in r.path
            ],
        )
        self.assertNotIn(
            '/resource_providers', [r.path for r in proxy.requests]
        )

    @base.quick
    def test_a_snapshot_gives_the_same_answers_without_a_cloud(self):
        self.give(self.a1, self.bolt)
        self.box.create_aggregate('rack', {'bmc_password': 'hunter2'})
        self.tenancy('snapshot', 'save', 'cloud.json', expect=0)
        self.assertNotRegex(
            (self.home / 'cloud.json').read_text(), 'hunter2|gAAAA'
        )
        commands = [
            (*words.split(), '-f', 'json', '--scheduler', mode)
            for words in (
                'audit',
                'list',
                'node show a1',
                'project show acme',
                'heal --dry-run',
            )
            for mode in ('prefilter', 'host-filter')
        ]
        live = [self.tenancy(*command) for command in commands]
        self.cloud_env = {}
        for command, ran in zip(commands, live, strict=True):
            offline = self.tenancy(
                *command, '--snapshot', 'cloud.json', expect=ran.exit_code
            )
            self.assertEqual(ran.rows, offline.rows)


class TestSavedPlans(base.FleetTest):
    def save(self, expect=3):
        return self.heal(
            *PREFILTER, '--dry-run', '--save-plan', 'plan.json', expect=expect
        )

    @base.quick
    def test_a_plan_applies_once(self):
        preview = self.save()
        self.assertEqual(
            preview.column('Change'),
            self.heal('--plan', 'plan.json').column('Change'),
        )
        self.assert_each_reaches_its_own()
        self.assertEqual([], self.heal('--plan', 'plan.json', *PREFILTER).rows)
        self.assertIn(
            'other settings',
            self.heal(
                '--plan', 'plan.json', '--traits', 'off', expect=1
            ).stderr,
        )

    def test_an_empty_plan_applies_nothing_to_new_drift(self):
        self.heal(*PREFILTER)
        self.save(expect=0)
        self.box.update_node(self.a1, owner=self.bolt)
        self.assertEqual(
            {'held'},
            set(self.heal('--plan', 'plan.json', expect=3).column('Result')),
        )

    def test_a_changed_entitlement_is_held(self):
        self.save()
        self.box.update_node(self.a1, owner=self.bolt)
        heal = self.heal('--plan', 'plan.json', expect=3)
        self.assertEqual({'held'}, set(heal.column('Result', Node=self.a1)))
        self.assertIn(
            "the node's entitlement has changed since the plan was made",
            heal.column('Reason'),
        )
        self.assertEqual(
            {self.a2} | self.shared, self.box.reachable(self.acme)
        )

    def test_a_changed_old_value_is_held(self):
        self.heal(*PREFILTER)
        self.set_metadata(POOL, filter_tenant_id9='one')
        self.save()
        self.set_metadata(POOL, filter_tenant_id9='two')
        reasons = self.heal('--plan', 'plan.json', expect=3).column('Reason')
        self.assertEqual(
            ['the old value has changed since the plan was made'], reasons
        )

    def test_capacity_that_came_since_is_not_taken(self):
        self.save()
        late = self.box.enrol('late')
        self.box.periodic()
        self.heal('--plan', 'plan.json', expect=3)
        self.assertTrue(all(late in reach for reach in self.reach().values()))

    def test_another_clouds_plan_is_refused(self):
        self.save()
        path = self.home / 'plan.json'
        path.write_text(
            json.dumps(json.loads(path.read_text()) | {'cloud': 'x/RegionOne'})
        )
        self.assertIn(
            'another cloud', self.heal('--plan', path, expect=1).stderr
        )
        self.assertEqual([], self.aggregates())


class TestUndo(base.FleetTest):
    is_impatient = True

    def undo(self, journal='j', *flags, expect=0):
        return self.tenancy(
            'undo', journal, '-f', 'json', *flags, expect=expect
        )

    @base.quick
    def test_a_first_heal_from_the_default_journal(self):
        before = self.state()
        [journal] = [
            line.removeprefix('Journal: ')
            for line in self.heal(*PREFILTER).stderr.splitlines()
            if line.startswith('Journal: ')
        ]
        self.assertTrue(journal.startswith(str(self.home / 'state')), journal)
        healed = self.state()
        self.undo(journal, '--dry-run', expect=3)
        self.assertEqual(healed, self.state())
        self.undo(journal, '--journal', 'redo')
        self.assertEqual(before, self.state())
        self.assertEqual([], self.undo(journal).rows)
        self.undo('redo')
        self.assertEqual(healed, self.state())

    def test_a_deleted_aggregate_comes_back(self):
        self.heal(*PREFILTER)
        self.box.update_node(self.b1, owner=self.acme)
        before, reach = self.state(), self.reach()
        self.heal(*PREFILTER, '--journal', 'j')
        self.undo()
        self.assertEqual((before, reach), (self.state(), self.reach()))

    def test_it_reads_back_only_what_it_touched(self):
        # In a smaller cloud, a listing is the quicker way to read back.
        for n in range(60):
            self.box.placement.post(
                '/resource_providers', json={'name': f'other-{n}'}
            )
        self.heal(*PREFILTER)
        self.box.update_node(self.a2, owner=self.bolt)
        self.heal(*PREFILTER, '--journal', 'j')
        with self.proxied() as proxy:
            self.undo()
        after = proxy.work[proxy.work.index(proxy.changes[-1]) + 1 :]
        self.assertEqual(
            [f'/v1/nodes/{self.a2}'],
            [r.path.split('?')[0] for r in after if r.service == 'baremetal'],
        )
        self.assertNotIn('/resource_providers', [r.path for r in after])

    def test_later_changes_by_others_stay(self):
        self.heal(*PREFILTER, '--journal', 'j')
        dune = self.box.create_project('dune')
        self.box.update_node(self.a2, owner=self.cray)
        self.heal(*PREFILTER)
        self.box.ironic.put(f'/v1/nodes/{self.a1}/traits/CUSTOM_GPU')
        self.undo(expect=3)
        self.assertEqual({'CUSTOM_GPU'}, self.box.node_traits(self.a1))
        self.assertEqual(self.shared, self.box.reachable(dune))
        self.assertEqual(
            self.shared | {self.a2}, self.box.reachable(self.cray)
        )

    def test_a_node_that_has_changed_hands_is_not_given_back(self):
        self.heal(*PREFILTER)
        for owner, journal in (self.bolt, 'j'), (self.cray, 'later'):
            self.box.update_node(self.a1, owner=owner)
            self.heal(*PREFILTER, '--journal', journal)
        before = self.state()
        self.assertEqual({'held'}, set(self.undo(expect=3).column('Result')))
        self.assertEqual(before, self.state())

    def test_a_killed_run(self):
        before = self.state()

        def kill_at_the_second_key(request):
            if sum(r.path.endswith('/action') for r in proxy.requests) == 2:
                running.process.kill()

        with self.proxied(kill_at_the_second_key) as proxy:
            running = self.start(
                'tenancy',
                'heal',
                *PREFILTER,
                '--journal',
                'j',
                '--concurrency',
                '1',
            )
            self.assertEqual(-signal.SIGKILL, running.wait().exit_code)
        self.assertNotEqual(before, self.state())
        self.undo()
        self.assertEqual(before, self.state())

    def test_a_journal_is_never_overwritten(self):
        (self.home / 'j').write_text('precious')
        self.assertIn(
            'File exists',
            self.heal(*PREFILTER, '--journal', 'j', expect=1).stderr,
        )
        self.assertEqual(
            ('precious', []),
            ((self.home / 'j').read_text(), self.aggregates()),
        )


class TestIgnoring(base.HealedTest):
    def test_each_kind_of_rule_hides_and_spares_until_it_is_removed(self):
        self.box.create_aggregate(
            'rack', {'filter_tenant_id': self.bolt}, providers=[self.a1]
        )
        self.set_metadata(POOL, **{f'filter_tenant_id_{self.bolt}': None})
        for rule in (
            ('--ignore-code', 'foreign-grant'),
            ('--ignore-node', 'a1'),
            ('--ignore-project', 'acme'),
            ('--ignore-project', self.bolt),
            ('--ignore-aggregate', 'rack'),
        ):
            self.assertIn(
                '(1 ignored)',
                self.audit(
                    *PREFILTER, *rule, '--ignore-node', 'x', expect=0
                ).stderr,
            )
            self.assertEqual([], self.heal(*PREFILTER, *rule).rows)
        self.assertEqual({'foreign-grant'}, self.codes(*PREFILTER))

    def test_a_host_kept_out_of_the_pool_does_not_block_new_projects(self):
        self.box.set_provider_aggregates(self.box.vm_provider, [])
        dune = self.box.create_project('dune')
        self.heal(*PREFILTER, '--ignore-node', 'vm-1')
        self.assertEqual({self.spare}, self.box.reachable(dune))

    def test_the_block_is_read_and_flags_win(self):
        self.box.ironic.delete(f'/v1/nodes/{self.a1}/traits')
        self.edit_cloud(
            tenancy={
                'scheduler': 'prefilter',
                'traits': False,
                'ignore-node': ['b1'],
            }
        )
        self.assertEqual({'ignore-unused'}, self.codes(expect=0))
        self.assertEqual(
            {'trait-missing', 'ignore-unused'}, self.codes('--traits', 'on')
        )
        self.audit('--traits', 'on', '--ignore-node', 'a1', expect=0)
        self.edit_cloud(tenancy={'schedular': 'prefilter'})
        self.assertIn('Did you mean scheduler?', self.audit(expect=1).stderr)
