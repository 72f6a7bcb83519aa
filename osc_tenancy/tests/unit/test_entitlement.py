"""Whom a node is private to."""

from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.snapshot import Node
from osc_tenancy.tests.vocabulary import TestCase, table, words

UNOWNED = Node('n')
OWNED = Node('n', owner='a')
LEASED = Node('n', owner='a', lessee='b')
DEPLOYED = Node('n', owner='a', lessee='b', automatic_lessee=True)
EXCLUSIVE = Rules(lessee='exclusive')
A_SHARES = Rules(shared_owners=words('a'))


CLAIMANTS = {
    'an unowned node is shared': (Rules(), UNOWNED, ''),
    'empty fields count as unset': (
        Rules(),
        Node('n', owner='', lessee=''),
        '',
    ),
    'an owner': (Rules(), OWNED, 'a'),
    'an owner and a lessee': (Rules(), LEASED, 'a b'),
    'a lessee alone': (Rules(), Node('n', lessee='b'), 'b'),
    'an automatic lessee grants nothing': (Rules(), DEPLOYED, 'a'),
    'an exclusive lease drops the owner': (EXCLUSIVE, LEASED, 'b'),
    'exclusive with no lease': (EXCLUSIVE, OWNED, 'a'),
    'exclusive with an automatic lessee': (EXCLUSIVE, DEPLOYED, 'a'),
    'lessees ignored': (Rules(lessee='ignore'), LEASED, 'a'),
    'a shared owner is no owner': (A_SHARES, OWNED, ''),
    'a shared owner can still lease': (A_SHARES, LEASED, 'b'),
}


class TestClaimants(TestCase):
    @table(CLAIMANTS)
    def check(self, rules, node, expected):
        self.assertEqual(words(expected), rules.claimants(node))


ADMITTED = {
    'everyone to a shared node': (Rules(), UNOWNED, None),
    'its claimants to a private node': (Rules(), LEASED, {'a', 'b'}),
    'exempt projects too': (
        Rules(exempt_projects=words('c')),
        OWNED,
        {'a', 'c'},
    ),
    'nobody to a closed unowned node': (
        Rules(unowned_open=False),
        UNOWNED,
        set(),
    ),
}


class TestAdmitted(TestCase):
    @table(ADMITTED)
    def check(self, rules, node, expected):
        self.assertEqual(expected, rules.admitted(node))
