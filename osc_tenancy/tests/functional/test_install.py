"""The package as users get it, outside the checkout."""

import subprocess
import sys

from osc_tenancy.tests import shell
from osc_tenancy.tests.functional import base


class TestInstall(base.FleetTest):
    def run_uv(self, *argv):
        subprocess.run(
            [sys.executable, '-m', 'uv', '-q', *map(str, argv)],
            check=True,
            cwd=self.home,
        )

    def assert_audits(self, *requirement):
        self.run_uv('venv', '--python', sys.executable, 'venv')
        self.run_uv(
            'pip', 'install', '--python', 'venv/bin/python', *requirement
        )
        env = shell.environment(self.home, self.cloud_env)
        for command, exit_code in ('audit', 3), ('heal', 0), ('audit', 0):
            ran = subprocess.run(
                [
                    'venv/bin/openstack',
                    'tenancy',
                    command,
                    *base.PREFILTER,
                    '--metrics-file',
                    'm.prom',
                ],
                env=env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            self.assertEqual(exit_code, ran.returncode, ran.stderr)
        self.assert_each_reaches_its_own()

    def test_from_a_wheel(self):
        self.run_uv('build', '--out-dir', 'dist', base.CHECKOUT)
        self.assert_audits(*self.home.glob('dist/*.whl'))

    def test_from_a_git_url(self):
        self.assert_audits(f'osc-tenancy @ git+{base.CHECKOUT.as_uri()}')
