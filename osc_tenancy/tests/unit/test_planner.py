"""What a whole heal changes. Each row is a cloud, and its plan."""

from osc_tenancy.core.state.settings import StaticTraits
from osc_tenancy.core.state.snapshot import Instance
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    OPEN_HOST,
    TestCase,
    many,
    phrases,
    say,
    table,
    words,
)

OWNERS = (
    'create @a, mark @a, key @a a, join @a n1, '
    'create @b, mark @b, key @b b, join @b n2'
)
NEW_POOL = (
    'create pool, mark pool, join pool n3, join pool vm, '
    'key pool a, key pool b'
)
HOME_FOR_A = 'create @a, mark @a, key @a a'
HOME_FOR_C = 'create @c, mark @c, key @c c'
RETIRE_A = 'unkey @a a, unmark @a, delete @a'
HOMELESS = HEALED.leave('@a', 'n1').without('@a')
ONE_NODE = EMPTY.node('n1', owner='a').under('owner-filter').given(traits=True)
DELETED_ID = 'D' * 32


class PlannerTest(TestCase):
    def assert_heals(self, cloud, ready, held=None):
        plan = cloud.plan()
        self.assert_plan(plan, ready, held)
        self.assert_changes('', cloud.after(plan).plan().ready)


PRIVATE_NODES = {
    'a first heal': (FRESH, f'{OWNERS}, {NEW_POOL}, key pool c'),
    'a healed cloud': (HEALED, ''),
    'renamed aggregates are still ours': (
        HEALED.rename('@a', 'x').node('n4', owner='a'),
        'join x n4',
    ),
    'the owner filter needs no aggregates': (FRESH.under('owner-filter'), ''),
    'a node changes hands': (
        HEALED.node('n4', owner='b').join('@a', 'n4'),
        'leave @a n4, join @b n4',
    ),
    'a spare gets an owner': (
        HEALED.node('n3', owner='c'),
        f'{HOME_FOR_C}, leave pool n3, join @c n3',
    ),
    'a lease': (HEALED.node('n1', lessee='b'), 'join @b n1'),
    'an exclusive lease': (
        HEALED.node('n1', lessee='b').given(lessee='exclusive'),
        f'join @b n1, leave @a n1, {RETIRE_A}',
    ),
    'an automatic lessee': (
        HEALED.node('n1', lessee='b', automatic_lessee=True),
        '',
    ),
    'an exempt project gets every node': (
        HEALED.given(exempt_projects='c'),
        f'{HOME_FOR_C}, join @c n1, join @c n2',
    ),
    'a stray key': (HEALED.key('@a', 'filter_tenant_id2', 'c'), 'unkey @a c'),
    'a wrong key': (HEALED.key('@a', 'filter_tenant_id', 'c'), 'key @a a'),
    'a blank that a stopped run left': (
        HOMELESS.aggregate('@a'),
        'mark @a, key @a a, join @a n1',
    ),
    'a name that the operator has taken': (
        HOMELESS.aggregate('@a', ssd='true'),
        'create @a.2, mark @a.2, key @a.2 a, join @a.2 n1',
    ),
    'a numbered blank is ours too': (
        HOMELESS.aggregate('@a.2'),
        'mark @a.2, key @a.2 a, join @a.2 n1',
    ),
    'append only adds': (
        HEALED.node('n4', owner='b').join('@a', 'n4').given(append_only=True),
        'join @b n4',
        {'leave @a n4': '--mode append'},
    ),
}


class TestPrivateNodes(PlannerTest):
    @table(PRIVATE_NODES)
    def check(self, *row):
        self.assert_heals(*row)

    def test_a_first_heal_writes_the_documented_names_and_keys(self):
        def metadata(cloud):
            return {a.name: a.metadata for a in cloud.snapshot.aggregates}

        self.assertEqual(metadata(HEALED), metadata(FRESH.healed()))


POOL = {
    'none without a private node': (EMPTY.node('n3').vm_host('vm'), ''),
    'none where an aggregate is required': (
        FRESH.under('prefilter-required'),
        OWNERS,
    ),
    'unless asked for': (
        FRESH.under('prefilter-required').given(shared_pool=True),
        f'{OWNERS}, {NEW_POOL}, key pool c',
    ),
    'a new project joins': (HEALED.project('d'), 'key pool d'),
    'a new VM host joins': (HEALED.vm_host('vm2'), 'join pool vm2'),
    'a deleted project leaves': (HEALED.without('c'), 'unkey pool c'),
    'a second key for a project goes': (
        HEALED.key('pool', 'filter_tenant_id_z', 'c'),
        'unkey pool c',
    ),
    'also from a pool with hosts': (
        FRESH.pool('a b c gone', 'n3 vm', hosts='vm')
        .home('a', 'n1')
        .home('b', 'n2'),
        'unkey pool gone',
    ),
    'a later aggregate is one more grant': (
        HEALED.aggregate('x', 'c', 'vm'),
        '',
    ),
    'a project confined beforehand stays out': (
        FRESH.aggregate('x', 'c', 'vm'),
        f'{OWNERS}, {NEW_POOL}',
    ),
    'a reservation never confines': (
        FRESH.aggregate('x', 'c', reservation='r'),
        f'{OWNERS}, {NEW_POOL}, key pool c',
    ),
    'not even once the project has lost its own aggregate': (
        EMPTY.vm_host('vm')
        .home('c', 'vm')
        .aggregate('x', 'c', reservation='r'),
        'create pool, mark pool, join pool vm, key pool a, key pool b, '
        'key pool c, leave @c vm, unkey @c c, unmark @c, delete @c',
    ),
    'nor does any aggregate of Blazar': (
        HEALED.project('d').aggregate('x', 'd').key('x', 'blazar:owner', 'd'),
        'key pool d',
    ),
    'confining an owner': (HEALED.given(confine='a'), 'unkey pool a'),
    'confining a project with no nodes': (
        HEALED.given(confine='c'),
        f'{HOME_FOR_C}, unkey pool c',
    ),
    'a network segment is never pooled': (
        HEALED.provider('net', kind='other'),
        '',
    ),
    'and is taken out of ours': (
        HEALED.provider('net', kind='other')
        .join('pool', 'net')
        .join('@a', 'net'),
        'leave pool net, leave @a net',
    ),
    'a sharing provider is left as it is': (
        HEALED.provider('nfs', kind='auxiliary').join('pool', 'nfs'),
        '',
    ),
    'a spare blank of its name goes': (
        HEALED.aggregate('tenancy-shared-pool.2'),
        'delete pool.2',
    ),
    'it is left alone without the pre-filter': (
        HEALED.project('d').under('host-filter'),
        '',
    ),
    'an owner that we confined needs one': (
        EMPTY.without('b c')
        .node('n1', owner='a')
        .vm_host('vm')
        .home('a', 'n1'),
        'create pool, mark pool, join pool vm, key pool a',
    ),
    'so does a former owner': (
        EMPTY.without('c')
        .node('n2', owner='b')
        .aggregate('x', 'b', 'n2')
        .home('a'),
        f'create pool, mark pool, key pool a, {RETIRE_A}',
    ),
    'but not owners with nothing to share': (
        EMPTY.without('b c').node('n1', owner='a').home('a', 'n1'),
        '',
    ),
    'unless a loose match may confine it': (
        EMPTY.without('b c').node('n1', owner='a').aggregate('x', 'A'),
        f'{HOME_FOR_A}, join @a n1',
    ),
    'or a flag does': (
        EMPTY.without('b c').node('n1', owner='a').given(confine='a'),
        f'{HOME_FOR_A}, join @a n1',
    ),
    'a sole project needs nothing': (
        EMPTY.without('b c').node('n1', owner='a').vm_host('vm'),
        '',
    ),
}


class TestPool(PlannerTest):
    @table(POOL)
    def check(self, *row):
        self.assert_heals(*row)

    def test_a_key_is_never_reused_for_another_project(self):
        cloud = (
            HEALED.project('x.1 x_1')
            .key('pool', 'filter_tenant_id_X_1', 'c')
            .key('pool', 'filter_tenant_id_c', None)
        )
        self.assert_plan(cloud.plan(), 'key pool x.1, key pool x_1')
        self.assertEqual(
            ['filter_tenant_id_x_1.2', 'filter_tenant_id_x_1.3'],
            [change.item for change in cloud.plan().changes],
        )

    def test_a_passing_aggregate_leaves_a_project_as_it_was(self):
        after = HEALED.aggregate('x', 'c').healed().without('x')
        self.assertEqual(HEALED.snapshot, after.snapshot)


OPERATORS_AGGREGATES = {
    'one that gives the right reach is left': (
        HOMELESS.aggregate('x', 'a', 'n1', ssd='true'),
        '',
    ),
    'one for just that project is used': (
        HOMELESS.aggregate('x', 'a'),
        'join x n1',
    ),
    'even with an emptied key': (
        HOMELESS.aggregate('x', 'a', filter_tenant_id2=''),
        'join x n1',
    ),
    'unless we have one': (
        HEALED.aggregate('x', 'a').node('n4', owner='a'),
        'join @a n4',
    ),
    'unless it has hosts': (
        HOMELESS.aggregate('x', 'a', hosts='vm'),
        f'{HOME_FOR_A}, join @a n1',
    ),
    'unless it has other keys': (
        HOMELESS.aggregate('x', 'a', ssd='true'),
        f'{HOME_FOR_A}, join @a n1',
    ),
    'unless it names another': (
        HOMELESS.aggregate('x', 'a b'),
        f'{HOME_FOR_A}, join @a n1',
    ),
    'unless it has an inexact value': (
        HOMELESS.aggregate('x', 'a bolt'),
        f'{HOME_FOR_A}, join @a n1',
    ),
    'a node that leaks is taken out': (
        HEALED.aggregate('x', 'b', 'n1 n2 vm'),
        'leave x n1',
    ),
    'only out of the one that leaks': (
        HEALED.aggregate('x', 'b', 'n1').aggregate('y', 'a', 'n1'),
        'leave x n1',
    ),
    'but not out of a zone': (
        HEALED.aggregate('x', 'b', 'n1', availability_zone='z'),
        '',
        {'leave x n1': 'availability zone ... --adopt uuid-4'},
    ),
    'nor out of an isolated aggregate': (
        HEALED.aggregate('x', 'b', 'n1').key('x', 'trait:T', 'required'),
        '',
        {'leave x n1': 'isolated'},
    ),
    'nor out of a reservation': (
        HEALED.aggregate('x', 'b', 'n1', reservation='r'),
        '',
        {'leave x n1': 'Blazar'},
    ),
    'nor out of a segment': (
        HEALED.aggregate('Neutron segment id 1', 'b', 'n1'),
        '',
        {'leave Neutron segment id 1 n1': 'routed network'},
    ),
}


class TestOperatorsAggregates(PlannerTest):
    @table(OPERATORS_AGGREGATES)
    def check(self, *row):
        self.assert_heals(*row)


ADOPTION = {
    'a comma list becomes exact keys': (
        HEALED.aggregate('x', 'a,b', 'vm'),
        'adopt x, key x a, key x b, unkey x a,b',
    ),
    'a name becomes an ID': (
        HOMELESS.aggregate('x', 'Acme', 'n1'),
        'adopt x, key x a, unkey x Acme',
    ),
    'nodes not for all its projects leave': (
        HEALED.aggregate('x', 'a b', 'n1 n3'),
        'adopt x, leave x n1',
    ),
    'also those it only meant to name': (
        HEALED.aggregate('x', 'a bolt', 'n1'),
        'adopt x, leave x n1, key x b, unkey x bolt',
    ),
    'even from a zone': (
        HEALED.aggregate('x', 'b', 'n1 n2', availability_zone='z'),
        'adopt x, leave x n1',
    ),
    'it takes in new nodes of its project': (
        HOMELESS.aggregate('x', 'acme'),
        'adopt x, key x a, unkey x acme, join x n1',
    ),
    'a key that flavors may match survives': (
        HEALED.aggregate('x', 'a,b', 'vm', hosts='vm'),
        'adopt x, key x a, key x b',
    ),
    'a project it confined stays out of the pool': (
        HEALED.project('d').aggregate('x', 'd', 'vm'),
        'adopt x',
    ),
    'one of ours needs none': (HEALED.rename('@a', 'x'), ''),
}


class TestAdoption(PlannerTest):
    @table(ADOPTION)
    def check(self, cloud, *row):
        self.assert_heals(cloud.given(adopt='x'), *row)


RETIRING = {
    'the last node is released': (
        HEALED.node('n1', owner=None),
        f'leave @a n1, join pool n1, {RETIRE_A}',
    ),
    'the last node is deleted': (HEALED.without('n1'), RETIRE_A),
    'the owner is deleted': (
        HEALED.without('a'),
        f'leave @a n1, unkey pool a, {RETIRE_A}',
    ),
    'a blank for a deleted project': (
        HEALED.aggregate('@' + 'd' * 32),
        'delete @' + 'd' * 32,
    ),
    'a blank with some other name stays': (HEALED.aggregate('@lab'), ''),
    'an orphan keeps it as it is': (
        HEALED.without('n1', 'nodes').provider('n1', kind='orphan'),
        '',
    ),
    'a key of the operator keeps it': (
        HEALED.without('n1').key('@a', 'note', 'mine'),
        'unkey @a a',
    ),
    'a sharing provider keeps it': (
        HEALED.without('n1')
        .provider('nfs', kind='auxiliary')
        .join('@a', 'nfs'),
        'unkey @a a',
    ),
    'a host keeps it and its VMs': (
        HEALED.home('c', 'vm n3', hosts='vm'),
        'leave @c n3',
    ),
    'a zone keeps its shared members': (
        HEALED.key('@a', 'availability_zone', 'z').join('@a', 'n3'),
        '',
    ),
}


class TestRetiring(PlannerTest):
    @table(RETIRING)
    def check(self, *row):
        self.assert_heals(*row)


HOSTS = {
    'a dedicated host is closed': (
        OPEN_HOST,
        f'{HOME_FOR_A}, join @a host h1',
    ),
    'a closed host is left': (CLOSED_HOST, ''),
    'so is one that the operator closed': (
        OPEN_HOST.aggregate('x', 'a', hosts='h1'),
        '',
    ),
    'a lessee is admitted': (
        CLOSED_HOST.node('n1', lessee='c'),
        f'{HOME_FOR_C}, join @c host h1',
    ),
    'a host changes hands': (
        CLOSED_HOST.node('n1', owner='c'),
        f'{HOME_FOR_C}, join @c host h1, leave @a host h1, {RETIRE_A}',
    ),
    'members are left without the pre-filter': (
        CLOSED_HOST.node('n3').join('@a', 'n3'),
        '',
    ),
    'an ignored open host is left': (
        OPEN_HOST.given(ignore_codes='open-host'),
        '',
    ),
    'a lost key comes back': (
        CLOSED_HOST.key('@a', 'filter_tenant_id', None),
        'key @a a',
    ),
    'a lessee does not hold up the lost key of the owner': (
        CLOSED_HOST.key('@a', 'filter_tenant_id', None).node('n1', lessee='c'),
        f'key @a a, {HOME_FOR_C}, join @c host h1',
    ),
    'a mixed host is left': (OPEN_HOST.node('n2', owner='b', host='h1'), ''),
    'so is one with a shared node': (OPEN_HOST.node('n2', host='h1'), ''),
    'a released host is never opened': (
        CLOSED_HOST.node('n1', owner=None),
        '',
    ),
    'nor is one whose owner is gone': (CLOSED_HOST.without('a'), ''),
    'an adopted aggregate that leaks is left': (
        CLOSED_HOST.aggregate('x', 'b', hosts='h1').given(adopt='x'),
        'adopt x, leave x host h1',
    ),
    'and its keys are left to the host filter': (
        CLOSED_HOST.join('@a', 'n1')
        .aggregate('x', 'b,c', hosts='vm')
        .under('prefilter-required host-filter')
        .given(adopt='x'),
        'adopt x',
    ),
    'one that does not leak is kept': (
        OPEN_HOST.aggregate('x', 'a', hosts='h1').given(adopt='x'),
        'adopt x',
    ),
    'with the pre-filter too': (
        OPEN_HOST.under('prefilter-required host-filter').aggregate(
            'x', 'b', hosts='h1'
        ),
        f'{HOME_FOR_A}, join @a host h1, join @a n1',
    ),
}


class TestHosts(PlannerTest):
    @table(HOSTS)
    def check(self, *row):
        self.assert_heals(*row)


TRAITS = {
    'an owner and a lessee': (
        ONE_NODE.node('n1', lessee='b'),
        'ironic n1 +OWNER_A, placement n1 +OWNER_A, '
        'ironic n1 +LESSEE_B, placement n1 +LESSEE_B',
    ),
    'turned off': (ONE_NODE.given(traits=False), ''),
    'only the store that is wrong': (
        ONE_NODE.traits('n1', ironic='OWNER_B', placement='OWNER_A'),
        'ironic n1 -OWNER_B, ironic n1 +OWNER_A',
    ),
    'a deleted project': (
        ONE_NODE.traits('n1', f'OWNER_A LESSEE_{DELETED_ID}'),
        f'ironic n1 -LESSEE_{DELETED_ID}, placement n1 -LESSEE_{DELETED_ID}',
    ),
    'one that names no ID is not ours': (
        ONE_NODE.traits('n1', 'OWNER_A OWNER_FINANCE'),
        '',
    ),
    'an ID is made fit for a trait': (
        ONE_NODE.project('x-1').node('n1', owner='x-1'),
        'ironic n1 +OWNER_X_1, placement n1 +OWNER_X_1',
    ),
    'a node with no provider': (
        ONE_NODE.without('n1', 'providers'),
        'ironic n1 +OWNER_A',
    ),
    'an unknown owner gets none': (ONE_NODE.node('n1', owner='gone'), ''),
    'one from provider yaml is left': (
        ONE_NODE.traits('n1', placement='OWNER_B').given(
            static_traits={'n1': StaticTraits('f', words('CUSTOM_OWNER_B'))}
        ),
        'ironic n1 +OWNER_A, placement n1 +OWNER_A',
    ),
    'one that an instance requires stays': (
        ONE_NODE.traits('n1', 'OWNER_B').node(
            'n1', instance=Instance('i-1', 'b', words('CUSTOM_OWNER_B'))
        ),
        'ironic n1 +OWNER_A, placement n1 +OWNER_A',
        {'ironic n1 -OWNER_B, placement n1 -OWNER_B': 'instance i-1'},
    ),
    'room for one more': (
        ONE_NODE.node('n1', lessee='b').traits('n1', many('T', 49)),
        'ironic n1 +LESSEE_B, placement n1 +LESSEE_B',
        {
            'ironic n1 +OWNER_A': '50 traits',
            'placement n1 +OWNER_A': 'waits ... 50 traits',
        },
    ),
    'room for two': (
        ONE_NODE.node('n1', lessee='b').traits(
            'n1', ironic=many('T', 48), placement='OWNER_A LESSEE_B'
        ),
        'ironic n1 +OWNER_A, ironic n1 +LESSEE_B',
    ),
    'a removal makes room for one': (
        ONE_NODE.node('n1', lessee='b').traits(
            'n1',
            ironic=f'OWNER_C {many("T", 49)}',
            placement='OWNER_A LESSEE_B',
        ),
        'ironic n1 -OWNER_C, ironic n1 +LESSEE_B',
        {'ironic n1 +OWNER_A': '50 traits'},
    ),
}


class TestTraits(PlannerTest):
    @table(TRAITS)
    def check(self, *row):
        self.assert_heals(*row)


# A change names the finding that it repairs, unless it only prepares.
CAUSES = {
    'a first heal': (
        FRESH,
        {
            'unconfined-projects': (
                'join @a n1, join @b n2, key @a a, key @b b, '
                'key pool a, key pool b, key pool c'
            )
        },
    ),
    'a spare gets an owner': (
        HEALED.node('n3', owner='c'),
        {'node-in-pool': 'leave pool n3, join @c n3, key @c c'},
    ),
    'a node changes hands': (
        HEALED.node('n1', owner='b'),
        {
            'foreign-grant': 'leave @a n1',
            'node-unreachable': 'join @b n1',
            'stale-aggregate': RETIRE_A,
        },
    ),
    'each eviction has its own cause': (
        HEALED.join('pool', 'n1').join('@b', 'n1'),
        {'node-in-pool': 'leave pool n1', 'foreign-grant': 'leave @b n1'},
    ),
    'so has each grant': (
        HEALED.node('n4', owner='a', lessee='b').aggregate('x', 'bolt', 'n4'),
        {'node-unreachable': 'join @a n4', 'value-unmatched': 'join @b n4'},
    ),
    'a new node while a project is unconfined': (
        HEALED.project('d').node('n4', owner='d').join('@a', 'n4'),
        {
            'unconfined-projects': 'join @d n4, key @d d, key pool d',
            'foreign-grant': 'leave @a n4',
        },
    ),
    'a lost key': (
        HEALED.key('@a', 'filter_tenant_id', None),
        {'node-unreachable': 'key @a a'},
    ),
    'an incomplete pool': (
        HEALED.key('pool', 'filter_tenant_id_a', None).vm_host('vm2'),
        {'pool-incomplete': 'join pool vm2', 'project-unpooled': 'key pool a'},
    ),
    'a blank pool': (
        EMPTY.without('b c').vm_host('vm').aggregate('pool'),
        {'unfinished': 'mark pool, key pool a, join pool vm'},
    ),
    'an adoption': (
        HOMELESS.aggregate('x', 'acme', 'n1').given(adopt='x'),
        {
            'unfinished': 'adopt x',
            'value-unmatched': 'key x a',
            'stale-key': 'unkey x acme',
        },
    ),
    'an open host': (OPEN_HOST, {'open-host': 'join @a host h1, key @a a'}),
    'a lessee of a host': (
        CLOSED_HOST.node('n1', lessee='c'),
        {'host-lockout': 'join @c host h1, key @c c'},
    ),
}


class TestCauses(TestCase):
    @table(CAUSES)
    def check(self, cloud, expected):
        self.assertEqual(
            {
                each: code
                for code, text in expected.items()
                for each in phrases(text)
            },
            {say(c): c.finding for c in cloud.plan().changes if c.finding},
        )


class TestATangledAggregate(TestCase):
    def test_an_unconfined_owner_whose_key_names_another_is_healed(self):
        cloud = (
            FRESH.pool('b c', 'n3 vm')
            .home('b', 'n2')
            .home('a')
            .key('@a', 'filter_tenant_id', 'c')
        )
        self.assertEqual(cloud.plan().changes, cloud.plan().ready)
        self.assertEqual([], cloud.healed().findings())
