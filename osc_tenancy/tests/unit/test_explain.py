"""The reasons that the show commands give.

A reason reads as its projects or providers, a colon, and the facts that it
must name.
"""

from osc_tenancy.core.access.explain import Explainer
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    OPEN_HOST,
    TestCase,
    many,
    table,
)

REQUIRED = 'placement_aggregate_required_for_tenants'
ISOLATED = (
    HEALED.aggregate('gpu', members='n1')
    .key('gpu', 'trait:CUSTOM_GPU', 'required')
    .under('prefilter', isolation=True)
)


class ExplainTest(TestCase):
    def explain(self, cloud):
        verdicts = cloud.audit().verdicts
        return Explainer(verdicts), verdicts.cloud.providers

    def assert_reasons(self, expected, reasons):
        parts = [each.split(': ') for each in expected]
        self.assertEqual(
            [ids for ids, _ in parts], [' '.join(r.ids) for r in reasons]
        )
        self.assert_lines([why for _, why in parts], [r.why for r in reasons])


WAYS_IN = {
    'one project': (
        HEALED,
        'n1',
        "a: through acme's aggregate, key filter_tenant_id",
    ),
    'many projects': (
        HEALED.project('d').healed(),
        'vm',
        'a b c d: through the shared pool',
    ),
    'two routes': (
        HEALED.project('d'),
        'n1',
        f'd: in no aggregate ... {REQUIRED} off',
        "a: acme's aggregate",
    ),
    'a loose match': (
        HEALED.aggregate('x', 'C', 'n1'),
        'n1',
        "a: acme's aggregate",
        'c: aggregate x ... ignores case',
    ),
    'nobody': (HEALED.leave('@a', 'n1'), 'n1'),
    'isolation': (
        ISOLATED,
        'n1',
        "a: acme's aggregate ... require CUSTOM_GPU",
    ),
    'a closed host': (
        CLOSED_HOST.aggregate('az', hosts='h1'),
        'n1',
        "a: admitted to host h1 by acme's aggregate",
    ),
    'an open host': (OPEN_HOST, 'n1', 'a b c: no tenant keys'),
    'the owner filter': (
        FRESH.under('owner-filter'),
        'n1',
        'a: passed by the owner filter',
    ),
    'no mechanism': (FRESH.under(''), 'n1', 'a b c: nothing is enforced'),
}


class TestWaysIn(ExplainTest):
    @table(WAYS_IN)
    def check(self, cloud, uuid, *expected):
        explainer, providers = self.explain(cloud)
        self.assert_reasons(expected, explainer.ways_in(providers[uuid]))


KEPT_OUT = {
    'nobody': (HEALED, 'n1'),
    'a shared node has no one entitled': (HEALED.node('n4'), 'n4'),
    'the pre-filter': (
        HEALED.leave('@a', 'n1').under('prefilter-required'),
        'n1',
        'a: not in any',
    ),
    'a required aggregate': (
        FRESH.under('prefilter-required'),
        'n1',
        f'a: no aggregate ... {REQUIRED} on',
    ),
    'isolation': (ISOLATED, 'n1', 'a: CUSTOM_GPU, which it lacks'),
    'each reason once': (
        FRESH.home('a').under(None),
        'n1',
        'a: not in any',
    ),
    'the default zone': (
        HEALED.aggregate('az', hosts='ironic', availability_zone='z').under(
            'prefilter', default_zone='z'
        ),
        'n1',
        'a: default zone',
    ),
    'the host filter': (
        CLOSED_HOST.node('n1', lessee='b'),
        'n1',
        'b: host h1',
    ),
    'two barriers': (
        HEALED.node('n1', lessee='b').under(
            'prefilter', owner_filter=Rules('ignore')
        ),
        'n1',
        'b: not in any ... ; the owner filter',
    ),
}


class TestKeptOut(ExplainTest):
    @table(KEPT_OUT)
    def check(self, cloud, uuid, *expected):
        explainer, providers = self.explain(cloud)
        self.assert_reasons(expected, explainer.kept_out(providers[uuid]))


CONFINEMENT = {
    'aggregates': (
        HEALED,
        'the shared pool: filter_tenant_id_a (2 providers)',
        "acme's aggregate: filter_tenant_id (1 provider)",
    ),
    'none': (FRESH, f'not confined ... {REQUIRED} is off'),
    'none though required': (
        FRESH.under('prefilter-required'),
        f'refused ... {REQUIRED} is on',
    ),
    'no stated mode': (FRESH.under(None), 'not confined', 'refused'),
    'the host filter': (CLOSED_HOST, 'hosts'),
    'the owner filter': (
        HEALED.under('owner-filter'),
        'Kept off ... owner filter',
    ),
    'exempt': (
        FRESH.under('owner-filter').given(exempt_projects='a'),
        'Exempt',
    ),
    'no mechanism': (HEALED.under(''), 'Nothing is enforced'),
}


class TestConfinement(ExplainTest):
    @table(CONFINEMENT)
    def check(self, cloud, *expected):
        explainer, _ = self.explain(cloud)
        self.assert_lines(expected, explainer.confinement('a'))


PROVIDERS_BY_VERDICT = {
    'healed': (
        HEALED.provider('net', kind='other'),
        {
            'own_reachable': ["n1: through acme's aggregate"],
            'shared_reachable': [
                'n3 vm: through the shared pool, key filter_tenant_id_a'
            ],
        },
    ),
    'all wrong': (
        FRESH.home('a', 'n2'),
        {
            'locked_out': ['n1: not in any'],
            'wrongly_reachable': ["n2: through acme's aggregate"],
            'shared_unreachable': ['n3 vm: not in any'],
        },
    ),
    'shared disk': (
        EMPTY.provider('nfs', kind='auxiliary')
        .vm_host('vm', 'nfs')
        .pool('a', 'vm'),
        {'shared_unreachable': ['vm: its shared disk']},
    ),
    'a long list is whole': (
        EMPTY.node(many('n', 7)),
        {'shared_reachable': ['n1 n2 n3 n4 n5 n6 n7: in no aggregate']},
    ),
}


class TestProvidersByVerdict(ExplainTest):
    @table(PROVIDERS_BY_VERDICT)
    def check(self, cloud, expected):
        explainer, _ = self.explain(cloud)
        found = explainer.providers_by_verdict('a')
        self.assertEqual(5, len(found))
        for heading in found | expected:
            self.assert_reasons(expected.get(heading, []), found[heading])
