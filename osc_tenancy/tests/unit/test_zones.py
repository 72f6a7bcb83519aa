"""Nodes that their nova-compute's zone lacks in Placement."""

from osc_tenancy.core import transfer
from osc_tenancy.core.access.effects import Shift
from osc_tenancy.core.handover import Handover
from osc_tenancy.core.plan import retraction
from osc_tenancy.core.state import zones
from osc_tenancy.tests.vocabulary import FRESH, HEALED, TestCase, many, table


def zone(members, hosts, cloud=FRESH, name='az'):
    return cloud.aggregate(name, '', members, hosts, availability_zone='z')


# Each row says whether to list the nodes' hosts, and which nodes are missed.
ZONES = {
    'no zone': (FRESH.aggregate('x', hosts='ironic'), False, ''),
    'no hosts': (zone('n1', ''), False, ''),
    'only VM hosts': (zone('vm', 'vm'), False, ''),
    'a VM host that has left': (zone('n1 vm', 'ironic'), True, 'n2 n3'),
    'as add host leaves it': (zone('n1 vm', 'ironic vm'), True, 'n2 n3'),
    'every node added': (zone('n1 n2 n3', 'ironic'), False, ''),
    'a node of another host': (
        zone('n1 n2', 'ironic').node('n3', host='h2'),
        True,
        '',
    ),
    'any aggregate of the zone will do': (
        zone('n2', '', zone('n1', 'ironic'), 'az2'),
        True,
        'n3',
    ),
}


class TestZones(TestCase):
    @table(ZONES)
    def check(self, cloud, worth_listing, missed):
        self.assertIs(worth_listing, zones.may_be_incomplete(cloud.snapshot))
        self.assertEqual(missed.split(), list(zones.missed(cloud.snapshot)))


ZONED = zone('n1', 'ironic', HEALED)
BY_DEFAULT = ZONED.under('prefilter', default_zone='z')
BOTH = 'join az n2, join az n3'
# Each row is a cloud, the changes that heal makes, and those that it holds.
REPAIRS = {
    'the nodes that Nova left out': (ZONED, BOTH),
    'under any mode': (zone('n1', 'ironic').under('owner-filter'), BOTH),
    'but no VM host': (zone('', 'vm', HEALED), ''),
    'nor the nodes of another host': (
        ZONED.node('n3', host='h2'),
        'join az n2',
    ),
    'narrowed': (ZONED.given(nodes='n2'), 'join az n2'),
    'ignored': (ZONED.given(ignore_codes='zone-incomplete'), ''),
    'a node in another zone': (
        ZONED.aggregate('west', '', 'n2', availability_zone='w'),
        'join az n3',
        {'join az n2': 'zone w ... uuid-5'},
    ),
    'a zone that names tenants': (
        ZONED.key('az', 'filter_tenant_id', 'a'),
        '',
        {BOTH: 'names tenants'},
    ),
    'a zone that requires a trait': (
        ZONED.key('az', 'trait:CUSTOM_GPU', 'required'),
        '',
        {BOTH: 'requires a trait'},
    ),
    'a reservation': (
        ZONED.key('az', 'blazar:owner', ''),
        '',
        {BOTH: 'reservation'},
    ),
    'the way out of those holds': (
        zone('n1', 'ironic', ZONED.key('az', 'blazar:owner', ''), 'az2'),
        'join az2 n2, join az2 n3',
    ),
    'a join that is due anyway is not drafted twice': (
        FRESH.pool('a b c', 'n3 vm')
        .home('a', hosts='ironic')
        .home('b', 'n2')
        .key('@a', 'availability_zone', 'z'),
        'join @a n1',
        {'join @a n2, join @a n3': 'names tenants'},
    ),
    'a node that would lose the default zone stays in it': (
        BY_DEFAULT.join('az', 'n2 n3')
        .key('az', 'filter_tenant_id', 'a')
        .key('az', 'osc_tenancy', 'adopted'),
        '',
        {'leave az n2': 'bolt ... would lose n2'},
    ),
}


class TestRepair(TestCase):
    @table(REPAIRS)
    def check(self, cloud, ready, held=None):
        plan = cloud.plan()
        self.assert_plan(plan, ready, held)
        self.assert_changes('', cloud.after(plan).plan().ready)

    def test_in_the_default_zone_it_lets_projects_in_and_can_be_undone(self):
        effect = BY_DEFAULT.plan().effect
        self.assertEqual(
            {Shift.OWN_GAINED: {'n2'}, Shift.SHARED_GAINED: {'n3'}},
            {shift: extent.providers for shift, extent in effect.items()},
        )
        healed = BY_DEFAULT.healed()
        self.assertEqual([], healed.findings())
        self.assert_plan(healed.plan_undo(), 'leave az n2, leave az n3')

    def test_an_ignored_zone_keeps_nothing_out_of_the_pool(self):
        cloud = ZONED.given(ignore_codes='zone-incomplete')
        self.assertEqual({}, cloud.audit().kept_out_of_pool)

    def test_the_limit_does_not_take_it_for_a_release(self):
        nodes = many('s', 12)
        cloud = zone('', 'ironic', FRESH.node(nodes).home('a', f'n1 {nodes}'))
        plan = cloud.under('owner-filter').plan()
        self.assertEqual(15, len(plan.ready))

    def test_a_new_owner_does_not_make_it_a_stale_grant(self):
        healed = ZONED.healed()
        stale = retraction.stale_grants(
            ZONED.audit().verdicts.ownership,
            healed.node('n2', owner='c').index(),
            healed.journals[0].written,
        )
        self.assertEqual(set(), stale)

    def test_a_transfer_mends_only_the_default_zone(self):
        handover = Handover({'n3': {'owner': 'a'}})
        moves = 'leave pool n3, owner n3 a, join @a n3'
        self.assert_plan(transfer.plan(ZONED.audit(), handover), moves)
        self.assert_plan(
            transfer.plan(BY_DEFAULT.audit(), handover), f'{moves}, join az n3'
        )


# Each row is a cloud whose default zone is z, and the nodes outside that.
OUTSIDE = {
    'only VM hosts are in it': (zone('vm', 'vm', HEALED), 'n1 n2 n3'),
    'its aggregate is empty': (zone('', '', HEALED), 'n1 n2 n3'),
    'no aggregate has its name': (HEALED, ''),
    'a hostless aggregate has the nodes': (zone('n1 n2', '', HEALED), 'n3'),
    'a host in another zone': (
        zone('n1 n3', 'ironic', HEALED.node('n2', host='h2')).aggregate(
            'west', '', 'n2', 'h2', availability_zone='w'
        ),
        'n2',
    ),
}


class TestDefaultZone(TestCase):
    @table(OUTSIDE)
    def check(self, cloud, outside):
        cloud = cloud.under('prefilter', default_zone='z')
        self.assertEqual(
            [('outside-default-zone', set(outside.split()), False)]
            if outside
            else [],
            [
                (finding.code, finding.nodes, finding.heals)
                for finding in cloud.findings()
                if str(finding.severity) == 'lockout'
            ],
        )
        n2 = cloud.index().providers['n2']
        self.assertEqual(
            'lockout' if 'n2' in outside else 'own',
            cloud.audit().verdicts.of('b', n2),
        )

    def test_a_transfer_outside_it_is_done_once_that_is_ignored(self):
        handover = Handover({'n3': {'owner': 'a'}})
        heeded = zone('vm', 'vm', HEALED).under('prefilter', default_zone='z')
        ignored = heeded.given(ignore_codes='outside-default-zone')

        def shortfalls(before, after=None):
            audit = before.audit()
            after = after or before.after(transfer.plan(audit, handover))
            return transfer.shortfalls(audit, after.audit(), handover)

        unreachable = ['acme ... cannot reach n3']
        self.assert_lines(unreachable, shortfalls(heeded))
        self.assertEqual([], shortfalls(ignored))
        closed = ignored.node('n3', owner='a').leave('pool', 'n3')
        self.assert_lines(unreachable, shortfalls(ignored, closed))

    def test_the_gate_keeps_what_is_reached_by_naming_a_zone(self):
        cloud = zone('', '', HEALED.join('pool', 'n1').leave('@a', 'n1'))
        cloud = cloud.under('prefilter', default_zone='z')
        audit = cloud.audit()
        leaving = [change for change in audit.repairs if change.old]
        self.assert_plan(
            cloud.plan().gate.judge(leaving),
            '',
            {'leave pool n1': 'acme ... would lose n1'},
        )
