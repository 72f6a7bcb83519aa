"""Grants whose node changed hands while the run was under way."""

from osc_tenancy.core.plan import retraction
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.tests.vocabulary import HEALED, OPEN_HOST, TestCase, table

NEW_NODE = HEALED.node('n4', owner='a')
LOST_KEY = HEALED.key('@a', 'filter_tenant_id', None)


# Each row edits a node mid-run: what is stale, and what is taken back?
STALE_GRANTS = {
    'nothing changed': (NEW_NODE, 'n4', {}, '', ''),
    'another node changed': (NEW_NODE, 'n2', {'owner': 'c'}, '', ''),
    'a lessee was added': (NEW_NODE, 'n4', {'lessee': 'b'}, '', ''),
    'a node was enrolled': (NEW_NODE, 'n5', {'owner': 'b'}, '', ''),
    'a new owner': (
        NEW_NODE,
        'n4',
        {'owner': 'b'},
        'join @a n4',
        'leave @a n4',
    ),
    'a release': (
        NEW_NODE,
        'n4',
        {'owner': None},
        'join @a n4',
        'leave @a n4',
    ),
    'a pooled node got an owner': (
        HEALED.node('n4'),
        'n4',
        {'owner': 'a'},
        'join pool n4',
        'leave pool n4',
    ),
    'an eviction is no grant': (
        HEALED.join('@b', 'n1'),
        'n1',
        {'owner': 'b'},
        '',
        '',
    ),
    'an exempt project stays entitled': (
        HEALED.given(exempt_projects='c'),
        'n1',
        {'owner': 'b'},
        '',
        '',
    ),
    'a key stays': (LOST_KEY, 'n1', {'owner': 'b'}, 'key @a a', ''),
    'a key for a released node does no harm': (
        LOST_KEY,
        'n1',
        {'owner': None},
        '',
        '',
    ),
    'nor one whose node is taken back': (
        HEALED.node('n4', owner='c'),
        'n4',
        {'owner': 'b'},
        'join @c n4',
        'leave @c n4',
    ),
    'a removed key is no grant': (
        HEALED.key('@a', 'filter_tenant_id2', 'c'),
        'n1',
        {'owner': 'b'},
        '',
        '',
    ),
    'a host stays': (OPEN_HOST, 'n1', {'owner': 'b'}, 'join @a host h1', ''),
}


class TestStaleGrants(TestCase):
    @table(STALE_GRANTS)
    def check(self, cloud, node, edit, expected, taken_back):
        plan = cloud.plan()
        after = cloud.after(plan).node(node, **edit)
        applied = after.journals[0].written
        found = retraction.stale_grants(
            plan.gate.verdicts.ownership, after.index(), applied
        )
        self.assert_changes(expected, found)
        taking_back = retraction.plan(after.index(), cloud.settings, found)
        self.assert_plan(taking_back, taken_back)

    def test_they_are_reported_as_failed(self):
        changes = HEALED.node('n4 n5 n6', owner='a').plan().changes
        retracted, left, good = retraction.as_failures(
            [Outcome(change, Result.APPLIED) for change in changes],
            stale=changes[:2],
            retracted=[changes[0].inverted()],
        )
        self.assertEqual((changes[0], 'failed'), retracted[:2])
        self.assert_names(retracted.reason, 'entitlement', 'taken back')
        self.assertEqual((changes[1], 'failed'), left[:2])
        self.assertNotIn('taken back', left.reason)
        self.assertEqual(Outcome(changes[2], Result.APPLIED), good)
