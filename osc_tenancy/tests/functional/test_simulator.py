"""A seeded share of the simulator's histories, in memory and for real."""

import subprocess
import sys
import unittest

from osc_tenancy.tests.functional import base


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
