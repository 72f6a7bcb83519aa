"""What audit and heal make of the probe's record and the stored settings."""

import datetime
import re
import shlex

from osc_tenancy.tests import manual
from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import (
    FILTER_FIRST,
    PREFILTER,
    REQUIRED,
    SETTINGS,
)


class EnforcementTest(base.FleetTest):
    heal_probes = True

    def heal_counting_probes(self, *flags, expect=0):
        with self.proxied() as proxy:
            ran = self.heal(*flags, expect=expect)
        return ran, sum(r.path.endswith('/projects') for r in proxy.writes)

    def age_the_record(self, **ago):
        """Move all that is recorded into the past."""

        def earlier(found):
            moment = datetime.datetime.fromisoformat(found[0])
            return f'{moment - datetime.timedelta(**ago):%FT%TZ}'

        self.set_metadata(
            SETTINGS,
            **{
                key: re.sub(r'\d{4}-[\dT:-]+Z', earlier, value)
                for key, value in self.aggregate(SETTINGS)['metadata'].items()
            },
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
        self.age_the_record(hours=23)
        self.assertEqual(0, self.heal_counting_probes()[1])
        self.assert_each_reaches_its_own()
        self.age_the_record(hours=25)
        self.assertEqual({'enforcement-unverified'}, self.codes())
        ran, probes = self.heal_counting_probes()
        self.assertEqual(('', 1), (ran.stderr, probes))
        self.audit(expect=0)

    def test_a_stated_mode_is_trusted_only_with_no_record_or_no_checks(self):
        self.assertIn('as stated, not verified', self.audit(*PREFILTER).stderr)
        self.assertEqual(
            0, self.heal_counting_probes(*PREFILTER, '--no-probe')[1]
        )
        self.audit(*PREFILTER, expect=0)
        self.assertEqual(1, self.heal_counting_probes(*PREFILTER)[1])
        self.settings('set', *PREFILTER)
        self.age_the_record(days=400)
        self.assertEqual({'enforcement-unverified'}, self.codes())
        self.settings('set', '--no-probe')
        self.audit(expect=0)
        self.assertEqual(0, self.heal_counting_probes()[1])
        self.assertEqual(1, self.heal_counting_probes('--probe')[1])

    def test_a_first_audit_says_to_probe_and_only_what_is_certain(self):
        self.box.deploy(self.a1, self.bolt)
        ran = self.audit('--traits', 'off')
        self.assertEqual(
            ['enforcement-unverified', 'foreign-instance'], ran.column('Code')
        )
        self.assertRegex(ran.stderr, 'Next: openstack tenancy probe')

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
        self.age_the_record(hours=1)
        self.assertEqual(1, self.heal_counting_probes(*REQUIRED)[1])

    def test_a_filter_that_no_probe_hears_must_be_listed_first(self):
        stated = '--scheduler', 'owner-filter'
        self.box.configure_scheduler('owner-filter')
        self.assertIn(
            'NodeOwnerFilter first', self.heal(*stated, expect=3).stderr
        )
        self.assertEqual({'enforcement-unverified'}, self.codes(*stated))
        self.audit(*stated, '--no-probe', expect=0)
        self.assertEqual({'not-enforced'}, self.codes())
        self.box.configure_scheduler('owner-filter', options=FILTER_FIRST)
        self.heal(*stated)


class TestARevertedNovaConf(EnforcementTest):
    def assert_is_noticed(self, mode, line, options=None):
        self.box.configure_scheduler(mode, options=options)
        self.heal('--shared-pool')
        self.age_the_record(minutes=61)
        with self.proxied() as proxy:
            self.assertEqual('', self.heal().stderr)
        asked = [f'{r.method} {r.path}' for r in proxy.writes]
        self.assertEqual(1, asked.count('POST /v2.1/servers'))
        self.assertEqual([], [each for each in asked if '/v3/' in each])

        self.box.configure_scheduler()
        self.assertIn(self.a1, self.box.reachable(self.cray))
        self.age_the_record(minutes=61)
        ran = self.heal('--metrics-file', 'm.prom', expect=3)
        self.assertIn(line, ran.stderr.rpartition('Next')[2])
        metrics = (self.home / 'm.prom').read_text()
        self.assertEqual(
            ['0.0'] * 4,
            re.findall(r'^osc_tenancy_enforced{.*} (.*)', metrics, re.M),
        )
        self.assertEqual(
            {'not-enforced', 'enforcement-weakened'}, self.codes()
        )
        self.assertEqual(0, self.heal_counting_probes(expect=3)[1])

        self.box.configure_scheduler(mode, options=options)
        self.heal()
        self.assert_each_reaches_its_own()

    @base.quick
    def test_the_prefilter(self):
        line = 'limit_tenants_to_placement_aggregate = true'
        self.assert_is_noticed('prefilter', line)

    def test_the_owner_filter(self):
        line = 'put NodeOwnerFilter first'
        self.assert_is_noticed('owner-filter', line, FILTER_FIRST)

    def test_a_stranger_who_lands_has_it_checked_at_once(self):
        self.heal()
        self.age_the_record(minutes=1)
        self.box.configure_scheduler()
        self.box.deploy(self.a1, self.cray)
        self.assertIn('enforcement-unverified', self.codes(*PREFILTER))
        self.assertIn('not-enforced', self.heal(expect=3).stderr)

    def test_a_weaker_mode_must_be_accepted(self):
        self.box.configure_scheduler('prefilter-required')
        self.heal('--shared-pool')
        self.box.configure_scheduler('prefilter')
        for _ in range(2):
            ran = self.tenancy('probe', expect=3)
        self.assertIn('placement_aggregate_required_for_tenants', ran.stderr)
        self.heal(expect=3)
        self.assertEqual({'enforcement-weakened'}, self.codes(*PREFILTER))
        self.settings('set', *PREFILTER)
        self.heal()
        self.tenancy('probe', expect=0)

    def test_a_stored_filter_does_not_outrank_the_probe(self):
        self.box.configure_scheduler('owner-filter', options=FILTER_FIRST)
        self.settings('set', '--scheduler', 'owner-filter')
        self.heal()
        self.box.configure_scheduler()
        self.assertIn('nothing', self.tenancy('probe', expect=3).stdout)
        self.assertIn('enforcement-weakened', self.codes())
        self.heal(expect=3)

    def test_a_login_with_no_quota_left_probes_in_full(self):
        self.heal()
        self.box.nova.put(
            f'/os-quota-sets/{self.box.admin_project}',
            json={'quota_set': {'instances': 0}},
        )
        self.age_the_record(minutes=61)
        ran, probes = self.heal_counting_probes()
        self.assertEqual(1, probes)
        self.assertIn('needs quota for one more server', ran.stderr)
        with self.proxied() as proxy:
            self.heal()
        self.assertEqual([], proxy.writes)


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
            {
                k: shown[k]
                for k, by in shown['sources'].items()
                if by == 'stored'
            },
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

        self.set_metadata(SETTINGS, **{'osc_tenancy:version': '4'})
        with self.proxied() as proxy:
            for words in 'audit', 'heal', 'probe', 'settings set --traits on':
                ran = self.tenancy(*words.split(), expect=1)
                self.assertIn('upgrade osc-tenancy', ran.stderr)
        self.assertEqual([], proxy.changes)
        stored = self.aggregate(SETTINGS)['metadata']
        self.assertEqual('4', stored['osc_tenancy:version'])


class TestFromAStockCloud(EnforcementTest):
    def test_the_manuals_page_with_real_boots(self):
        box, sections = self.box, manual.sections()
        page = (
            sections['quickstart: Prepare']
            + sections['quickstart: Turn the pre-filter on']
            + sections['quickstart: Close the last window']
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
        box.create_project('enroller')
        dune = box.create_project('dune')
        box.create_aggregate('old-rack', {'filter_tenant_id': dune})
        self.assertIsNotNone(lands(self.cray))

        follow(3, 'heal --scheduler prefilter --dry-run')
        follow(0)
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
