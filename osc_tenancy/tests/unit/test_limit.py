"""--max-revoke: each thing that it counts, with its share and its floor."""

from osc_tenancy.tests.vocabulary import (
    EMPTY,
    OPEN_HOST,
    Cloud,
    TestCase,
    many,
    table,
)


def fleet(owned, spare):
    """Return a healed cloud: a owns n1 and up, and s1 and up are spare."""
    nodes, spares = many('n', owned), many('s', spare)
    return (
        EMPTY.node(nodes, owner='a')
        .node(spares)
        .pool('a b c', spares)
        .home('a', nodes)
    )


def pool_of(size, gone):
    left = many('p', size - gone, start=gone + 1)
    return Cloud().project(left).pool(many('p', size))


def unhealed(owner):
    return EMPTY.node(many('n', 10), owner=owner).having(login_project='c')


def hosts_of_a(count):
    cloud = OPEN_HOST
    for n in range(1, count + 1):
        cloud = cloud.node(f'n{n}', owner='a', host=f'h{n}')
    return cloud.home('a', hosts=many('h', count))


TEN = many('n', 10)
SPARES = many('s', 24)

HELD = {
    'ten nodes change hands': (
        fleet(33, 0).node(TEN, owner='b'),
        '10 of 33 nodes',
        '10 would change hands',
        '--max-revoke 31',
    ),
    'all the nodes of an owner do': (
        fleet(10, 0).node(TEN, owner='b'),
        '10 of 10',
    ),
    'their hosts do': (
        hosts_of_a(10).node(TEN, owner='b'),
        '10 would change hands',
    ),
    'they leave an aggregate of the operator': (
        unhealed('b').pool('a b c').aggregate('x', 'a', TEN),
        '10 would change hands',
    ),
    'even one that matches loosely': (
        unhealed('b').pool('a b c').aggregate('x', 'A', TEN),
        '10 would change hands',
    ),
    'a lower limit': (
        fleet(40, 0).node(TEN, owner='b').given(max_revoke=24),
        '--max-revoke 25',
    ),
    'owned nodes are left to nobody': (
        fleet(20, 0).node(TEN, owner='x'),
        '10 would be left to nobody',
    ),
    'spares are left to nobody': (
        fleet(1, 24).node(SPARES, owner='x'),
        '24 would be left to nobody',
    ),
    'a first heal leaves nodes to nobody': (unhealed('x'), 'left to nobody'),
    'the fates add up': (
        fleet(20, 0).node(TEN, owner='b').node('n1 n2', owner='x'),
        '10 of 20',
        '8 would change hands',
        '2 would be left',
    ),
    'spares become private to the login': (
        fleet(1, 24).node(SPARES, owner='c').having(login_project='c'),
        '24 of 25',
        'project of this login',
        '--shared-owner',
    ),
    'a first heal makes nodes private to the login': (
        unhealed('c'),
        'this login',
    ),
    'new nodes become private to the login': (
        unhealed('c').pool('a b c'),
        'this login',
    ),
    'hosts are closed for the login': (
        hosts_of_a(10).without('@a').having(login_project='a'),
        'this login',
    ),
    'every owner is cleared': (
        fleet(12, 28).node(many('n', 12), owner=None),
        '12 of 12 private nodes',
        'shared',
        '--max-revoke 100',
    ),
    'ten private nodes become shared': (
        fleet(33, 60).node(TEN, owner=None),
        '10 of 33 private nodes',
        '--max-revoke 31',
    ),
    'the only three do': (fleet(3, 30).node('n1 n2 n3', owner=None), '3 of 3'),
    'ten pooled projects are gone': (
        pool_of(33, gone=10),
        "10 of the pool's 33",
        '--max-revoke 31',
    ),
    'nearly all are gone': (pool_of(2000, gone=1999), '1,999 of'),
}

APPLIED = {
    'nine nodes change hands': (fleet(9, 0).node(many('n', 9), owner='b'),),
    'exactly 30 percent do': (fleet(12, 28).node(many('n', 12), owner='b'),),
    'the limit is raised as advised': (
        fleet(33, 0).node(TEN, owner='b').given(max_revoke=31),
    ),
    'nodes are leased': (fleet(10, 0).node(TEN, lessee='b'),),
    'spares get their owners back': (fleet(16, 24).node(SPARES, owner='a'),),
    'a first heal': (unhealed('a'),),
    'the login is exempt': (
        fleet(10, 0).having(login_project='c').given(exempt_projects='c'),
    ),
    'a leak beside the owner is closed': (
        fleet(10, 0).aggregate('x', 'a b', TEN),
    ),
    'nine private nodes become shared': (
        fleet(10, 0).node(many('n', 9), owner=None),
    ),
    'ten of 34 do': (fleet(34, 0).node(TEN, owner=None),),
    'the only two do': (fleet(2, 0).node('n1 n2', owner=None),),
    'new unowned nodes join the pool': (fleet(1, 0).node(SPARES),),
    'pooled nodes leave a project aggregate': (
        fleet(1, 24).join('@a', SPARES),
    ),
    'nine pooled projects are gone': (pool_of(10, gone=9),),
    'ten of 34 are gone': (pool_of(34, gone=10),),
    'live projects are confined': (
        pool_of(10, gone=0).given(confine=many('p', 10)),
    ),
}


class TestLimit(TestCase):
    @table(HELD)
    def held(self, cloud, *facts):
        plan = cloud.plan()
        self.assert_changes('', plan.ready)
        self.assertTrue(plan.changes)
        for change in plan.changes:
            self.assert_names(change.held.words(plan.cloud), *facts)

    @table(APPLIED)
    def applied(self, cloud):
        plan = cloud.plan()
        self.assertTrue(plan.changes)
        self.assertEqual(plan.changes, plan.ready)

    def test_it_holds_what_it_counts_and_not_the_run(self):
        cloud = fleet(41, 0).node(many('n', 13), owner='b').project('d')
        plan = cloud.node('new', owner='a').plan()
        self.assert_changes('key pool d, join @a new', plan.ready)

    def test_a_first_heal_holds_the_traits_too(self):
        self.assert_changes('', unhealed('c').given(traits=True).plan().ready)

    def test_it_holds_the_traits_of_those_nodes(self):
        cloud = fleet(10, 0).node(TEN, owner='b').given(traits=True)
        self.assert_changes('', cloud.plan().ready)

    def test_a_new_project_is_confined_beside_nodes_of_nobody(self):
        cloud = unhealed('x').pool('a b')
        self.assert_plan(cloud.plan(), 'key pool c')


class TestDoubtedNodes(TestCase):
    def test_they_keep_no_new_project_out_of_the_pool(self):
        nodes = many('m', 12)
        cleared = (
            EMPTY.node(nodes, owner='a')
            .vm_host('vm')
            .healed()
            .node(nodes, owner=None)
        )
        cloud = cleared.project('d')
        for reviewed in None, cloud.plan().changes:
            self.assert_changes('key pool d', cloud.plan(reviewed).ready)
