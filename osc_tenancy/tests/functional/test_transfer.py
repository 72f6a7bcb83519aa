"""``node transfer``, with the real scheduler asked before every write."""

import itertools
import threading

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import owner_trait
from tools.sandbox import Fault


class TransferTest(base.FleetTest):
    modes = ('prefilter',)
    traits = 'off'

    @property
    def flags(self):
        return (
            *(f'--scheduler={m}' for m in self.modes),
            '--traits',
            self.traits,
        )

    def settle(self):
        self.box.configure_scheduler(
            *self.modes, options={'tenancy': {'cache_seconds': 0}}
        )
        self.heal(*self.flags)

    def transfer(self, *argv, expect=0):
        argv = *argv, *self.flags, '--no-probe', '-f', 'json'
        return self.tenancy('node', 'transfer', *argv, expect=expect)

    def holders(self):
        rows = self.box.db.execute(
            'ironic', 'SELECT uuid, owner, lessee FROM nodes'
        )
        return {node: {*both} - {None} for node, *both in rows}

    def leaks(self):
        holders = self.holders()
        return {
            (project, node)
            for project, reach in self.reach().items()
            for node in reach
            if holders.get(node) and project not in holders[node]
        }

    def watched(self, run, fail_at=None):
        """Stop a command at each write, and look for leaks while it waits."""
        old = self.leaks()
        lock, writes, leaks = threading.Lock(), itertools.count(1), set()

        def hook(request):
            if not request.is_write:
                return None
            with lock:
                leaks.update(self.leaks())
                return Fault.BAD_REQUEST if next(writes) == fail_at else None

        with self.proxied(hook) as proxy:
            ran = run()
        self.assertEqual(set(), (leaks - old) | self.leaks())
        return ran, len(proxy.changes)

    def assert_moves(self, node, form, *holders):
        self.watched(lambda: self.transfer(node, *form.split()))
        self.assertEqual(set(holders), self.holders()[node])
        self.assertEqual(
            set(holders or self.holdings),
            {p for p, reach in self.reach().items() if node in reach},
        )

    def assert_each_form_works(self, node):
        self.settle()
        self.assert_moves(node, '--to cray', self.cray)
        self.assert_moves(node, '--lease-to bolt', self.cray, self.bolt)
        self.assert_moves(node, '--end-lease', self.cray)
        self.assert_moves(node, '--release')
        self.assert_moves(node, '--to acme', self.acme)
        self.assert_each_reaches_its_own()
        self.audit(*self.flags, expect=0)


class TestEachMode(TransferTest):
    def test_prefilter(self):
        self.assert_each_form_works(self.a1)

    def test_prefilter_required(self):
        self.modes = ('prefilter-required',)
        self.tenancy('settings', 'set', '--shared-pool', expect=0)
        self.assert_each_form_works(self.a1)

    def test_owner_filter(self):
        self.modes = ('owner-filter',)
        self.assert_each_form_works(self.a1)


class TestHostFilter(TransferTest):
    modes = ('host-filter',)

    def build_fleet(self):
        box = self.box
        self.acme, self.bolt, self.cray = map(
            box.create_project, ('acme', 'bolt', 'cray')
        )
        self.a1 = box.enrol('a1', self.acme, host=box.ironic_hosts[0])
        box.periodic()
        self.shared = {box.vm_provider}
        self.holdings = {self.acme: {self.a1}, self.bolt: set()}
        self.holdings[self.cray] = set()

    def test_a_node_with_a_host_to_itself(self):
        self.assert_each_form_works(self.a1)

    def test_with_the_prefilter_too(self):
        self.modes = 'prefilter', 'host-filter'
        self.settle()
        self.assert_moves(self.a1, '--to cray', self.cray)

    def test_with_an_exempt_project(self):
        self.tenancy('settings', 'set', '--exempt-project', 'bolt', expect=0)
        self.settle()
        self.transfer('a1', '--to', 'cray')
        self.assertEqual(
            {self.bolt, self.cray},
            {p for p, reach in self.reach().items() if self.a1 in reach},
        )

    def test_a_node_that_would_share_its_host_stays(self):
        self.box.enrol('a2', self.acme, host=self.box.ironic_hosts[0])
        self.box.periodic()
        self.settle()
        before = self.state(), self.holders()
        self.transfer('a1', '--to', 'cray', expect=3)
        self.assertEqual(before, (self.state(), self.holders()))


class TestTransfer(TransferTest):
    def build_cloud(self):
        self.build_fleet()
        self.settle()

    def assert_held(self, reason, run):
        with self.proxied() as proxy:
            ran = run()
        self.assertEqual((3, []), (ran.exit_code, proxy.changes), ran)
        self.assertIn(reason, ran.column('Reason', Result='held')[0])

    def test_a_shared_node_to_a_project_made_a_minute_ago(self):
        dune = self.box.create_project('dune')
        self.holdings[dune] = set()
        self.assert_moves(self.spare, '--to dune', dune)
        self.expect_with(self.spare, dune)
        self.assert_each_reaches_its_own()

    def test_a_node_in_each_state_that_ironic_refuses(self):
        for state in (
            'cleaning',
            'clean wait',
            'clean hold',
            'deleting',
            'inspecting',
        ):
            self.box.set_state(self.a1, state)
            patch = [{'op': 'add', 'path': '/owner', 'value': self.bolt}]
            refusal = self.box.ironic.patch(
                f'/v1/nodes/{self.a1}', json=patch, raise_exc=False
            )
            self.assertEqual(409, refusal.status_code)
            self.assert_held(
                state, lambda: self.transfer('a1', '--to', 'bolt', expect=None)
            )

    def test_a_child_goes_with_its_parent_and_comes_back(self):
        if self.box.release == 'zed':
            self.skipTest('Zed has no child nodes')
        nic = self.box.enrol('nic', self.acme, parent=self.a1)
        dpu = self.box.enrol('dpu', self.box.admin_project, parent=self.a1)
        before = self.holders()
        ran = self.transfer('a1', '--to', 'bolt', '--journal', 'j')
        self.assertIn('child node dpu', ran.stderr)
        self.assertEqual(
            [{self.bolt}, {self.bolt}, before[dpu]],
            [self.holders()[each] for each in (self.a1, nic, dpu)],
        )
        self.tenancy('undo', 'j', expect=0)
        self.assertEqual(before, self.holders())

    def test_a_lease_to_the_automatic_lessee(self):
        if self.box.release == 'zed':
            self.skipTest('Zed sets no automatic lessee')
        self.box.deploy(self.spare, self.cray)
        self.assert_held(
            'have that deleted first',
            lambda: self.transfer('spare', '--lease-to', 'cray', expect=None),
        )
        self.box.undeploy(self.spare)
        self.box.periodic()
        self.assert_moves(self.spare, '--lease-to cray', self.cray)

    def test_a_lease_that_ironic_would_mark_as_automatic(self):
        self.box.mark_lessee_automatic(self.a1)
        self.assert_held(
            'boot and delete one server',
            lambda: self.transfer('a1', '--lease-to', 'cray', expect=None),
        )

    def test_from_takes_a_projects_own_place_on_each_node(self):
        self.transfer('b1', '--lease-to', 'acme')
        self.transfer('a2', '--lease-to', 'cray')
        self.watched(lambda: self.transfer('--from', 'acme', '--release'))
        self.assertEqual(
            [set(), {self.cray}, {self.bolt}],
            [self.holders()[each] for each in (self.a1, self.a2, self.b1)],
        )
        self.expect_with(self.a1, None)
        self.expect_with(self.a2, self.cray)
        self.assert_each_reaches_its_own()
        self.assertEqual([], self.transfer('--from', 'acme', '--release').rows)

    def test_undo_once_the_node_is_leased_or_its_old_owner_is_gone(self):
        self.transfer('spare', '--to', 'bolt', '--journal', 'leased')
        self.transfer('spare', '--lease-to', 'cray')
        self.transfer('a1', 'a2', '--to', 'bolt', '--journal', 'gone')
        self.box.delete_project(self.acme)
        del self.holdings[self.acme]
        before = self.holders(), self.reach()
        for journal, reason in ('leased', 'has changed'), ('gone', 'deleted'):
            ran = self.tenancy('undo', journal, '-f', 'json', expect=3)
            self.assertIn(reason, ran.column('Reason', Kind='holder')[0])
        self.assertEqual(before, (self.holders(), self.reach()))

    def test_a_run_that_stops_at_any_write_is_finished_by_the_next(self):
        def to(project, expect):
            return lambda: self.transfer('a1', '--to', project, expect=expect)

        _, writes = self.watched(to('bolt', 0))
        self.assertGreaterEqual(writes, 3)
        projects = itertools.cycle((self.acme, self.bolt))
        for fail_at in range(1, writes + 1):
            project = next(projects)
            self.watched(to(project, 1), fail_at)
            self.watched(to(project, 0))
            self.expect_with(self.a1, project)
            self.assert_each_reaches_its_own()

    @base.quick
    def test_undo_gives_the_nodes_back(self):
        self.traits = 'on'
        self.settle()
        before = self.state(), self.holders()
        self.transfer('a1', 'b1', '--to', 'cray', '--journal', 'j')
        self.assertIn(owner_trait(self.cray), self.box.node_traits(self.b1))
        self.assert_settled(*self.flags)
        self.watched(lambda: self.tenancy('undo', 'j', expect=0))
        self.assertEqual(before, (self.state(), self.holders()))

    @base.quick
    def test_an_occupied_node_stays_and_the_others_go(self):
        self.box.deploy(self.a1, self.acme)
        ran = self.transfer('a1', 'a2', '--to', 'bolt', expect=3)
        [reason] = ran.column('Reason', Result='held')
        self.assertIn('occupied', reason)
        self.expect_with(self.a2, self.bolt)
        self.assertEqual({self.acme}, self.holders()[self.a1])
        self.audit(*self.flags, expect=0)

    def test_a_server_that_arrives_meanwhile_keeps_its_node(self):
        self.transfer('a2', '--to', 'bolt')
        self.transfer('spare', '--to', 'bolt')
        servers = []

        def hook(request):
            if request.is_write and not servers:
                servers.append(self.box.boot(self.acme))

        self.box.load_boot_services()
        with self.proxied(hook):
            ran = self.transfer('a1', '--to', 'cray', expect=1)
        self.assertEqual(self.a1, self.box.provider_of(servers[0]))
        self.assertIn('has just been placed', str(ran))
        self.assertEqual({self.acme}, self.holders()[self.a1])
        self.assertEqual(set(), self.leaks())

    def test_mistakes_and_dry_runs_write_nothing(self):
        domain = self.box.keystone.post(
            '/domains', json={'domain': {'name': 'lab'}}
        ).json()['domain']['id']
        self.box.keystone.post(
            '/projects',
            json={'project': {'name': 'bolt', 'domain_id': domain}},
        )
        with self.proxied() as proxy:
            for argv, said in (
                (['a1', 'a9', '--to', 'cray'], "name or ID 'a9'"),
                (['a1', '--to', 'dune'], 'No project has the name'),
                (['a1', '--to', ''], 'No project has the name'),
                (['a1', '--to', 'bolt'], 'give --project-domain'),
                ([self.box.vm_provider, '--release'], 'is no Ironic node'),
            ):
                self.assertIn(said, self.transfer(*argv, expect=1).stderr)
            ran = self.transfer(
                *('a1', '--to', 'bolt', '--project-domain', 'Default'),
                '--dry-run',
                expect=3,
            )
        self.assertIn('bolt@Default', ran.stdout)
        self.assertEqual([], proxy.writes)
