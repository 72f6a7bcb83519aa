"""The sandbox reports a service that dies, and does not wait for it."""

import contextlib
import subprocess
import sys
import unittest

from tools.sandbox import SandboxError, processes


class TestDeath(unittest.TestCase):
    def setUp(self):
        self.supervisor = self.enterContext(
            contextlib.closing(processes.Supervisor())
        )
        self.supervisor.serve('nova', ['sleep', '600'])
        self.nova = self.supervisor.children['nova']

    def test_it_ends_the_others_and_is_named(self):
        self.supervisor.serve('ironic', [sys.executable, '-c', '1 / 0'])
        self.nova.wait(60)
        with self.assertRaisesRegex(SandboxError, '(?s)^ironic .*ZeroDiv'):
            self.supervisor.require_running()
        self.assertIn('ironic failed', str(self.supervisor.failure('nova')))

    def test_one_that_is_stopped_on_purpose_ends_no_other(self):
        self.supervisor.serve('ironic', ['sleep', '600'])
        self.supervisor.kill('ironic')
        with self.assertRaises(subprocess.TimeoutExpired):
            self.nova.wait(0.2)
        self.supervisor.require_running()
