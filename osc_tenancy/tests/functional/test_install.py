"""The package as users get it, outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest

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


# Nova is replaced by a mock, since each Python would need its own release.
USE_THE_FILTER = """
import sys
from unittest import mock
nova = mock.MagicMock()
nova.scheduler.filters.BaseHostFilter = object
nova.scheduler.weights.BaseHostWeigher = object
sys.modules.update(
    {'nova': nova, 'nova.conf': nova.conf, 'nova.scheduler': nova.scheduler}
)
from keystoneauth1 import loading
from oslo_config import cfg
conf = nova.conf.CONF = cfg.ConfigOpts()
loading.register_auth_conf_options(conf, 'ironic')
loading.register_session_conf_options(conf, 'ironic')
loading.register_adapter_conf_options(conf, 'ironic')
conf.set_default('service_type', 'baremetal', 'ironic')
conf(['--config-file', sys.argv[1]])
from osc_tenancy.scheduler import NodeOwnerFilter, NodeOwnerWeigher
nova.scheduler.utils.request_is_rebuild.return_value = False
spec = mock.Mock(project_id=sys.argv[2], get_scheduler_hint=lambda name: None)
hosts = [mock.Mock(nodename=n, hypervisor_type='ironic') for n in sys.argv[3:]]
owner_filter, weigher = NodeOwnerFilter(), NodeOwnerWeigher()
for _ in range(2):
    print(*(host.nodename for host in owner_filter.filter_all(hosts, spec)))
print(*weigher.weigh_objects([mock.Mock(obj=host) for host in hosts], spec))
"""


@unittest.skipUnless(
    os.environ.get('TENANCY_NOVA_PYTHONS'),
    'Set TENANCY_NOVA_PYTHONS to the paths of Python 3.9 and 3.10',
)
class TestOlderPythons(base.FleetTest):
    def test_the_manuals_command_installs_a_working_filter(self):
        manual = (base.CHECKOUT / 'doc/source/filter.rst').read_text()
        install = shlex.split(re.search(r'\$ python3 (.*)', manual)[1])
        source = self.home / 'source'
        shutil.copytree(
            base.CHECKOUT, source, ignore=shutil.ignore_patterns('.*', 'build')
        )
        # The filter follows changes only in a fleet of some size.
        for number in range(30):
            self.box.enrol(f'n{number}')
        self.box.db.execute(
            'ironic', "UPDATE nodes SET updated_at = '2020-01-01 00:00:00'"
        )
        libraries = 'keystoneauth1', 'oslo.log', 'python-openstackclient'
        for python in os.environ['TENANCY_NOVA_PYTHONS'].split():
            with self.subTest(python), tempfile.TemporaryDirectory() as venv:
                subprocess.check_call([python, '-m', 'venv', venv])
                inside = f'{venv}/bin/python'
                for argv in ('-m', 'pip', 'install', *libraries), install:
                    subprocess.check_output(
                        [inside, '-I', *argv],
                        cwd=source,
                        stderr=subprocess.STDOUT,
                    )
                printed = subprocess.check_output(
                    [
                        *(inside, '-I', '-c', USE_THE_FILTER),
                        *(self.box.home / 'nova.conf', self.acme),
                        *(self.a1, self.b1, self.spare),
                    ],
                    text=True,
                )
                self.assertEqual(
                    [f'{self.a1} {self.spare}'] * 2 + ['1.0 0.0 0.5'],
                    printed.splitlines(),
                )
                self.assert_openstack_works(f'{venv}/bin/openstack')

    def assert_openstack_works(self, program):
        def run(*argv):
            env = shell.environment(self.home, self.cloud_env)
            return subprocess.run(
                [program, *argv], env=env, capture_output=True, text=True
            )

        listed = run('project', 'list')
        self.assertEqual((0, ''), (listed.returncode, listed.stderr))
        self.assertIn('need Python 3.14', run('tenancy', 'audit').stderr)
