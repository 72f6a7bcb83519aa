"""``purge``: afterwards the cloud is as if osc-tenancy had never run."""

from osc_tenancy.core import purge
from osc_tenancy.tests import messy, naive
from osc_tenancy.tests.unit.random_clouds import World
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    TestCase,
    table,
)

ONE_OWNER = EMPTY.node('n1', owner='a').home('a', 'n1')
RETIRE_A = 'unkey @a a, unmark @a, delete @a'


def plan(cloud):
    return purge.plan(cloud.audit().verdicts)


def contents(cloud):
    """Describe a cloud without the UUIDs, which undo cannot bring back."""
    index = cloud.index()
    return (
        {
            a.name: (a.metadata, a.hosts, [p.uuid for p in index.members(a)])
            for a in cloud.snapshot.aggregates
        },
        [
            each.traits
            for each in cloud.snapshot.nodes + cloud.snapshot.providers
        ],
    )


PLANS = {
    'nothing of ours': (
        FRESH.aggregate('x', 'a', 'n1').traits('n1', 'GPU OWNER_FINANCE'),
        '',
    ),
    'an aggregate': (ONE_OWNER, f'leave @a n1, {RETIRE_A}'),
    'a host': (CLOSED_HOST, f'leave @a host h1, {RETIRE_A}'),
    'an adopted one only loses its marker': (
        FRESH.aggregate('x', 'a', 'n1', 'vm', osc_tenancy='adopted'),
        'unmark x',
    ),
    'traits even when they are off': (
        FRESH.traits('n1', '', 'OWNER_A GPU', 'LESSEE_B'),
        'ironic n1 -OWNER_A, placement n1 -LESSEE_B',
    ),
    'the settings': (
        EMPTY.storing(traits='off'),
        'unkey @settings off, unkey @settings 1, '
        'unmark @settings, delete @settings',
    ),
    'one that the operator has added to stays': (
        ONE_OWNER.key('@a', 'ssd', 'true'),
        'leave @a n1, unkey @a a',
        {'unmark @a, delete @a': 'others have added'},
    ),
}

LEFT_WITH_NOTHING = {
    'the pre-filter sets all free': (HEALED, ''),
    'unless an aggregate is required': (
        HEALED.under('prefilter-required'),
        'a b c',
    ),
    'the operator still grants to one': (
        HEALED.aggregate('x', 'b', 'vm').under('prefilter-required'),
        'a c',
    ),
    'a new project had nothing before': (
        HEALED.project('d').under('prefilter-required'),
        'a b c',
    ),
    'an empty aggregate still confines': (HEALED.aggregate('x', 'b'), 'b'),
}


class TestPurge(TestCase):
    @table(PLANS)
    def plans(self, cloud, ready, held=None):
        self.assert_plan(plan(cloud), ready, held)
        self.assertEqual(
            contents(cloud), contents(cloud.after(plan(cloud)).undone())
        )

    @table(LEFT_WITH_NOTHING)
    def stranded(self, cloud, expected):
        planned = plan(cloud)
        ids = planned.cloud.numbering.ids(purge.left_with_nothing(planned))
        self.assertEqual(expected.split(), list(ids))

    def test_it_reverses_every_heal_and_undo_reverses_it(self):
        cloud = (
            FRESH.given(traits=True)
            .healed()
            .node('n1', lessee='c')
            .healed()
            .probed('prefilter')
        )
        purged = cloud.after(plan(cloud))
        self.assertEqual(
            FRESH.node('n1', lessee='c').snapshot, purged.snapshot
        )
        self.assertEqual(contents(cloud), contents(purged.undone()))

    def test_projects_are_set_free_before_their_aggregates_are_emptied(self):
        self.assert_steps(
            plan(ONE_OWNER),
            'unkey @a a',
            'leave @a n1',
            'unmark @a',
            'delete @a',
        )

    def test_owners_keep_their_nodes_while_the_pool_is_held(self):
        cloud = HEALED.aggregate('copy', osc_tenancy='pool')
        left = cloud.after(plan(cloud)).findings()
        self.assertNotIn('node-unreachable', [each.code for each in left])

    def test_only_what_is_the_operators_is_left(self):
        purges = 0
        for seed in range(150):
            world = World(seed)
            for node in world.cloud().nodes[:2]:
                world.heal(world.request, world.rng, stop=True)
                world.set_node(
                    node.uuid, owner=world.rng.choice(messy.PROJECTS).id
                )
            before, audit = world.cloud(), world.audit(world.request)
            # Purge holds its changes to such aggregates.
            if audit.cloud.duplicate_markers or any(
                map(is_added_to, before.aggregates)
            ):
                continue
            purges += bool(
                world.apply(
                    purge.plan(audit.verdicts), world.rng, stop=False
                ).journal
            )
            with self.subTest(seed=seed):
                self.assert_purged(before, world.cloud())
        self.assertGreater(purges, 75)

    def assert_purged(self, before, after):
        ours = {a.uuid for a in before.aggregates if is_ours(a)}
        self.assertEqual(
            [
                (
                    a.name,
                    a.hosts,
                    a.metadata.items() - {('osc_tenancy', 'adopted')},
                )
                for a in before.aggregates
                if a.uuid not in ours
            ],
            [(a.name, a.hosts, a.metadata.items()) for a in after.aggregates],
        )
        self.assertEqual(
            [p.aggregates - ours for p in before.providers],
            [p.aggregates for p in after.providers],
        )
        theirs = {'CUSTOM_GPU', 'CUSTOM_OWNER_FINANCE'}
        self.assertEqual(
            [each.traits & theirs for each in before.nodes + before.providers],
            [each.traits for each in after.nodes + after.providers],
        )


def is_ours(aggregate):
    return naive.marker(aggregate) not in ('', 'adopted')


def is_added_to(aggregate):
    return is_ours(aggregate) and not all(
        key.startswith(('osc_tenancy', 'filter_tenant_id'))
        for key in aggregate.metadata
    )
