"""Commands that the product prints, run in the state that they are for.

``test_enforcement`` follows the ``Next:`` lines from stock Nova on, and
``test_policy`` the advice about settings.
"""

import re
import shlex

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import POOL, SETTINGS

# A command ends with its sentence, or where the next alternative begins.
_COMMAND = re.compile(r'openstack (.+?)(?: ; |\)?\. |$)', re.M)


class TestAdvice(base.FleetTest):
    heal_probes = True

    def build_cloud(self):
        self.build_fleet()
        self.heal()

    def follow(self, advice, which=-1):
        words = shlex.split(_COMMAND.findall(advice)[which])
        if 'with a login to the system' in advice:
            words += '--os-cloud', 'sandbox-system'
        ran = self.start(*words).wait()
        self.assertEqual(0, ran.exit_code, f'{advice}\n{ran}')

    def assert_remedy_ends(self, code, which=-1):
        [remedy] = self.audit(expect=None).column('Remedy', Code=code)
        self.follow(remedy, which)
        self.heal()
        self.assertEqual(set(), self.codes(expect=0))

    def test_an_owner_that_is_a_name(self):
        self.box.update_node(self.a1, owner='acme')
        self.assert_remedy_ends('unknown-project')
        self.assert_each_reaches_its_own()

    def test_a_lease_in_doubt(self):
        self.box.update_node(self.a1, lessee=self.cray)
        self.box.mark_lessee_automatic(self.a1)
        self.assert_remedy_ends('lease-in-doubt')

    def test_a_stranger_that_is_meant_to_have_the_node(self):
        self.box.deploy(self.a1, self.cray, record_project=False)
        self.assert_remedy_ends('foreign-instance')
        self.box.undeploy(self.a1)
        self.box.periodic()
        self.holdings[self.cray].add(self.a1)
        self.assert_each_reaches_its_own()

    def test_a_copied_marker(self):
        self.box.create_aggregate('copy', self.aggregate(POOL)['metadata'])
        self.assert_remedy_ends('duplicate-marker')

    def test_a_pinned_node_that_is_for_everyone(self):
        self.pin_the_spare()
        self.assert_remedy_ends('pinned-in-pool', which=0)
        self.assert_each_reaches_its_own()

    def test_a_pinned_node_that_is_private(self):
        self.pin_the_spare()
        self.assert_remedy_ends('pinned-in-pool')
        self.expect_with(self.spare, self.cray)
        self.assert_each_reaches_its_own()

    def pin_the_spare(self):
        box = self.box
        made = box.create_aggregate('x', {'filter_tenant_id': self.cray})
        its = box.provider_aggregates(self.spare) | {made['uuid']}
        box.set_provider_aggregates(self.spare, its)

    def test_a_setting_with_no_effect(self):
        self.tenancy('settings', 'set', '--unowned-nodes', 'closed', expect=0)
        self.assert_remedy_ends('setting-unenforced')

    def test_damaged_settings(self):
        for key in 'osc_tenancy:lessee', 'osc_tenancy:probe':
            self.set_metadata(SETTINGS, **{key: 'nonsense'})
            self.follow(self.audit(expect=1).stderr)
            self.audit(expect=0)

    def test_no_probe_yet(self):
        self.set_metadata(SETTINGS, **{'osc_tenancy:probe': None})
        self.follow(self.audit().stderr)
        self.audit(expect=0)

    def test_the_preview_that_audit_offers(self):
        self.give(self.a1, self.cray)
        offered = _COMMAND.findall(self.audit('--node', 'a1').stderr)[-1]
        words = shlex.split(offered)
        self.assertIn('planned', self.start(*words).wait().stdout)
        self.follow(f'openstack {offered.removesuffix("--dry-run")}')
        self.assert_each_reaches_its_own()
