"""``node transfer``: close the node, change Ironic, and only then open it."""

from osc_tenancy.core import transfer
from osc_tenancy.core.handover import Handover
from osc_tenancy.core.plan.outcomes import Result
from osc_tenancy.core.plan.progress import Progress
from osc_tenancy.core.state.snapshot import Instance, Node
from osc_tenancy.tests import naive
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    FRESH,
    HEALED,
    OPEN_HOST,
    TestCase,
    phrases,
    say,
    table,
    words,
)

TO_B, LEASE_TO_B = {'owner': 'b'}, {'lessee': 'b'}
END_LEASE, RELEASE = {'lessee': None}, {'owner': None, 'lessee': None}

# a keeps n4, and so its aggregate, when n1 goes.
TWO_NODES = HEALED.node('n4', owner='a').healed()
LEASED = TWO_NODES.node('n1', lessee='b').healed()
TWO_HOSTS = (
    CLOSED_HOST.node('n2', owner='b', host='h2')
    .node('n4', owner='a', host='h4')
    .healed()
)


def plan(cloud, nodes, holders):
    return transfer.plan(
        cloud.audit(), Handover(dict.fromkeys(words(nodes), holders))
    )


def sent(planned, failing):
    progress, found = Progress(planned), []
    while step := progress.next_step():
        for change in step:
            fails = say(change) in phrases(failing)
            progress.record(
                [change], Result.FAILED if fails else Result.APPLIED
            )
            found.append(say(change))
    return found


STEPS = {
    'to another owner': (
        TWO_NODES,
        'n1',
        TO_B,
        'leave @a n1',
        'owner n1 b',
        'join @b n1',
    ),
    'to the same owner': (HEALED, 'n2', TO_B),
    'a shared node is closed to the rest': (
        HEALED,
        'n3',
        TO_B,
        'leave pool n3, join @b n3',
        'owner n3 b',
    ),
    'a lease': (HEALED, 'n1', LEASE_TO_B, 'lessee n1 b', 'join @b n1'),
    'an exclusive lease': (
        TWO_NODES.given(lessee='exclusive'),
        'n1',
        LEASE_TO_B,
        'leave @a n1',
        'lessee n1 b',
        'join @b n1',
    ),
    'a lease that grants nothing': (
        HEALED.given(lessee='ignore'),
        'n1',
        LEASE_TO_B,
        'lessee n1 b',
    ),
    'the end of a lease': (
        LEASED,
        'n1',
        END_LEASE,
        'leave @b n1',
        'lessee n1 none',
    ),
    'a lessee stays on under a new owner': (
        LEASED,
        'n1',
        TO_B,
        'leave @a n1',
        'owner n1 b',
    ),
    'a release closes nothing': (
        TWO_NODES,
        'n1',
        RELEASE,
        'owner n1 none',
        'leave @a n1, join pool n1',
    ),
    'with an aggregate required': (
        TWO_NODES.under('prefilter-required'),
        'n1',
        TO_B,
        'leave @a n1',
        'owner n1 b',
        'join @b n1',
    ),
    'the owner filter needs only Ironic': (
        FRESH.under('owner-filter'),
        'n1',
        TO_B,
        'owner n1 b',
    ),
    'a host is closed to all in between': (
        TWO_HOSTS.aggregate(
            '@closed-hosts', 'nobody', '', 'h1', osc_tenancy='closed'
        ),
        'n1',
        TO_B,
        'leave @a host h1',
        'owner n1 b',
        'join @b host h1',
    ),
    'a host is let': (
        TWO_HOSTS,
        'n1',
        LEASE_TO_B,
        'lessee n1 b',
        'join @b host h1',
    ),
    'a released host is opened': (
        TWO_HOSTS,
        'n1',
        RELEASE,
        'owner n1 none',
        'leave @a host h1',
    ),
}

PLANS = {
    'a first node and a last': (
        HEALED,
        'n1',
        {'owner': 'c'},
        'leave @a n1, owner n1 c, create @c, mark @c, key @c c, join @c n1, '
        'unkey @a a, unmark @a, delete @a',
    ),
    'traits follow the owner': (
        TWO_NODES.given(traits=True).healed(),
        'n1',
        TO_B,
        'leave @a n1, owner n1 b, join @b n1, '
        'ironic n1 -OWNER_A, placement n1 -OWNER_A, '
        'ironic n1 +OWNER_B, placement n1 +OWNER_B',
    ),
    'other faults are left to heal': (
        HEALED.vm_host('vm2'),
        'n1',
        LEASE_TO_B,
        'lessee n1 b, join @b n1',
    ),
    'an occupied node is left alone': (
        TWO_NODES.node('n1', instance=Instance('i', 'a')),
        'n1 n3',
        TO_B,
        'leave pool n3, owner n3 b, join @b n3',
        {'owner n1 b': 'occupied'},
    ),
    'so is one deployed by hand': (
        LEASED.node('n1', state='active'),
        'n1',
        RELEASE,
        '',
        {'owner n1 none, lessee n1 none': 'occupied'},
    ),
    'a lease that Ironic would call automatic': (
        HEALED.node('n1', lessee='c', automatic_lessee=True),
        'n1',
        LEASE_TO_B,
        '',
        {'lessee n1 b': 'automatic ... boot and delete'},
    ),
    'a node that cannot be closed': (
        TWO_NODES.aggregate('az', 'a', 'n1', availability_zone='z'),
        'n1',
        TO_B,
        '',
        {'owner n1 b': 'acme ... would reach n1'},
    ),
    'one node of a host': (
        CLOSED_HOST.node('n2', owner='a', host='h1'),
        'n1',
        TO_B,
        '',
        {'owner n1 b': 'acme ... would reach n1'},
    ),
}


class TestTransfer(TestCase):
    @table(STEPS)
    def steps(self, cloud, nodes, holders, *steps):
        planned = plan(cloud, nodes, holders)
        self.assert_steps(planned, *steps)
        self.assertEqual(planned.changes, planned.ready)
        moved = cloud.after(planned)
        self.assertEqual([], moved.findings())
        self.assertEqual(cloud.snapshot, moved.undone().snapshot)

    @table(PLANS)
    def plans(self, cloud, nodes, holders, *expected):
        self.assert_plan(plan(cloud, nodes, holders), *expected)

    def test_a_host_first_needs_an_aggregate_that_names_nobody(self):
        self.assert_steps(
            plan(TWO_HOSTS, 'n1', TO_B),
            'create @closed-hosts',
            'mark @closed-hosts, key @closed-hosts nobody',
            'join @closed-hosts host h1',
            'leave @a host h1',
            'owner n1 b',
            'join @b host h1',
        )

    def test_a_node_stays_closed_if_ironic_fails(self):
        self.assertEqual(
            ['leave @a n1', 'owner n1 b'],
            sent(plan(TWO_NODES, 'n1', TO_B), 'owner n1 b'),
        )

    def test_a_failed_move_to_the_pool_keeps_the_old_aggregates_key(self):
        released = HEALED.node('n1', owner=None).plan()
        failing = 'join pool n1, leave @a n1'
        self.assertEqual(
            sorted(phrases(failing)), sorted(sent(released, failing))
        )

    def test_also_if_a_failed_join_may_have_taken_effect(self):
        planned = plan(HEALED, 'n1', {'lessee': 'c'})
        self.assertNotIn('key @c c', sent(planned, 'join @c n1, lessee n1 c'))

    def test_undo_reverses_the_first_transfer_of_a_host(self):
        moved = TWO_HOSTS.after(plan(TWO_HOSTS, 'n1', TO_B))
        self.assertEqual('a', moved.undone().index().nodes['n1'].owner)

    def test_undo_also_closes_before_it_opens(self):
        moved = TWO_NODES.after(plan(TWO_NODES, 'n1', TO_B))
        self.assert_steps(
            moved.plan_undo(), 'leave @b n1', 'owner n1 a', 'join @a n1'
        )

    def test_undo_leaves_a_node_that_is_now_occupied(self):
        moved = TWO_NODES.after(plan(TWO_NODES, 'n1', TO_B))
        self.assert_plan(
            moved.node('n1', instance=Instance('i', 'b')).plan_undo(),
            '',
            {'leave @b n1, owner n1 a, join @a n1': 'occupied'},
        )


# Each row gives a cloud and a handover, and who must reach the node after it.
REACHED = {
    'a shared node to a new project': (HEALED.project('d'), 'n3', 'd', 'd'),
    'an open host under both filters': (
        OPEN_HOST.vm_host('vm').under('prefilter host-filter').healed(),
        *('n1', 'c', 'c'),
    ),
    'a shared host, with an exempt project': (
        OPEN_HOST.node('n1', owner=None).given(exempt_projects='b'),
        *('n1', 'c', 'b c'),
    ),
}
FAMILY = HEALED.having(
    nodes=(*HEALED.snapshot.nodes, Node('nic', owner='a', state='clean wait'))
)


def shortfalls(before, after, node, holders):
    handover = Handover({node: holders})
    return transfer.shortfalls(before.audit(), after.audit(), handover)


class TestGoal(TestCase):
    @table(REACHED)
    def reached(self, cloud, node, owner, expected):
        planned = plan(cloud, node, {'owner': owner})
        after = cloud.after(planned)
        nova = naive.Nova(tuple(cloud.settings.scheduler.modes))
        self.assertEqual(planned.changes, planned.ready)
        self.assertEqual(
            words(expected),
            {p for p, its in nova.reach(after.snapshot) if its == node},
        )
        self.assertEqual([], shortfalls(cloud, after, node, {'owner': owner}))

    def test_each_way_to_fall_short(self):
        moved = HEALED.node('n1', owner='b')
        for after, expected in (
            (HEALED, ['n1 ... owner asked for']),
            (moved, ['bolt ... cannot reach', 'acme ... can still reach']),
            (HEALED.without('n1'), ['n1 ... deleted']),
            (moved.healed().project('d'), []),
        ):
            self.assert_lines(expected, shortfalls(HEALED, after, 'n1', TO_B))

    def test_a_busy_node_is_held_before_any_write(self):
        cloud = HEALED.node('n1', state='deleting')
        self.assert_plan(
            plan(cloud, 'n1', TO_B), '', {'owner n1 b': 'deleting'}
        )

    def test_a_busy_child_holds_its_parent(self):
        family = Handover({'n1': TO_B, 'nic': TO_B}, {'nic': 'n1'})
        self.assert_plan(
            transfer.plan(FAMILY.audit(), family),
            '',
            {'owner n1 b, owner nic b': 'child node ... clean wait'},
        )

    def test_it_is_safe_to_stop_only_before_and_after_the_handover(self):
        progress, locked_out = Progress(plan(TWO_NODES, 'n1', TO_B)), []
        while step := progress.next_step():
            locked_out.append(progress.has_locked_anyone_out())
            progress.record(step, Result.APPLIED)
        locked_out.append(progress.has_locked_anyone_out())
        self.assertEqual([False, True, True, False], locked_out)
