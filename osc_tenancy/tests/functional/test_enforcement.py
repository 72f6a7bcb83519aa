"""What audit and heal make of the probe's record and the stored settings."""

import datetime
import json
import re
import shlex

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER, REQUIRED, SETTINGS


class EnforcementTest(base.FleetTest):
    heal_probes = True

    def heal_counting_probes(self, *flags, expect=0):
        with self.proxied() as proxy:
            ran = self.heal(*flags, expect=expect)
        return ran, sum(r.path.endswith('/projects') for r in proxy.writes)

    def age_the_record(self, days):
        record = json.loads(
            self.aggregate(SETTINGS)['metadata']['osc_tenancy:probe']
        )
        then = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days)
        record['at'] = then.isoformat()
        self.set_metadata(
            SETTINGS, **{'osc_tenancy:probe': json.dumps(record)}
        )

    def settings(self, *argv, expect=0):
        return self.tenancy('settings', *argv, expect=expect)


class TestHealProbes(EnforcementTest):
    @base.quick
    def test_once_and_again_when_the_record_is_old(self):
        preview, probes = self.heal_counting_probes('--dry-run', expect=3)
        self.assertEqual(0, probes)
        self.assertIn('--no-probe', preview.stderr)
        self.assertEqual(1, self.heal_counting_probes()[1])
        self.assert_each_reaches_its_own()
        self.assertIn(
            'under prefilter',
            self.tenancy(
                'audit', '--fail-on', 'note', '--ignore-node', 'x'
            ).stderr,
        )

        self.holdings[self.box.create_project('dune')] = set()
        self.age_the_record(6)
        self.assertEqual(0, self.heal_counting_probes()[1])
        self.assert_each_reaches_its_own()
        self.age_the_record(8)
        self.assertEqual({'enforcement-unverified'}, self.codes())
        ran, probes = self.heal_counting_probes()
        self.assertEqual(('', 1), (ran.stderr, probes))
        self.audit(expect=0)

    def test_a_stated_mode_is_taken_as_stated_until_there_is_work(self):
        self.assertIn('as stated, not verified', self.audit(*PREFILTER).stderr)
        self.assertEqual(
            0, self.heal_counting_probes(*PREFILTER, '--no-probe')[1]
        )
        self.assertEqual(0, self.heal_counting_probes(*PREFILTER)[1])
        self.box.create_project('dune')
        ran, probes = self.heal_counting_probes(*PREFILTER)
        self.assertEqual(1, probes)
        self.assertNotIn('not verified', ran.stderr)

    def test_a_wrong_mode_takes_no_ones_vm_hosts(self):
        self.heal(*REQUIRED, expect=3)
        self.assertTrue(all(self.shared <= r for r in self.reach().values()))
        [remedy] = self.audit(*REQUIRED).column(
            'Remedy', Code='enforcement-mismatch'
        )
        self.assertIn(
            'placement_aggregate_required_for_tenants = true', remedy
        )
        # With a snapshot, the same flag only asks what would be.
        self.tenancy('snapshot', 'save', 'cloud.json', expect=0)
        self.assertNotIn(
            'enforcement-mismatch',
            self.codes(*REQUIRED, '--snapshot', 'cloud.json'),
        )
        self.box.configure_scheduler('prefilter-required')
        self.assertEqual(1, self.heal_counting_probes(*REQUIRED)[1])

    def test_a_filter_that_no_probe_sees_is_no_disagreement(self):
        self.box.configure_scheduler('owner-filter')
        ran = self.heal('--scheduler', 'owner-filter')
        self.assertIn('owner-filter as stated, not verified', ran.stderr)
        self.assertEqual({'not-enforced'}, self.codes())


class TestStoredSettings(EnforcementTest):
    @base.quick
    def test_every_run_goes_by_them_and_heal_refuses_a_contradiction(self):
        self.edit_cloud(tenancy={'shared_pool': True})
        self.settings(
            'set',
            '--shared-owner',
            'bolt',
            '--confine',
            'cray',
            '--traits',
            'off',
        )
        self.edit_cloud(tenancy={})
        shown = self.settings('show', '-f', 'json').rows
        self.assertEqual(
            {
                'shared_owner': [self.bolt],
                'confine': [self.cray],
                'traits': 'off',
            },
            {name: value for name, value in shown.items() if value},
        )
        with self.proxied() as proxy:
            refusal = self.heal('--traits', 'on', expect=1).stderr
        self.assertEqual([], proxy.writes)
        self.assertIn(
            'traits is on for this run, but off in the cloud', refusal
        )
        self.assertIn('trait-missing', self.codes('--traits', 'on'))

        self.heal('--confine', self.cray)
        self.assertEqual(set(), self.box.node_traits(self.a1))
        self.assertEqual(set(), self.box.reachable(self.cray))
        self.assertIn(self.b1, self.box.reachable(self.acme))

        self.settings('set', '--confine', 'bolt')
        self.box.delete_project(self.bolt)
        del self.holdings[self.bolt]
        self.shared.add(self.b1)
        self.heal()
        self.assert_each_reaches_its_own()
        self.settings('unset', '--confine', '--traits')
        self.assertEqual({'trait-missing'}, self.codes())

    def test_a_list_longer_than_one_value_can_be(self):
        projects = [self.box.create_project(f'p{n}') for n in range(9)]
        self.settings('set', *(f'--confine={each}' for each in projects))
        self.assertEqual(
            sorted(projects),
            self.settings('show', '-f', 'json').rows['confine'],
        )

    def test_a_record_edited_by_hand_or_from_a_newer_release(self):
        self.settings('set', '--lessee', 'both')
        self.set_metadata(
            SETTINGS,
            **{
                'osc_tenancy:lessee': ' Exclusive',
                'osc_tenancy:confine': 'cray, acme',
            },
        )
        self.heal()
        self.assertEqual({self.a1, self.a2}, self.box.reachable(self.acme))

        for key, value in (
            ('osc_tenancy:lesee', 'both'),
            ('osc_tenancy:probe', 'yes'),
        ):
            self.set_metadata(SETTINGS, **{key: value})
            remedy = self.audit(expect=1).stderr.partition('run: openstack ')[
                2
            ]
            self.assertEqual(
                0, self.start(*shlex.split(remedy)).wait().exit_code
            )
            self.audit(expect=0)

        self.set_metadata(SETTINGS, **{'osc_tenancy:version': '3'})
        with self.proxied() as proxy:
            for words in 'audit', 'heal', 'probe', 'settings set --traits on':
                ran = self.tenancy(*words.split(), expect=1)
                self.assertIn('upgrade osc-tenancy', ran.stderr)
        self.assertEqual([], proxy.changes)
        stored = self.aggregate(SETTINGS)['metadata']
        self.assertEqual('3', stored['osc_tenancy:version'])


class TestFromAStockCloud(EnforcementTest):
    def test_the_manuals_page_with_real_boots(self):
        box, page = (
            self.box,
            (base.CHECKOUT / 'doc/source/stock.rst').read_text(),
        )
        steps = iter(
            re.findall(r'\$ openstack tenancy (.*)|(\w+) = true', page)
        )
        nova_conf = {}

        def follow(expect=None, leads_to=''):
            command, option = next(steps)
            if option:
                nova_conf[option] = True
                return box.configure_scheduler(
                    options={'scheduler': nova_conf}
                )
            ran = self.tenancy(*command.split(), '-f', 'json', expect=expect)
            self.assertIn(leads_to, ran.stderr.rpartition('Next')[2], ran)
            return ran

        def lands(project, flavor='metal'):
            server = box.boot(project, flavor)
            provider = (
                box.provider_of(server)
                if server['status'] == 'ACTIVE'
                else None
            )
            box.delete_server(server)
            return provider

        box.configure_scheduler()
        box.update_node(self.spare, owner=self.bolt)
        dune = box.create_project('dune')
        box.create_aggregate('old-rack', {'filter_tenant_id': dune})
        self.assertIsNotNone(lands(self.cray))

        follow(3, 'heal --scheduler prefilter --dry-run')
        follow(3)
        follow(3, 'limit_tenants_to_placement_aggregate = true')
        audit = follow(3)
        self.assertEqual(
            ['not-enforced', 'dormant-aggregate'], audit.column('Code')
        )
        self.assertEqual(
            [dune], audit.column('Project', Code='dormant-aggregate')
        )
        self.assertEqual({'not-enforced', 'dormant-aggregate'}, self.codes())
        self.set_metadata('old-rack', filter_tenant_id=None)
        self.heal(*PREFILTER, expect=3)

        follow()
        follow(0, 'audit')
        follow(0)
        self.assertIsNone(lands(self.cray))
        self.assertIn(lands(self.acme), (self.a1, self.a2))
        self.assertEqual(box.vm_provider, lands(dune, 'vm'))

        follow()
        self.assertEqual(['prefilter-required'], follow(0).rows['modes'])
        self.assertIsNone(next(steps, None))
        late = box.create_project('late')
        self.assertIsNone(lands(late))
        self.heal()
        self.assertEqual(
            (None, box.vm_provider), (lands(late), lands(late, 'vm'))
        )
        self.audit(expect=0)
