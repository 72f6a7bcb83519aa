"""Ordinary writes that could do harm, judged by the real scheduler."""

import datetime
import json
import uuid

from osc_tenancy.cloud.writer import Writer
from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import NO_TRAITS, POOL, PREFILTER
from tools.sandbox import Fault

QUICKLY = *PREFILTER, *NO_TRAITS


class GateTest(base.FleetTest):
    def undo(self, journal, expect):
        return self.tenancy('undo', '-f', 'json', journal, expect=expect)


class TestHeal(GateTest):
    def test_grants_and_reservations_come_and_go(self):
        self.heal(*QUICKLY)
        self.box.create_aggregate('rack', {'filter_tenant_id': self.cray})
        self.box.create_aggregate(
            'lease',
            {
                'reservation': str(uuid.uuid4()),
                'blazar:owner': self.cray,
                'filter_tenant_id': self.cray,
            },
        )
        # A reservation does not confine even a project that was never pooled.
        dune = self.box.create_project('dune')
        self.holdings[dune] = set()
        self.box.create_aggregate(
            'first-lease', {'blazar:owner': dune, 'filter_tenant_id': dune}
        )
        self.assertEqual([dune], self.heal(*QUICKLY).column('Project'))
        self.assert_each_reaches_its_own()
        for name in 'rack', 'lease', 'first-lease':
            self.box.nova.delete(
                f'/os-aggregates/{self.aggregate(name)["id"]}'
            )
        self.assert_each_reaches_its_own()

    def test_no_narrowing_takes_a_node_from_its_new_owner(self):
        self.heal(*QUICKLY)
        self.give(self.spare, self.acme)
        self.heal(*QUICKLY, '--dry-run', '--save-plan', 'plan', expect=3)
        self.give(self.spare, self.bolt)
        for flags in (
            ('--plan', 'plan'),
            (*QUICKLY, '--ignore-aggregate', f'tenancy-{self.bolt}'),
            (*QUICKLY, '--project', 'acme'),
        ):
            ran = self.heal(*flags, expect=None)
            self.assertIn(ran.exit_code, (0, 3), ran)
            self.assertIn(self.spare, self.box.reachable(self.bolt), ran)
        self.heal(*QUICKLY)
        self.assert_each_reaches_its_own()

    def test_a_copied_marker_stops_writes_to_both_aggregates(self):
        self.box.create_aggregate('older', {'ssd': 'true'})
        self.heal(*QUICKLY)
        self.set_metadata('older', osc_tenancy='pool')
        before = self.state()
        self.assertIn('duplicate-marker', self.codes(*QUICKLY))
        self.heal(*QUICKLY, expect=3)
        self.assertEqual(before, self.state())
        self.assert_each_reaches_its_own()

    def test_adoption_keeps_a_key_that_a_flavor_can_match(self):
        both, box = f'{self.acme},{self.bolt}', self.box
        box.create_aggregate('vms', {'filter_tenant_id': both}, [box.vm_host])
        box.create_aggregate('hostless', {'filter_tenant_id': both})
        audit = self.audit(*QUICKLY)
        for name, goes in ('vms', False), ('hostless', True):
            [advice] = audit.column(
                'Remedy', Code='inert-value', **{'Aggregate Name': name}
            )
            self.assertIn('--adopt', advice)
            self.assertEqual(goes, 'remove filter_tenant_id' in advice, advice)
        adopting = '--adopt', 'vms', '--adopt', 'hostless'
        self.heal(*QUICKLY, *adopting, '--shared-aggregate', 'vms')
        kept = self.aggregate('vms')
        self.assertEqual(both, kept['metadata']['filter_tenant_id'])
        self.assertEqual([box.vm_host], kept['hosts'])
        self.assertEqual(
            {self.acme, self.bolt, 'adopted'},
            set(self.aggregate('hostless')['metadata'].values()),
        )
        self.assert_each_reaches_its_own()


class TestLimit(GateTest):
    def test_a_doubted_release_keeps_no_new_project_unconfined(self):
        self.heal(*base.PREFILTER)
        private = self.a1, self.a2, self.b1
        for node in private:
            self.box.update_node(node, owner=None)
        self.holdings[self.box.create_project('dune')] = set()
        heal = self.heal(*base.PREFILTER, expect=3)
        self.assertEqual(
            {*private}, {*heal.column('Node', Result='held')} - {None}
        )
        self.assert_each_reaches_its_own()

    def test_it_holds_what_it_counts_and_nothing_else(self):
        self.insert_nodes(20)
        private = [self.a1, self.a2, self.b1]
        unowned = sorted(self.shared - {self.box.vm_provider})
        self.give_all(unowned[:7], self.acme)
        self.heal(*QUICKLY)
        healed = self.reach()

        self.give_all(private + unowned[:7], None)
        self.assert_held('10 of 10 private nodes', healed)

        # To take private nodes out of the pool only closes leaks.
        self.give_all([self.a1, self.a2, *unowned[:19]], self.acme)
        self.give_all([self.b1], self.bolt)
        self.heal(*QUICKLY)
        self.assert_each_reaches_its_own()

        healed = self.reach()
        self.give_all(unowned[:10], self.bolt)
        dune = self.box.create_project('dune')
        self.holdings[dune] = set()
        self.assert_held('10 of 24 nodes', healed | {dune: self.shared})
        self.heal(*QUICKLY, '--max-revoke', '42')
        self.assert_each_reaches_its_own()

    def test_keystone_loses_its_projects(self):
        lost = {uuid.uuid4().hex: f'lost-{number}' for number in range(40)}
        self.heal(*QUICKLY)
        self.set_metadata(POOL, **{f'filter_tenant_id_{p}': p for p in lost})
        self.holdings[min(lost)] = set()
        self.assert_held("40 of the pool's 44 projects", self.reach())
        self.assert_each_reaches_its_own()
        self.assertLessEqual(
            set(lost), set(self.aggregate(POOL)['metadata'].values())
        )

    def assert_held(self, why, reach):
        reasons = self.heal(*QUICKLY, expect=3).column('Reason', Result='held')
        self.assertIn(why, ' '.join(reasons))
        self.assertEqual(reach, self.reach())

    def insert_nodes(self, count):
        template = self.box.db.first_row('ironic', 'nodes')
        del template['id'], template['name'], template['owner']
        uuids = [str(uuid.uuid4()) for _ in range(count)]
        self.box.db.insert(
            'ironic', 'nodes', (template | {'uuid': each} for each in uuids)
        )
        self.box.periodic()
        self.shared.update(uuids)

    def give_all(self, nodes, project):
        for node in nodes:
            self.box.db.execute(
                'ironic',
                'UPDATE nodes SET owner = ? WHERE uuid = ?',
                project,
                node,
            )
            self.expect_with(node, project)


class TestUndo(GateTest):
    def test_a_first_heal_once_an_aggregate_is_required(self):
        self.heal_probes = True
        self.heal('--journal', 'j')
        self.box.configure_scheduler('prefilter-required')
        undo = self.tenancy('undo', 'j', '-f', 'json', expect=3)
        self.assertIn('would lose', str(undo.column('Reason', Result='held')))
        self.assert_each_reaches_its_own()

    def test_a_renamed_pool_and_a_refusal_that_took_effect(self):
        before, reach = self.state(), self.reach()

        def refuse_a_trait(request):
            at_a1 = request.is_write and f'/nodes/{self.a1}/' in request.path
            return Fault.FALSE_REFUSAL if at_a1 else None

        with self.proxied(refuse_a_trait):
            self.heal(*PREFILTER, '--journal', 'j', expect=1)
        self.assertEqual(
            {base.owner_trait(self.acme)}, self.box.node_traits(self.a1)
        )
        self.assert_each_reaches_its_own()
        self.box.nova.put(
            f'/os-aggregates/{self.aggregate(POOL)["id"]}',
            json={'aggregate': {'name': 'everyone'}},
        )
        self.undo('j', expect=0)
        self.assertEqual((before, reach), (self.state(), self.reach()))

    def test_later_heals_keep_their_effect(self):
        box = self.box
        self.heal(*QUICKLY)
        self.set_metadata(f'tenancy-{self.acme}', filter_tenant_id2=self.cray)
        self.heal(*QUICKLY, '--journal', 'stray-key')
        self.give(self.spare, self.cray)
        self.heal(*QUICKLY, '--journal', 'first-node')
        a3, c2 = box.enrol('a3', self.acme), box.enrol('c2', self.cray)
        box.periodic()
        self.holdings[self.acme].add(a3)
        self.holdings[self.cray].add(c2)
        self.heal(*QUICKLY)

        [reason] = self.undo('stray-key', 3).column('Reason', Result='held')
        self.assertRegex(reason, '^cray .* would reach a3 ')
        self.assert_each_reaches_its_own()
        self.undo('first-node', expect=3)
        self.assertLessEqual({self.spare, c2}, box.reachable(self.cray))
        self.assertNotIn(c2, box.reachable(self.bolt))

    def test_what_was_written_before_a_bug_is_reported(self):
        before = self.state()
        ran = self.start(
            *('tenancy', 'heal', '-f', 'json', *QUICKLY, '--journal', 'j'),
            before=break_writes_to_placement,
        ).wait()
        self.assertEqual(1, ran.exit_code, ran)
        self.assertIn('ZeroDivisionError', ran.stderr)
        self.assertCountEqual(
            [POOL, f'tenancy-{self.acme}', f'tenancy-{self.bolt}'],
            ran.column('Target', Kind='aggregate', Result='applied'),
        )
        self.assertEqual(3, len(self.aggregates()))
        self.undo('j', expect=0)
        self.assertEqual(before, self.state())

    def test_a_journal_of_format_1(self):
        box, before = self.box, self.state()
        self.heal(*QUICKLY)
        self.write_first_heal_in_format_1('old')
        a3 = box.enrol('a3', self.acme)
        box.periodic()
        self.heal(*QUICKLY)

        self.undo('old', expect=3)
        self.assertEqual(
            [self.acme], [p for p, its in self.reach().items() if a3 in its]
        )
        for project, reach in self.reach().items():
            self.assertLessEqual(self.holdings[project] | self.shared, reach)

        box.delete_node(a3)
        box.periodic()
        self.undo('old', expect=0)
        self.assertEqual(before, self.state())

    def write_first_heal_in_format_1(self, name):
        """Record the cloud's aggregates as a run of an hour ago."""
        then = datetime.datetime.now(datetime.UTC) - datetime.timedelta(
            0, 3600
        )
        self.box.db.execute(
            'ironic',
            'UPDATE nodes SET created_at = ?, updated_at = NULL',
            f'{then:%Y-%m-%d %H:%M:%S}',
        )
        owners = {n: p for p, own in self.holdings.items() for n in own}
        found, providers, _ = self.state()
        created = [
            {'stage': 'create', 'kind': 'aggregate', 'target': aggregate}
            | {'new': 'present', 'gives': [f'made:{aggregate}']}
            for aggregate in found
        ]
        filled = [
            {'stage': 'fill', 'kind': 'member', 'target': provider}
            | {'item': aggregate, 'new': 'present'}
            | {'node': None if provider == self.box.vm_provider else provider}
            | {'project': owners.get(provider), 'needs': [f'made:{aggregate}']}
            | {'claimants': [owners[provider]] if provider in owners else []}
            for provider, (member_of, _) in providers.items()
            for aggregate in member_of
        ]
        keyed = [
            {'stage': 'key', 'kind': 'key', 'target': aggregate, 'item': key}
            | {'new': value, 'needs': [f'made:{aggregate}']}
            | {'project': value if value in self.holdings else None}
            for aggregate, (metadata, _) in found.items()
            for key, value in metadata.items()
        ]
        [recent] = self.home.glob('state/**/*.jsonl')
        opening = {
            'format': 'osc-tenancy journal',
            'version': 1,
            'state': 'ended',
            'cloud': json.loads(recent.read_text().split('\n')[0])['cloud'],
            'started_at': then.isoformat(timespec='seconds'),
            'request_id': f'req-{uuid.uuid4()}',
            'rules': {'lessee': 'both', 'unowned_open': True},
        }
        writes = [{'writing': [each]} for each in created + filled + keyed]
        (self.home / name).write_text(
            '\n'.join(map(json.dumps, [opening, *writes, {'end': True}]))
        )


def break_writes_to_placement():
    write = Writer.write

    def broken(self, batch, announce):
        if batch[0].kind == 'member':
            raise ZeroDivisionError('a bug')
        write(self, batch, announce)

    Writer.write = broken
