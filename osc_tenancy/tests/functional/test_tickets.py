"""The commands that answer a ticket, held to the scheduler and real boots."""

import json

from osc_tenancy.tests import shell
from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER, owner_trait


class TestAccessList(base.FleetTest):
    def pairs(self, *flags):
        ran = self.tenancy(
            'access', 'list', '-f', 'json', *PREFILTER, *flags, expect=0
        )
        return {(r['Project'], r['Provider']): r['Verdict'] for r in ran.rows}

    @base.quick
    def test_it_lists_what_the_scheduler_does(self):
        self.heal(*PREFILTER)
        self.give(self.a2, self.bolt)
        self.assertEqual(
            {
                (self.acme, self.a1): 'own',
                (self.acme, self.a2): 'leak',
                (self.bolt, self.a2): 'lockout',
                (self.bolt, self.b1): 'own',
            },
            self.pairs(),
        )
        for project, reach in self.reach().items():
            listed = self.pairs('--project', project).items()
            self.assertEqual(
                reach, {p for (_, p), its in listed if its != 'lockout'}
            )
        self.assertEqual(
            {(project, self.spare): 'shared' for project in self.holdings},
            self.pairs('--node', 'spare'),
        )


class TestNoValidHost(base.HealedTest):
    def free(self, project, flavor):
        shown = self.tenancy(
            *('project', 'show', project, '--flavor', flavor, '-f', 'json'),
            *PREFILTER,
            expect=0,
        ).rows
        self.availability = {
            state: {each['name'] for each in some}
            for state, some in shown['availability'].items()
            if some and state != 'vm_host'
        }
        fits = shown['flavor_fits']
        return {each['id'] for each in fits['free'] + fits['vm_host']}

    def add_flavor(self, name, **specs):
        flavor = {'id': name, 'name': name, 'ram': 1, 'vcpus': 1, 'disk': 1}
        self.box.nova.post('/flavors', json={'flavor': flavor})
        for resource in 'VCPU', 'MEMORY_MB', 'DISK_GB':
            specs[f'resources:{resource}'] = '0'
        self.box.nova.post(
            f'/flavors/{name}/os-extra_specs', json={'extra_specs': specs}
        )

    def assert_boot_agrees(self, project, flavor, expected):
        self.assertEqual(expected, self.free(project, flavor))
        landed = self.box.provider_of(self.box.boot(project, flavor))
        self.assertIn(landed, expected or {None})

    def test_a_boot_lands_if_and_only_if_a_machine_is_said_to_fit(self):
        box = self.box
        mine = {f'trait:{owner_trait(self.acme)}': 'required'}
        self.add_flavor('mine', **mine, **{'resources:CUSTOM_BAREMETAL': '1'})
        self.add_flavor('huge', **{'resources:CUSTOM_HUGE': '1'})
        box.ironic.put(f'/v1/nodes/{self.a2}/maintenance', json={})
        box.periodic()

        self.assert_boot_agrees(self.cray, 'mine', set())
        self.assert_boot_agrees(self.acme, 'huge', set())
        self.assert_boot_agrees(self.acme, 'vm', {box.vm_provider})
        self.assert_boot_agrees(self.acme, 'mine', {self.a1})
        self.assert_boot_agrees(self.acme, 'mine', set())
        box.db.execute(
            'ironic',
            "UPDATE nodes SET provision_state = 'clean wait' "
            "WHERE name = 'spare'",
        )
        box.periodic()
        self.assert_boot_agrees(self.acme, 'metal', set())
        self.assertEqual(
            {
                'occupied': {'a1'},
                'maintenance': {'a2'},
                'unavailable': {'spare'},
            },
            self.availability,
        )

    def test_a_flavor_that_the_project_cannot_use(self):
        flavor = {'name': 'secret', 'ram': 1, 'vcpus': 1, 'disk': 1}
        flavor['os-flavor-access:is_public'] = False
        self.box.nova.post('/flavors', json={'flavor': flavor})
        for name, said in ('secret', 'is private'), ('x/..', 'No flavor has'):
            ran = self.tenancy(
                'project', 'show', 'acme', '--flavor', name, expect=1
            )
            self.assertIn(said, ran.stderr)


class TestReview(base.FleetTest):
    def test_a_colleague_with_no_login_sees_a_saved_plan(self):
        argv = 'heal', '--dry-run', '--save-plan', 'plan', *PREFILTER
        made = self.tenancy(*argv, expect=3)
        self.assertIn('effect', made.stdout)
        env = shell.environment(self.home, {})
        argv = 'tenancy', 'heal', '--plan', 'plan', '--dry-run'
        seen = shell.Running(argv, env, self.home).wait()
        self.assertEqual((3, made.stdout), (seen.exit_code, seen.stdout), seen)
        self.assertIn('not checked against the cloud', seen.stderr)

    def test_and_is_told_that_nothing_is_enforced(self):
        self.box.configure_scheduler()
        self.tenancy('probe', expect=3)
        # The first plan has changes, and the second is empty.
        for _ in range(2):
            argv = 'heal', '--dry-run', '--save-plan', 'plan', *PREFILTER
            made = self.tenancy(*argv, expect=3)
            argv = 'tenancy', 'heal', '--plan', 'plan', '--dry-run'
            env = shell.environment(self.home, {})
            seen = shell.Running(argv, env, self.home).wait()
            self.assertIn('enforces no tenancy', seen.stderr)
            self.assertEqual(
                (3, made.stdout, made.stderr.splitlines()),
                (seen.exit_code, seen.stdout, seen.stderr.splitlines()[:-1]),
            )
            self.heal(*PREFILTER, expect=3)

    def test_an_accepted_instance_does_not_hide_its_node(self):
        self.heal(*PREFILTER)
        self.box.deploy(self.a1, self.cray)
        cron = self.tenancy('heal', *PREFILTER, expect=3)
        self.assertRegex(cron.stderr, r'foreign-instance: .*cray')
        shown = self.tenancy('node', 'show', 'a1', '-f', 'json', *PREFILTER)
        occupant = json.loads(shown.stdout)['occupant']
        accept = '--ignore-instance', occupant['instance']
        self.audit(*PREFILTER, *accept, expect=0)
        self.give(self.a1, self.bolt)
        self.assertIn('foreign-grant', self.codes(*PREFILTER, *accept))
