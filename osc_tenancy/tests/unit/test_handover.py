"""Which nodes a transfer moves: ``--from``, and children."""

from osc_tenancy.core import handover
from osc_tenancy.core.state.snapshot import Child, Node
from osc_tenancy.tests.vocabulary import EMPTY, TestCase, table

TO_B, LEASE_TO_B = {'owner': 'b'}, {'lessee': 'b'}
END_LEASE, RELEASE = {'lessee': None}, {'owner': None, 'lessee': None}
NODES = (
    Node('owned', owner='a'),
    Node('lent', owner='a', lessee='c'),
    Node('borrowed', owner='c', lessee='a'),
    Node('occupied', lessee='a', automatic_lessee=True),
)
FROM_A = {
    'to': (TO_B, {'owned': TO_B, 'lent': TO_B, 'borrowed': LEASE_TO_B}),
    'release': (
        RELEASE,
        {
            'owned': {'owner': None},
            'lent': {'owner': None},
            'borrowed': END_LEASE,
        },
    ),
    'lease to': (LEASE_TO_B, {'borrowed': LEASE_TO_B}),
    'end lease': (END_LEASE, {'borrowed': END_LEASE}),
}
# The parent's owner is a. Each row gives a child, the transfer, what it means
# for the child, and whether the child is named as left behind.
CHILDREN = {
    'the same owner': ({'owner': 'a'}, TO_B, TO_B, False),
    'another owner': ({'owner': 'c'}, TO_B, None, True),
    'no owner': ({}, TO_B, None, True),
    'moved by a run that stopped': ({'owner': 'b'}, TO_B, None, False),
    'a lease': ({'owner': 'a'}, LEASE_TO_B, LEASE_TO_B, False),
    "no lease of another's child": ({'owner': 'c'}, LEASE_TO_B, None, True),
    'a lessee of its own stays': (
        {'owner': 'a', 'lessee': 'c'},
        RELEASE,
        {'owner': None},
        False,
    ),
}


class TestHandover(TestCase):
    @table(FROM_A)
    def replaces(self, holders, expected):
        self.assertEqual(expected, handover.replacing('a', NODES, holders))

    @table(CHILDREN)
    def follows(self, fields, holders, expected, is_named):
        child = Child(Node('child', **fields), 'n1')
        found = handover.with_children(
            {'n1': holders}, EMPTY.node('n1', owner='a').snapshot, [child]
        )
        self.assertEqual(expected, found.moves.get('child'))
        self.assertEqual([child] if is_named else [], found.left)
