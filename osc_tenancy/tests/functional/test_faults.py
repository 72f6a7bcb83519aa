"""Faults at each read and write of a heal, and signals, and a full disk."""

import functools
import itertools
import os
import random
import re
import resource
import signal
import threading

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import POOL, PREFILTER
from osc_tenancy.tests.functional.sweeps import is_met, numbering
from tools.sandbox import Fault

# A number of cases, or "all".
CASES = os.environ.get('TENANCY_FAULT_CASES', '8')
# Thread timing can save a heal a request, and with it the fault.
ATTEMPTS = 5


class FaultTest(base.FleetTest):
    is_impatient = True

    def assert_no_harm(self, before):
        for project, reach in self.reach().items():
            rightful = self.holdings[project] | self.shared
            self.assertLessEqual(
                reach - rightful, before[project], 'a new leak'
            )
            self.assertLessEqual(
                before[project] & self.shared, reach, 'lost capacity'
            )

    def assert_next_heal_converges(self):
        self.heal(*PREFILTER)
        self.assert_converged()

    def assert_converged(self):
        self.assert_each_reaches_its_own()
        self.assertEqual(
            {POOL: 'pool'}
            | {
                f'tenancy-{p}': f'project:{p}'
                for p, own in self.holdings.items()
                if own
            },
            {
                a['name']: a['metadata'].get('osc_tenancy')
                for a in self.aggregates()
            },
        )


class TestEachRequest(FaultTest):
    """One request meets a fault once, or it and all its retries do."""

    def test_first_quarter(self):
        self.sweep(0)

    def test_second_quarter(self):
        self.sweep(1)

    def test_third_quarter(self):
        self.sweep(2)

    def test_last_quarter(self):
        self.sweep(3)

    def sweep(self, quarter):
        self.heal(*PREFILTER)
        self.heir, self.former = self.bolt, None
        for _ in range(2):
            self.drift()
            with self.proxied() as proxy:
                self.heal(*PREFILTER)
        requests = sorted(map(numbering(), proxy.work))
        cases = list(itertools.product(requests, Fault, (False, True)))
        random.Random(1).shuffle(cases)
        cases = cases[: None if CASES == 'all' else int(CASES)][quarter::4]
        self.drift()
        never_met = [c for c in cases if not is_met(self.check, c, ATTEMPTS)]
        self.assertEqual([], never_met, 'no request met these faults')
        print(f'{len(cases)} faults met, over {len(requests)} requests')

    def drift(self):
        """Hand a node to a new project: that takes every kind of write."""
        if self.former:
            self.box.delete_project(self.former)
            del self.holdings[self.former]
        self.former, self.heir = (
            self.heir,
            self.box.create_project(f'after-{self.heir}'),
        )
        self.box.update_node(self.b1, owner=self.heir)
        self.holdings |= {self.heir: {self.b1}, self.former: set()}
        self.before = self.reach()

    def check(self, target, fault, lasting):
        """Heal with this fault, and return whether a request met it."""
        number, struck = numbering(), []

        def hook(request):
            same = request.method, request.path
            if number(request) == target or (lasting and same in struck):
                struck.append(same)
                return fault
            return None

        with self.proxied(hook, api_timeout=2) as proxy:
            ran = self.tenancy('heal', '-f', 'json', *PREFILTER)
        story = f'{fault} at {target}, lasting={lasting}: {ran}'
        if ran.exit_code != 0:
            self.assertEqual(1, ran.exit_code, story)
            self.assertTrue(struck and ran.stderr, story)
            self.assertNotIn('--debug shows', ran.stderr, story)
            if not proxy.writes:
                return True
            self.assert_no_harm(self.before)
            self.heal(*PREFILTER)
        self.assert_converged()
        traits = self.box.provider_traits(self.b1)
        self.assertEqual(
            {base.owner_trait(self.heir)},
            {t for t in traits if t.startswith('CUSTOM')},
            story,
        )
        self.assertEqual(
            {base.owner_trait(self.heir)}, self.box.node_traits(self.b1), story
        )
        self.drift()
        return bool(struck)


class TestReads(FaultTest):
    def test_no_failed_read_is_taken_for_clean(self):
        self.heal(*PREFILTER)
        with self.proxied() as proxy:
            self.audit(*PREFILTER, expect=0)
        faults = itertools.cycle(
            (Fault.HTML_OK, Fault.CONFLICT, Fault.CUT_BODY)
        )
        for path in sorted({request.path for request in proxy.requests}):
            fault = next(faults)
            with (
                self.subTest(path=path, fault=fault),
                self.proxied(
                    lambda request, path=path, fault=fault: (
                        fault if request.path == path else None
                    )
                ),
            ):
                ran = self.audit(*PREFILTER, expect=None)
                # keystoneauth does without version discovery if it fails.
                self.assertEqual(
                    (0, '[]\n') if path == '/v3' else (1, ''),
                    (ran.exit_code, ran.stdout),
                    ran,
                )

    def test_a_node_deleted_between_pages(self):
        deleted = []

        def delete_the_marker(request):
            marker = re.search('marker=([0-9a-f-]{36})', request.path)
            if marker and not deleted:
                deleted.append(marker[1])
                self.box.delete_node(marker[1])

        with self.proxied(delete_the_marker):
            audit = self.audit(*PREFILTER)
        self.assertEqual(1, len(deleted))
        self.assertIn('in 4 nodes', audit.stderr)


class TestWrites(FaultTest):
    def test_a_token_revoked_under_concurrency(self):
        once = threading.Lock()

        def revoke(request):
            if (
                request.method == 'PUT'
                and request.service == 'placement'
                and once.acquire(blocking=False)
            ):
                self.box.keystone.delete(
                    '/auth/tokens',
                    headers={
                        'X-Subject-Token': request.headers['X-Auth-Token']
                    },
                )
                revoked.add(request.headers['X-Auth-Token'])
            # The services would take minutes to drop it from their caches.
            return (
                Fault.UNAUTHORIZED
                if request.headers.get('X-Auth-Token') in revoked
                else None
            )

        revoked = set()
        with self.proxied(revoke) as proxy:
            self.heal(*PREFILTER)
        self.assert_converged()
        self.assertLessEqual(
            sum(r.path.endswith('/auth/tokens') for r in proxy.requests), 5
        )

    def test_a_locked_node_fails_alone(self):
        self.box.lock_node(self.a1)
        heal = self.heal(*PREFILTER, expect=1)
        self.assertEqual([self.a1], heal.column('Node', Result='failed'))
        self.assertEqual(
            ['provider-trait'], heal.column('Kind', Result='skipped')
        )
        self.assert_converged()

    def test_a_lock_that_passes_is_waited_for(self):
        self.box.lock_node(self.a1)

        attempts = itertools.count(1)

        def unlock_at_the_retry(request):
            if f'/nodes/{self.a1}/' in request.path and next(attempts) == 2:
                self.box.unlock_node(self.a1)

        with self.proxied(unlock_at_the_retry):
            self.heal(*PREFILTER)
        self.assertEqual(
            {base.owner_trait(self.acme)}, self.box.node_traits(self.a1)
        )

    def test_no_conductor_stops_the_traits_early_and_nothing_else(self):
        self.holdings[self.acme] |= {
            self.box.enrol(f'n{i}', self.acme) for i in range(17)
        }
        self.box.periodic()
        with self.box.without_conductor():
            heal = self.heal(*PREFILTER, '--concurrency', '2', expect=1)
        self.assertLessEqual(len(heal.column('Node', Result='failed')), 6)
        self.assertIn(
            'Ironic keeps failing', heal.column('Reason', Result='skipped')
        )
        self.assert_converged()
        self.assert_next_heal_converges()

    def test_signals_at_a_read_and_at_each_stage(self):
        for number, (at, nth) in zip(
            itertools.cycle((signal.SIGINT, signal.SIGTERM, signal.SIGKILL)),
            [
                ('GET /v1/nodes', 2),
                ('POST /v2.1/os-aggregates', 2),
                ('POST /v2.1/os-aggregates', 3),
                ('PUT /resource_providers', 2),
                ('POST /v2.1/os-aggregates', 4),
                ('POST /v2.1/os-aggregates', 5),
            ],
        ):
            with self.subTest(signal=number, at=at, nth=nth):
                self.box.reset()
                self.build_fleet()
                self.interrupt(number, at, nth)

    def interrupt(self, number, at, nth):
        seen, before = itertools.count(1), self.reach()

        def hook(request):
            if (
                f'{request.method} {request.path}'.startswith(at)
                and next(seen) == nth
            ):
                os.kill(running.process.pid, number)

        with self.proxied(hook):
            running = self.start(
                'tenancy', 'heal', *PREFILTER, '--concurrency', '1'
            )
            ran = running.wait()
        self.assertEqual(
            -number if number == signal.SIGKILL else 128 + number,
            ran.exit_code,
            ran,
        )
        self.assert_no_harm(before)
        self.assert_next_heal_converges()

    def test_a_full_disk_stops_the_writes_and_leaves_a_usable_journal(self):
        untouched, before = self.state(), self.reach()
        # A file size limit fails a write part-way, as a full disk does.
        full = functools.partial(
            resource.setrlimit, resource.RLIMIT_FSIZE, (3000, 3000)
        )
        ran = self.start(
            'tenancy',
            'heal',
            *PREFILTER,
            '--journal',
            'j',
            '-f',
            'value',
            '-c',
            'Result',
            before=full,
        ).wait()
        self.assertEqual(1, ran.exit_code, ran)
        self.assertEqual(
            {'failed', 'skipped', 'applied'}, set(ran.stdout.split())
        )
        self.assert_no_harm(before)
        self.tenancy('undo', 'j', expect=0)
        self.assertEqual(untouched, self.state())
