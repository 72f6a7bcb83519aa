"""``node transfer``: close the node, change Ironic, and only then open it."""

from osc_tenancy.core import transfer
from osc_tenancy.core.plan.outcomes import Result
from osc_tenancy.core.plan.progress import Progress
from osc_tenancy.core.state.snapshot import Instance
from osc_tenancy.tests import messy
from osc_tenancy.tests.unit.random_clouds import World
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    FRESH,
    HEALED,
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
    return transfer.plan(cloud.audit(), words(nodes), holders)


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
        {'lessee n1 b': 'lease-in-doubt'},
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

    def test_no_write_lets_a_stranger_in(self):
        """Also if writes fail or the run is killed, and through its undo."""
        moves = 0
        for seed in range(300):
            world = World(seed)
            rng = world.rng
            if rng.random() < 0.8:
                world.heal(world.request, rng, stop=False)
            before, project = world.cloud(), rng.choice(messy.PROJECTS).id
            planned = transfer.plan(
                world.audit(world.request),
                frozenset(n.uuid for n in before.nodes if rng.random() < 0.6),
                rng.choice(
                    (
                        {'owner': project},
                        {'lessee': project},
                        END_LEASE,
                        RELEASE,
                    )
                ),
            )
            runs = [world.apply(planned, rng, stop=rng.random() < 0.3)]
            if runs[0].journal:
                runs.append(world.undo(runs[0].journal, rng, stop=False))
            moves += any(change.kind == 'holder' for change in planned.ready)
            with self.subTest(seed=seed):
                old = world.leaks(before)
                for state in (state for run in runs for state in run.passed):
                    self.assertLessEqual(world.leaks(state.cloud), old)
        self.assertGreater(moves, 100)
