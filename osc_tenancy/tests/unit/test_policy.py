"""One policy: who stores it, what undo does to it, and what if it is lost."""

from osc_tenancy import flags
from osc_tenancy.core import heal, purge, resetting
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import simulate
from osc_tenancy.core.plan.repairs import policy
from osc_tenancy.core.state import layers, stored, witnesses
from osc_tenancy.tests.unit.test_criteria import criteria
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    HEALED,
    OPEN_HOST,
    TestCase,
    say,
    table,
)

STORING = HEALED.storing(scheduler='prefilter', traits='off')
LEASED = STORING.node('n1', lessee='b').join('@b', 'n1')


def plan_heal(cloud, line='', reviewed=None):
    given = criteria(line)
    audit, asked = given.audit(cloud.snapshot), given.policy(cloud.snapshot)
    layers.refuse_contradictions(audit.settings, asked, cloud.snapshot, True)
    storing = policy.for_heal(cloud.snapshot, asked)
    return heal.plan(audit, 30, reviewed, storing)


def healed(cloud, line=''):
    return cloud.after(plan_heal(cloud, line))


def plan_set(cloud, new):
    changes = policy.for_operator(cloud.snapshot, new)
    before, after = (
        criteria('').audit(simulate.snapshot(cloud.snapshot, some))
        for some in ([], changes)
    )
    return resetting.plan(before, after, changes, None), before, after


def setting(cloud, append=False, **typed):
    typed = {k.replace('_', '-'): (*v.split(),) for k, v in typed.items()}
    new = resetting.to_set(typed, cloud.snapshot, append)
    return cloud.after(plan_set(cloud, new)[0])


def unsetting(cloud, name):
    return cloud.after(plan_set(cloud, resetting.to_unset([name]))[0])


def kept(cloud):
    values = layers.kept_in(cloud.snapshot)
    return {k: ' '.join(v) for k, v in values.items() if k in flags.POLICY}


def wiped(cloud):
    return cloud.without('@settings').storing(
        scheduler='prefilter', traits='off'
    )


def unmarked(cloud):
    return cloud.key('@settings', 'osc_tenancy', None)


class TestStoring(TestCase):
    def test_heal_stores_its_policy_first_and_then_its_witness(self):
        self.assert_steps(
            plan_heal(LEASED, '--lessee exclusive'),
            'store lessee exclusive',
            'witness lessee',
            'leave @a n1',
            'unkey @a a',
            'unmark @a',
            'delete @a',
        )

    def test_a_bare_heal_then_changes_nothing(self):
        cloud = healed(LEASED, '--lessee exclusive --confine cray')
        self.assertEqual({'lessee': 'exclusive', 'confine': 'c'}, kept(cloud))
        self.assertEqual([], plan_heal(cloud).changes)

    def test_a_default_that_is_given_is_stored_with_no_witness(self):
        self.assert_plan(
            plan_heal(STORING, '--lessee both'), 'store lessee both'
        )

    def test_confining_is_not_stored_where_it_has_no_effect(self):
        cloud = HEALED.under('owner-filter').given(confine='c')
        refuse = policy.refuse_needless_confining
        self.assert_fails(
            'needs the pre-filter', refuse, cloud.audit().verdicts
        )
        self.assertIsNone(refuse(cloud.storing(confine='c').audit().verdicts))

    def test_only_heal_may_be_given_what_is_not_stored(self):
        settings = STORING.given(lessee='exclusive').settings
        self.assert_fails(
            'exclusive for this run, but both ... set --lessee exclusive',
            layers.refuse_contradictions,
            settings,
            {},
            STORING.snapshot,
            False,
        )

    @table({'a list': ['confine', 'c'], 'a choice': ['lessee', 'ignore']})
    def an_old_block_cannot_bring_it_back(self, name, value):
        line = f'--{name} {value}'
        cloud = healed(LEASED, line)
        for ended in cloud.undone(), unsetting(cloud, name):
            self.assertEqual(
                {name: ' '.join(flags.DEFAULTS[name])}, kept(ended)
            )
            self.assertEqual(frozenset(), ended.snapshot.witnesses)
            self.assert_fails(f'settings set {line}', plan_heal, ended, line)

    def test_an_undo_has_nothing_more_to_do_the_second_time(self):
        cloud = healed(LEASED, '--lessee ignore --confine c').undone()
        self.assertEqual([], cloud.plan_undo(0).changes)

    def test_a_list_is_replaced_unless_it_is_appended_to(self):
        cloud = setting(STORING, confine='cray')
        self.assertEqual(
            {'confine': 'b'}, kept(setting(cloud, confine='bolt'))
        )
        longer = setting(cloud, append=True, confine='bolt')
        self.assertEqual({'confine': 'b c'}, kept(longer))
        self.assertEqual({'confine': 'c'}, kept(longer.undone()))

    def test_it_says_who_gains_and_who_loses(self):
        cloud = healed(STORING, '--confine c')
        _, *audits = plan_set(cloud, {'confine': ('b',)})
        self.assertEqual(
            [('c', True, 2, 'n3'), ('b', False, 2, 'n3')],
            resetting.differences(*audits),
        )

    def test_an_aggregate_of_ours_cannot_be_dedicated(self):
        self.assert_fails(
            'heal made tenancy-a',
            lambda: setting(STORING, dedicated_aggregate='tenancy-a'),
        )

    def test_purge_takes_the_witness_before_the_value(self):
        cloud = setting(STORING, lessee='ignore')
        plan = purge.plan(criteria('').audit(cloud.snapshot).verdicts, {})
        order = list(map(say, plan.ready))
        self.assertLess(
            order.index('unwitness lessee'),
            order.index('unstore lessee ignore'),
        )
        back = cloud.after(plan).undone()
        self.assertEqual(cloud.snapshot.witnesses, back.snapshot.witnesses)

    def test_each_setting_has_its_source(self):
        cloud = setting(STORING, confine='c', ignore_node='n1')
        found = layers.in_force(
            cloud.witnessing('confine shared-pool').snapshot,
            {'confine': ('b',), 'ignore-node': ('n2',), 'probe': ('false',)},
            {'lessee': ('ignore',)},
        )
        expected = {
            'confine': (('c',), 'stored'),
            'ignore-node': (('n1', 'n2'), 'stored and given'),
            'probe': (('false',), 'given'),
            'lessee': (('ignore',), 'nova.conf'),
            'shared-pool': ((), 'lost'),
            'unowned-nodes': (('open',), 'default'),
        }
        self.assertEqual(expected, {name: found[name] for name in expected})


class TestNames(TestCase):
    def test_a_project_named_after_a_deleted_one_gets_nothing(self):
        cloud = healed(STORING, '--exempt-project cray').without('c')
        cloud = cloud.project('d', name='c')
        for line in '', '--exempt-project c':
            after = healed(cloud, line)
            self.assertEqual({'exempt-project': 'c'}, kept(after))
            self.assertEqual(
                ['tenancy-shared-pool'],
                [
                    a.name
                    for a in after.snapshot.aggregates
                    if 'd' in a.metadata.values()
                ],
            )

    def test_a_shared_owner_stays_text(self):
        cloud = healed(STORING.node('n3', owner='ops'), '--shared-owner ops')
        cloud = cloud.project('d', name='ops').node('n4', owner='d')
        for line in '', '--shared-owner ops':
            audit = criteria(line).audit(cloud.snapshot)
            self.assertIn('n4', audit.verdicts.ownership.private)

    def test_a_name_typed_by_hand_is_stored_as_its_id(self):
        cloud = healed(STORING.storing(confine='cray'))
        cloud = cloud.project('c', name='x').project('d', name='cray')
        self.assertEqual({'confine': 'c'}, kept(cloud))

    def test_a_stored_ignore_rule_is_an_id_and_flags_add_to_it(self):
        cloud = setting(STORING, ignore_project='acme').join('pool', 'n1 n2')

        def reported(cloud, line=''):
            found = criteria(line).audit(cloud.snapshot).findings
            return {f.only_node for f in found if f.code == 'node-in-pool'}

        self.assertEqual({'n2'}, reported(cloud))
        self.assertEqual(set(), reported(cloud, '--ignore-node n2'))
        renamed = (
            cloud.without('a').node('n1', owner='c').project('b', name='a')
        )
        self.assertEqual({'n1', 'n2'}, reported(renamed))


VM = STORING.aggregate('x', 'gone', 'vm', 'vm')
POLICIES = {
    'an exclusive lease': (LEASED, '--lessee exclusive'),
    'an ignored lease': (LEASED, '--lessee ignore'),
    'a confined project': (STORING, '--confine c'),
    'a confined owner': (STORING, '--confine b'),
    'an exempt project': (STORING, '--exempt-project c'),
    'a shared owner': (STORING, '--shared-owner a'),
    'a dedicated host': (VM, '--dedicated-aggregate x'),
}


class TestLosing(TestCase):
    @table(POLICIES)
    def heal_undoes_nothing_of(self, cloud, line):
        cloud, name = healed(cloud, line), line.split()[0][2:]
        for lost in wiped(cloud), unmarked(cloud):
            self.assertEqual([name], [*witnesses.lost(lost.snapshot)])
            for plan in plan_heal(lost), plan_heal(lost, line):
                self.assertEqual([], list(map(say, plan.ready)))
                self.assertTrue(plan.changes)
            grown = lost.project('d')
            for reviewed in None, plan_heal(grown).changes:
                plan = plan_heal(grown, reviewed=reviewed)
                self.assert_plan_has(plan, 'key pool d')

    def assert_plan_has(self, plan, ready):
        self.assert_changes(ready, plan.ready)

    def test_other_leaks_are_still_closed(self):
        cloud = wiped(healed(LEASED, '--lessee exclusive')).join('pool', 'n2')
        self.assert_plan_has(plan_heal(cloud), 'leave pool n2')

    def test_a_released_node_that_may_be_for_everyone_is_not_closed(self):
        cloud = STORING.node('n1', owner=None).aggregate('x', 'c', 'n1')
        self.assertIn('leave @a n1', map(say, plan_heal(cloud).ready))
        lost = cloud.witnessing('shared-aggregate')
        self.assertEqual([], plan_heal(lost).ready)

    def test_under_required_nobody_gains_the_pool(self):
        cloud = wiped(healed(STORING, '--confine c')).project('d')
        cloud = cloud.storing(scheduler='prefilter-required')
        self.assertEqual([], plan_heal(cloud).ready)

    def test_a_new_project_is_confined_if_required_has_been_reverted(self):
        cloud = wiped(healed(STORING, '--confine c')).project('d')
        cloud = cloud.storing(scheduler='prefilter-required')
        self.assert_plan_has(
            plan_heal(cloud.probed('prefilter')), 'key pool d'
        )

    def test_no_key_opens_a_host_that_may_be_dedicated(self):
        cloud = (
            HEALED.without('pool').pool('a b c', 'n3 vm', 'vm').project('d')
        )
        cloud = cloud.storing(scheduler='prefilter,host-filter', traits='off')
        self.assertIn('key pool d', map(say, plan_heal(cloud).ready))
        lost = cloud.witnessing('dedicated-aggregate')
        self.assertNotIn('key pool d', map(say, plan_heal(lost).ready))

    def test_no_host_is_closed_to_a_project_that_may_be_exempt(self):
        unkeyed = CLOSED_HOST.key('@a', 'filter_tenant_id', None)
        for cloud in OPEN_HOST, unkeyed:
            cloud = cloud.storing(scheduler='host-filter', traits='off')
            self.assertTrue(plan_heal(cloud).ready)
            lost = cloud.witnessing('exempt-project')
            self.assertEqual([], plan_heal(lost).ready)

    def test_only_that_setting_ends_it(self):
        cloud = wiped(healed(LEASED, '--lessee exclusive --confine c'))
        cloud = setting(cloud, confine='c')
        self.assertEqual(['lessee'], [*witnesses.lost(cloud.snapshot)])
        cloud = unsetting(cloud, 'lessee')
        self.assertEqual({}, witnesses.lost(cloud.snapshot))

    def test_the_journal_remembers_a_value_that_ends_a_loss(self):
        cloud = setting(wiped(healed(STORING, '--confine c')), confine='b')
        self.assertEqual({'b'}, cloud.journals[-1].settings.confine)

    def test_nothing_is_appended_to_a_lost_list(self):
        cloud = wiped(healed(STORING, '--confine c'))
        self.assert_fails(
            '--confine is lost ... whole list',
            lambda: setting(cloud, append=True, confine='b'),
        )

    def test_only_a_person_marks_the_aggregate_again(self):
        cloud = unmarked(healed(STORING, '--confine c'))
        self.assertNotIn(
            'osc_tenancy', stored.edits_to_begin(cloud['@settings'])
        )
        self.assertEqual({'confine': 'c'}, kept(setting(cloud, confine='c')))
        without_policy = unmarked(STORING)['@settings']
        self.assertIn('osc_tenancy', stored.edits_to_begin(without_policy))

    def test_a_policy_for_an_aggregate_that_the_turn_marks_has_a_witness(self):
        self.assert_plan(
            plan_heal(unmarked(STORING), '--lessee ignore'),
            'store lessee ignore, witness lessee',
        )

    def test_the_finding_gives_what_a_journal_knows(self):
        cloud = wiped(healed(STORING, '--confine c'))
        audit = Audit(
            cloud.snapshot, cloud.settings, journalled={'confine': ('c',)}
        )
        finding = audit.findings[0]
        self.assert_names(finding.problem, 'journal', 'cray')
        self.assert_names(finding.remedy, 'settings set --confine c')

    def test_every_setting_says_what_its_loss_could_alter(self):
        for name in flags.POLICY:
            plan = plan_heal(STORING.witnessing(name).project('d'))
            self.assert_plan_has(plan, 'key pool d')
