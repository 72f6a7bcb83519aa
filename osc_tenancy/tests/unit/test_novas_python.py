"""What is imported on Nova's Python must suit 3.9, as far as text shows."""

import ast
import fnmatch
import subprocess
import sys
import tomllib
import unittest

import vermin

from osc_tenancy.tests.unit.test_structure import CHECKOUT, imports

# What nova-scheduler imports, and what an `openstack` beside it does.
ROOTS = 'osc_tenancy.scheduler', 'osc_tenancy.plugin', 'osc_tenancy.too_old'
# The libraries are imported first, so that only the plugin is deceived.
ON_PYTHON_39 = """
import sys
from unittest import mock
with mock.patch.object(sys, 'version_info', (3, 9, 0)):
    import osc_tenancy.plugin
from openstackclient import shell
code = shell.main(sys.argv[1:])
assert not [name for name in sys.modules if name.startswith('osc_tenancy.v1')]
sys.exit(code)
"""


def paths():
    graph = imports()
    modules = [module for module in graph if module.startswith(ROOTS)]
    for module in modules:
        modules.extend(graph[module].difference(modules))
    files = {f'{module.replace(".", "/")}.py' for module in modules}
    return files | {
        str(folder / '__init__.py')
        for file in files
        for folder in (CHECKOUT / file).relative_to(CHECKOUT).parents[:-1]
    }


class TestSyntax(unittest.TestCase):
    def test_each_module_parses(self):
        for path in sorted(paths()):
            with self.subTest(path):
                source = (CHECKOUT / path).read_text()
                ast.parse(source, feature_version=(3, 9))

    def test_none_uses_a_newer_standard_library(self):
        servers = (CHECKOUT / 'tools/sandbox/servers').glob('*.py')
        oldest = dict.fromkeys(paths(), (3, 9)) | dict.fromkeys(
            servers, (3, 11)
        )
        for path, version in oldest.items():
            with self.subTest(str(path)):
                _, needed = vermin.detect((CHECKOUT / path).read_text())
                self.assertLessEqual(needed, version)

    def test_ruff_holds_each_to_3_9(self):
        ruff = tomllib.loads((CHECKOUT / 'pyproject.toml').read_text())
        targets = ruff['tool']['ruff']['per-file-target-version']
        old = [glob for glob, version in targets.items() if version == 'py39']
        self.assertEqual(
            [],
            [
                path
                for path in sorted(paths())
                if not any(fnmatch.fnmatch(path, glob) for glob in old)
            ],
        )


class TestOpenstackBesideTheFilter(unittest.TestCase):
    def openstack(self, *argv):
        return subprocess.run(
            [sys.executable, '-c', ON_PYTHON_39, *argv],
            capture_output=True,
            text=True,
        )

    def test_other_commands_load_none_of_ours(self):
        ran = self.openstack('server', 'list', '--help')
        self.assertEqual((0, ''), (ran.returncode, ran.stderr))

    def test_ours_say_what_they_need(self):
        ran = self.openstack('tenancy', 'heal', '--dry-run')
        self.assertEqual(1, ran.returncode)
        self.assertRegex(ran.stderr, r'^The tenancy commands need .* 3\.14')
