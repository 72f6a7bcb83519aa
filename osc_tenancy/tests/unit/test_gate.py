"""The gate: what it holds, the order of the rest, and a run that stumbles."""

import re

from osc_tenancy.core.plan.changes import Change, old_and_new, to_key
from osc_tenancy.core.plan.gate import Gate
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.outcomes import Result
from osc_tenancy.core.plan.progress import Progress
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    OPEN_HOST,
    TestCase,
    phrases,
    say,
    table,
)

FIRST_HEAL = (
    'create pool, mark pool, join pool vm, key pool a, key pool c, '
    'create @a, mark @a, key @a a, join @a n1'
)


def change_for(cloud, phrase):
    """Return a join, leave, key or unkey, which heal might never plan."""
    verb, name, *what, subject = phrase.split()
    aggregate, uuid = cloud[name], cloud[name].uuid
    if verb == 'key':
        key = f'filter_tenant_id_{subject}'
        return to_key(aggregate, key, subject, subject, None)
    if verb == 'unkey':
        [key] = [k for k, v in aggregate.metadata.items() if v == subject]
        return to_key(aggregate, key, None, subject, None)
    fact = (Kind.HOST, uuid, subject) if what else (Kind.MEMBER, subject, uuid)
    return Change(*fact, *old_and_new(verb == 'join'), aggregate.name)


def judged(cloud, proposed):
    gate = Gate(cloud.audit().verdicts, waiver=lambda _set_up, _harm: 0)
    return gate.judge([change_for(cloud, each) for each in proposed])


# Each row gives the proposed changes that pass, then those that are held,
# with the facts that the reason must name (' ... ' separates two).
RULES = {
    'a leak by a membership': (
        HEALED,
        '',
        {'join @b n1': 'bolt (b) would reach n1'},
    ),
    'a leak by a key': (HEALED, '', {'key @a c': 'cray (c) would reach n1'}),
    'a leak by setting a project free': (
        HEALED,
        '',
        {'unkey pool c': 'cray (c) would reach'},
    ),
    'a leak by opening a host': (
        CLOSED_HOST,
        '',
        {'leave @a host h1': 'bolt (b) and cray (c) would reach n1'},
    ),
    'a leak by the last key of a host': (
        CLOSED_HOST,
        '',
        {'unkey @a a': 'would reach n1'},
    ),
    'a leak under a loose collation': (
        HEALED.aggregate('x', 'C'),
        '',
        {'join x n1': 'cray (c) would reach n1'},
    ),
    'a leak that Nova would mirror from a host': (
        CLOSED_HOST.join('@a', 'n1')
        .aggregate('x', 'b')
        .under('prefilter-required host-filter'),
        '',
        {'join x host h1': 'bolt (b) would reach n1'},
    ),
    'a lockout that Nova would mirror from a host': (
        CLOSED_HOST.join('@a', 'n1')
        .aggregate('x', 'a', hosts='h1')
        .under('prefilter-required host-filter'),
        '',
        {'leave @a host h1': 'acme (a) would lose n1'},
    ),
    'a leak that is already there': (FRESH.aggregate('x'), 'join x n1'),
    'an own node by a membership': (
        HEALED,
        '',
        {'leave @a n1': 'acme (a) would lose n1'},
    ),
    'an own node by a key': (
        HEALED,
        '',
        {'unkey @a a': 'acme (a) would lose n1'},
    ),
    'an own node by a first key': (
        FRESH.pool('', 'n3 vm'),
        'key pool c',
        {'key pool a': 'acme (a) would lose n1'},
    ),
    'an own node by closing its host': (
        OPEN_HOST.node('n1', lessee='b').home('a'),
        '',
        {'join @a host h1': 'bolt (b) would lose n1'},
    ),
    'shared capacity in the pool': (
        HEALED,
        '',
        {'leave pool vm': 'acme (a), bolt (b) and cray (c) would lose vm'},
    ),
    'shared capacity by a pool key': (
        HEALED,
        '',
        {'unkey pool a': 'acme (a) would lose'},
    ),
    'shared capacity from the operator': (
        HEALED.vm_host('vm2').project('d').aggregate('x', 'd', 'vm2'),
        '',
        {'leave x vm2': 'dune (d) would lose vm2'},
    ),
    'shared capacity by being in no aggregate': (
        FRESH.aggregate('x'),
        '',
        {'key x c': 'cray (c) would lose'},
    ),
    'shared capacity by its disk': (
        HEALED.provider('nfs', kind='auxiliary')
        .join('pool', 'nfs')
        .vm_host('vm', 'nfs'),
        '',
        {'leave pool nfs': 'would lose vm ... nfs'},
    ),
    'a released node is no claim of its former owner': (
        HEALED.without('pool')
        .under('prefilter-required')
        .node('n1', owner=None),
        'leave @a n1',
    ),
    'unless that is pooled': (
        HEALED.node('n1', owner=None),
        '',
        {'leave @a n1': 'acme (a) would lose n1'},
    ),
    'the rest of a step goes ahead': (
        HEALED.node('n4', owner='a'),
        'join @a n4',
        {'join @a n2': 'would reach n2'},
    ),
    'so does the rest for one provider': (
        HEALED.node('n4', owner='a'),
        'join @a n4',
        {'join @b n4': 'would reach n4'},
    ),
    'a leak is closed though the owner must stay': (
        HEALED.join('@b', 'n1'),
        'leave @b n1',
        {'leave @a n1': 'would lose n1'},
    ),
    'the rest of the keys go ahead': (
        HEALED.aggregate('x', members='vm'),
        'key x c, key x b',
        {'key @a c': 'would reach n1'},
    ),
    'the rest for one host goes ahead': (
        CLOSED_HOST.aggregate('x', 'a').aggregate('y', 'b'),
        'join x host h1',
        {'join y host h1': 'would reach n1'},
    ),
    'the other hosts go ahead': (
        CLOSED_HOST.node('n2', owner='b', host='h2').home('b'),
        'join @b host h2',
        {'join @b host h1': 'would reach n1'},
    ),
    'one of two ways in is enough': (
        HEALED.aggregate('x', 'a', 'n1'),
        'leave x n1',
        {'leave @a n1': 'would lose n1'},
    ),
    'a move is safe as a whole': (
        HEALED.aggregate('x', 'a'),
        'leave @a n1, join x n1',
    ),
}

ONE_HOLD_IS_ENOUGH = {
    'the membership that serves both holders': (
        HEALED.node('n1', lessee='b').aggregate('x', 'a b', 'n1'),
        'leave @a n1',
        'leave x n1',
    ),
    'the key that leads to both nodes': (
        HEALED.node('n4', owner='a').aggregate('x', 'a', 'n1 n4'),
        'unkey @a a',
        'unkey x a',
    ),
}


class TestRules(TestCase):
    @table(RULES)
    def check(self, cloud, ready, held=None):
        proposed = phrases(', '.join(filter(None, [*(held or ()), ready])))
        self.assert_plan(judged(cloud, proposed), ready, held)

    @table(ONE_HOLD_IS_ENOUGH)
    def check_in_either_order(self, cloud, ready, held):
        for proposed in [ready, held], [held, ready]:
            plan = judged(cloud, proposed)
            self.assert_plan(plan, ready, {held: 'would lose'})


HELD_WITH_THEM = {
    'a VM host with only shared disk': (
        EMPTY.without('b')
        .node('n1', owner='a')
        .provider('nfs', kind='auxiliary')
        .vm_host('vm', 'nfs'),
        '',
        {FIRST_HEAL: 'would lose vm ... nfs ... owner filter'},
    ),
    'a pool with no stated mode': (
        EMPTY.without('b').node('n1', owner='a').vm_host('vm').under(None),
        '',
        {FIRST_HEAL: '--scheduler'},
    ),
    'an aggregate that is not emptied': (
        HEALED.node('n1', owner='b').given(ignore_nodes='n1'),
        'unkey @a a',
        {'unmark @a, delete @a': '--ignore-node n1'},
    ),
    'an inexact key waits for the exact one': (
        HEALED.project('d')
        .aggregate('x', 'dune', 'vm')
        .given(adopt='x', ignore_codes='unconfined-projects'),
        'adopt x',
        {'unkey x dune': '--ignore-code unconfined-projects'},
    ),
    'an aggregate is made if any node may join': (
        HEALED.node('n4 n5', owner='c').given(ignore_nodes='n4'),
        'create @c, mark @c, key @c c, join @c n5',
    ),
    'an inexact key waits for an exact one that would leak': (
        HEALED.aggregate('x', 'cray', 'n1').given(
            adopt='x', ignore_nodes='n1'
        ),
        'adopt x',
        {'key x c, unkey x cray': 'would reach n1 ... --ignore-node n1'},
    ),
    'both carriers of a marker': (
        FRESH.aggregate('old', osc_tenancy='pool')
        .pool('a b c', 'n3')
        .home('a', 'n1')
        .home('b'),
        'join @b n2',
        {'join pool vm': 'same osc_tenancy marker'},
    ),
    'the original of a marker has the most keys': (
        FRESH.aggregate('old', osc_tenancy='pool')
        .pool('a b c', 'n3')
        .rename('pool', 'all')
        .home('a', 'n1')
        .home('b', 'n2'),
        '',
        {'join all vm': 'marker'},
    ),
}


class TestHeldWithThem(TestCase):
    @table(HELD_WITH_THEM)
    def check(self, cloud, *expected):
        self.assert_plan(cloud.plan(), *expected)


ORDER = {
    'the pool and those with no nodes first, and each key after its members': (
        FRESH.without('b n2 n3'),
        'create pool, create @a',
        'join pool vm',
        'mark pool, key pool c',
        'join @a n1',
        'key pool a',
        'mark @a, key @a a',
    ),
    'a pooled project is keyed before its node moves': (
        HEALED.node('n3', owner='c'),
        'create @c',
        'mark @c, key @c c',
        'leave pool n3, join @c n3',
    ),
    'an aggregate is emptied before it is deleted': (
        HEALED.node('n1', owner='b'),
        'leave @a n1, join @b n1',
        'unkey @a a',
        'unmark @a',
        'delete @a',
    ),
    'keys for several projects share a step': (
        HEALED.key('@a', 'filter_tenant_id', None).key(
            '@b', 'filter_tenant_id', None
        ),
        'key @a a, key @b b',
    ),
    'a confined project is never set free': (
        HEALED.given(confine='c'),
        'create @c',
        'mark @c, key @c c',
        'unkey pool c',
    ),
    'a host is never opened': (
        CLOSED_HOST.node('n2', owner='a', host='h2')
        .aggregate('x', 'a', hosts='h2')
        .node('n1', owner='c'),
        'create @c',
        'mark @c, key @c c',
        'join @c host h1',
        'leave @a host h1',
    ),
    'a stale key admits an owner until its own aggregate has the host': (
        CLOSED_HOST.node('n1', owner='c').key(
            '@a', 'filter_tenant_id1', 'c,a'
        ),
        'create @c',
        'mark @c, key @c c',
        'join @c host h1',
        'unkey @a c,a',
        'unkey @a a',
        'leave @a host h1',
        'unmark @a',
        'delete @a',
    ),
    'a stale key outlasts a key and a host that must come together': (
        CLOSED_HOST.node('n1', owner='c')
        .key('@a', 'filter_tenant_id', None)
        .key('@a', 'filter_tenant_id1', 'c')
        .having(nova_version=(2, 96))
        .given(exempt_projects='a'),
        'create @c',
        'mark @c, key @c c',
        'key @a a',
        'join @c host h1',
        'unkey @a c',
    ),
    'adoption comes first and inexact keys go last': (
        HEALED.aggregate('x', 'a,b', 'vm').given(adopt='x'),
        'adopt x',
        'key x a, key x b',
        'unkey x a,b',
    ),
    'a node ends the gap if its aggregate named another project': (
        EMPTY.node('n1', owner='a')
        .vm_host('vm')
        .pool('b c', 'vm')
        .home('a')
        .key('@a', 'filter_tenant_id', 'b'),
        'key pool a',
        'key @a a',
        'join @a n1',
    ),
    'each replaced key goes alone': (
        HEALED.key('@a', 'filter_tenant_id', 'c').key(
            '@b', 'filter_tenant_id', 'c'
        ),
        'key @a a',
        'key @b b',
    ),
}


class TestOrder(TestCase):
    @table(ORDER)
    def check(self, cloud, *steps):
        self.assert_steps(cloud.plan(), *steps)

    def test_a_host_and_its_shared_disk_never_move_side_by_side(self):
        cloud = (
            HEALED.provider('nfs', kind='auxiliary')
            .vm_host('vm', 'nfs')
            .join('pool', 'nfs')
            .aggregate('x', 'a b c')
        )
        moves = 'leave pool nfs, leave pool vm, join x vm, join x nfs'
        self.assert_steps(
            judged(cloud, phrases(moves)),
            'join x nfs',
            'leave pool vm, join x vm',
            'leave pool nfs',
        )

    def test_one_needed_key_does_not_send_a_projects_others_one_by_one(self):
        cloud = HEALED.node('n1', lessee='c').key(
            '@a', 'filter_tenant_id2', 'c'
        )
        for name in 'wxyz':
            cloud = cloud.aggregate(name, 'c')
        self.assert_steps(
            judged(cloud, [f'unkey {name} c' for name in ('w', '@a', *'xyz')]),
            'unkey x c, unkey y c, unkey z c',
            'unkey w c',
        )

    def test_the_pool_key_is_the_last_to_go(self):
        plan = judged(HEALED.without('b c n2'), ['unkey pool a', 'unkey @a a'])
        self.assertEqual(
            [['unkey @a a'], ['unkey pool a']],
            [list(map(say, step)) for step in plan.steps],
        )


# A project is named once for each provider on which it has the shift.
EFFECT = {
    'none': (HEALED, {}),
    'a first heal': (FRESH, {'LEAK_CLOSED': 'a b c c n1 n2'}),
    'a transfer': (
        HEALED.node('n1', owner='b'),
        {'LEAK_CLOSED': 'a n1', 'OWN_GAINED': 'b n1'},
    ),
    'a release': (HEALED.node('n1', owner=None), {'SHARED_GAINED': 'b c n1'}),
    'confining': (HEALED.given(confine='a'), {'SHARED_LOST': 'a a n3 vm'}),
}


class TestEffect(TestCase):
    @table(EFFECT)
    def check(self, cloud, expected):
        plan = cloud.plan()
        self.assertEqual(
            {shift: sorted(text.split()) for shift, text in expected.items()},
            {
                shift.name: sorted(
                    [*extent.counts.elements(), *extent.providers]
                )
                for shift, extent in plan.effect.items()
            },
        )


# Each row gives the write that fails, and those then skipped.
FAILED_WRITES = {
    'none': (FRESH, '', ''),
    'a creation': (
        FRESH,
        'create @a',
        'mark @a, key @a a, join @a n1, key pool a',
    ),
    'a node of an owner': (FRESH, 'join @a n1', 'key @a a, key pool a'),
    'a member of the pool': (
        FRESH,
        'join pool vm',
        'key pool a, key pool b, key pool c, key @a a, key @b b',
    ),
    'a pool key that may not be there': (FRESH, 'key pool a', 'key @a a'),
    'the last key': (FRESH, 'key @a a', ''),
    'a key that a move needs': (
        HEALED.node('n3', owner='c'),
        'key @c c',
        'leave pool n3',
    ),
    'a key that a deletion needs gone': (
        HEALED.home('c'),
        'unkey @c c',
        'unmark @c, delete @c',
    ),
    'an eviction that may not have happened': (
        HEALED.key('@a', 'filter_tenant_id', None).join('@a', 'n2'),
        'leave @a n2',
        'key @a a',
    ),
}


class TestFailedWrites(TestCase):
    @table(FAILED_WRITES)
    def check(self, cloud, failing, skipped):
        progress = Progress(cloud.plan())
        for step in iter(progress.next_step, None):
            for change in step:
                fails = say(change) == failing
                progress.record(
                    [change], Result.FAILED if fails else Result.APPLIED
                )
        outcomes = progress.outcomes('never sent')
        for result, expected in ('failed', failing), ('skipped', skipped):
            self.assert_changes(
                expected, [o.change for o in outcomes if o.result == result]
            )
        for outcome in outcomes:
            if outcome.result == 'skipped':
                self.assert_names(
                    outcome.why(cloud.index()), 'did not succeed'
                )

    def test_a_trait_that_fails_in_ironic_is_not_copied_to_placement(self):
        plan = HEALED.given(traits=True).plan()
        by_phrase = {say(change): change for change in plan.changes}
        progress = Progress(plan)
        progress.record(
            [by_phrase['ironic n1 +OWNER_A']], Result.FAILED, '500'
        )
        progress.record([by_phrase['ironic n2 +OWNER_B']], Result.APPLIED)
        copies = [c for c in plan.changes if c.kind is Kind.PROVIDER_TRAIT]
        self.assert_changes(
            'placement n2 +OWNER_B', progress.still_due(copies)
        )
        outcomes = {say(o.change): o[1:] for o in progress.outcomes('stopped')}
        self.assertEqual(('failed', '500'), outcomes['ironic n1 +OWNER_A'])
        self.assertEqual(
            ('skipped', 'stopped'), outcomes['placement n2 +OWNER_B']
        )
        result, reason = outcomes['placement n1 +OWNER_A']
        self.assertEqual('skipped', result)
        self.assert_names(reason.words(plan.cloud), 'did not succeed')

    def test_a_doubtful_write_counts_as_made_and_as_not_made(self):
        cloud = HEALED.aggregate('x').aggregate('y', 'a')
        gate = judged(cloud, []).gate
        for doubtful, following in (
            ('key x c', 'join x n1'),
            ('join y n1', 'leave @a n1'),
        ):
            rest = gate.resume(
                [change_for(cloud, following)],
                doubtful=[change_for(cloud, doubtful)],
            )
            self.assert_plan(rest, '', {following: 'n1'})

    def test_a_held_change_stays_held(self):
        plan = HEALED.without('c').given(append_only=True).plan()
        [outcome] = Progress(plan).outcomes('stopped')
        self.assertEqual('unkey pool c', say(outcome.change))
        self.assertEqual('held', outcome.result)
        self.assert_names(outcome.why(plan.cloud), '--mode append')


class TestAdviceOnSharedDisk(TestCase):
    def creations(self, cloud):
        plan = cloud.provider('nfs', kind='auxiliary').vm_host('vm', 'nfs')
        plan = plan.plan()
        reasons = {c.held.words(plan.cloud) for c in plan.changes if c.held}
        self.assertIn('only shared disk', ' '.join(reasons))
        return set(re.findall(r'aggregate create (\S+)\)', ' '.join(reasons)))

    def test_the_pool_to_create_has_a_name_that_is_free(self):
        self.assertEqual({'tenancy-shared-pool'}, self.creations(FRESH))
        taken = FRESH.aggregate('Tenancy-Shared-Pool', rack='1')
        self.assertEqual({'tenancy-shared-pool.2'}, self.creations(taken))

    def test_a_loss_that_the_disk_has_no_part_in(self):
        cloud = HEALED.provider('nfs', kind='auxiliary').join('pool', 'nfs')
        plan = judged(cloud.vm_host('vm', 'nfs'), phrases('leave pool vm'))
        [reason] = (c.held.words(plan.cloud) for c in plan.changes)
        self.assertRegex(reason, r'would lose vm$')

    def test_a_pool_that_exists_is_not_to_be_created(self):
        self.assertEqual(set(), self.creations(HEALED.project('d')))

    def test_a_confined_tenant_needs_the_disk_in_its_own_aggregate(self):
        cloud = HEALED.project('d').aggregate('x', 'd,gone', 'vm', 'vm')
        cloud = cloud.given(dedicated_aggregates='x', confine='d')
        self.assertEqual({'tenancy-d'}, self.creations(cloud))
        cloud = cloud.provider('nfs', kind='auxiliary').vm_host('vm', 'nfs')
        plan = cloud.aggregate('@d', members='nfs').plan()
        self.assertIn('key @d d', map(say, plan.ready))

    def test_an_unpooled_project_needs_it_where_it_has_the_host(self):
        cloud = HEALED.project('d').aggregate('x', 'd', 'vm')
        cloud = cloud.provider('nfs', kind='auxiliary').vm_host('vm', 'nfs')
        cloud = cloud.join('pool', 'nfs').join('@a', 'nfs')
        cloud = cloud.key('@a', 'filter_tenant_id2', 'd')
        self.assert_plan(
            cloud.plan(), '', {'unkey @a d': 'nfs to aggregate x in Placement'}
        )
        self.assert_plan(cloud.join('x', 'nfs').plan(), 'unkey @a d')
