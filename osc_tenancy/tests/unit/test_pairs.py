"""The rows of ``access list``."""

from unittest import mock

from osc_tenancy.core.access import pairs
from osc_tenancy.tests.vocabulary import HEALED, TestCase, phrases, table

# n1 leaks to c, and b cannot reach n2.
FAULTY = (
    HEALED.aggregate('x', 'c', 'n1')
    .leave('@b', 'n2')
    .provider('net', kind='other')
)


def find(machines, projects):
    found = pairs.find(
        FAULTY.audit().verdicts, machines.split(), projects.split()
    )
    return [f'{p.project} {p.provider.uuid} {p.verdict}' for p in found]


PAIRS = {
    'private nodes by default': ('', '', 'a n1 own, c n1 leak, b n2 lockout'),
    'a node': ('n1', '', 'a n1 own, c n1 leak'),
    'a VM host': ('vm', '', 'a vm shared, b vm shared, c vm shared'),
    'a project': ('', 'b', 'b n2 lockout, b n3 shared, b vm shared'),
    'both': ('n1 n2', 'c', 'c n1 leak'),
    'no machine': ('net', '', ''),
}


class TestPairs(TestCase):
    @table(PAIRS)
    def check(self, machines, projects, expected):
        self.assertCountEqual(phrases(expected), find(machines, projects))

    @mock.patch.object(pairs, 'MOST_PAIRS', 2)
    def test_too_many_are_refused_until_a_filter_is_given(self):
        self.assert_fails('3 rows ... --node or --project', find, '', '')
        self.assertEqual(2, len(find('n1', '')))
