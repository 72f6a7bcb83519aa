"""Terminals and hostile text."""

import csv
import io
import shlex
import subprocess

import pexpect

from osc_tenancy.tests import shell
from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER


class TestTerminal(base.FleetTest):
    def spawn(self, *argv):
        child = pexpect.spawn(
            shell.OPENSTACK,
            ['tenancy', *argv, *['--no-probe'] * ('heal' in argv)],
            env=shell.environment(self.home, self.cloud_env),
            dimensions=(24, 80),
            encoding='utf-8',
            timeout=60,
        )
        self.addCleanup(child.close)
        return child

    def test_audit_fits_and_names_the_next_command(self):
        *lines, last = self.spawn('audit', *PREFILTER).read().splitlines()
        self.assertLessEqual(max(map(len, lines)), 80)
        self.assertEqual(
            [
                '1 leak, 3 drift in 4 nodes, under prefilter.',
                'Rows that repeat are grouped; --long gives each.',
                'This takes prefilter as stated, not verified.',
            ],
            lines[-3:],
        )
        self.assertEqual(
            'Next: openstack tenancy heal --scheduler prefilter --dry-run',
            last,
        )

    def test_a_clean_audit_says_so_and_under_what(self):
        self.heal(*PREFILTER)
        self.assertEqual(
            [
                'Clean: no findings in 4 nodes, under prefilter.',
                'This takes prefilter as stated, not verified.',
            ],
            self.spawn('audit', *PREFILTER).read().splitlines(),
        )

    def test_heal_asks_and_shows_progress(self):
        for answer, exit_code in ('', 3), ('y', 0):
            self.assertEqual([], self.box.aggregates())
            child = self.spawn('heal', *PREFILTER)
            child.expect(r'create the shared pool.*Make \d+ changes\? \[y/N\]')
            child.sendline(answer)
            output = child.read()
            self.assertEqual(exit_code, child.wait(), output)
        self.assertIn('change/s', output)
        self.assert_each_reaches_its_own()

    def test_a_change_while_the_question_stands_is_held(self):
        child = self.spawn('heal', *PREFILTER)
        child.expect(r'\[y/N\]')
        self.box.update_node(self.a1, owner=self.bolt)
        child.sendline('y')
        self.assertIn('entitlement', child.read())
        self.assertEqual(3, child.wait())
        self.assertNotIn(self.a1, self.box.reachable(self.acme))


class TestHostileText(base.FleetTest):
    TEXTS = (
        '../users',
        'a/b?c#d%2F',
        '\x1b[2Jx\ny\u202e',
        '=cmd|calc',
        'é' * 255,
        '名前',
        '$(touch p)`touch p`\'"\\',
    )

    def test_it_stays_text_everywhere(self):
        box = self.box
        for number, text in enumerate(self.TEXTS):
            box.enrol(f'n{number}', owner=text, lessee=text)
        box.periodic()
        formula = box.create_project('=1+1$(touch p)"\x1b[31m')
        box.update_node(self.a1, owner=formula)
        hostile = "-x; $(touch p) 'é'"
        values = {
            f'filter_tenant_id{n}': text for n, text in enumerate(self.TEXTS)
        }
        box.create_aggregate(
            hostile,
            values | {'availability_zone': 'z', 'filter_tenant_id': self.cray},
            providers=[self.a1],
        )

        with self.proxied() as proxy:
            audit = self.audit(*PREFILTER, '--metrics-file', 'm.prom')
        self.assertEqual(
            2 * len(self.TEXTS),
            len(audit.column('Node', Code='unknown-project')),
        )
        for request in proxy.requests:
            self.assertRegex(request.path, r'^/[\w/.-]*(\?[\w=&%.-]*)?$')
            self.assertNotIn('..', request.path)
        self.assertTrue((self.home / 'm.prom').read_text().isascii())
        for words in (
            'audit',
            'list',
            'heal --dry-run',
            'node show n2',
            f'project show {formula}',
        ):
            for form in 'table', 'value':
                ran = self.tenancy(*words.split(), *PREFILTER, '-f', form)
                self.assertIn(ran.exit_code, (0, 3), ran)
                self.assertTrue(
                    (ran.stdout + ran.stderr).replace('\n', '').isprintable(),
                    ran,
                )
        for words in 'audit', 'list', 'heal --dry-run':
            table = csv.reader(
                io.StringIO(
                    self.tenancy(
                        *words.split(), *PREFILTER, '-f', 'csv'
                    ).stdout
                )
            )
            self.assertEqual(
                [],
                [
                    c
                    for row in table
                    for c in row
                    if c.startswith(tuple('=+-@'))
                ],
            )
        script = (
            self.tenancy('node', 'show', 'n6', '-f', 'shell').stdout
            + 'printf %s "$owner"'
        )
        shown = subprocess.run(
            ['sh', '-c', script], cwd=self.home, capture_output=True, text=True
        )
        self.assertEqual(
            (self.TEXTS[6], False), (shown.stdout, (self.home / 'p').exists())
        )

        [remedy] = audit.column('Remedy', Code='foreign-grant')
        adopt = shlex.split('--adopt' + remedy.partition('--adopt')[2])
        self.heal(
            *PREFILTER,
            *adopt,
            '--journal',
            'j',
            '--max-revoke',
            '100',
            expect=3,
        )
        self.assertEqual(
            {self.cray, 'adopted', 'z'},
            set(self.aggregate(hostile)['metadata'].values()),
        )
        self.tenancy('undo', 'j', expect=0)
        self.assertLessEqual(
            values.items(), self.aggregate(hostile)['metadata'].items()
        )
