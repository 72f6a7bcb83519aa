"""``tenancy history``, run as a command on journals that real plans left."""

import collections
import csv
import io
import os
import pathlib
import random
import re

from osc_tenancy import errors
from osc_tenancy.core import history, transfer
from osc_tenancy.core.access.effects import Shift
from osc_tenancy.core.handover import Handover
from osc_tenancy.core.plan import excerpt
from osc_tenancy.files import journal, past_runs
from osc_tenancy.tests import shell
from osc_tenancy.tests.unit.test_files import FIXTURES, USER, FileTest
from osc_tenancy.tests.vocabulary import EMPTY, FRESH, HEALED, many, table

NAMED = FRESH.node('n1', name='rack1').node('n2', name='rack2')


class HistoryTest(FileTest):
    def keep(self, cloud, plan, day, reason=None, ends=True):
        """Journal a plan as of this day in 2027, and return what it left."""
        command = 'node transfer' if reason else 'heal'
        opened = journal.Journal(
            journal.Place(str(self.folder / f'{day}.jsonl')),
            excerpt.of(plan),
            *(cloud.settings, USER, 'req'),
            journal.Intent(command, 'ann@bastion', reason),
        )
        opened.writing(plan.ready)
        if ends:
            account = history.of_run(plan.gate.verdicts, plan.ready)
            opened.close(True, True, account)
        else:
            self.addCleanup(opened.close, True, True)
        text = opened.path.read_text()
        opened.path.write_text(
            re.sub(r'(?<="started_at":")[\d-]+', f'2027-{day}', text)
        )
        return cloud.after(plan)

    def move(self, cloud, node, day, reason, **holders):
        plan = transfer.plan(cloud.audit(), Handover({node: holders}))
        return self.keep(cloud, plan, day, reason)

    def history(self, *flags, expect=0, format='json'):
        argv = 'tenancy', 'history', '--journal-dir', '.', '-f', format, *flags
        env = shell.environment(self.folder, {})
        ran = shell.Running(argv, env, self.folder).wait()
        self.assertEqual(expect, ran.exit_code, ran)
        return ran

    def rows(self, columns, *flags, expect=0):
        rows = self.history(*flags, expect=expect).rows
        return [tuple(row[c] for c in columns.split(', ')) for row in rows]


class TestHistory(HistoryTest):
    def setUp(self):
        super().setUp()
        cloud = self.keep(NAMED, NAMED.plan(), '01-10')
        cloud = self.move(cloud, 'n1', '03-05', 'CHG-1', lessee='c')
        cloud = cloud.node('n1', name='renamed')
        cloud = self.move(cloud, 'n1', '04-01', 'CHG-2', owner='b')
        self.cloud = self.move(cloud, 'n2', '05-01', 'CHG-3', owner='c')

    def test_who_had_a_node_in_march_and_why(self):
        self.assertEqual(
            [
                ('heal', None, 'acme', None, 'acme', 0, 0),
                ('heal', None, 'acme', None, 'bolt', 0, 1),
                ('heal', None, 'acme', None, 'cray', 0, 1),
                ('node transfer', 'CHG-1', 'acme', 'cray', 'acme', 0, 0),
                ('node transfer', 'CHG-1', 'acme', 'cray', 'cray', 1, 0),
            ],
            self.rows(
                'Command, Reason, Owner Name, Lessee Name, Project Name, '
                'Own Gained, Foreign Lost',
                *('--node', 'rack1', '--until', '2027-04-01'),
            ),
        )

    def test_any_name_of_a_node_finds_all_of_its_runs(self):
        for name in 'rack1', 'renamed', 'n1':
            self.assertEqual(
                {(None,), ('CHG-1',), ('CHG-2',)},
                set(self.rows('Reason', '--node', name)),
            )

    def test_one_project_since(self):
        self.assertEqual(
            [
                (
                    'CHG-2',
                    'becomes the owner of renamed (n1); gains 1 own node',
                ),
                (
                    'CHG-3',
                    'is no longer the owner of rack2 (n2); loses 1 own node',
                ),
            ],
            self.rows(
                'Reason, Effect', '--project', 'bolt', '--since', '2027-04-01'
            ),
        )

    def test_the_table(self):
        self.assert_names(
            self.history('--node', 'rack2', format='table').stdout,
            '2027-05-01',
            'node transfer by admin from ann@bastion',
            'reason: CHG-3',
            'rack2 (n2) is then owned by cray',
            'repairs unconfined-projects',
        )

    def test_projects_that_fare_alike_share_a_line_but_not_a_row(self):
        cloud = self.cloud.node('n3').healed()
        self.move(cloud, 'n3', '06-01', 'CHG-4', owner='a')
        since = '--since', '2027-06-01'
        self.assertIn(
            'bolt (b) and cray (c): each loses 1 shared machine',
            self.history(*since, format='table').stdout,
        )
        self.assertEqual(
            [('acme', 0), ('bolt', 1), ('cray', 1)],
            self.rows('Project Name, Shared Lost', *since),
        )

    def test_a_name_that_no_journal_has(self):
        ran = self.history('--node', 'rack9')
        self.assertEqual([], ran.rows)
        self.assertIn("No journal has a node named 'rack9'", ran.stderr)

    def test_a_killed_run_counts_what_it_sent(self):
        cloud = self.cloud.node('n3', owner='a')
        self.keep(cloud, cloud.plan(), '06-01', ends=False)
        self.assertEqual(
            [('unconfirmed', 'b', 1), ('unconfirmed', 'c', 1)],
            self.rows(
                'Result, Project, Foreign Lost', '--since', '2027-06-01'
            )[1:],
        )

    def test_each_bad_journal_is_named_and_the_others_shown(self):
        whole = (self.folder / '03-05.jsonl').read_text()
        bad = {
            'cut.jsonl': whole[: len(whole) // 2],
            'no-end.jsonl': ''.join(whole.splitlines(True)[:-1]),
            'edited.jsonl': whole.replace('cray', 'dune'),
            'empty.jsonl': '',
            'binary.jsonl': b'\xff\xfe\0',
            'newer.jsonl': re.sub(r'"version":\d', '"version":99', whole),
        }
        for name, content in bad.items():
            self.write(content, name)
        os.mkfifo(self.folder / 'pipe.jsonl')
        (self.folder / 'link.jsonl').symlink_to('nowhere')
        self.write('\ufeff' + whole.replace('\n', '\r\n'), 'windows.jsonl')
        ran = self.history('--project', 'cray', expect=1)
        self.assertEqual(
            {*bad, 'pipe.jsonl', 'link.jsonl'},
            set(re.findall(r'Cannot use \S*/(\S*) as', ran.stderr)),
        )
        self.assertEqual(
            [None, 'CHG-1', 'CHG-1', 'CHG-3'], ran.column('Reason')
        )

    def test_bad_input(self):
        ran = self.history('--since', 'March', expect=2)
        self.assertIn('no time like 2027-03-01', ran.stderr)
        ran = self.history('missing', expect=1)
        self.assertIn('missing: No such file', ran.stderr)

    def test_no_spreadsheet_finds_a_formula(self):
        cloud = self.cloud.project('a', name='@SUM(1)')
        reason = ' =1+1;=2+2;"+3,-4\n=5;\uff1d6'
        self.move(cloud, 'n3', '06-01', reason, owner='a')
        for flags, separators in ((), ',;'), (('--quote', 'none'), ','):
            text = self.history(*flags, format='csv').stdout
            cells = [
                cell.lstrip(' "\\')
                for separator in separators
                for row in csv.reader(io.StringIO(text), delimiter=separator)
                for cell in row
            ]
            self.assertIn("'@SUM(1)", cells)
            signs = (*'=+-@\uff1d',)
            self.assertEqual([], [c for c in cells if c.startswith(signs)])
        self.assertIn(reason, self.history().column('Reason'))


class TestEarlierReleases(HistoryTest):
    def test_version_2(self):
        rows = self.rows(
            'Time, User Name, Command, Result, Owner Name',
            *(FIXTURES / '0.2.0', '--node', 'a1', '--project', 'cray'),
        )
        self.assertEqual(
            [
                (
                    '2027-01-05T18:53:22+00:00',
                    'admin',
                    None,
                    'applied',
                    'acme',
                ),
                (
                    '2027-01-05T18:53:24+00:00',
                    'admin',
                    None,
                    'applied',
                    'cray',
                ),
            ],
            rows[:2],
        )
        purge = self.history(FIXTURES / '0.2.0' / 'purge.jsonl').rows
        self.assertIn('remove lessee exclusive', purge[0]['Settings'])

    def test_version_1_says_whom_a_node_was_for(self):
        node = 'C5BFDA02-0ae0-498a-b07a-115350b7a4a5'
        [(project, effect)] = self.rows(
            'Project, Effect', FIXTURES / 'journal-v1.jsonl', '--node', node
        )
        self.assertEqual('9dc7a58976fe41b19b50db45ea5a23e2', project)
        self.assertEqual(f'owns or leases {node.lower()}', effect)

    def test_damage_anywhere_is_a_refusal_or_harmless(self):
        rng, refused = random.Random(1), 0
        for source in (
            FIXTURES / 'journal-v1.jsonl',
            FIXTURES / '0.2.0/transfer.jsonl',
        ):
            text = source.read_text()
            words = [*re.finditer(r'"[^"]*"', text)]
            for _ in range(200):
                word = rng.choice(words)
                other = rng.choice(words)[0]
                path = self.write(
                    text[: word.start()] + other + text[word.end() :]
                )
                try:
                    past_runs.recall(pathlib.Path(path), lambda _: True)
                except errors.TenancyError as error:
                    refused += 1
                    self.assertIn(path, str(error))
        self.assertGreater(refused, 100)


def _fleet(size):
    cloud = EMPTY.project(many('p', size))
    for number in range(1, size + 1):
        cloud = cloud.node(f'n{number}', owner=f'p{number}')
    return cloud


ACCOUNTS = {
    'a first heal': (FRESH,),
    'many owners': (_fleet(9).node('s1 s2'),),
    'a new project': (HEALED.project('d'),),
    'a new owner': (HEALED.node('n3', owner='c').node('n1', owner='b'),),
    'a confined project': (HEALED.given(confine='a'),),
    'a mode in doubt': (
        HEALED.project('d').node('n1', lessee='d').under(None),
    ),
}


class TestAccount(HistoryTest):
    @table(ACCOUNTS)
    def check(self, cloud):
        """It counts as the plan did, whether stored or worked out later."""
        plan = cloud.plan()
        expected = {s: extent.counts for s, extent in plan.effect.items()}
        self.assertTrue(expected)
        stored = history.of_run(plan.gate.verdicts, plan.ready)
        for account in stored, history.of_record(cloud.healed().journals[0]):
            for views in [()], [{uuid} for uuid in account.machines]:
                counts = collections.defaultdict(collections.Counter)
                for machines in views:
                    for share in history.shares(account, machines):
                        for shift, count in share.shifts.items():
                            counts[shift].update(share.projects * count)
                self.assertEqual(expected, counts)

    def test_it_does_not_grow_as_projects_times_nodes(self):
        plan = _fleet(40).plan()
        account = history.of_run(plan.gate.verdicts, plan.ready)
        [closed] = [s for s in account.shifted if s.shift is Shift.LEAK_CLOSED]
        self.assertEqual(40, sum(len(g.only + g.but) for g in closed.groups))
