"""What may import what, and what the manual must cover."""

import ast
import graphlib
import pathlib
import re
import subprocess
import sys
import unittest

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.tests import manual

CHECKOUT = pathlib.Path(__file__).parents[3]
# Each may import only from itself and from those before it.
LAYERS = (
    'errors',
    'flags',
    'core.state',
    'core.access',
    'core.findings',
    'core.plan',
    'core',
    'options',
    'cloud',
    'files',
    'cli',
    'v1',
    'plugin',
    'too_old',
    'scheduler',
)


def imports():
    """Return the modules of ours that each module of the product imports."""
    paths = {
        '.'.join(path.relative_to(CHECKOUT).with_suffix('').parts): path
        for path in (CHECKOUT / 'osc_tenancy').rglob('[!_]*.py')
        if 'tests' not in path.relative_to(CHECKOUT).parts
    }
    return {
        module: paths.keys()
        & {
            name
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
            for name in (node.module, f'{node.module}.{alias.name}')
        }
        for module, path in paths.items()
    }


def layer(module):
    return next(
        rank
        for rank, name in enumerate(LAYERS)
        if f'{module}.'.startswith(f'osc_tenancy.{name}.')
    )


def imported_by(statement, after='pass'):
    script = (
        f'import sys; {after}; old = set(sys.modules); {statement}; '
        'print(*set(sys.modules) - old)'
    )
    names = subprocess.check_output(
        [sys.executable, '-c', script], text=True
    ).split()
    return {
        n for n in names if n.partition('.')[0] not in sys.stdlib_module_names
    }


def import_all(package):
    folder = CHECKOUT / 'osc_tenancy' / package
    modules = [
        path.relative_to(CHECKOUT).with_suffix('')
        for path in folder.rglob('[!_]*.py')
    ]
    return 'import ' + ', '.join('.'.join(module.parts) for module in modules)


class TestStructure(unittest.TestCase):
    def assert_only(self, names, *prefixes):
        self.assertEqual(
            [],
            sorted(
                n
                for n in names - {'osc_tenancy'}
                if not n.startswith(prefixes)
            ),
        )

    def test_imports_point_one_way(self):
        graph = imports()
        backwards = [
            (module, imported)
            for module, its_imports in graph.items()
            for imported in its_imports
            if layer(imported) > layer(module)
        ]
        self.assertEqual([], backwards)
        # This raises if there is a cycle within a layer.
        in_order = graphlib.TopologicalSorter(graph).static_order()
        self.assertCountEqual(graph, in_order)

    def test_other_openstack_commands_pay_only_for_the_flags(self):
        names = imported_by(
            f'import osc_tenancy.plugin; {import_all("v1")}',
            after='import osc_lib.command.command',
        )
        self.assert_only(
            names, 'osc_tenancy.flags', 'osc_tenancy.plugin', 'osc_tenancy.v1'
        )

    def test_the_core_knows_no_client(self):
        names = imported_by(import_all('core'), after='import msgspec')
        self.assert_only(
            names,
            'osc_tenancy.core',
            'osc_tenancy.errors',
            'osc_tenancy.flags',
        )

    def test_the_filters_helpers_need_only_the_standard_library(self):
        names = imported_by(
            'import osc_tenancy.scheduler.ownership_cache, '
            'osc_tenancy.core.state.entitlement'
        )
        self.assert_only(names, 'osc_tenancy')

    def test_the_architecture_page_names_only_what_exists(self):
        page = (CHECKOUT / 'doc/source/architecture.rst').read_text()
        paths = set(re.findall(r'``([\w/]+(?:/|\.py))``', page))
        roots = CHECKOUT, CHECKOUT / 'osc_tenancy'
        self.assertGreater(len(paths), 10)
        self.assertEqual(
            [], [p for p in paths if not any((r / p).exists() for r in roots)]
        )

    def test_the_manual_has_every_code(self):
        page = (CHECKOUT / 'doc/source/findings.rst').read_text()
        self.assertEqual([], [c for c in Code if f'\n``{c}``\n' not in page])

    def test_every_command_in_the_manual_is_run_by_a_test(self):
        folder = CHECKOUT / 'osc_tenancy/tests/functional'
        tests = ''.join(path.read_text() for path in folder.glob('*.py'))
        offering = list(filter(manual.commands, manual.sections()))
        self.assertGreater(len(offering), 15)
        self.assertEqual([], [s for s in offering if s not in tests])

    def test_the_runbook_has_every_alert(self):
        alerts = (CHECKOUT / 'etc/cron/alerts.yaml').read_text()
        self.assertCountEqual(
            re.findall(r'alert: (\w+)', alerts),
            re.findall(
                r'Tenancy\w+', manual.sections()['runbook: Act on an alert']
            ),
        )
