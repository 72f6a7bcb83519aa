"""Nodes that their nova-compute's zone lacks in Placement."""

from osc_tenancy.core.state import zones
from osc_tenancy.tests.vocabulary import FRESH, TestCase, table


def zone(members, hosts, cloud=FRESH, name='az'):
    return cloud.aggregate(name, '', members, hosts, availability_zone='z')


# Each row says whether to list the nodes' hosts, and which nodes are missed.
ZONES = {
    'no zone': (FRESH.aggregate('x', hosts='ironic'), False, ''),
    'no hosts': (zone('n1', ''), False, ''),
    'only VM hosts': (zone('vm', 'vm'), False, ''),
    'as add host leaves it': (zone('n1 vm', 'ironic vm'), True, 'n2 n3'),
    'every node added': (zone('n1 n2 n3', 'ironic'), False, ''),
    'a node of another host': (
        zone('n1 n2', 'ironic').node('n3', host='h2'),
        True,
        '',
    ),
    'any aggregate of the zone will do': (
        zone('n2', '', zone('n1', 'ironic'), 'az2'),
        True,
        'n3',
    ),
}


class TestZones(TestCase):
    @table(ZONES)
    def check(self, cloud, worth_listing, missed):
        self.assertIs(worth_listing, zones.may_be_incomplete(cloud.snapshot))
        self.assertEqual(missed.split(), list(zones.missed(cloud.snapshot)))
