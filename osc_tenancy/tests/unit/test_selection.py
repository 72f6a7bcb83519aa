"""Narrowing and ignore rules, on findings and on plans."""

from osc_tenancy import errors
from osc_tenancy.core.state.snapshot import Instance
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    FRESH,
    HEALED,
    OPEN_HOST,
    TWO_DOMAINS,
    TestCase,
    table,
)

# n1 leaks to c, b cannot reach n2, and vm2 is not in the pool.
FAULTY = HEALED.aggregate('rack', 'c', 'n1').leave('@b', 'n2').vm_host('vm2')
LEAK, LOCKOUT, POOL = 'foreign-grant', 'node-unreachable', 'pool-incomplete'
REPAIRS = {LEAK: 'leave rack n1', LOCKOUT: 'join @b n2', POOL: 'join pool vm2'}
SPARE_GIVEN_TO_B = HEALED.node('n3', owner='b')
OCCUPIED = HEALED.node('n1', instance=Instance('i-1', 'c'))
UNHEALED = FRESH.without('n3')
OWNERS = (
    'create @a, mark @a, key @a a, join @a n1, '
    'create @b, mark @b, key @b b, join @b n2'
)


def codes(cloud):
    return [finding.code for finding in cloud.audit().findings]


AUDIT_AND_HEAL_AGREE = {
    'everything': ({}, LEAK, LOCKOUT, POOL),
    'one node': ({'nodes': 'n1'}, LEAK),
    'two nodes': ({'nodes': 'n1 n2'}, LEAK, LOCKOUT),
    'a VM host': ({'nodes': 'vm2'}, POOL),
    'the owner of a node that leaks': ({'projects': 'acme'}, LEAK, POOL),
    'the intruder': ({'projects': 'c'}, LEAK, POOL),
    'a VM host and a pooled project': (
        {'nodes': 'vm2', 'projects': 'b'},
        POOL,
    ),
    'a node and a project': ({'nodes': 'n1 n2', 'projects': 'b'}, LOCKOUT),
    'ignoring a code': ({'ignore_codes': LEAK}, LOCKOUT, POOL),
    'ignoring a node': ({'ignore_nodes': 'n2'}, LEAK, POOL),
    'ignoring a VM host': ({'ignore_nodes': 'vm2'}, LEAK, LOCKOUT),
    'ignoring an owner covers its nodes': (
        {'ignore_projects': 'acme'},
        LOCKOUT,
        POOL,
    ),
    'ignoring the intruder': ({'ignore_projects': 'c'}, LOCKOUT, POOL),
    'ignoring all the projects of a finding': ({'ignore_projects': 'a b c'},),
    'ignoring an aggregate by name': (
        {'ignore_aggregates': 'rack'},
        LOCKOUT,
        POOL,
    ),
    'ignoring an aggregate by ID': ({'ignore_aggregates': '1'}, LEAK, LOCKOUT),
}


class TestAuditAndHealAgree(TestCase):
    @table(AUDIT_AND_HEAL_AGREE)
    def check(self, flags, *expected):
        cloud = FAULTY.given(**flags)
        self.assertEqual(list(expected), codes(cloud))
        self.assert_plan(cloud.plan(), ', '.join(map(REPAIRS.get, expected)))


FINDINGS = {
    'not-enforced concerns every node': (
        FRESH.under('').given(nodes='n3'),
        'not-enforced',
        0,
    ),
    'so does the limit of Placement': (
        FRESH.under('owner-filter', max_results=2).given(nodes='n1'),
        'placement-limit',
        0,
    ),
    'a node is concerned by its owner': (
        HEALED.project('a', enabled=False).given(nodes='n1'),
        'project-disabled',
        0,
    ),
    'and by its aggregates': (
        HEALED.key('@a', 'filter_tenant_id2', 'gone').given(nodes='n1'),
        'stale-key',
        0,
    ),
    'but not by the pool': (HEALED.without('c').given(nodes='n3'), '', 0),
    'an owner that is no project can be named': (
        FRESH.under('owner-filter').node('n1', owner='x').given(projects='x'),
        'unknown-project',
        0,
    ),
    'one of several nodes hides nothing': (
        FRESH.given(ignore_nodes='n1'),
        'unconfined-projects',
        0,
    ),
    'all of them do': (HEALED.project('d').given(ignore_nodes='n1 n2'), '', 1),
    'what is ignored is counted': (
        FAULTY.given(ignore_nodes='n1 n2'),
        POOL,
        2,
    ),
    'only within the narrowing': (
        FAULTY.given(nodes='n1', ignore_nodes='n1 n2'),
        '',
        1,
    ),
    'a rule that matches nothing': (
        HEALED.given(ignore_projects='a'),
        'ignore-unused',
        0,
    ),
    'which can be ignored too': (
        HEALED.given(ignore_projects='a', ignore_codes='ignore-unused'),
        '',
        0,
    ),
    'a domain covers its projects': (
        TWO_DOMAINS.given(ignore_domains='heat'),
        '',
        1,
    ),
    'and no others': (
        TWO_DOMAINS.project('e').given(ignore_domains='heat'),
        'unconfined-projects',
        1,
    ),
    'an empty domain is no mistake': (
        TWO_DOMAINS.without('d').given(ignore_domains='h'),
        '',
        0,
    ),
    'an unknown domain is': (
        HEALED.given(ignore_domains='h'),
        'ignore-unused',
        0,
    ),
    'a rule finds its project in the project domain': (
        TWO_DOMAINS.given(ignore_projects='acme', project_domain='Heat'),
        '',
        1,
    ),
    'an instance in any case': (OCCUPIED.given(ignore_instances='I-1'), '', 1),
    'an instance does not hide its node': (
        OCCUPIED.join('pool', 'n1').given(ignore_instances='i-1'),
        'node-in-pool',
        1,
    ),
    'nor the next occupant': (
        OCCUPIED.given(ignore_instances='i-0'),
        'foreign-instance ignore-unused',
        0,
    ),
    'a rule that matches only a change is used': (
        UNHEALED.given(ignore_nodes='vm'),
        'unconfined-projects',
        0,
    ),
}


class TestFindings(TestCase):
    @table(FINDINGS)
    def check(self, cloud, expected, ignored):
        self.assertEqual(expected.split(), codes(cloud))
        self.assertEqual(ignored, len(cloud.audit().ignored))


PLANS = {
    'one node takes the pool and the other nodes of its owner': (
        FRESH.node('n4', owner='a').given(nodes='n1'),
        'create @a, mark @a, key @a a, join @a n1, join @a n4, '
        'create pool, mark pool, key pool a, join pool n3, join pool vm',
    ),
    'a spare leaves the pool only for its new owner': (
        SPARE_GIVEN_TO_B.given(projects='acme'),
        'leave pool n3, join @b n3',
    ),
    'whose aggregate is made if need be': (
        HEALED.node('n3', owner='c').given(projects='acme'),
        'leave pool n3, create @c, mark @c, key @c c, join @c n3',
    ),
    'a key waits for the node that it would leak': (
        HEALED.key('@a', 'filter_tenant_id', None)
        .join('@a', 'n2')
        .given(nodes='n1'),
        'key @a a, leave @a n2',
    ),
    'a node waits for the key that would leak it': (
        HEALED.key('@a', 'filter_tenant_id2', 'c')
        .node('n4', owner='a')
        .given(nodes='n4'),
        'join @a n4, unkey @a c',
    ),
    'a new aggregate is keyed for the node that joins it': (
        HEALED.node('n4', owner='c').given(nodes='n4'),
        'create @c, mark @c, key @c c, join @c n4',
    ),
    'a key of the pool comes with the first key': (
        HEALED.project('d').node('n4', owner='d').given(nodes='n4'),
        'create @d, mark @d, key @d d, join @d n4, key pool d',
    ),
    'a move brings the key of the new owner': (
        HEALED.key('@b', 'filter_tenant_id', None)
        .node('n3', owner='b')
        .given(projects='a'),
        'leave pool n3, join @b n3, key @b b',
    ),
    'a new aggregate comes with its key': (
        HEALED.project('d')
        .aggregate('x', 'd', 'vm', hosts='vm')
        .node('n4', owner='d')
        .given(nodes='n4'),
        'create @d, mark @d, key @d d, join @d n4',
    ),
    'one host': (
        OPEN_HOST.node('n2', owner='b', host='h2').given(nodes='n1'),
        'create @a, mark @a, key @a a, join @a host h1',
    ),
    'a host leaves its old owner only for the new': (
        CLOSED_HOST.node('n2', owner='b', host='h2')
        .home('b', hosts='h2')
        .node('n1', owner='b')
        .given(projects='a'),
        'join @b host h1, leave @a host h1, unkey @a a, unmark @a, delete @a',
    ),
    'what is unsafe without an ignored change is held': (
        SPARE_GIVEN_TO_B.given(ignore_aggregates='tenancy-b'),
        '',
        {'leave pool n3': 'would lose n3 ... --ignore-aggregate tenancy-b'},
    ),
    'a rule keeps a VM host out of a new pool': (
        UNHEALED.given(ignore_nodes='vm'),
        f'{OWNERS}, create pool, mark pool, '
        'key pool a, key pool b, key pool c',
    ),
    'and out of reach of a new project': (
        HEALED.vm_host('vm2').project('d').given(ignore_nodes='vm2'),
        'key pool d',
    ),
    'by any rule once the pool works': (
        HEALED.vm_host('vm2').project('d').given(ignore_codes=POOL),
        'key pool d',
    ),
    'a rule for an aggregate not yet made': (
        HEALED.node('n4', owner='c').given(ignore_aggregates='tenancy-c'),
        '',
    ),
    'nor is one made for an ignored node': (
        HEALED.node('n4', owner='c').given(ignore_nodes='n4'),
        '',
    ),
    'an ignored domain gets no pool keys': (
        TWO_DOMAINS.project('e').given(ignore_domains='Heat'),
        'key pool e',
    ),
    'narrowing finds its project in the project domain': (
        TWO_DOMAINS.project('e').given(projects='acme', project_domain='h'),
        'key pool d',
    ),
    'a project rule covers a loose match': (
        HEALED.aggregate('x', 'C', 'n1').given(ignore_projects='c'),
        '',
    ),
    'an ignored leak makes no pool': (
        FRESH.given(ignore_codes='unconfined-projects'),
        '',
    ),
}


class TestPlans(TestCase):
    @table(PLANS)
    def check(self, cloud, *expected):
        self.assert_plan(cloud.plan(), *expected)


BAD_NAMES = {
    'an unknown node': (HEALED.given(nodes='n9'), "No node .* 'n9'"),
    'an unknown project': (HEALED.given(projects='x'), "No project .* 'x'"),
    'a name in two domains': (
        TWO_DOMAINS.given(projects='acme'),
        r'--project-domain.* a \(in Default\), d \(in Heat\)',
    ),
    'an unknown domain': (
        HEALED.given(project_domain='x'),
        "No domain .* 'x'",
    ),
    'an ambiguous rule': (
        HEALED.project('d', name='acme').given(ignore_projects='acme'),
        "one project .* 'acme'.* a, d",
    ),
}


class TestBadNames(TestCase):
    @table(BAD_NAMES)
    def check(self, cloud, message):
        self.assertRaisesRegex(errors.TenancyError, message, cloud.audit)
