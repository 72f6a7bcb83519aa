"""The default tables and the help, as a person sees them on a terminal."""

import argparse
import importlib.metadata
import io
import pathlib
import random
import shlex
import tempfile
import unittest
import uuid

from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Table
from osc_tenancy.core.state.snapshot import Node, Project, Provider, Snapshot
from osc_tenancy.files import snapshots
from osc_tenancy.tests import shell
from osc_tenancy.tests.vocabulary import HEALED

OWNERS = 'genomics', 'physics', 'climate', 'robotics', 'finance'


def fleet():
    """Return 200 nodes, of which 190 have one of 5 owners."""
    rng = random.Random(1)

    def new_id():
        return uuid.UUID(int=rng.getrandbits(128), version=4)

    names = *OWNERS, 'admin', 'service', 'students'
    projects = tuple(Project(new_id().hex, name) for name in names)
    nodes = tuple(
        Node(
            str(new_id()),
            f'rack{n // 40}-u{n % 40}',
            projects[n % 5].id if n < 190 else None,
            state='available',
        )
        for n in range(200)
    )
    providers = tuple(Provider(node.uuid, node.uuid) for node in nodes)
    return Snapshot('test', '2027-01-01', None, projects, nodes, providers, ())


class TerminalTest(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.home = pathlib.Path(folder)
        snapshots.save(f'{folder}/cloud.json', fleet())

    def run_at(self, columns, *argv):
        width = dict.fromkeys(
            ('CLIFF_MAX_TERM_WIDTH', 'COLUMNS'), str(columns)
        )
        env = shell.environment(self.home, width)
        return shell.Running(argv, env, self.home).wait()

    def tenancy(self, line, columns=80):
        flags = '--snapshot cloud.json --scheduler prefilter'
        return self.run_at(columns, 'tenancy', *f'{line} {flags}'.split())


class TestFirstRun(TerminalTest):
    def test_it_fits_one_screen(self):
        for line in 'audit', 'heal --dry-run', 'access list --project admin':
            with self.subTest(line):
                ran = self.tenancy(line)
                table = ran.stdout.splitlines()
                wrapped = [len(s) // 80 + 1 for s in ran.stderr.splitlines()]
                self.assertLessEqual(len(table) + sum(wrapped), 40, ran)
                self.assertLessEqual(max(map(len, table)), 80)
                self.assertNotRegex(str(ran), r'<\w+>')

    def test_a_plan_opens_with_its_effects(self):
        first_row = self.tenancy('heal --dry-run', 160).stdout.splitlines()[3]
        self.assertRegex(first_row, 'effect .* lose 190 foreign nodes')

    def test_long_has_as_many_rows_as_json(self):
        rows = self.tenancy('audit -f json').rows
        table = self.tenancy('audit --long', 1000).stdout.splitlines()
        self.assertEqual(len(rows), len(table) - 4)

    def test_sorting_loses_no_row_even_if_cells_cannot_be_compared(self):
        table = Table(['Nodes'], [[1], [None], [2]])
        args = argparse.Namespace(sort_columns=['Nodes'])
        _, rows = Console(args, [io.StringIO()] * 3, str).cells(table)
        self.assertRaises(TypeError, sorted, rows)
        self.assertEqual([[1], [''], [2]], [*rows])

    def test_the_json_of_a_show_command_is_whole(self):
        shown = self.tenancy('project show physics -f json').rows
        [wrongly] = shown['wrongly_reachable']
        self.assertEqual(152, len(wrongly['providers']))
        self.assertEqual(200, len(shown['availability']['free']))
        self.assertGreater(len(shown['findings']), 10)


class TestAHealedCloud(TerminalTest):
    def save(self, cloud):
        snapshots.save(f'{self.home}/cloud.json', cloud.snapshot)

    def test_a_lessee_is_not_called_an_owner(self):
        leased = HEALED.node('n1', lessee='b')
        self.save(leased)
        self.assertIn(
            '1 project let onto 1 leased node',
            self.tenancy('heal --dry-run').stderr,
        )
        self.save(leased.given(exempt_projects='c').healed())
        line = 'access list --node n1 --exempt-project cray'
        self.assertRegex(
            self.tenancy(line, 200).stdout,
            r'acme.* own .*\n.*bolt.* leased .*\n.*cray.* exempt ',
        )
        self.assertEqual(
            ['own'] * 3, self.tenancy(f'{line} -f json').column('Verdict')
        )
        self.assertRegex(
            self.tenancy('project show bolt', 200).stdout, r'n1: .*\(leased\)'
        )


class TestHelp(TerminalTest):
    def test_each_command_takes_its_own_example(self):
        group = 'openstack.tenancy.v1'
        for entry in importlib.metadata.entry_points(group=group):
            command = entry.load()(None, None)
            parser = command.get_parser(entry.name)
            *_, example = (
                line
                for line in parser.format_help().splitlines()
                if line.startswith('  openstack tenancy ')
            )
            name, words = entry.name.split('_'), shlex.split(example)[1:]
            self.assertEqual(name, words[: len(name)])
            parser.parse_args(words[len(name) :])
