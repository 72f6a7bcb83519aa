"""The probe: right about the real scheduler, or honest that it cannot tell."""

import itertools
import os
import random
import shlex
import signal

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import (
    FILTER_FIRST,
    LOCK,
    POOL,
    SETTINGS,
)
from osc_tenancy.tests.functional.sweeps import is_met, numbering
from tools import sandbox
from tools.sandbox import Fault
from tools.sandbox.proxy import json_error

# A number of cases, or "all".
CASES = os.environ.get('TENANCY_FAULT_CASES', '6')
# On a busy machine, a probe may time out before it meets its fault.
ATTEMPTS = 3
TABLES = {
    'keystone': ('project', 'user', 'assignment', '`limit`'),
    'placement': (
        'resource_providers',
        'resource_classes',
        'resource_provider_aggregates',
        'inventories',
        'allocations',
    ),
    'nova_api': ('flavors', 'quotas', 'build_requests'),
    'nova': ('instances',),
    'neutron': ('securitygroups',),
}


class ProbeTest(base.FleetTest):
    heal_probes = True

    def probe(self, expect=None):
        return self.tenancy('probe', '-f', 'json', expect=expect)

    def footprint(self):
        """Return all that a probe could leave behind, or disturb."""
        box = self.box
        return (
            {
                (name, table): box.db.execute(name, f'SELECT * FROM {table}')
                for name, tables in TABLES.items()
                for table in tables
            },
            box.db.execute(
                'nova_cell0', 'SELECT id FROM instances WHERE deleted = 0'
            ),
            [a for a in box.aggregates() if a['name'] not in (SETTINGS, LOCK)],
        )

    def assert_sees(self, *modes):
        before = self.footprint()
        ran = self.probe(expect=0 if modes else 3)
        self.assertEqual(list(modes), ran.rows['modes'])
        self.assertEqual(before, self.footprint())


class TestEachScheduler(ProbeTest):
    def test_audit_is_clean_only_if_the_scheduler_keeps_strangers_out(self):
        clean = 0
        for modes, options, seen in (
            ((), {}, ()),
            (('prefilter',), {}, None),
            (('prefilter-required',), {}, None),
            (('host-filter',), {}, ()),
            (('owner-filter',), {}, ()),
            (('owner-filter',), FILTER_FIRST, None),
            (('prefilter', 'owner-filter'), FILTER_FIRST, None),
            (('prefilter-required', 'owner-filter'), FILTER_FIRST, None),
        ):
            with self.subTest(modes=modes, options=options):
                self.box.reset()
                self.build_fleet()
                self.box.configure_scheduler(*modes, options=options)
                self.heal(*base.PREFILTER, '--no-probe')
                self.assertIn('enforcement-unverified', self.codes())
                self.assert_sees(*(modes if seen is None else seen))
                clean += self.assert_audit_is_honest()
                self.holdings[self.box.create_project('dune')] = set()
                self.assert_audit_is_honest()
        self.assertEqual(5, clean)

    def assert_audit_is_honest(self):
        is_clean = self.audit(expect=None).exit_code == 0
        if is_clean:
            self.assert_each_reaches_its_own()
        return is_clean

    @base.quick
    def test_a_filter_that_admits_more_than_audit_knows(self):
        rules = {'tenancy': {'exempt_projects': [self.cray]}}
        self.box.configure_scheduler(
            'owner-filter', options=FILTER_FIRST | rules
        )
        self.heal(expect=3)
        self.assertIn(self.a1, self.box.reachable(self.cray))
        self.assertEqual({'enforcement-mismatch'}, self.codes())
        self.tenancy('settings', 'set', '--exempt-project', 'cray', expect=0)
        self.audit(expect=0)


class TestAwkwardClouds(ProbeTest):
    def test_with_every_node_busy(self):
        for node in self.a1, self.a2, self.b1, self.spare:
            self.box.deploy(node, self.acme)
        self.assert_sees('prefilter')

    def test_with_a_default_zone(self):
        zone = {'availability_zone': 'east'}
        self.box.create_aggregate('east', zone, hosts=[self.box.vm_host])
        options = {'DEFAULT': {'default_schedule_zone': 'east'}}
        for modes in (), ('prefilter',), ('prefilter-required',):
            self.box.configure_scheduler(*modes, options=options)
            self.assert_sees(*modes)

    def test_with_no_default_quota(self):
        self.box.configure_scheduler(
            'prefilter', options={'quota': {'instances': 0}}
        )
        self.assert_sees('prefilter')

    def test_an_error_in_placement_is_not_the_prefilter(self):
        self.box.configure_scheduler()
        self.box.fail_scheduler_queries(False, True)
        self.assert_sees()
        self.box.fail_scheduler_queries(False, True, True, True)
        self.assert_sees()
        self.box.fail_scheduler_queries(False, *[True] * 9)
        self.assertIn('Could not tell', self.probe(expect=1).stderr)

    def test_with_a_system_scoped_login(self):
        self.box.create_user('ops', 'secret', system_role='admin')
        self.edit_cloud(auth=self.credentials('ops', system_scope='all'))
        self.assertIn('a login to a project', self.probe(expect=1).stderr)
        self.assertEqual([], self.box.aggregates())

    def test_with_users_in_ldap_it_names_a_way_that_works(self):
        def read_only(request):
            if (request.method, request.path) == ('POST', '/v3/users'):
                return json_error(
                    403, 'LDAP does not support write operations'
                )
            return None

        before = self.footprint()
        with self.proxied(read_only) as proxy:
            self.assert_sees('prefilter')
            self.use_an_application_credential(proxy.urls['identity'])
            self.assertIn('a password login', self.probe(expect=1).stderr)
        self.assertEqual(before, self.footprint())

    def test_a_killed_probes_project_can_boot_nowhere(self):
        def kill(request):
            if request.path.endswith('/servers') and next(servers) == at:
                os.kill(running.process.pid, signal.SIGKILL)

        self.is_impatient = True
        self.heal()
        before = self.footprint()
        # Only for its first request is the project in no aggregate.
        for at in 1, 2:
            servers = itertools.count(1)
            with self.proxied(kill):
                running = self.start('tenancy', 'probe')
                running.wait()
            query = "SELECT id FROM project WHERE name LIKE 'tenancy-probe%'"
            [(project,)] = self.box.db.execute('keystone', query)
            limits = self.box.nova.get(f'/os-quota-sets/{project}').json()
            self.assertLess(limits['quota_set']['ram'], 10)
            if at > 1:
                self.assertEqual(set(), self.box.reachable(project))
            self.heal()
            self.assertEqual(before, self.footprint())

    def test_with_an_application_credential(self):
        self.use_an_application_credential(self.box.urls['identity'])
        self.assert_sees('prefilter')

    def use_an_application_credential(self, auth_url):
        made = self.box.keystone.post(
            f'/users/{self.box.admin_user}/application_credentials',
            json={'application_credential': {'name': 'cron'}},
        ).json()['application_credential']
        self.addCleanup(
            self.box.keystone.delete,
            f'/users/{self.box.admin_user}/application_credentials/{made["id"]}',
        )
        self.edit_cloud(
            auth_type='v3applicationcredential',
            auth={
                'auth_url': auth_url,
                'application_credential_id': made['id'],
                'application_credential_secret': made['secret'],
            },
        )

    def test_with_a_keystone_that_refuses_to_rescope(self):
        def refuse(request):
            rescopes = b'"methods": ["token"]' in request.body
            return json_error(403, 'Forbidden.') if rescopes else None

        with self.proxied(refuse) as proxy:
            self.assert_sees('prefilter')
        self.assertIn('/v3/users', [r.path for r in proxy.writes])

    def test_a_project_cannot_hide_by_taking_a_probes_name(self):
        name = 'tenancy-probe-1-abcdef-1-0123456789ab'
        self.holdings[self.box.create_project(name)] = set()
        self.heal()
        self.assert_each_reaches_its_own()


class TestStrictSites(ProbeTest):
    def start_sandbox(self):
        (self.home / 'keystone.yaml').write_text(
            '"identity:create_project": "role:admin and not role:limited"\n'
        )
        (self.home / 'nova.yaml').write_text(
            '"os_compute_api:os-quota-sets:delete": "!"\n'
        )
        return self.enterContext(sandbox.Sandbox(policy_dir=self.home))

    def test_a_policy_that_forbids_changing_quotas(self):
        self.assert_sees('prefilter')
        self.box.configure_scheduler(options={'quota': {'instances': 0}})
        before = self.footprint()
        self.assertIn('needs quota', self.probe(expect=1).stderr)
        self.assertEqual(before, self.footprint())

    def test_unified_limits(self):
        keystone = self.box.keystone
        [nova] = keystone.get('/services?type=compute').json()['services']
        listed = keystone.get(f'/endpoints?service_id={nova["id"]}').json()
        endpoint, *_ = listed['endpoints']
        self.box.configure_scheduler(
            'prefilter',
            options={
                'oslo_limit': {'endpoint_id': endpoint['id']},
                'quota': {
                    'driver': 'nova.quota.UnifiedLimitsDriver',
                    'unified_limits_resource_strategy': 'ignore',
                    'unified_limits_resource_list': [],
                },
            },
        )
        registered = {
            'service_id': nova['id'],
            'region_id': endpoint['region_id'],
            'resource_name': 'servers',
            'default_limit': 0,
        }
        keystone.post(
            '/registered_limits', json={'registered_limits': [registered]}
        )
        before = self.footprint()
        remedy = self.probe(expect=1).stderr.partition('it: openstack ')[2]
        self.assertEqual(before, self.footprint())
        ran = self.start(*shlex.split(remedy)).wait()
        self.assertEqual(0, ran.exit_code, ran)
        self.assert_sees('prefilter')

    def test_it_cannot_tell_and_heal_goes_on(self):
        box = self.box
        user = box.create_user('ops', 'secret', {self.cray: 'admin'}, 'admin')
        limited = box.keystone.post(
            '/roles', json={'role': {'name': 'limited'}}
        )
        role = limited.json()['role']['id']
        box.keystone.put(f'/projects/{self.cray}/users/{user}/roles/{role}')
        self.edit_cloud(auth=self.credentials('ops', project_id=self.cray))
        self.audit()  # Keystone notes the day of a user's first login.
        before = self.footprint()
        self.assertRegex(
            self.probe(expect=1).stderr, 'Could not tell.*create_project'
        )
        self.assertEqual(before, self.footprint())
        self.set_metadata(SETTINGS, **{'osc_tenancy:probe-failed-at': None})
        self.assertIn('without a probe', self.heal(*base.PREFILTER).stderr)
        self.assertEqual('', self.heal(*base.PREFILTER).stderr)
        self.assertIn(
            'give --no-probe', self.tenancy('purge', '--yes', expect=1).stderr
        )
        self.assert_each_reaches_its_own()


class TestBesideOthers(ProbeTest):
    def while_probing(self, action):
        """Probe, and act between its first two requests."""
        servers = itertools.count(1)

        def hook(request):
            if request.path.endswith('/servers') and next(servers) == 2:
                self.cloud_env, proxied = direct, self.cloud_env
                action()
                self.cloud_env = proxied

        direct = self.cloud_env
        with self.proxied(hook):
            return self.probe()

    def test_another_probe_waits(self):
        before = self.footprint()
        runs = [self.start('tenancy', 'probe', '-f', 'json') for _ in range(2)]
        self.assertEqual(
            [['prefilter']] * 2, [run.wait().rows['modes'] for run in runs]
        )
        self.assertEqual(before, self.footprint())

    def test_an_audit_sees_none_of_its_objects(self):
        def audit():
            ran = self.audit(*base.PREFILTER, expect=0)
            self.assertEqual(['run-in-progress'], ran.column('Code'))

        self.heal(*base.PREFILTER, '--no-probe')
        self.assertEqual(
            ['prefilter'], self.while_probing(audit).rows['modes']
        )
        self.assertEqual([], self.heal().rows)
        self.assert_each_reaches_its_own()

    def test_someone_who_pools_its_project(self):
        def pool_it():
            projects = self.box.db.execute(
                'keystone', 'SELECT id, name FROM project'
            )
            [project] = [uuid for uuid, name in projects if 'probe' in name]
            self.box.create_aggregate(POOL, {'filter_tenant_id': project})

        ran = self.while_probing(pool_it)
        self.assertEqual((1, ''), (ran.exit_code, ran.stdout), ran)
        self.assertNotIn(
            'osc_tenancy:probe', self.aggregate(SETTINGS)['metadata']
        )


class TestEachRequest(ProbeTest):
    """Each request meets a fault, once or for good, or the probe a signal."""

    is_impatient = True

    def test_first_half(self):
        self.sweep(0)

    def test_second_half(self):
        self.sweep(1)

    def test_retries_that_make_more_servers_than_a_page_holds(self):
        self.assert_sees('prefilter')
        self.check_until_met(
            ('compute POST /v2.1/servers', 2), Fault.CUT_BODY, lasting=True
        )

    def test_the_token_it_has_cleans_up_while_keystone_gives_no_other(self):
        before = self.footprint()
        self.check_until_met(
            ('identity POST /v3/auth/tokens', 2),
            Fault.HTML_ERROR,
            lasting=True,
        )
        self.assertEqual(before, self.footprint())
        self.assertIsNone(self.aggregate(LOCK))

    def sweep(self, half):
        self.assert_sees('prefilter')
        with self.proxied() as proxy:
            self.probe(expect=0)
        number = numbering()
        # How often it polls for an answer varies from run to run.
        requests = sorted(
            each
            for each in map(number, proxy.work)
            if each[0] != 'compute GET /v2.1/servers/ID' or each[1] <= 2
        )
        troubles = [
            *itertools.product(Fault, (False, True)),
            *itertools.product((signal.SIGINT, signal.SIGKILL), [False]),
        ]
        cases = list(itertools.product(requests, troubles))
        random.Random(1).shuffle(cases)
        if CASES != 'all':
            signals = [c for c in cases if isinstance(c[1][0], signal.Signals)]
            cases = cases[: int(CASES) * 2 // 3] + signals[: int(CASES) // 3]
        for target, (trouble, lasting) in cases[half::2]:
            with self.subTest(target=target, trouble=trouble, lasting=lasting):
                self.check_until_met(target, trouble, lasting)
        print(f'{len(cases[half::2])} cases, over {len(requests)} requests')

    def check_until_met(self, target, trouble, lasting):
        met = is_met(self.check, (target, trouble, lasting), ATTEMPTS)
        self.assertTrue(met, 'no request met it')

    def check(self, target, trouble, lasting):
        """Probe with this trouble, and return whether a request met it."""
        before, number, struck = self.footprint(), numbering(), []

        def hook(request):
            kind, _ = numbered = number(request)
            if numbered != target and not (lasting and kind in struck):
                return None
            struck.append(kind)
            if isinstance(trouble, Fault):
                return trouble
            os.kill(running.process.pid, trouble)
            return None

        with self.proxied(hook, api_timeout=2):
            running = self.start('tenancy', 'probe', '-f', 'json')
            ran = running.wait()
        self.assertNotIn('--debug shows', ran.stderr)
        if ran.exit_code == 0:
            self.assertEqual(['prefilter'], ran.rows['modes'])
        else:
            killed = {signal.SIGINT: 130, signal.SIGKILL: -signal.SIGKILL}
            expected = killed.get(trouble, 1) if struck else 1
            self.assertEqual(expected, ran.exit_code, ran)
        # A server that got a host would be in this database, and not in cell0.
        self.assertEqual(
            [], self.box.db.execute('nova', 'SELECT id FROM instances')
        )
        if self.footprint() != before:
            self.assertTrue(
                trouble is signal.SIGKILL or 'Could not remove' in ran.stderr,
                ran,
            )
            # A run that is killed leaves its lock too, and seems to go on.
            is_killed = trouble is signal.SIGKILL
            code = 'run-in-progress' if is_killed else 'probe-leftover'
            self.assertEqual(
                ['note'], self.audit().column('Severity', Code=code)
            )
            self.probe(expect=0)
            self.assertEqual(before, self.footprint())
        return bool(struck)
