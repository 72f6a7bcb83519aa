"""What release 0.4.0 stores, as that release wrote it on a real cloud.

It stored some settings, and then healed by a saved plan that stored more. The
fixtures stand for operators' files, and must never be regenerated.
"""

from osc_tenancy.core import heal, undo
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import simulate
from osc_tenancy.core.plan.repairs import policy
from osc_tenancy.core.state import layers, stored, witnesses
from osc_tenancy.files import journal, past_runs, plans, snapshots
from osc_tenancy.tests.unit.test_files import FIXTURES, by_name
from osc_tenancy.tests.vocabulary import TestCase, say

FOLDER = FIXTURES / '0.4.0'


class TestRelease(TestCase):
    def setUp(self):
        self.before, self.after = (
            snapshots.load(f'{FOLDER}/{name}.json')
            for name in ('snapshot', 'after-heal')
        )

    def test_every_setting_means_the_same(self):
        uuids = {each.name: each.uuid for each in self.after.aggregates}
        self.assertEqual(
            {
                'confine': (),
                'dedicated-aggregate': (uuids['crays'],),
                'ignore-code': ('no-provider',),
                'lessee': ('exclusive',),
                'shared-aggregate': (uuids['rack'],),
            },
            layers.kept_in(self.after),
        )

    def test_the_witnesses_still_tell_of_a_loss(self):
        wiped = stored.put(self.after, stored.UNMADE)
        self.assertCountEqual(
            ['lessee', 'dedicated-aggregate', 'shared-aggregate'],
            witnesses.lost(wiped),
        )

    def test_the_plan_still_applies(self):
        saved = plans.load(f'{FOLDER}/plan.json')
        audit = Audit(self.before, saved.settings, saved.selection)
        storing = policy.for_heal(
            self.before, layers.policy_of(saved.settings)
        )
        self.assertIn('witness lessee', map(say, saved.changes))
        self.assert_plan(
            heal.plan(audit, 30, saved.changes, storing),
            ', '.join(map(say, saved.changes)),
        )

    def test_the_journal_still_undoes(self):
        plan = undo.plan(self.after, journal.load(f'{FOLDER}/heal.jsonl'))
        undone = simulate.snapshot(self.after, plan.ready)
        self.assertEqual(plan.changes, plan.ready)
        self.assertEqual(self.before.witnesses, undone.witnesses)
        same = (stored.put(s, stored.UNMADE) for s in (self.before, undone))
        self.assertEqual(*map(by_name, same))

    def test_history_still_tells_why(self):
        past = past_runs.recall(FOLDER / 'heal.jsonl', lambda _: True)
        self.assertEqual(
            ('applied', 'heal', 'CHG-1'),
            (past.result, past.intent.command, past.intent.reason),
        )
        self.assertIn('store lessee exclusive', past.account.settings)
