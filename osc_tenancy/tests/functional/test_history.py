"""What real runs leave for ``tenancy history``."""

import getpass
import os
import pathlib
import socket

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER
from tools.sandbox import Fault


class TestHistory(base.FleetTest):
    def history(self, *flags):
        return self.tenancy('history', '-f', 'json', *flags, expect=0)

    @base.quick
    def test_who_had_a_node_and_why_from_a_shared_directory(self):
        shared = self.home / 'shared'
        shared.mkdir()
        shared.chmod(0o2770)
        self.edit_cloud(tenancy={'journal_dir': str(shared)})
        self.heal(*PREFILTER)
        self.tenancy(
            *('node', 'transfer', 'a1', '--to', 'bolt', *PREFILTER),
            *('--no-probe', '--reason', 'CHG-7: sold'),
            expect=0,
        )
        sale = self.history('--node', 'a1', '--project', 'bolt').rows[-1]
        self.tenancy('undo', sale['Journal'], '--reason', 'void', expect=0)

        with self.proxied(tenancy={'journal_dir': str(shared)}) as proxy:
            rows = self.history('--node', 'a1', '--project', 'bolt').rows
        self.assertEqual([], proxy.work)
        name = pathlib.Path(sale['Journal']).name
        columns = 'Command', 'Reason', 'Owner', 'Own Gained', 'Own Lost'
        self.assertEqual(
            [
                ('heal', None, self.acme, 0, 0),
                ('node transfer', 'CHG-7: sold', self.bolt, 1, 0),
                (f'undo {name}', 'void', self.acme, 0, 1),
            ],
            [tuple(row[column] for column in columns) for row in rows],
        )
        origin = f'{getpass.getuser()}@{socket.gethostname()}'
        self.assertEqual(
            {('admin', origin, 'applied')},
            {(r['User Name'], r['Origin'], r['Result']) for r in rows},
        )
        self.assertEqual(0o640, os.stat(sale['Journal']).st_mode & 0o777)

    def test_a_write_that_failed_is_not_counted(self):
        self.assertEqual([], self.history().rows)
        self.heal(*PREFILTER)
        self.give(self.a1, self.bolt)
        self.give(self.a2, self.bolt)

        def refuse(request):
            at_a2 = f'{self.a2}/aggregates' in request.path
            return Fault.BAD_REQUEST if request.is_write and at_a2 else None

        with self.proxied(refuse):
            self.heal(*PREFILTER, expect=1)
        last = self.history('--project', 'bolt').rows[-1]
        self.assertEqual(('partial', 1), (last['Result'], last['Own Gained']))

    def test_a_change_of_settings(self):
        self.tenancy(
            *('settings', 'set', '--exempt-project', 'cray', *PREFILTER),
            *('--reason', 'support'),
            expect=0,
        )
        row = self.history('--project', 'cray').rows[0]
        self.assertEqual(
            ('settings set', 'support'), (row['Command'], row['Reason'])
        )
        self.assertIn(f'store exempt-project {self.cray}', row['Settings'])
