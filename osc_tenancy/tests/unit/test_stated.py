"""From flags to the core's settings."""

import argparse

from osc_tenancy.cli.stated import Stated
from osc_tenancy.tests.vocabulary import HEALED, TWO_DOMAINS, TestCase, table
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
        self.assert_fails(message, lambda: stated(line).audit(HEALED.snapshot))

    def test_a_flag_outranks_a_stored_setting(self):
        cloud = HEALED.storing(lessee='ignore', traits='off')
        settings = stated('--lessee exclusive').settings(cloud.snapshot)
        self.assertEqual(
            ('exclusive', False), (settings.rules.lessee, settings.traits)
        )

    def test_names_are_found_in_the_project_domain(self):
        given = stated('--confine acme --project-domain heat')
        self.assertEqual({'d'}, given.settings(TWO_DOMAINS.snapshot).confine)

    def test_names_become_ids(self):
        line = (
            '--scheduler prefilter --traits off --confine cray '
            '--exempt-project bolt --adopt tenancy-a'
        )
        expected = HEALED.given(confine='c', exempt_projects='b', adopt='@a')
        self.assertEqual(
            expected.settings, stated(line).settings(HEALED.snapshot)
        )
