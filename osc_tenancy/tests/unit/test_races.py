"""What others may do during a run without making it a failure."""

from osc_tenancy.core.plan.outcomes import (
    Outcome,
    Result,
    overwritten_traits,
    without_the_deleted,
)
from osc_tenancy.tests.vocabulary import EMPTY, HEALED, TestCase, table

GROWN = (
    HEALED.node('n4', owner='a')
    .vm_host('vm2')
    .given(traits=True, nodes='n4 vm2')
)
RELET = (
    EMPTY.node('n1', owner='a')
    .traits('n1', 'OWNER_B')
    .under('owner-filter')
    .given(traits=True)
)


def outcomes(cloud, result):
    return [Outcome(change, result) for change in cloud.plan().changes]


# Each row gives what was deleted, and the changes that are then left out.
DELETED = {
    'nothing': (GROWN, Result.FAILED, ''),
    'a node': (
        GROWN.without('n4', 'nodes'),
        Result.FAILED,
        'join @a n4, ironic n4 +OWNER_A, placement n4 +OWNER_A',
    ),
    'only its provider': (
        GROWN.without('n4', 'providers'),
        Result.FAILED,
        'join @a n4, placement n4 +OWNER_A',
    ),
    'a VM host': (GROWN.without('vm2'), Result.APPLIED, 'join pool vm2'),
    'a hold is still reported': (GROWN.without('n4 vm2'), Result.HELD, ''),
}

# Each row gives the traits read back from Ironic and from Placement.
OVERWRITTEN = {
    'both have the change': ('OWNER_A', 'OWNER_A', Result.APPLIED, ''),
    'Placement was set back': (
        'OWNER_A',
        'OWNER_B',
        Result.APPLIED,
        'placement n1 +OWNER_A, placement n1 -OWNER_B',
    ),
    'so was Ironic': ('OWNER_B', 'OWNER_B', Result.APPLIED, ''),
    'the write failed': ('OWNER_A', 'OWNER_B', Result.FAILED, ''),
}


class TestRaces(TestCase):
    @table(DELETED)
    def deleted(self, after, result, expected):
        sent = outcomes(GROWN, result)
        kept = without_the_deleted(sent, after.index())
        self.assert_changes(
            expected, [o.change for o in sent if o not in kept]
        )

    @table(OVERWRITTEN)
    def overwritten(self, ironic, placement, result, expected):
        after = RELET.traits('n1', '', ironic, placement).index()
        self.assert_changes(
            expected, overwritten_traits(outcomes(RELET, result), after)
        )
