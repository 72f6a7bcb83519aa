"""A saved plan applies only what was reviewed and is still right."""

from osc_tenancy.tests.vocabulary import HEALED, TestCase, table

NEW_NODE = HEALED.node('n4', owner='a')
NEW_OWNER = HEALED.node('n4', owner='c')
SPARE_GIVEN = HEALED.node('n3', owner='a')
WRONG_KEY = HEALED.key('@a', 'filter_tenant_id', 'c')
HOME_FOR_C = 'mark @c, key @c c, join @c n4'


# Each row gives the cloud when the plan was saved, then the cloud now.
SAVED_PLANS = {
    'nothing has changed': (NEW_OWNER, NEW_OWNER, f'create @c, {HOME_FOR_C}'),
    'it was applied already': (NEW_OWNER, NEW_OWNER.home('c', 'n4'), ''),
    'it was begun': (NEW_OWNER, NEW_OWNER.aggregate('@c'), HOME_FOR_C),
    'an aggregate was renamed': (
        NEW_NODE,
        NEW_NODE.rename('@a', 'x'),
        'join x n4',
    ),
    'there is more to do': (
        NEW_NODE,
        NEW_NODE.project('d'),
        'join @a n4',
        {'key pool d': 'not in the reviewed plan'},
    ),
    'an empty plan approves nothing': (
        HEALED,
        NEW_NODE,
        '',
        {'join @a n4': 'not in the reviewed plan'},
    ),
    'a held change was not approved': (
        HEALED.without('c').given(append_only=True),
        HEALED.without('c'),
        '',
        {'unkey pool c': 'not in the reviewed plan'},
    ),
    'the node has a new owner': (
        SPARE_GIVEN,
        SPARE_GIVEN.node('n3', owner='b'),
        '',
        {
            'leave pool n3, join @a n3': 'entitlement has changed',
            'join @b n3': 'not in the reviewed plan',
        },
    ),
    'the old value has changed': (
        WRONG_KEY,
        WRONG_KEY.key('@a', 'filter_tenant_id', 'b'),
        '',
        {'key @a a': 'old value has changed'},
    ),
    'it is no longer needed': (
        NEW_NODE,
        NEW_NODE.aggregate('x', 'a', 'n4'),
        '',
        {'join @a n4': 'the cloud has changed'},
    ),
    'it depends on what was not reviewed': (
        HEALED.project('d'),
        HEALED.project('d').vm_host('vm2'),
        '',
        {
            'join pool vm2': 'not in the reviewed plan',
            'key pool d': 'dune (d) would lose vm2 ... not in the reviewed',
        },
    ),
}


class TestSavedPlans(TestCase):
    @table(SAVED_PLANS)
    def check(self, then, now, *expected):
        self.assert_plan(now.plan(reviewed=then.plan().changes), *expected)
