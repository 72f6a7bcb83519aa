"""``purge``: afterwards the cloud is as if osc-tenancy had never run."""

from osc_tenancy.core import purge
from osc_tenancy.tests import naive
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    Cloud,
    TestCase,
    many,
    table,
)

ONE_OWNER = EMPTY.node('n1', owner='a').home('a', 'n1')
RETIRE_A = 'unkey @a a, unmark @a, delete @a'


def plan(cloud, **flavors):
    return purge.plan(cloud.audit().verdicts, flavors)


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
    'the settings': (EMPTY.storing(traits='off'), 'unstore traits off'),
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
        verdicts, planned = cloud.audit().verdicts, plan(cloud)
        ids = verdicts.cloud.numbering.ids(planned.stranded)
        self.assertEqual(expected.split(), list(ids))
        nova = naive.Nova(tuple(cloud.settings.scheduler.modes))
        before, after = (
            {project for project, _ in nova.reach(each.snapshot)}
            for each in (cloud, cloud.after(planned))
        )
        self.assertLessEqual(before, after)
        self.assertEqual(bool(expected), planned.ready != planned.changes)

    def test_the_settings_stay_while_an_aggregate_does(self):
        cloud = HEALED.storing(traits='off').under('prefilter-required')
        [setting] = [c for c in plan(cloud).changes if c.is_setting]
        self.assert_names(setting.held.words(cloud.index()), 'settings stay')
        self.assertIsNone(purge.spent_settings(cloud.index()))

    def test_the_settings_aggregate_goes_last(self):
        cloud = HEALED.storing(traits='off').probed('prefilter')
        left = cloud.after(plan(cloud))
        self.assertEqual(left['@settings'], purge.spent_settings(left.index()))

    def test_a_trait_that_a_flavor_requires_stays(self):
        cloud = FRESH.traits('n1', 'OWNER_A').traits('n2', 'OWNER_B')
        self.assert_plan(
            plan(cloud, CUSTOM_OWNER_A=['acme-metal']),
            'ironic n2 -OWNER_B, placement n2 -OWNER_B',
            {'ironic n1 -OWNER_A, placement n1 -OWNER_A': 'flavor acme-metal'},
        )

    def test_it_reverses_every_heal_and_undo_reverses_it(self):
        cloud = (
            FRESH.given(traits=True).healed().node('n1', lessee='c').healed()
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

    def test_a_large_pool_is_deleted_with_its_keys(self):
        ids = many('p', 201)
        cloud = Cloud().project(ids).vm_host('vm').pool(ids, 'vm')
        unkeying = ', '.join(f'unkey pool {each}' for each in ids.split())
        self.assert_steps(
            plan(cloud),
            f'{unkeying}, unmark pool, delete pool',
            'leave pool vm',
        )

    def test_owners_keep_their_nodes_while_the_pool_is_held(self):
        cloud = HEALED.aggregate('copy', osc_tenancy='pool')
        left = cloud.after(plan(cloud)).findings()
        self.assertNotIn('node-unreachable', [each.code for each in left])
