"""What nova-scheduler imports must suit Python 3.9, as far as syntax shows."""

import ast
import unittest

from osc_tenancy.tests.unit import test_structure


class TestSyntax(unittest.TestCase):
    def test_modules_parse_and_leave_unions_unevaluated(self):
        graph = test_structure.imports()
        modules = [m for m in graph if m.startswith('osc_tenancy.scheduler')]
        for module in modules:
            modules.extend(graph[module].difference(modules))
            path = test_structure.CHECKOUT / f'{module.replace(".", "/")}.py'
            source = path.read_text()
            with self.subTest(module):
                ast.parse(source, feature_version=(3, 9))
                if ' | None' in source:
                    self.assertIn('from __future__ import annotations', source)
