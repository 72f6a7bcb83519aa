"""From flags to the core's settings."""

from osc_tenancy.cli.criteria import Criteria
from osc_tenancy.tests.unit.test_block import merged
from osc_tenancy.tests.vocabulary import HEALED, TWO_DOMAINS, TestCase, table


def criteria(line, block=None):
    options = merged(block, *line.split())
    return Criteria(options.given, options.nova_files)


REFUSED = {
    'a misspelt code': (
        '--ignore-code trait-mising',
        'Did you mean trait-missing',
    ),
}


class TestCriteria(TestCase):
    @table(REFUSED)
    def refused(self, line, message):
        self.assert_fails(
            message, lambda: criteria(line).audit(HEALED.snapshot)
        )

    def test_a_flag_outranks_a_stored_setting(self):
        cloud = HEALED.storing(lessee='ignore', traits='off')
        settings = criteria('--lessee exclusive').settings(cloud.snapshot)
        self.assertEqual(
            ('exclusive', False), (settings.rules.lessee, settings.traits)
        )

    def test_names_are_found_in_the_project_domain(self):
        given = criteria('--confine acme --project-domain heat')
        self.assertEqual({'d'}, given.settings(TWO_DOMAINS.snapshot).confine)

    def test_names_become_ids(self):
        line = (
            '--scheduler prefilter --traits off --confine cray '
            '--exempt-project bolt --adopt tenancy-a'
        )
        expected = HEALED.given(confine='c', exempt_projects='b', adopt='@a')
        self.assertEqual(
            expected.settings, criteria(line).settings(HEALED.snapshot)
        )
