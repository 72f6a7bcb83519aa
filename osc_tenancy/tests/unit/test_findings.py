"""Each finding: when it is reported, what it says, and who can fix it.

A finding reads as its code, then its projects, machines, aggregate, host and
trait. ``heal`` and ``you`` give its Fixed By, and are followed by the facts
that its problem and remedy must name.
"""

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.state.entitlement import Rules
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
    short_name,
    table,
    words,
)


def heal(finding, *facts):
    return finding, 'heal', facts


def you(finding, *facts):
    return finding, 'you', facts


def summary(finding):
    machines = finding.nodes or filter(None, [finding.provider])
    parts = (
        finding.code,
        *finding.projects,
        *sorted(machines),
        finding.aggregate and short_name(finding.aggregate.name),
        finding.host,
        finding.trait,
    )
    return ' '.join(filter(None, parts))


UNSTATED = HEALED.under(None)
ZONED = HEALED.aggregate('az', '', 'n1', 'ironic', availability_zone='z')
FILTERED = FRESH.under('owner-filter')
TRAITS = EMPTY.node('n1', owner='a').under('owner-filter').given(traits=True)
ISOLATED = (
    HEALED.aggregate('gpu', members='n1')
    .key('gpu', 'trait:CUSTOM_GPU', 'required')
    .under('prefilter', isolation=True)
)

CLEAN = {
    'a healed cloud': (HEALED,),
    'with only a probe to go by': (UNSTATED.probed('prefilter'),),
    'with a probe that agrees': (HEALED.probed('prefilter'),),
    'unverified with nothing to protect': (UNSTATED.without('n1 n2 @a @b'),),
    'a zone that has all its nodes': (ZONED.join('az', 'n2 n3'),),
    'an automatic lessee at work': (
        HEALED.node(
            'n3',
            lessee='c',
            automatic_lessee=True,
            instance=Instance('i', 'c'),
        ),
    ),
    'with a renamed pool': (HEALED.rename('pool', 'everyone'),),
    'with an unused project disabled': (HEALED.project('c', enabled=False),),
    'with a network segment': (HEALED.provider('net', kind='other'),),
    'an instance of the owner': (
        HEALED.node('n1', instance=Instance('i', 'a')),
    ),
    'any instance on a shared node': (
        HEALED.node('n3', instance=Instance('i', 'c')),
    ),
    'an unknown one on a shared node': (
        HEALED.node('n3', instance=Instance('i')),
    ),
    'an exempt occupant': (
        FILTERED.node('n1', instance=Instance('i', 'c')).given(
            exempt_projects='c'
        ),
    ),
    'a hand-built cloud with the right reach': (
        FRESH.aggregate('x', 'a', 'n1')
        .aggregate('y', 'b', 'n2')
        .aggregate('z', 'a b c', 'n3 vm'),
    ),
    'the owner filter with no aggregates': (FILTERED,),
    'as many nodes as Placement returns': (
        FRESH.under('owner-filter', max_results=3),
    ),
    'more nodes behind the pre-filter': (
        HEALED.under('prefilter owner-filter', max_results=1),
    ),
    'a host that Nova no longer has': (
        CLOSED_HOST.without('@a').home('a', hosts='h1 gone'),
    ),
    'a closed host': (CLOSED_HOST,),
    'no private nodes': (EMPTY.node('n3').vm_host('vm'),),
}

PINNED = HEALED.aggregate('x', 'c', 'vm', 'vm')
DEDICATED = PINNED.leave('pool', 'vm').given(dedicated_aggregates='x')

LEAKS = {
    'a lost setting': (
        HEALED.witnessing('confine'),
        you('setting-lost', '--confine is lost', 'settings unset --confine'),
    ),
    'unmarked settings': (
        HEALED.storing(confine='c,gone').key('@settings', 'osc_tenancy', None),
        you(
            'setting-lost', 'has cray (c) and gone', 'settings set --confine c'
        ),
    ),
    'confining under the owner filter': (
        FILTERED.given(confine='c'),
        you('setting-unenforced', '--confine', 'needs the pre-filter'),
    ),
    'closing unowned nodes under the pre-filter': (
        HEALED.given(unowned_open=False),
        you('setting-unenforced', '--unowned-nodes', 'the owner filter'),
    ),
    'a dedicated host under the owner filter': (
        FILTERED.aggregate('x', 'c', 'vm', 'vm').given(
            dedicated_aggregates='x'
        ),
        you('setting-unenforced', '--dedicated-aggregate', 'host filter'),
    ),
    'a pinned host in the pool': (
        PINNED,
        you(
            'pinned-in-pool c vm x',
            'vm is pinned to cray',
            '--shared-aggregate uuid-4',
            '--dedicated-aggregate uuid-4',
        ),
    ),
    'a pinned node in the pool': (
        HEALED.aggregate('x', 'c', 'n3'),
        you('pinned-in-pool c n3 x', 'node transfer n3 --to c'),
    ),
    'a dedicated host in the pool': (
        DEDICATED.join('pool', 'vm'),
        heal('node-in-pool a b vm pool', 'land on vm, which is for cray'),
    ),
    'a stranger on a dedicated host': (
        DEDICATED.provider(
            'vm', instances=(Instance('i1', 'c'), Instance('i2', 'a'))
        ),
        you('foreign-instance a vm', 'acme', 'i2', 'for cray', 'migrated'),
    ),
    'no mechanism': (
        HEALED.under(''),
        you(
            'not-enforced a b c n1 n2',
            'nova.conf',
            '2 are private',
            'limit_tenants_to_placement_aggregate',
        ),
    ),
    'no mechanism when probed': (
        HEALED.probed(''),
        you(
            'not-enforced a b c n1 n2',
            'limit_tenants_to_placement_aggregate = true',
        ),
    ),
    'neither stated nor probed': (
        UNSTATED,
        you('enforcement-unverified', 'yet', 'tenancy probe'),
    ),
    'probed too long ago': (
        UNSTATED.probed('prefilter', days_ago=2),
        you('enforcement-unverified', '2 days', 'tenancy probe'),
    ),
    'before a probe, only what is true under every mode': (
        FRESH.under(None).node('n1', instance=Instance('i-1', 'c')),
        you('enforcement-unverified', 'Probe first'),
        you('foreign-instance c n1'),
    ),
    'a lockout that depends on the mode is no clean audit either': (
        UNSTATED.without('n1 n2 @a @b').leave('pool', 'vm'),
        heal('enforcement-unverified', 'Probe first'),
    ),
    'a weaker mode than before': (
        UNSTATED.probed('prefilter', strongest='prefilter-required'),
        you(
            'enforcement-weakened',
            'settings set --scheduler prefilter accepts',
            'placement_aggregate_required_for_tenants = true',
        ),
    ),
    'a stated filter that has stopped answering': (
        FILTERED.probed('', strongest='owner-filter'),
        you('not-enforced a b c n1 n2', 'put NodeOwnerFilter first'),
        you('enforcement-weakened', 'put NodeOwnerFilter first'),
    ),
    'a stated filter that has never answered': (
        FILTERED.probed(''),
        you('enforcement-unverified', 'put NodeOwnerFilter first'),
    ),
    'a probe that disagrees': (
        HEALED.under('prefilter-required').probed('prefilter'),
        you(
            'enforcement-mismatch',
            'enforced prefilter when',
            'not prefilter-required',
            'placement_aggregate_required_for_tenants = true',
        ),
    ),
    'a filter that answered with other rules': (
        FILTERED.probed('owner-filter', filter_rules='other'),
        you('enforcement-mismatch', 'rules differ', '[tenancy]'),
    ),
    'an instance of another project': (
        HEALED.node('n1', instance=Instance('i-1', 'c')),
        you('foreign-instance c n1', 'cray', 'i-1', 'n1', 'acme', 'lease'),
    ),
    'a node goes by its name': (
        HEALED.node('n1', name='rack-1', instance=Instance('i', 'c')),
        you('foreign-instance c n1', 'rack-1 (n1)'),
    ),
    'a new project': (
        HEALED.project('d'),
        heal(
            'unconfined-projects d n1 n2',
            '1 project ',
            '2 private nodes',
            'dune',
        ),
    ),
    'no aggregates at all': (
        FRESH,
        heal('unconfined-projects a b c n1 n2', '3 projects'),
    ),
    'a node in the aggregate of another project': (
        HEALED.join('@b', 'n1'),
        heal(
            'foreign-grant b n1 @b',
            'bolt (b) can land on n1',
            'for acme',
            "bolt's aggregate.",
        ),
    ),
    'a grant by a loose match': (
        HEALED.aggregate('rack', 'B', 'n1'),
        heal('foreign-grant b n1 rack', 'aggregate rack', 'ignores case'),
        you('inert-value b rack'),
    ),
    'a grant through a zone': (
        HEALED.aggregate('az', 'b', 'n1', availability_zone='z'),
        you(
            'foreign-grant b n1 az',
            'holds',
            'availability zone',
            '--adopt uuid-4',
        ),
    ),
    'a node of a deleted project': (
        HEALED.node('n1', owner='gone', instance=Instance('i', 'a')),
        you('foreign-instance a n1', "for 'gone'"),
        heal('foreign-grant a n1 @a', 'for nobody'),
        you('unknown-project n1'),
        heal('stale-aggregate a @a'),
    ),
    'a private node in the pool': (
        HEALED.join('pool', 'n1'),
        heal(
            'node-in-pool b c n1 pool',
            'bolt (b) and cray (c)',
            'the shared pool',
        ),
    ),
    'of two leaks heal fixes one': (
        HEALED.aggregate('az', 'b', 'n1', availability_zone='z').aggregate(
            'rack', 'c', 'n1'
        ),
        you('foreign-grant b n1 az', 'availability zone'),
        heal('foreign-grant c n1 rack'),
    ),
    'of two leaks to one project too': (
        HEALED.aggregate('az', 'c', 'n1', availability_zone='z').aggregate(
            'rack', 'c', 'n1'
        ),
        you('foreign-grant c n1 az'),
        heal('foreign-grant c n1 rack'),
    ),
    'an open host': (
        OPEN_HOST,
        heal('open-host b c n1 h1', 'bolt', '1 private node ', 'host h1'),
    ),
    'a host that the operator opens': (
        CLOSED_HOST.aggregate('x', 'a,b', hosts='h1'),
        you(
            'open-host b n1 h1',
            'out of aggregate x',
            '--adopt uuid-2',
            'once it has no hosts',
        ),
    ),
    'a host in the pool': (
        CLOSED_HOST.pool('b', hosts='h1'),
        you('open-host b n1 h1', 'out of the shared pool'),
        you('aggregates-unused pool'),
    ),
    'an unmapped host': (
        OPEN_HOST.provider('n1', host=None),
        you('open-host b c n1', 'unknown', 'map their'),
    ),
    'a host of no project': (
        OPEN_HOST.node('n1', owner='gone'),
        you('open-host a b c n1 h1', 'an owner that is a project'),
        you('unknown-project n1'),
    ),
    'a host of two owners': (
        OPEN_HOST.node('n2', owner='b', host='h1'),
        you('mixed-host a b c n1 n2 h1', '2 private nodes', 'shard'),
    ),
    'a filter that exempts a project': (
        EMPTY.node('n1', owner='a').under(
            '', owner_filter=Rules(exempt_projects=words('c'))
        ),
        you(
            'filter-leak c n1',
            'cray',
            'n1',
            'acme',
            'owner filter',
            '[tenancy]',
        ),
    ),
}

LOCKOUTS = {
    'a recreated provider': (
        HEALED.leave('@a', 'n1'),
        heal('node-unreachable a n1', 'acme', 'n1', 'no aggregate'),
    ),
    'an exempt project under the pre-filter': (
        HEALED.given(exempt_projects='c'),
        heal('node-unreachable c n1'),
        heal('node-unreachable c n2'),
    ),
    'a key that holds a name': (
        HEALED.without('@a').aggregate('rack', 'acme', 'n1'),
        heal(
            'value-unmatched a n1 rack',
            'acme (a)',
            "filter_tenant_id='acme'",
            'aggregate rack',
        ),
        you('inert-value a rack'),
    ),
    'a new VM host': (
        HEALED.vm_host('vm2'),
        heal(
            'pool-incomplete a b c vm2 pool',
            'vm2',
            '3 projects',
            'not in the pool',
        ),
    ),
    'a new unowned node': (
        HEALED.node('n4'),
        heal('pool-incomplete a b c n4 pool'),
        heal('shared-unreachable n4'),
    ),
    'only for those without another way in': (
        HEALED.vm_host('vm2')
        .aggregate('x', 'c', 'vm2')
        .given(shared_aggregates='x'),
        heal('pool-incomplete a b vm2 pool', '2 projects'),
    ),
    'an owner out of the pool': (
        HEALED.key('pool', 'filter_tenant_id_a', None),
        heal('project-unpooled a', 'acme', 'shared pool'),
    ),
    'a dedicated host without its shared disk': (
        DEDICATED.provider('nfs', kind='auxiliary').vm_host('vm', 'nfs'),
        you('disk-unreachable c vm', 'only shared disk', 'add nfs'),
    ),
    'shared disk outside the pool': (
        HEALED.provider('nfs', kind='auxiliary').vm_host('vm', 'nfs'),
        you(
            'disk-unreachable a b c vm pool',
            'vm has',
            'provider nfs',
            'owner filter',
        ),
    ),
    'a lessee kept off a host': (
        CLOSED_HOST.node('n1', lessee='b'),
        heal(
            'host-lockout b n1 h1', 'bolt', '1 own node', 'host h1', 'admits'
        ),
    ),
    'an owner kept off a mixed host': (
        CLOSED_HOST.node('n2', owner='b', host='h1'),
        you('mixed-host a n2 h1'),
        you('host-lockout b n2 h1', 'shard'),
    ),
    'a released node on a closed host': (
        CLOSED_HOST.node('n1', owner=None),
        you(
            'host-lockout n1 @a h1',
            "acme's aggregate",
            '1 shared node',
            'h1',
            'never opens',
        ),
    ),
    'a filter that ignores lessees': (
        FRESH.node('n1', lessee='c').under('', owner_filter=Rules('ignore')),
        you('filter-lockout c n1', 'cray', 'n1', 'owner filter', '[tenancy]'),
    ),
    'an isolated node without the trait': (
        ISOLATED,
        you(
            'node-isolated a n1 gpu',
            'acme',
            'n1',
            'aggregate gpu',
            'CUSTOM_GPU',
            'that trait',
        ),
    ),
    'nodes that the default zone lacks': (
        ZONED.under('prefilter', default_zone='z'),
        heal(
            'default-zone-incomplete n2 n3 az ironic',
            'default zone z',
            '2 nodes',
            'aggregate az',
        ),
        heal('shared-unreachable n3', 'default zone'),
    ),
    'a default zone with only VM hosts': (
        HEALED.aggregate('az', '', 'vm', 'vm', availability_zone='z').under(
            'prefilter', default_zone='z'
        ),
        you(
            'outside-default-zone n1 n2 n3 az',
            '3 nodes',
            'default_schedule_zone',
        ),
        you('shared-unreachable n3', 'default zone'),
    ),
    'more nodes than Placement returns': (
        FRESH.under('owner-filter', max_results=2),
        you('placement-limit n1 n2', '2 of 3', 'max_placement_results'),
    ),
}

DRIFT = {
    'an owner that is a name': (
        FILTERED.node('n1', owner='Acme'),
        you(
            'unknown-project a n1',
            'owner of n1',
            "'Acme'",
            'acme (a)',
            'node set n1 --owner a',
        ),
    ),
    'a lessee that was deleted': (
        FILTERED.node('n1', lessee='gone'),
        you('unknown-project n1', 'lessee of n1', "'gone'", 'clear it'),
    ),
    'an automatic lessee of a free node': (
        HEALED.node('n3', lessee='c', automatic_lessee=True),
        you('lease-in-doubt c n3', 'cray', 'tear-down', 'unset --lessee n3'),
    ),
    'a copied marker': (
        HEALED.aggregate('copy', osc_tenancy='pool'),
        you(
            'duplicate-marker copy',
            'tenancy-shared-pool and copy',
            'osc_tenancy=pool',
            'unset --property osc_tenancy 4',
        ),
    ),
    'an aggregate for a project with no nodes': (
        HEALED.home('c'),
        heal('stale-aggregate c @c', "cray's aggregate", 'deletes'),
    ),
    'a pool key of a deleted project': (
        HEALED.without('c'),
        heal(
            'stale-key c pool',
            "filter_tenant_id_c='c'",
            'belong on the shared pool',
            'removes',
        ),
    ),
    'a shared node in a project aggregate': (
        HEALED.join('@a', 'n3'),
        heal('stale-member n3 @a', "n3 does not belong in acme's aggregate"),
    ),
    'a network segment in the pool': (
        HEALED.provider('net', kind='other').join('pool', 'net'),
        heal('stale-member net pool'),
    ),
    'a host in the aggregate of a deleted project': (
        CLOSED_HOST.home('gone', hosts='h1'),
        heal('stale-aggregate gone @gone'),
        heal('stale-member @gone h1', 'Host h1'),
    ),
    'a trait of a project with a dashed ID': (
        TRAITS.project('x-1').node('n1', owner='x-1'),
        heal(
            'trait-missing x-1 n1 CUSTOM_OWNER_X_1',
            'owner trait of project-x-1',
        ),
    ),
    'a pool key that nothing needs yet': (
        EMPTY.pool('a b'),
        heal(
            'unfinished c pool',
            "filter_tenant_id_c='c' is missing from the shared pool",
            'adds',
        ),
    ),
    'a wrong trait from provider yaml': (
        TRAITS.traits(
            'n1', ironic='OWNER_A', placement='OWNER_A OWNER_B'
        ).given(
            static_traits={
                '$COMPUTE_NODE': StaticTraits(
                    'p.yaml', words('CUSTOM_OWNER_A CUSTOM_OWNER_B')
                )
            }
        ),
        you(
            'trait-from-config n1 CUSTOM_OWNER_B',
            'p.yaml',
            'n1',
            'CUSTOM_OWNER_B',
            'restart',
        ),
    ),
    'a trait of a former lessee': (
        TRAITS.traits('n1', 'OWNER_A LESSEE_B'),
        heal(
            'trait-stale b n1 CUSTOM_LESSEE_B',
            'n1 should not have the lessee trait of bolt',
            'Ironic and Placement',
            'removes',
        ),
    ),
    'one that an instance requires': (
        TRAITS.traits('n1', 'OWNER_A LESSEE_B LESSEE_C').node(
            'n1', instance=Instance('i-1', 'a', words('CUSTOM_LESSEE_B'))
        ),
        you('trait-stale b n1 CUSTOM_LESSEE_B', 'instance i-1'),
        heal('trait-stale c n1 CUSTOM_LESSEE_C'),
    ),
    'a trait that Placement lacks': (
        TRAITS.traits('n1', ironic='OWNER_A'),
        heal(
            'trait-missing a n1 CUSTOM_OWNER_A',
            'n1 lacks the owner trait of acme',
            'in Placement.',
            'adds',
        ),
    ),
}

NOTES = {
    'a pinned host outside the pool': (
        PINNED.leave('pool', 'vm'),
        you('pinned-outside-pool c vm x', 'cray', '--shared-aggregate uuid-4'),
    ),
    'a comma list': (
        HEALED.aggregate('rack', 'a,b'),
        you(
            'inert-value a b rack',
            "filter_tenant_id='a,b'",
            'rack',
            'acme (a) and bolt (b)',
            'remove filter_tenant_id, and the private nodes',
            '--adopt uuid-4',
        ),
    ),
    'adopting spares the keys of an aggregate with hosts': (
        HEALED.aggregate('rack', 'a,b', hosts='vm').given(
            shared_aggregates='rack'
        ),
        you(
            'inert-value a b rack',
            'remove the private nodes',
            'projects, heal with --adopt',
        ),
    ),
    'an isolated node with the trait': (
        ISOLATED.traits('n1', 'GPU'),
        you('trait-required a n1 gpu', 'acme', 'CUSTOM_GPU', 'flavor'),
    ),
    'a node that Nova lacks': (
        FILTERED.without('n1', 'providers'),
        you('no-provider n1', 'n1', 'nova-compute'),
    ),
    'a provider that Ironic lacks': (
        HEALED.provider('old', kind='orphan').join('@a', 'old'),
        you('orphan-provider old', 'Provider old', 'nova-compute'),
    ),
    'an unowned node with no pool': (
        HEALED.without('pool').under('prefilter-required'),
        you('shared-unreachable n3', 'n3', '--shared-pool'),
    ),
    'a disabled owner': (
        HEALED.project('a', enabled=False),
        you('project-disabled a', 'acme', 'Enable'),
    ),
    'an instance of nobody known': (
        HEALED.node('n1', instance=Instance('i-1')),
        you('occupant-unknown n1', 'i-1', 'n1', 'without Nova'),
    ),
    'a pool without the pre-filter': (
        HEALED.under('owner-filter'),
        you('aggregates-unused pool', '--scheduler prefilter'),
    ),
    'nodes that their zone lacks': (
        ZONED,
        heal('zone-incomplete n2 n3 az ironic', 'in zone z', '2 nodes'),
    ),
    'an aggregate that the pre-filter would wake': (
        FRESH.aggregate('x', 'c', 'vm').under(None).probed(''),
        you('not-enforced a b c n1 n2'),
        you('dormant-aggregate c x', 'aggregate x', 'cray', '1 machine '),
    ),
    'a killed probe': (
        HEALED.having(killed_probes=('tenancy-probe-1',)),
        you('probe-leftover', 'tenancy-probe-1', 'tenancy probe'),
    ),
    'another command has the lock': (
        HEALED.aggregate(
            '@lock', **{'osc_tenancy:run': 'r', 'osc_tenancy:user': 'cron'}
        ),
        you('run-in-progress', "cron's", 'Audit again'),
    ),
    'a rule for nothing': (
        HEALED.given(ignore_nodes='n9'),
        you('ignore-unused', "node 'n9'"),
    ),
}

SEVERITIES = {
    'leak': LEAKS,
    'lockout': LOCKOUTS,
    'drift': DRIFT,
    'note': NOTES,
}


class TestFindings(TestCase):
    @table(CLEAN | LEAKS | LOCKOUTS | DRIFT | NOTES)
    def check(self, cloud, *expected):
        found = cloud.findings()
        self.assertEqual(
            [(finding, fixed_by) for finding, fixed_by, _ in expected],
            [(summary(f), 'heal' if f.heals else 'you') for f in found],
        )
        for finding, (_, _, facts) in zip(found, expected, strict=True):
            self.assert_names(f'{finding.problem} {finding.remedy}', *facts)

    def test_every_code_has_a_row_under_its_severity(self):
        covered = {
            (finding.split()[0], severity)
            for severity, rows in SEVERITIES.items()
            for _, *expected in rows.values()
            for finding, _, _ in expected
        }
        wanted = {(code.value, str(code.severity)) for code in Code}
        self.assertEqual(set(), wanted - covered)

    def test_fixed_by_follows_the_plan_when_no_mode_is_stated(self):
        [leak] = [
            f
            for f in FRESH.under(None)
            .given(ignore_codes='enforcement-unverified')
            .findings()
            if f.code == 'unconfined-projects'
        ]
        self.assertFalse(leak.heals)
        self.assert_names(leak.remedy, '--scheduler')

    def test_a_strangers_server_is_moved_and_displaces_nobody(self):
        for fields, may_lease in (
            ({}, True),
            ({'lessee': 'b'}, False),
            ({'lessee': 'c', 'automatic_lessee': True}, False),
        ):
            cloud = HEALED.node('n1', instance=Instance('i', 'c'), **fields)
            finding, *_ = cloud.findings()
            self.assertRegex(finding.remedy, '^Move the server')
            self.assertNotIn('--owner', finding.remedy)
            self.assertEqual(may_lease, '--lessee' in finding.remedy)

    def test_fixed_by_follows_the_limit(self):
        found = (
            HEALED.node(many('n', 10), owner='gone')
            .join('@a', many('n', 10))
            .findings()
        )
        leaks = [f for f in found if f.code == 'foreign-grant']
        self.assertGreaterEqual(len(leaks), 10)
        for leak in leaks:
            self.assertFalse(leak.heals)
            self.assert_names(leak.remedy, '--max-revoke')

    def test_each_held_finding_gives_its_own_reason(self):
        cloud = HEALED.aggregate(
            'x', 'c', 'n1', availability_zone='z'
        ).aggregate('y', 'c', 'n2', reservation='r')
        remedies = {f.only_node: f.remedy for f in cloud.findings()}
        self.assert_names(remedies['n1'], 'availability zone')
        self.assert_names(remedies['n2'], 'Blazar')
