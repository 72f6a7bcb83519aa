"""Each command of the README and the manual, run where it is offered.

A unit test requires that every section with a command is named in this folder.
"""

import csv
import importlib.metadata
import io
import os
import re
import subprocess

from osc_tenancy.tests import manual
from osc_tenancy.tests.functional import base
from tools.sandbox import config


class ManualTest(base.FleetTest):
    heal_probes = True

    def setUp(self):
        super().setUp()
        self.variables = {'ACME_ID': self.acme}
        (self.home / 'etc').symlink_to(base.CHECKOUT / 'etc')

    def name_the_nodes(self):
        names = {
            self.a1: 'rack1-u12',
            self.a2: 'rack1-u13',
            self.spare: 'rack2-u1',
        }
        for node, name in names.items():
            self.box.update_node(node, name=name)

    def follow(self, section, *exit_codes, only=slice(None)):
        """Run a section's commands, which must give these exit codes."""
        lines = manual.commands(section)[only]
        return [
            self.run_line(line, code)
            for line, code in zip(lines, exit_codes, strict=True)
        ]

    def run_line(self, line, expect):
        # Have a real shell do the quoting and the variables.
        words = subprocess.check_output(
            ['sh', '-uc', f'printf "%s\\0" {line}'],
            env=os.environ | self.variables,
            text=True,
        ).split('\0')[1:-1]
        ran = self.start(*words).wait()
        self.assertEqual(expect, ran.exit_code, f'{line}\n{ran}')
        return ran


class TestTheReadme(ManualTest):
    def test_its_first_screen(self):
        *_, sample = self.follow('README: osc-tenancy', 0, 3, 0, 3)
        self.assert_each_reaches_its_own()
        self.assertIn(
            sample.stderr.splitlines()[0],
            manual.sections()['README: osc-tenancy'],
        )


class TestOnAProtectedCloud(ManualTest):
    def build_cloud(self):
        self.build_fleet()
        self.name_the_nodes()
        self.heal()

    def test_taking_on_a_customer(self):
        second = self.box.enrol('rack2-u2')
        self.box.periodic()
        self.box.configure_scheduler('prefilter-required')
        self.tenancy('probe', expect=0)
        *_, shown = self.follow('runbook: Take on a customer', 0, 0, 0)
        self.assertRegex(shown.stdout, 'own_reachable.*rack2-u1.*rack2-u2')
        found = self.box.keystone.get('/projects?name=dune').json()
        self.holdings[dune := found['projects'][0]['id']] = set()
        for node in self.spare, second:
            self.expect_with(node, dune)
        self.assert_each_reaches_its_own()

    def test_lending_and_answering_for_it(self):
        section = 'runbook: Lend nodes'
        _, shown = self.follow(section, 0, 0, only=slice(2))
        self.assertIn('bolt', shown.stdout)
        self.assertIn(self.a1, self.reach()[self.bolt])
        _, shown = self.follow(section, 0, 0, only=slice(2, None))
        self.assertNotIn('bolt', shown.stdout)
        self.assert_each_reaches_its_own()

        today, _, past = self.follow('runbook: Answer an audit', 0, 0, 0)
        self.assertEqual(
            {(p, n) for p, nodes in self.holdings.items() for n in nodes},
            {(r['Project'], r['Provider']) for r in _csv(today)},
        )
        lessees = [
            r['Lessee Name'] for r in _csv(past) if r['Project'] == self.bolt
        ]
        self.assertEqual(['bolt', ''], lessees[-2:])

    def test_replacing_a_node(self):
        new = self.box.enrol('rack1-u14', self.acme)
        self.box.periodic()
        auth = self.credentials('admin', system_scope='all')
        self.edit_cloud('ironic', auth=auth | {'password': config.PASSWORD})
        self.follow('runbook: Replace a node', 0, 0, 0, 0)
        self.box.periodic()
        self.holdings[self.acme] = {self.a1, new}
        self.assert_each_reaches_its_own()

    def test_dedicating_a_host(self):
        *_, listed = self.follow('runbook: Dedicate VM hosts', 0, 0, 0, 0, 0)
        self.assertEqual(
            ['acme'], re.findall('acme(?= )|bolt|cray', listed.stdout)
        )
        self.expect_with(self.box.vm_provider, self.acme)
        self.assert_each_reaches_its_own()

    def test_off_boarding(self):
        self.follow('runbook: Off-board a customer', 0, 0, 0, 0)
        self.expect_with(self.b1, None)
        del self.holdings[self.bolt]
        self.assert_each_reaches_its_own()

    def test_acting_on_an_alert(self):
        self.box.configure_scheduler()
        self.tenancy('probe', expect=3)
        [audit] = self.follow('runbook: Act on an alert', 3)
        advice = audit.stderr.splitlines()[-1]
        self.assertIn('limit_tenants_to_placement_aggregate = true', advice)
        self.box.configure_scheduler('prefilter')
        self.run_line(f'openstack {advice.rpartition("openstack ")[2]}', 0)
        self.follow('runbook: Act on an alert', 0)

    def test_handing_over_and_its_history(self):
        self.follow('history: History', 0, 0, 0)
        self.expect_with(self.a1, self.bolt)
        self.assert_each_reaches_its_own()
        self.follow('handover: Transferring nodes', 0, 0)
        self.expect_with(self.a1, None)
        self.assert_each_reaches_its_own()

    def test_reviewing_undoing_and_leaving(self):
        self.box.update_node(self.a1, owner=self.cray)
        _, healed = self.follow('heal: Review', 3, 0)
        self.assertIn(self.a1, self.reach()[self.cray])
        self.variables['JOURNAL'] = re.search('Journal: (.*)', healed.stderr)[
            1
        ]
        self.follow('heal: Undo', 3, 0)
        self.assert_each_reaches_its_own()

        # With no terminal to agree on, the manual says to add --yes.
        *_, asking = manual.commands('handover: Leaving')
        self.follow('handover: Leaving', 3, 3)
        self.run_line(f'{asking} --yes', 0)
        self.assertEqual([], self.box.aggregates())

    def test_settings(self):
        preview, *_, shown = self.follow('settings: The policy', 3, 0, 0, 0)
        self.assertRegex(preview.stderr, 'acme .* loses 2 machines')
        self.assertRegex(shown.stdout, r'lessee +\| both \(stored\)')
        self.assertRegex(shown.stdout, r'confine +\| none \(default\)')

    def test_a_what_if(self):
        [what_if] = self.follow('tickets: Without a cloud', 3)
        self.assertIn('under owner-filter', what_if.stderr)

    def test_roles(self):
        self.box.create_user('alice', 'secret', {})
        self.follow('credentials: Credentials', 0)
        self.follow('credentials: A role that can only audit', 0, 0)
        listed = 'role assignment list --user alice --names -f value -c Role'
        self.assertCountEqual(
            ['member', 'tenancy_auditor'],
            self.run_line(f'openstack {listed}', 0).stdout.split(),
        )


class TestTheHelp(ManualTest):
    build_cloud = TestOnAProtectedCloud.build_cloud

    def example(self, command, expect):
        shown = self.start('help', 'tenancy', *command.split()).wait().stdout
        [line] = re.findall(r'^  (openstack tenancy .+)', shown, re.M)
        self.unseen.remove(f'tenancy_{command}'.replace(' ', '_'))
        return self.run_line(line, expect).stdout

    def test_each_example_in_the_course_of_a_handover(self):
        points = importlib.metadata.entry_points(group='openstack.tenancy.v1')
        self.unseen = points.names
        specs = self.box.nova.get('/flavors/metal/os-extra_specs').json()
        flavor = {'id': 'large', 'name': 'bm.large', 'vcpus': 1, 'ram': 1}
        self.box.nova.post('/flavors', json={'flavor': flavor | {'disk': 1}})
        self.box.nova.post('/flavors/large/os-extra_specs', json=specs)
        away = 'node transfer rack1-u12 --to bolt --journal journal.jsonl'
        self.tenancy(*away.split(), expect=0)

        self.assertIn('planned', self.example('undo', 3))
        self.assertIn('applied', self.example('node transfer', 0))
        self.assert_each_reaches_its_own()
        self.assertIn('node transfer', self.example('history', 0))
        self.assertIn('acme', self.example('node show', 0))
        self.assertIn('rack1-u12', self.example('project show', 0))
        self.assertIn(self.a1, self.example('access list', 0))
        self.assertIn('bolt', self.example('list', 0))
        self.assertIn('prefilter', self.example('probe', 0))
        self.assertIn('confine', self.example('settings set', 3))
        self.assertIn('lessee', self.example('settings unset', 0))
        self.assertIn('lessee: both', self.example('settings show', 0))
        self.assertIn('planned', self.example('purge', 3))

        self.give(self.b1, self.acme)
        self.assertIn('node-unreachable', self.example('audit', 3))
        self.example('snapshot save', 0)
        self.assertIn('foreign-grant', self.codes('--snapshot', 'cloud.json'))
        self.example('heal', 3)
        self.heal('--plan', 'plan.json')
        self.assert_each_reaches_its_own()
        self.assertEqual(set(), self.unseen)


def _csv(ran):
    return list(csv.DictReader(io.StringIO(ran.stdout)))
