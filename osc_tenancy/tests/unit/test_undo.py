"""Undo reverses a run, around what has happened since."""

from osc_tenancy.core import transfer, undo
from osc_tenancy.core.handover import Handover
from osc_tenancy.tests import naive
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    OPEN_HOST,
    TestCase,
    many,
    short_name,
    table,
    words,
)

FIRST = FRESH.without('b n2 n3').healed()
UNDO_FIRST = (
    'unkey @a a, leave @a n1, unmark @a, delete @a, unkey pool a, '
    'unkey pool c, leave pool vm, unmark pool, delete pool'
)
GRANTED = HEALED.node('n4', owner='a').healed()
EVICTED = HEALED.join('@b', 'n1').healed()
STRAY_KEY_REMOVED = HEALED.key('@a', 'filter_tenant_id2', 'c').healed()
RETIRED = HEALED.home('c').healed()
TRAITS = EMPTY.node('n1', owner='a').under('owner-filter').given(traits=True)
RETRAITED = TRAITS.traits('n1', 'OWNER_B').healed()


def state(cloud):
    """Describe a cloud without the UUIDs, which undo cannot bring back."""
    index = cloud.index()
    return (
        {
            a.name: (a.metadata, a.hosts, [p.uuid for p in index.members(a)])
            for a in index.aggregates.values()
        },
        [
            each.traits
            for each in cloud.snapshot.nodes + cloud.snapshot.providers
        ],
    )


ROUND_TRIP = {
    'a first heal': (FRESH.given(traits=True),),
    'with a required aggregate': (FRESH.under('prefilter-required'),),
    'a transfer': (HEALED.node('n1', owner='b'),),
    'a release': (HEALED.node('n1', owner=None),),
    'a new project': (HEALED.project('d'),),
    'a new VM host': (HEALED.vm_host('vm2'),),
    'a replaced key': (HEALED.key('@a', 'filter_tenant_id', 'c'),),
    'a loosely matched key': (HEALED.key('@a', 'filter_tenant_id2', 'C'),),
    'confining': (HEALED.given(confine='c'),),
    'an adoption': (HEALED.aggregate('x', 'a bolt', 'n1').given(adopt='x'),),
    'closing a host': (OPEN_HOST,),
    'a host that changes hands': (CLOSED_HOST.node('n1', owner='b'),),
    'a node full of traits': (
        TRAITS.traits('n1', f'OWNER_B {many("T", 49)}'),
    ),
    'shared disk': (
        FRESH.provider('nfs', kind='auxiliary')
        .vm_host('vm', 'nfs')
        .pool('', 'nfs'),
    ),
}


class TestRoundTrip(TestCase):
    @table(ROUND_TRIP)
    def check(self, cloud):
        healed = cloud.healed()
        undone = healed.undone()
        self.assertNotEqual(state(cloud), state(healed))
        self.assertEqual(state(cloud), state(undone))
        self.assertEqual([], undone.plan_undo(0).changes)
        self.assertEqual(state(healed), state(undone.undone()))


# Each row undoes the first run that its cloud has seen.
AFTER_OTHER_WORK = {
    'the pool was renamed': (
        FIRST.rename('pool', 'all'),
        UNDO_FIRST.replace('pool', 'all'),
    ),
    'someone undid it by hand': (GRANTED.leave('@a', 'n4'), ''),
    'a later heal built on it': (
        HEALED.node('n3', owner='c').healed().node('n4', owner='c').healed(),
        'leave @c n3, join pool n3',
        {'unkey @c c, unmark @c, delete @c': 'cray (c) would lose n4'},
    ),
    'a stray key would reach a new node': (
        STRAY_KEY_REMOVED.node('n4', owner='a').healed(),
        '',
        {'key @a c': 'cray (c) would reach n4'},
    ),
    'or a node that has been leased': (
        STRAY_KEY_REMOVED.node('n1', lessee='b'),
        '',
        {'key @a c': 'cray (c) would reach n1'},
    ),
    'or one that it did not reach then': (
        HEALED.key('@a', 'filter_tenant_id2', 'c')
        .node('n4', owner='a')
        .aggregate('x', 'a', 'n4')
        .join('@b', 'n4')
        .healed()
        .join('@a', 'n4'),
        'join @b n4',
        {'key @a c': 'cray (c) would reach n4'},
    ),
    'a leak would reach a new project': (
        HEALED.join('pool', 'n1').healed().project('d').healed(),
        '',
        {'join pool n1': 'dune (d) would reach n1'},
    ),
    'an evicted node has a new owner': (
        EVICTED.node('n1', owner='c'),
        '',
        {'join @b n1': 'entitlement has changed'},
    ),
    'a trait has a new owner': (
        RETRAITED.node('n1', owner='c'),
        'ironic n1 -OWNER_A, placement n1 -OWNER_A',
        {'ironic n1 +OWNER_B, placement n1 +OWNER_B': 'entitlement'},
    ),
    'a loose key would reach a new node': (
        HEALED.key('@a', 'filter_tenant_id2', 'C')
        .healed()
        .node('n4', owner='a')
        .healed(),
        '',
        {'key @a C': 'cray (c) would reach n4'},
    ),
    'a granted node has a new owner': (
        GRANTED.node('n4', owner='b'),
        'leave @a n4',
    ),
    'a granted node has a new lessee': (
        GRANTED.node('n4', lessee='b'),
        '',
        {'leave @a n4': 'acme (a) would lose n4'},
    ),
    'the provider is gone': (
        EVICTED.without('n1'),
        '',
        {'join @b n1': 'provider is gone'},
    ),
    'the node is gone': (
        RETRAITED.without('n1'),
        '',
        {
            'ironic n1 +OWNER_B': 'node is gone',
            'placement n1 +OWNER_B': 'provider is gone',
        },
    ),
    'the aggregate is gone': (
        EVICTED.without('@b'),
        '',
        {'join @b n1': 'aggregate is gone'},
    ),
    'its name is taken': (
        RETIRED.aggregate('@C', ssd='true'),
        '',
        {'create @c, mark @c, key @c c': 'taken its name'},
    ),
    'its marker is taken': (
        RETIRED.home('c').rename('@c', 'x').key('x', 'filter_tenant_id', 'b'),
        '',
        {'key x c': 'changed it since'},
    ),
    'nothing happened to a leased host': (
        CLOSED_HOST.node('n1', lessee='b').healed(),
        'leave @b host h1, unkey @b b, unmark @b, delete @b',
    ),
    'the key was changed': (
        STRAY_KEY_REMOVED.key('@a', 'filter_tenant_id2', 'b'),
        '',
        {'key @a c': 'changed it since'},
    ),
    'the operator added a key': (
        FIRST.key('@a', 'ssd', 'true'),
        UNDO_FIRST.replace('unmark @a, delete @a, ', ''),
        {'unmark @a, delete @a': 'added to the aggregate'},
    ),
    'the operator added a member': (
        FIRST.join('@a', 'vm'),
        UNDO_FIRST.replace('unmark @a, delete @a, ', ''),
        {'unmark @a, delete @a': 'added to the aggregate'},
    ),
    'a marker stays while a tenant key does': (
        EMPTY.aggregate('pool').healed().project('d').healed(),
        'unkey pool a, unkey pool b, unkey pool c',
        {'unmark pool': 'added to the aggregate'},
    ),
}


class TestAfterOtherWork(TestCase):
    @table(AFTER_OTHER_WORK)
    def check(self, cloud, *expected):
        self.assert_plan(cloud.plan_undo(0), *expected)

    def test_a_grant_that_the_run_took_back_needs_no_undoing(self):
        [record] = GRANTED.journals
        [grant] = record.written
        record = record._replace(written=[grant, grant.inverted()])
        self.assert_plan(undo.plan(GRANTED.snapshot, record), '')
        taken_back = GRANTED.leave('@a', 'n4').snapshot
        self.assert_plan(undo.plan(taken_back, record), '')

    def test_its_own_journal_says_whom_a_node_is_for_now(self):
        [change] = GRANTED.node('n4', owner='b').plan_undo().changes
        self.assertEqual({'b'}, change.claimants)

    def test_what_was_shown_is_held_if_it_is_no_longer_right(self):
        shown = GRANTED.plan_undo().changes
        [record] = GRANTED.journals
        plan = undo.plan(GRANTED.snapshot, record._replace(written=[]), shown)
        self.assert_plan(plan, '', {'leave @a n4': 'has changed'})

    def test_a_trait_held_in_ironic_is_held_in_placement(self):
        cloud = RETRAITED.traits('n1', ironic=many('T', 50))
        self.assert_plan(
            cloud.plan_undo(),
            '',
            {'ironic n1 +OWNER_B, placement n1 +OWNER_B': '50 traits'},
        )

    def test_it_keeps_to_what_was_shown(self):
        [record] = GRANTED.journals
        plan = undo.plan(GRANTED.snapshot, record, reviewed=[])
        self.assert_plan(plan, '', {'leave @a n4': 'not in the reviewed plan'})


# A journal of format 1. Each row names the nodes untouched since.
WITHOUT_THE_CLOUD_BEFORE = {
    'the journal vouches for a node': (EVICTED, '', 'join @b n1'),
    'and for the nodes of a host': (
        OPEN_HOST.home('a').healed(),
        '',
        'leave @a host h1',
    ),
    'not for one with a new lessee': (
        GRANTED.node('n4', lessee='b'),
        '',
        '',
        {'leave @a n4': 'would lose n4'},
    ),
    'Ironic vouches for a node': (STRAY_KEY_REMOVED, 'n1', 'key @a c'),
    'nothing does': (
        STRAY_KEY_REMOVED,
        '',
        '',
        {'key @a c': 'would reach n1'},
    ),
    'a VM host needs no one to': (
        HEALED.vm_host('vm2').healed(),
        '',
        'leave pool vm2',
    ),
    'the provider is gone': (
        EVICTED.without('n1'),
        '',
        '',
        {'join @b n1': 'gone'},
    ),
}


class TestWithoutTheCloudBefore(TestCase):
    @table(WITHOUT_THE_CLOUD_BEFORE)
    def check(self, cloud, untouched, *expected):
        record = undo.with_inferred_before(
            cloud.journals[0]._replace(before=None),
            cloud.snapshot,
            words(untouched),
        )
        self.assert_plan(undo.plan(cloud.snapshot, record), *expected)


class TestExcerpt(TestCase):
    def test_a_journal_keeps_only_what_its_run_concerns(self):
        [record] = GRANTED.aggregate('x').journals
        before = record.before
        self.assertEqual(['a'], [project.id for project in before.projects])
        self.assertEqual(
            ['n4', 'n4'],
            [each.uuid for each in before.nodes + before.providers],
        )
        self.assertEqual(
            {
                'pool': {'osc_tenancy', 'filter_tenant_id_a'},
                '@a': {'osc_tenancy', 'filter_tenant_id'},
            },
            {short_name(a.name): set(a.metadata) for a in before.aggregates},
        )


class TestWhatHasChangedSince(TestCase):
    def handed(self, node, owner):
        moves = Handover({node: {'owner': owner}})
        return HEALED.after(transfer.plan(HEALED.audit(), moves))

    def test_it_takes_nothing_that_the_old_modes_gave(self):
        cloud = FRESH.healed().probed('prefilter-required')
        nova = naive.Nova(('prefilter-required',))
        self.assertEqual(
            nova.reach(cloud.snapshot), nova.reach(cloud.undone().snapshot)
        )

    def test_nor_what_they_may_have_given_if_they_were_in_doubt(self):
        healed = EMPTY.node('n1', owner='a').under(None).healed()
        held = healed.probed('prefilter-required').plan_undo()
        self.assertEqual([], [c for c in held.ready if c.project == 'a'])
        for unchanged in healed, healed.probed('prefilter'):
            plan = unchanged.plan_undo()
            self.assertTrue(plan.changes)
            self.assertEqual(plan.changes, plan.ready)

    def test_an_aggregate_comes_back_under_its_last_name(self):
        renamed = FIRST.rename('pool', 'all')
        self.assertCountEqual(
            [each.name for each in renamed.snapshot.aggregates],
            [a.name for a in renamed.undone().undone().snapshot.aggregates],
        )

    def test_a_lease_holds_the_owner(self):
        cloud = self.handed('n3', 'b').node('n3', lessee='c')
        [owner] = [c for c in cloud.plan_undo().changes if c.kind == 'holder']
        self.assert_names(
            owner.held.words(cloud.index()), 'entitlement has changed'
        )

    def test_no_node_goes_to_a_project_that_is_gone(self):
        plan = self.handed('n1', 'b').without('a').plan_undo()
        [owner] = [c for c in plan.changes if c.kind == 'holder']
        self.assert_names(
            owner.held.words(plan.cloud), 'former owner has been deleted'
        )

    def test_what_is_unreversed_is_read_off_the_cloud(self):
        healed = FRESH.healed()
        [record], undone = healed.journals, healed.undone()
        self.assertEqual([], undo.unreversed(undone.index(), record))
        self.assertEqual(
            len(record.written), len(undo.unreversed(healed.index(), record))
        )

    def test_an_automatic_lease_does_not_pass_for_the_old_one(self):
        leased = HEALED.node('n3', lessee='b').healed()
        ending = Handover({'n3': {'lessee': None}})
        ended = leased.after(transfer.plan(leased.audit(), ending))
        cloud = ended.node('n3', lessee='b', automatic_lessee=True)
        [lease] = [c for c in cloud.plan_undo().changes if c.kind == 'holder']
        self.assert_names(lease.held.words(cloud.index()), 'changed it since')
