"""What to believe, where the services' records are vague or disagree."""

from osc_tenancy import errors
from osc_tenancy.core.state import evidence
from osc_tenancy.core.state.snapshot import Provider
from osc_tenancy.tests.vocabulary import (
    EMPTY,
    FRESH,
    TestCase,
    many,
    table,
    words,
)

UUID = '1be26c0b-03f2-4d2e-ae87-c02d7f33c123'


KINDS = {
    'a compute node': (False, '', True, 'compute'),
    'a child': (True, '', True, 'auxiliary'),
    'a sharing provider': (
        False,
        'MISC_SHARES_VIA_AGGREGATE',
        False,
        'auxiliary',
    ),
    'a network segment': (False, '', False, 'other'),
}


NAMES = {
    'a UUID is the name of a node': (UUID, 'compute', True),
    'a host name is not': ('vm-1', 'compute', False),
    'nor is a name that has one in it': (f'{UUID}_gpu', 'other', False),
    'a child is never a node': (UUID, 'auxiliary', False),
}


class TestProviders(TestCase):
    @table(KINDS)
    def kind(self, is_child, traits, is_compute_node, expected):
        self.assertEqual(
            expected,
            evidence.kind_in_placement(
                is_child, words(traits), is_compute_node
            ),
        )

    @table(NAMES)
    def name(self, name, kind, expected):
        provider = Provider('p', name, kind)
        self.assertIs(expected, evidence.is_named_like_a_node(provider))

    def test_one_with_no_node_is_an_orphan_unless_it_hosts_vms(self):
        self.assertEqual('orphan', evidence.kind_without_a_node(False))
        self.assertEqual('compute', evidence.kind_without_a_node(True))


# Each row gives Nova's record on the node, then the automatic lessee.
OCCUPANT = {
    'a record alone': ('a', None, 'a'),
    'both agree': ('a', 'a', 'a'),
    'they differ': ('a', 'b', None),
    'a lessee alone': (None, 'b', None),
    'an empty record': ('', None, None),
    'a record that is no text': (['a'], None, None),
}


class TestOccupant(TestCase):
    @table(OCCUPANT)
    def check(self, recorded, lessee, expected):
        self.assertEqual(expected, evidence.occupant(recorded, lessee))


def with_orphans(cloud, count):
    for uuid in many('old', count).split():
        cloud = cloud.provider(uuid, kind='orphan')
    return cloud.snapshot


ONE_CLOUD = {
    'two orphans may be the last nodes': (EMPTY, 2),
    'one known node is enough': (FRESH, 30),
}


class TestOneCloud(TestCase):
    def test_an_ironic_that_knows_no_node_is_refused(self):
        with self.assertRaisesRegex(errors.PartialView, 'none of the 3 nodes'):
            evidence.require_one_cloud(with_orphans(EMPTY, 3))

    @table(ONE_CLOUD)
    def accepted(self, cloud, orphans):
        self.assertIsNone(
            evidence.require_one_cloud(with_orphans(cloud, orphans))
        )
