"""Machines that the operator has pinned to a tenant, and dedicated hosts."""

from osc_tenancy.core import transfer
from osc_tenancy.core.access.explain import Explainer
from osc_tenancy.core.handover import Handover
from osc_tenancy.tests.vocabulary import (
    EMPTY,
    FRESH,
    HEALED,
    NOVA_31,
    TestCase,
    many,
    say,
    table,
)


def pinned(cloud, names='c', **metadata):
    return cloud.aggregate('x', names, 'vm', 'vm', **metadata)


OUTSIDE = HEALED.leave('pool', 'vm')
REQUIRED = FRESH.under('prefilter-required').given(shared_pool=True)
# Each row says whether heal puts the VM host in the pool.
POOLING = {
    'everyone reaches it before the first heal': (pinned(FRESH), True),
    'only its tenant does under required': (pinned(REQUIRED), False),
    'pooled projects would gain it': (pinned(OUTSIDE), False),
    'Placement has lost its membership': (
        pinned(OUTSIDE).leave('x', 'vm'),
        False,
    ),
    'a list for the host filter': (pinned(OUTSIDE, 'b,c'), False),
    'an adopted aggregate': (pinned(OUTSIDE, osc_tenancy='adopted'), False),
    'a reservation pins nothing': (pinned(OUTSIDE, reservation='r'), True),
    'nor does a deleted project': (pinned(OUTSIDE, 'gone'), True),
    'nor one more grant': (pinned(OUTSIDE).given(shared_aggregates='x'), True),
}


class TestPinned(TestCase):
    @table(POOLING)
    def pooling(self, cloud, is_pooled):
        plan = cloud.plan()
        self.assertEqual(plan.changes, plan.ready)
        self.assertEqual(is_pooled, 'join pool vm' in map(say, plan.ready))

    def test_it_keeps_no_new_project_from_being_confined(self):
        self.assert_plan(pinned(OUTSIDE).project('d').plan(), 'key pool d')

    def test_heal_does_not_choose_for_one_in_the_pool(self):
        self.assert_plan(pinned(HEALED).plan(), '')

    def test_nodes_whose_owners_are_cleared_stay_closed(self):
        nodes = many('n', 10)
        cloud = EMPTY.node(nodes).pool('a b c').aggregate('x', 'a', nodes)
        self.assert_plan(cloud.plan(), '')

    def test_a_released_node_leaves_its_holders_aggregate(self):
        cloud = HEALED.without('@a').aggregate('x', 'a', 'n1')
        release = Handover({'n1': {'owner': None, 'lessee': None}})
        self.assert_plan(
            transfer.plan(cloud.audit(), release),
            'owner n1 none, leave x n1, join pool n1',
        )
        # A transfer that was killed after its write to Ironic is finished.
        self.assert_plan(
            transfer.plan(cloud.node('n1', owner=None).audit(), release),
            'leave x n1, join pool n1',
        )


def dedicated(cloud, names='c'):
    return pinned(cloud, names).given(dedicated_aggregates='x')


BY_HOST = EMPTY.vm_host('vm').having(nova_version=NOVA_31).under('host-filter')
DEDICATING = {
    'it leaves the pool': (dedicated(HEALED), 'leave pool vm'),
    'nothing is wrong': (dedicated(OUTSIDE), ''),
    'it leaves the aggregate of a stranger': (
        dedicated(OUTSIDE).aggregate('y', 'a', 'vm'),
        'leave y vm',
    ),
    'it goes by the list of hosts': (
        dedicated(OUTSIDE).leave('x', 'vm'),
        'create @c, mark @c, key @c c, join @c vm',
    ),
    'with no live tenant it stays private': (
        dedicated(HEALED, 'gone'),
        'leave pool vm',
    ),
    'and with no key at all': (dedicated(HEALED, ''), 'leave pool vm'),
    'the host filter needs nothing': (dedicated(BY_HOST), ''),
    'but to admit an exempt project': (
        dedicated(BY_HOST).given(exempt_projects='a'),
        'create @a, mark @a, key @a a, join @a host vm',
    ),
    'narrowed to the host': (
        dedicated(HEALED).join('pool', 'n1').given(nodes='vm'),
        'leave pool vm',
    ),
    'narrowed to its tenant': (
        dedicated(HEALED).leave('@a', 'n1').given(projects='c'),
        'leave pool vm',
    ),
}


class TestDedicated(TestCase):
    @table(DEDICATING)
    def heals(self, cloud, ready):
        self.assert_plan(cloud.plan(), ready)

    def test_an_ironic_compute_in_it_gives_its_nodes_no_owner(self):
        cloud = HEALED.aggregate('x', 'c', hosts='ironic')
        verdicts = cloud.given(dedicated_aggregates='x').audit().verdicts
        self.assertEqual({'n1', 'n2'}, verdicts.ownership.private.keys())

    def test_it_is_explained_as_an_owned_node_is(self):
        explain = Explainer(dedicated(HEALED).audit().verdicts)
        for project, heading in ('c', 'own'), ('a', 'wrongly'):
            found = explain.providers_by_verdict(project)[
                f'{heading}_reachable'
            ]
            self.assertEqual([['vm']], [reason.ids for reason in found])

    def test_the_limit_counts_hosts_that_would_be_left_to_nobody(self):
        hosts, cloud = many('vm', 10), EMPTY
        for host in hosts.split():
            cloud = cloud.vm_host(host)
        cloud = cloud.pool('a b c', hosts).aggregate('x', '', hosts, hosts)
        plan = cloud.given(dedicated_aggregates='x').plan()
        self.assertEqual([], plan.ready)
        self.assert_names(plan.changes[0].held.words(plan.cloud), '10 of 10')

    def test_undo_gives_back_what_its_run_took(self):
        cloud = dedicated(HEALED).healed()
        self.assert_plan(cloud.plan_undo(), 'join pool vm')
