"""What became of each change: the read-back outranks the reply."""

from osc_tenancy.core.plan import outcomes
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.tests.vocabulary import (
    HEALED,
    OPEN_HOST,
    TestCase,
    say,
    table,
    words,
)

BEFORE = HEALED.node('n4', owner='c').without('b').given(traits=True)


# Each row gives the reply, whether the write is there, and the result.
CONFIRM = {
    'applied and there': ('applied', True, 'applied'),
    'applied but not there': ('applied', False, 'failed'),
    'refused but there': ('failed', True, 'applied'),
    'refused and not there': ('failed', False, 'failed'),
    'skipped whatever is there': ('skipped', True, 'skipped'),
}


class TestConfirm(TestCase):
    @table(CONFIRM)
    def check(self, reply, is_there, expected):
        healed = BEFORE.healed()
        written = healed.journals[0].written
        confirmed = outcomes.confirm(
            [Outcome(change, Result(reply), 'why') for change in written],
            (healed if is_there else BEFORE).index(),
        )
        self.assertEqual(
            [(change, expected) for change in written],
            [each[:2] for each in confirmed],
        )
        for each in confirmed:
            self.assertTrue(each.reason or each.result == 'applied')

    def test_an_aggregate_whose_reply_was_lost_is_found_by_name(self):
        [create] = [c for c in BEFORE.plan().changes if say(c) == 'create @c']
        [confirmed] = outcomes.confirm(
            [Outcome(create, Result.FAILED)], BEFORE.aggregate('@c').index()
        )
        self.assertEqual('applied', confirmed.result)


class TestPreview(TestCase):
    def test_a_dry_run_tells_planned_from_held(self):
        plan = HEALED.without('c').project('d').given(append_only=True).plan()
        preview = outcomes.preview(plan.changes)
        self.assert_changes(
            'key pool d', outcomes.having(preview, Result.PLANNED)
        )
        self.assert_changes(
            'unkey pool c', outcomes.having(preview, Result.HELD)
        )
        self.assert_names(preview[-1].why(HEALED.index()), 'append')


WHAT_IS_READ_BACK = {
    'a node that moved': (HEALED.node('n4', owner='a'), 'n4'),
    'a VM host that moved': (HEALED.vm_host('vm2'), 'vm2'),
    'nodes whose traits changed': (HEALED.given(traits=True), 'n1 n2'),
    'the nodes of a host': (OPEN_HOST, 'n1'),
    'of each host': (OPEN_HOST.node('n2', owner='b', host='h2'), 'n1 n2'),
    'the nodes that a key grants': (HEALED.project('d'), 'n3'),
    'all of those together': (
        HEALED.project('d').node('n4', owner='a'),
        'n3 n4',
    ),
    'none for a key that goes': (HEALED.without('c'), ''),
}


class TestWhatIsReadBack(TestCase):
    @table(WHAT_IS_READ_BACK)
    def check(self, cloud, expected):
        touched = outcomes.machines_touched(cloud.index(), cloud.plan().ready)
        self.assertEqual(words(expected), touched)
