"""Reach, and the one verdict: what each provider is to each project."""

from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    NOVA_28,
    NOVA_29_OR_30,
    OPEN_HOST,
    TestCase,
    table,
    words,
)

N1 = EMPTY.node('n1', owner='a')
REQUIRED = N1.under('prefilter-required')
ALL_LEAK = 'a=own b=leak c=leak'
ALL_SHARE = 'a=shared b=shared c=shared'
SUFFIXED = OPEN_HOST.aggregate('x', 'b a', hosts='h1')
ISOLATED = (
    HEALED.aggregate('gpu', members='n1 n3')
    .key('gpu', 'trait:CUSTOM_GPU', 'required')
    .under('prefilter', isolation=True)
)
NO_LOCAL_DISK = HEALED.provider('nfs', kind='auxiliary').vm_host(
    'vm', disk_from='nfs'
)


def one_key(value):
    return REQUIRED.aggregate('x', members='n1', filter_tenant_id=value)


class VerdictTest(TestCase):
    def assert_verdicts(self, cloud, uuid, expected):
        """A project that ``expected`` leaves out has no verdict there."""
        verdicts = cloud.audit().verdicts
        provider = verdicts.cloud.providers[uuid]
        found = [
            f'{project}={verdict}'
            for project in 'abc'
            if (verdict := verdicts.of(project, provider))
        ]
        self.assertEqual(expected, ' '.join(found))


PREFILTER = {
    'nothing enforced': (HEALED.under(''), 'n1', ALL_LEAK),
    'projects in no aggregate reach all': (N1, 'n1', ALL_LEAK),
    'or nothing if one is required': (REQUIRED, 'n1', 'a=lockout'),
    'no stated mode is the worse of both': (
        N1.under(None),
        'n1',
        'a=lockout b=leak c=leak',
    ),
    'a healed private node': (HEALED, 'n1', 'a=own'),
    'a healed shared node': (HEALED, 'n3', ALL_SHARE),
    'a healed VM host': (HEALED, 'vm', ALL_SHARE),
    'a first aggregate takes VM hosts away': (
        FRESH.home('a', 'n1'),
        'vm',
        'a=lockout b=shared c=shared',
    ),
    'but the operator may confine a project': (
        FRESH.aggregate('x', 'c'),
        'vm',
        'a=shared b=shared',
    ),
    'even by a loose match': (
        FRESH.aggregate('x', 'C'),
        'vm',
        'a=shared b=shared',
    ),
    'a reservation never confines': (
        FRESH.aggregate('x', 'c', reservation='r'),
        'vm',
        'a=shared b=shared c=lockout',
    ),
    'a confined project is due no pool': (
        HEALED.key('pool', 'filter_tenant_id_a', None).given(confine='a'),
        'vm',
        'b=shared c=shared',
    ),
    'a required aggregate promises no pool': (
        FRESH.under('prefilter-required'),
        'vm',
        '',
    ),
    'until the pool is asked for': (
        FRESH.under('prefilter-required').given(shared_pool=True),
        'vm',
        'a=lockout b=lockout c=lockout',
    ),
    'with no mode shared means under both': (FRESH.under(None), 'vm', ''),
    'any key that starts right is read': (
        REQUIRED.aggregate('x', 'b a', 'n1'),
        'n1',
        'a=own b=leak',
    ),
    'other keys are not': (
        REQUIRED.aggregate('x', members='n1', tenant='a'),
        'n1',
        'a=lockout',
    ),
    'hosts are not members': (
        REQUIRED.aggregate('x', 'a', hosts='ironic'),
        'n1',
        'a=lockout',
    ),
    'a deleted aggregate grants nothing': (
        HEALED.without('@a'),
        'n1',
        'a=lockout',
    ),
    'a comma list names nobody': (one_key('a,b'), 'n1', 'a=lockout'),
    'wrong case is never a grant': (one_key('A'), 'n1', 'a=lockout'),
    'wrong case may be a leak': (one_key('B'), 'n1', 'a=lockout b=leak'),
    'so may a trailing space': (one_key('b '), 'n1', 'a=lockout b=leak'),
    'so may an accent': (one_key('ç'), 'n1', 'a=lockout c=leak'),
    'a leading space may not': (one_key(' b'), 'n1', 'a=lockout'),
    'an exempt project is entitled': (
        HEALED.given(exempt_projects='c'),
        'n1',
        'a=own c=lockout',
    ),
    'an owner that is a name entitles nobody': (
        HEALED.node('n1', owner='acme'),
        'n1',
        'a=leak',
    ),
    'a renamed provider keeps its node': (
        N1.provider('n1', name='x'),
        'n1',
        ALL_LEAK,
    ),
    'a provider may be tied to its node by name': (
        N1.without('n1', 'providers').provider('rp', name='n1'),
        'rp',
        ALL_LEAK,
    ),
    'isolation blocks a node without the trait': (ISOLATED, 'n1', 'a=lockout'),
    'and a shared one': (ISOLATED, 'n3', ''),
    'but closes no leak': (
        ISOLATED.join('@b', 'n1'),
        'n1',
        'a=lockout b=leak',
    ),
    'a node with the trait is reached': (
        ISOLATED.traits('n1', 'GPU'),
        'n1',
        'a=own',
    ),
    'isolation is off by default': (
        ISOLATED.under('prefilter'),
        'n1',
        'a=own',
    ),
    'only required traits isolate': (
        ISOLATED.key('gpu', 'trait:CUSTOM_GPU', 'forbidden'),
        'n1',
        'a=own',
    ),
    'shared disk outside the pool': (
        NO_LOCAL_DISK,
        'vm',
        'a=lockout b=lockout c=lockout',
    ),
    'shared disk inside the pool': (
        NO_LOCAL_DISK.join('pool', 'nfs'),
        'vm',
        ALL_SHARE,
    ),
    'the disk alone is not enough': (
        NO_LOCAL_DISK.join('pool', 'nfs').leave('pool', 'vm'),
        'vm',
        'a=lockout b=lockout c=lockout',
    ),
    'a sharing provider has no verdict': (NO_LOCAL_DISK, 'nfs', ''),
    'nor has a network segment': (
        HEALED.provider('net', kind='other'),
        'net',
        '',
    ),
    'nor has an orphan': (FRESH.provider('old', kind='orphan'), 'old', ''),
}


class TestPrefilter(VerdictTest):
    @table(PREFILTER)
    def check(self, *row):
        self.assert_verdicts(*row)


HOST_FILTER = {
    'a host in no aggregate is open': (OPEN_HOST, 'n1', ALL_LEAK),
    'so is one without tenant keys': (
        OPEN_HOST.aggregate('x', hosts='h1'),
        'n1',
        ALL_LEAK,
    ),
    'a keyed aggregate closes it': (CLOSED_HOST, 'n1', 'a=own'),
    'aggregates add up': (
        CLOSED_HOST.aggregate('x', 'b', hosts='h1'),
        'n1',
        'a=own b=leak',
    ),
    'commas are split': (
        OPEN_HOST.aggregate('x', hosts='h1', filter_tenant_id='b, a'),
        'n1',
        'a=own b=leak',
    ),
    'a key for nobody closes it to all': (
        OPEN_HOST.aggregate('x', 'gone', hosts='h1'),
        'n1',
        'a=lockout',
    ),
    'Nova 31 reads suffixed keys': (SUFFIXED, 'n1', 'a=own b=leak'),
    'Nova 28 does not': (
        SUFFIXED.node('n1', owner='b').having(nova_version=NOVA_28),
        'n1',
        'b=own',
    ),
    'Nova 29 or 30 may not read a grant': (
        SUFFIXED.having(nova_version=NOVA_29_OR_30),
        'n1',
        'a=lockout b=leak',
    ),
    'Nova 29 or 30 may read a leak': (
        SUFFIXED.node('n1', owner='b').having(nova_version=NOVA_29_OR_30),
        'n1',
        'a=leak b=own',
    ),
    'our aggregate denies a shared node': (
        CLOSED_HOST.node('n3', host='h1'),
        'n3',
        'a=shared b=lockout c=lockout',
    ),
    'and the pool may deny it to the rest': (
        CLOSED_HOST.node('n3', host='h1').under('prefilter host-filter'),
        'n3',
        'a=lockout b=lockout c=lockout',
    ),
    'the operator may do so on purpose': (
        OPEN_HOST.vm_host('vm').aggregate('x', 'a', hosts='vm'),
        'vm',
        'a=shared',
    ),
    'with the owner filter both must pass': (
        OPEN_HOST.aggregate('x', 'b', hosts='h1').under(
            'host-filter owner-filter'
        ),
        'n1',
        'a=lockout',
    ),
    'with the pre-filter both must pass': (
        CLOSED_HOST.under('prefilter host-filter'),
        'n1',
        'a=lockout',
    ),
}


class TestHostFilter(VerdictTest):
    @table(HOST_FILTER)
    def check(self, *row):
        self.assert_verdicts(*row)


OWNER_FILTER = {
    'a private node': (FRESH, 'n1', 'a=own'),
    'a leased node': (FRESH.node('n1', lessee='b'), 'n1', 'a=own b=own'),
    'an unowned node': (FRESH, 'n3', ALL_SHARE),
    'an exempt project': (
        FRESH.given(exempt_projects='c'),
        'n1',
        'a=own c=own',
    ),
    'unowned nodes closed': (FRESH.given(unowned_open=False), 'n3', ''),
    'VM hosts never close': (FRESH.given(unowned_open=False), 'vm', ALL_SHARE),
}


class TestOwnerFilter(VerdictTest):
    @table(OWNER_FILTER)
    def check(self, cloud, *row):
        self.assert_verdicts(cloud.under('owner-filter'), *row)

    def test_it_goes_by_the_rules_in_nova_conf(self):
        rules = Rules(lessee='ignore', exempt_projects=words('c'))
        cloud = FRESH.node('n1', lessee='b').under('', owner_filter=rules)
        self.assert_verdicts(cloud, 'n1', 'a=own b=lockout c=leak')


class TestModes(TestCase):
    def test_each_is_known_by_the_name_that_stated_it(self):
        for modes in (
            '',
            'prefilter',
            'prefilter-required',
            'prefilter host-filter owner-filter',
        ):
            scheduler = EMPTY.under(modes).settings.scheduler
            self.assertEqual(modes.split(), scheduler.modes)
