"""The numbers of ``tenancy list``."""

from osc_tenancy.core.access import counts
from osc_tenancy.tests.vocabulary import FRESH, HEALED, TestCase, table

# Owned, leased, reachable, wrongly reachable and locked out.
COUNTS = {
    'a healed owner': (HEALED, 'a', (1, 0, 2, 0, 0)),
    'VM hosts are not nodes': (HEALED, 'c', (0, 0, 1, 0, 0)),
    'an unconfined owner': (FRESH, 'a', (1, 0, 3, 1, 0)),
    'a new lessee': (HEALED.node('n1', lessee='c'), 'c', (0, 1, 1, 0, 1)),
    'an automatic lessee': (
        HEALED.node('n1', lessee='c', automatic_lessee=True),
        'c',
        (0, 0, 1, 0, 0),
    ),
    'an exempt project': (
        HEALED.given(exempt_projects='c'),
        'c',
        (0, 0, 1, 0, 2),
    ),
    'no stated mode counts the worst': (
        FRESH.under(None),
        'a',
        (1, 0, 3, 1, 1),
    ),
}


class TestCounts(TestCase):
    @table(COUNTS)
    def check(self, cloud, project, expected):
        rows = counts.by_project(cloud.audit().verdicts)
        self.assertEqual(
            [expected], [row[1:] for row in rows if row.project.id == project]
        )

    def test_projects_are_listed_by_name(self):
        verdicts = HEALED.project('a', name='zeta').audit().verdicts
        self.assertEqual(
            ['b', 'c', 'a'],
            [row.project.id for row in counts.by_project(verdicts)],
        )
