"""A seeded share of the simulator's histories, in memory and for real."""

import subprocess
import sys
import unittest

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.simulator import cron
from osc_tenancy.tests.vocabulary import TestCase, table


def simulate(flags):
    """The simulator replaces the clock, so it needs a process of its own."""
    return subprocess.run(
        [sys.executable, '-m', 'osc_tenancy.tests.simulator', *flags.split()],
        cwd=base.CHECKOUT,
        capture_output=True,
        text=True,
    )


class TestSimulator(unittest.TestCase):
    def assert_passes(self, flags):
        ran = simulate(flags)
        self.assertEqual(0, ran.returncode, ran.stdout + ran.stderr)
        return ran.stdout

    def test_no_history_breaks_a_rule(self):
        said = self.assert_passes('--histories 120')
        self.assertRegex(said, r'"commands": \d{4}')

    def test_a_seed_replays(self):
        first, second = (self.assert_passes('--seed 7 --story') for _ in 'ab')
        self.assertGreater(len(first.splitlines()), 100)
        self.assertEqual(first, second)

    def test_without_the_lock_it_finds_the_races(self):
        ran = simulate('--histories 20 --without-the-lock')
        self.assertEqual(1, ran.returncode)
        self.assertRegex(ran.stdout, 'did harm|ended with|exited 0, despite')
        self.assertRegex(ran.stdout, r'To replay: .* --seed \d+')

    def test_the_real_services_do_the_same(self):
        said = self.assert_passes('--histories 3 --real')
        self.assertRegex(said, r'"requests compared": \d{4}')


PREFILTER, FILTER = ('prefilter',), ('owner-filter',)
# Each row gives the modes at the first heal and all through the next day, and
# whether the login's project has quota.
HEALTHY_DAYS = {
    'the pre-filter': (PREFILTER, PREFILTER, True),
    'the owner filter': (FILTER, FILTER, True),
}
BROKEN_DAYS = {
    'a reverted pre-filter': (PREFILTER, (), True),
    'a reverted owner filter': (FILTER, (), True),
    'a revert with no light check': (PREFILTER, (), False),
}


class TestADayOfCron(TestCase):
    @table(HEALTHY_DAYS)
    def healthy(self, *story):
        day = cron.in_a_process(cron.Day, *story)
        self.assertEqual((288, 0), (day['exits 0'], day['mails']))
        self.assertIn(day['light checks'], range(22, 25))
        self.assertLessEqual(day['full probes'], 1)

    @table(BROKEN_DAYS)
    def broken(self, *story):
        day = cron.in_a_process(cron.Day, *story)
        self.assertLessEqual(day['exits 0'], 12)
        self.assertIn(day['full probes'], range(20, 25))

    def test_with_no_quota_it_probes_hourly_and_says_so_once(self):
        day = cron.in_a_process(cron.Day, PREFILTER, PREFILTER, False)
        self.assertEqual((288, 1), (day['exits 0'], day['mails']))
        self.assertIn(day['full probes'], range(20, 25))
        self.assertLessEqual(day['light checks'], 24)


class TestAnErrorInAProbe(TestCase):
    @table({'stock': [()], 'pre-filter': [PREFILTER], 'filter': [FILTER]})
    def never_records_a_stronger_mode(self, modes):
        self.assertGreater(cron.in_a_process(cron.Sweep, modes), 150)
