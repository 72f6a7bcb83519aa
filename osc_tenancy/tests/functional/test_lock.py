"""One writer at a time, on the real services."""

import itertools
import os
import random
import signal
import threading
import time

import pexpect

from osc_tenancy.tests import shell
from osc_tenancy.tests.functional import base, test_transfer
from osc_tenancy.tests.functional.base import LOCK, PREFILTER, SETTINGS

TRANSFERS = int(os.environ.get('TENANCY_TRANSFERS', '6'))
HEAL = 'tenancy', 'heal', *PREFILTER, *base.NO_TRAITS
SOMEONE = {
    f'osc_tenancy:{key}': value
    for key, value in (
        ('run', 'req-1'),
        ('user', 'cron'),
        ('machine', 'bastion'),
        ('process', '41'),
        ('command', 'heal'),
    )
}


class LockTest(test_transfer.TransferTest):
    def build_cloud(self):
        self.build_fleet()
        self.settle()

    def transferring(self, *argv):
        return 'tenancy', 'node', 'transfer', *argv, *self.flags, '--no-probe'

    def one_inside_another(self, outer, inner, at):
        """Start ``inner`` at a write of ``outer``; return both exit codes."""
        once, waiting, started = threading.Lock(), threading.Event(), []

        def hook(request):
            run = request.headers.get('X-OpenStack-Request-ID')
            if started and run != started[0] and LOCK.encode() in request.body:
                waiting.set()
            elif at(request) and once.acquire(blocking=False):
                started.append(run)
                started.append(self.start(*inner))
                waiting.wait(60)
                # Time enough to write, if it did not wait.
                time.sleep(1)

        with self.proxied(hook, with_the_lock=True) as proxy:
            first = self.start(*outer).wait()
            second = started[1].wait()
        self.assertTrue(waiting.is_set(), second)
        runs = (r.headers['X-OpenStack-Request-ID'] for r in proxy.changes)
        turns = [run for run, _ in itertools.groupby(runs)]
        self.assertEqual(len(set(turns)), len(turns), 'their writes mixed')
        self.assertIsNone(self.aggregate(LOCK))
        return first.exit_code, second.exit_code


class TestTwoWriters(LockTest):
    @base.quick
    def test_a_heal_waits_for_a_transfer_that_has_closed_its_nodes(self):
        codes = self.one_inside_another(
            self.transferring('a1', '--to', 'bolt'),
            HEAL,
            lambda request: request.method == 'PATCH',
        )
        self.assertEqual((0, 0), codes)
        self.expect_with(self.a1, self.bolt)
        self.assert_each_reaches_its_own()

    def test_a_heal_waits_for_a_purge(self):
        codes = self.one_inside_another(
            ('tenancy', 'purge', '--yes', *PREFILTER),
            HEAL,
            lambda request: request.method == 'PUT',
        )
        self.assertEqual((0, 0), codes)
        self.assert_each_reaches_its_own()

    def test_two_transfers_of_one_node(self):
        codes = self.one_inside_another(
            self.transferring('a1', '--to', 'bolt'),
            self.transferring('a1', '--to', 'cray'),
            lambda request: request.method == 'PATCH',
        )
        self.assertEqual((0, 0), codes)
        self.expect_with(self.a1, self.cray)
        self.assertEqual({self.cray}, self.holders()[self.a1])
        self.assert_each_reaches_its_own()

    def test_random_transfers_under_heals_back_to_back(self):
        rng, done, codes = random.Random(1), threading.Event(), []

        def cron():
            while not done.is_set():
                codes.append(self.start(*HEAL).wait().exit_code)

        nodes = self.a1, self.a2, self.b1, self.spare
        healer = threading.Thread(target=cron)
        healer.start()
        try:
            for _ in range(TRANSFERS):
                node = rng.choice(nodes)
                project = rng.choice((self.acme, self.bolt, self.cray, None))
                form = ('--to', project) if project else ('--release',)
                self.transfer(node, *form)
                self.expect_with(node, project)
                self.assert_each_reaches_its_own()
        finally:
            done.set()
            healer.join()
        self.assertEqual({0}, set(codes))
        print(f'{TRANSFERS} transfers beside {len(codes)} heals')


class TestTheLock(LockTest):
    def node_listings(self, proxy):
        return sum('sort_key=uuid' in r.path for r in proxy.requests)

    def test_it_names_its_holder_and_is_gone_afterwards(self):
        seen = []

        def look(request):
            if request.is_write:
                seen.append(self.aggregate(LOCK)['metadata'])

        with self.proxied(look):
            running = self.start(*self.transferring('a1', '--to', 'bolt'))
            self.assertEqual(0, running.wait().exit_code)
        self.assertLessEqual(
            {
                'osc_tenancy:user': 'admin',
                'osc_tenancy:machine': os.uname().nodename,
                'osc_tenancy:process': str(running.process.pid),
                'osc_tenancy:command': 'node transfer',
            }.items(),
            seen[0].items(),
        )
        self.assertIsNone(self.aggregate(LOCK))

    def test_every_writer_waits_and_then_gives_up(self):
        self.transfer('a1', '--to', 'bolt', '--journal', 'j')
        self.box.create_aggregate(LOCK, SOMEONE)
        with self.proxied() as proxy:
            for argv in (
                HEAL,
                self.transferring('a2', '--to', 'bolt'),
                ('tenancy', 'undo', 'j'),
                ('tenancy', 'purge', '--yes'),
                ('tenancy', 'probe'),
                ('tenancy', 'settings', 'set', '--traits', 'off'),
                ('tenancy', 'settings', 'unset', '--traits'),
            ):
                ran = self.start(*argv, '--lock-timeout', '0.1').wait()
                self.assertEqual(1, ran.exit_code, ran)
                self.assertIn(
                    "cron's heal (process 41 on bastion)", ran.stderr
                )
                self.assertNotIn('Waiting', ran.stderr)
        self.assertEqual([], proxy.changes)
        self.assertEqual(SOMEONE, self.aggregate(LOCK)['metadata'])

    def test_a_terminal_is_told_for_whom_and_audit_notes_it(self):
        lock = self.box.create_aggregate(LOCK, SOMEONE)
        audit = self.audit(*self.flags, expect=0)
        self.assertEqual(['run-in-progress'], audit.column('Code'))
        env = shell.environment(self.home, self.cloud_env)
        with pexpect.spawn(
            shell.OPENSTACK, [*HEAL], env=env, timeout=90
        ) as heal:
            heal.expect("Waiting for cron's heal")
            self.box.nova.delete(f'/os-aggregates/{lock["id"]}')
            heal.expect(pexpect.EOF)
        self.assertEqual(0, heal.exitstatus)

    def test_a_killed_holder_delays_the_next_by_about_the_lease(self):
        def kill(request):
            if request.method == 'PATCH':
                os.kill(running.process.pid, signal.SIGKILL)

        with self.proxied(kill):
            running = self.start(*self.transferring('a1', '--to', 'bolt'))
            self.assertEqual(-signal.SIGKILL, running.wait().exit_code)
        # It gives up too soon for the lease, and then waits just long enough.
        self.heal(*self.flags, '--lock-timeout', '2', expect=1)
        self.heal(*self.flags, '--lock-timeout', '75')
        self.expect_with(self.a1, self.bolt)
        self.assert_each_reaches_its_own()
        self.assertIsNone(self.aggregate(LOCK))

    def test_a_holder_whose_lock_is_removed_stops_writing(self):
        def remove(request):
            if request.method == 'PUT' and (lock := self.aggregate(LOCK)):
                self.box.nova.delete(f'/os-aggregates/{lock["id"]}')
                time.sleep(8)

        with self.proxied(remove) as proxy:
            ran = self.transfer('a1', '--to', 'bolt', expect=1)
        self.assertEqual(['PUT'], [each.method for each in proxy.changes])
        self.assertIn("no longer has the cloud's lock", str(ran))

    def test_the_fleet_is_read_again_only_after_another_writer(self):
        with self.proxied() as idle:
            self.heal(*self.flags)
        self.assertEqual([], idle.writes)
        self.give(self.a1, self.bolt)
        with self.proxied() as alone:
            self.heal(*self.flags)

        def raise_the_counter(request):
            if LOCK.encode() in request.body:
                self.set_metadata(SETTINGS, **{'osc_tenancy:writers': '99'})

        self.give(self.a1, self.acme)
        with self.proxied(raise_the_counter, with_the_lock=True) as overlapped:
            self.heal(*self.flags)
        # So small a fleet is also listed for the read-back.
        a_read = self.node_listings(idle)
        self.assertEqual(
            [2 * a_read, 3 * a_read],
            [self.node_listings(each) for each in (alone, overlapped)],
        )

    def test_an_operators_aggregate_of_its_name_is_left_alone(self):
        self.box.create_aggregate(LOCK, {'ssd': 'true'})
        ran = self.transfer('a1', '--to', 'bolt', expect=1)
        self.assertIn('Rename it', ran.stderr)
        self.assertEqual({'ssd': 'true'}, self.aggregate(LOCK)['metadata'])

    def test_settings_of_version_1_are_kept_and_migrated(self):
        self.set_metadata(
            SETTINGS,
            **{
                'osc_tenancy:version': '1',
                'osc_tenancy:writers': None,
                'osc_tenancy:confine:x': self.cray,
            },
        )
        self.heal(*self.flags)
        self.assertEqual(set(), self.reach()[self.cray])
        stored = self.aggregate(SETTINGS)['metadata']
        self.assertEqual('3', stored['osc_tenancy:version'])
        confined = [v for k, v in stored.items() if ':confine:' in k]
        self.assertEqual([self.cray], confined)


class TestSignals(base.FleetTest):
    def stopped(self, argv, at, signals=(signal.SIGTERM,)):
        pending = list(signals)

        def hook(request):
            while pending and at(request):
                os.kill(running.process.pid, pending.pop())
                time.sleep(0.5)

        with self.proxied(hook):
            running = self.start(*argv, '--concurrency', '1', '-f', 'json')
            return running.wait()

    def test_a_first_heal_stops_with_no_one_locked_out(self):
        def keys_an_owner(request):
            return f'filter_tenant_id_{self.acme}'.encode() in request.body

        ran = self.stopped(('tenancy', 'heal', *PREFILTER), keys_an_owner)
        self.assertEqual(143, ran.exit_code, ran)
        self.assertIn('skipped', ran.column('Result'))
        for project, reach in self.reach().items():
            self.assertLessEqual(self.holdings[project] | self.shared, reach)
        self.assertIsNone(self.aggregate(LOCK))

    def test_it_stops_at_once_where_that_is_safe(self):
        ran = self.stopped(HEAL, lambda request: request.is_write)
        self.assertEqual(143, ran.exit_code, ran)
        self.assertEqual(1, ran.column('Result').count('applied'))

    def test_a_second_signal_does_not_wait(self):
        both = signal.SIGTERM, signal.SIGINT
        ran = self.stopped(HEAL, lambda request: request.is_write, both)
        self.assertEqual(-signal.SIGTERM, ran.exit_code, ran)
