"""From flags to the core's settings."""

import argparse

from osc_tenancy import errors
from osc_tenancy.cli.stated import Stated
from osc_tenancy.tests.vocabulary import HEALED, TestCase, table
from osc_tenancy.v1 import block, flags


def stated(line):
    parser = argparse.ArgumentParser()
    for flag in flags.ALL:
        flag.add_to(parser)
    return Stated(block.merge(parser.parse_args(line.split()), flags.ALL, {}))


REFUSED = {
    'a misspelt code': (
        '--ignore-code trait-mising',
        'Did you mean trait-missing',
    ),
    'confining without the pre-filter': (
        '--scheduler owner-filter --confine a',
        '--confine needs the pre-filter',
    ),
}


class TestStated(TestCase):
    @table(REFUSED)
    def refused(self, line, message):
        self.assertRaisesRegex(errors.TenancyError, message, stated, line)

    def test_names_become_ids(self):
        line = (
            '--scheduler prefilter --traits off --confine cray '
            '--exempt-project bolt --adopt tenancy-a'
        )
        expected = HEALED.given(confine='c', exempt_projects='b', adopt='@a')
        self.assertEqual(
            expected.settings, stated(line).settings(HEALED.snapshot)
        )
