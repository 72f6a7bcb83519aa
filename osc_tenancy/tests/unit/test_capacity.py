"""Why NoValidHost: what a project reaches, what is free, and what fits."""

from osc_tenancy.core.access import capacity
from osc_tenancy.core.access.capacity import Offers
from osc_tenancy.core.access.flavors import Flavor, Request
from osc_tenancy.core.state.snapshot import Instance
from osc_tenancy.tests.vocabulary import EMPTY, HEALED, TestCase, table, words

NO_VM = {f'resources:{name}': '0' for name in ('VCPU', 'MEMORY_MB', 'DISK_GB')}
GOLD = NO_VM | {'resources:CUSTOM_BM_GOLD': '1'}
CLASSED = HEALED.node('n1 n2', resource_class='bm.-gold').node(
    'n3', resource_class='tin'
)
ISOLATED = (
    CLASSED.aggregate('gpu', members='n1')
    .key('gpu', 'trait:CUSTOM_GPU', 'required')
    .under('prefilter', isolation=True)
)

ZONED = CLASSED.aggregate('az', availability_zone='z')
BUSY = CLASSED.node('n1 n2 n3', maintenance=True)
UEFI = {'capabilities:boot_mode': 'uefi'}
SIZES = 'VCPU:2,MEMORY_MB:512,DISK_GB:13'


def request(specs, disk=10):
    return Request(Flavor(2, 512, disk, 1, 1025, specs), unknown={'TYPO'})


QUERIES = {
    'a VM has its ephemeral disk and swap too': ({}, {'resources': SIZES}),
    'a node': (GOLD, {'resources': 'CUSTOM_BM_GOLD:1'}),
    'traits': (
        {'trait:A': 'forbidden', 'trait:B': 'required'},
        {'resources': SIZES, 'required': '!A,B'},
    ),
    'a numbered group replaces a default': (
        {'resources1:VCPU': '4', 'trait1:B': 'required'},
        {
            'resources': 'MEMORY_MB:512,DISK_GB:13',
            'resources1': 'VCPU:4',
            'required1': 'B',
        },
    ),
    'pinned CPUs replace the others': (
        {'resources:PCPU': '2', 'group_policy': 'none'},
        {'resources': SIZES.replace('VCPU', 'PCPU'), 'group_policy': 'none'},
    ),
    'values that mean nothing': (
        {
            'resources:VCPU': 'one',
            'resources:DISK_GB': '-1',
            'resources:TYPO': '1',
            'trait2:B': 'yes',
            'group_policy': 'some',
        },
        {'resources': SIZES},
    ),
}

# The pool is aggregate 1, a's is 2, and the one that a row adds is 4.
MEMBERSHIPS = {
    "a project's aggregates": (CLASSED, 'a', {}, ['in:uuid-1,uuid-2']),
    'a project in none': (CLASSED.project('d'), 'd', {}, []),
    'when one is required': (
        CLASSED.project('d').under('prefilter-required'),
        'd',
        {},
        None,
    ),
    'no pre-filter': (CLASSED.under('owner-filter'), 'a', {}, []),
    'an isolated aggregate': (ISOLATED, 'c', {}, ['!in:uuid-4', 'in:uuid-1']),
    'whose trait is asked for': (
        ISOLATED,
        'c',
        {'trait1:CUSTOM_GPU': 'required'},
        ['in:uuid-1'],
    ),
    'the default zone': (
        ZONED.under('', default_zone='z'),
        'a',
        {},
        ['in:uuid-4'],
    ),
    'any other zone': (ZONED.under('', default_zone='y'), 'a', {}, []),
}

STATES = {
    'available': (EMPTY.node('m', state='available'), 'free'),
    'no recorded state': (EMPTY.node('m'), 'free'),
    'an instance': (
        EMPTY.node('m', instance=Instance('i'), maintenance=True),
        'occupied',
    ),
    'deployed by hand': (EMPTY.node('m', state='active'), 'occupied'),
    'in maintenance': (
        EMPTY.node('m', state='available', maintenance=True),
        'maintenance',
    ),
    'being cleaned': (EMPTY.node('m', state='cleaning'), 'unavailable'),
    'not on offer': (
        EMPTY.node('m').provider('m', withheld=True),
        'unavailable',
    ),
    'a VM host': (EMPTY.vm_host('m'), 'vm_host'),
    'a disabled one': (EMPTY.provider('m', withheld=True), 'unavailable'),
}

# Each row gives a flavor of a's, Placement's candidates, the providers that
# have its traits and aggregates, and those that fit. Only n1 has UEFI.
FITTING = {
    'the candidates': (CLASSED, GOLD, 'n1 vm', 'n1 n2 vm', 'n1 vm'),
    'a busy node of that class': (BUSY, GOLD, '', 'n1 n3 vm', 'n1'),
    'not if the flavor also wants CPUs': (
        BUSY,
        GOLD | {'resources:VCPU': '1'},
        '',
        'n1',
        '',
    ),
    'not what the owner filter refuses': (
        CLASSED.under('owner-filter'),
        GOLD,
        'n1 n2',
        '',
        'n1',
    ),
    'a capability': (CLASSED, GOLD | UEFI, 'n1 n2 n3', '', 'n1'),
    'one with no scope spares nodes that lack its name': (
        CLASSED,
        GOLD | {'boot_mode': 'uefi'},
        'n1 n2 n3',
        '',
        'n1 n3',
    ),
}
PROPERTIES = {
    'n1': {'capabilities': 'raid:1, boot_mode:uefi,malformed'},
    'n2': {'capabilities': 'boot_mode:bios'},
}

NOT_JUDGED = {
    'nothing but the usual': (CLASSED, request(UEFI | {'quota:x': '1'}), 'n1'),
    'a disk of 0': (CLASSED, request({}, disk=0), 'n1', 'a disk of 0'),
    'other specs': (
        CLASSED,
        request(
            {
                'hw:cpu_policy': 'dedicated',
                'capabilities:raid': '>= 1',
                'capabilities:hypervisor_type': 'ironic',
                'capabilities:cpu_info:arch': 'x86_64',
            }
        ),
        'n1',
        *('hw:cpu_policy', 'raid=>= 1', 'hypervisor_type', 'cpu_info:arch'),
    ),
    "a VM host's capabilities": (CLASSED, request(UEFI), 'vm', 'on VM hosts'),
    'too many candidates for a filter': (
        CLASSED.under('owner-filter', max_results=1),
        request({}),
        'n1 n2',
        'which 1 of 2 ... max_placement_results',
    ),
}


def fit(cloud, asked, offers):
    return capacity.fit(cloud.audit().verdicts, 'a', asked, offers, PROPERTIES)


class TestCapacity(TestCase):
    @table(QUERIES)
    def query(self, specs, expected):
        self.assertEqual(expected, request(specs).query())

    def test_a_request_in_words(self):
        specs = {
            'trait:A': 'forbidden',
            'trait:B': 'required',
            'resources1:CUSTOM_X': '2',
        }
        self.assertEqual(
            'CUSTOM_BM_GOLD=1, B, not A; group 1: CUSTOM_X=2; '
            'capabilities:boot_mode=uefi',
            str(request(GOLD | UEFI | specs)),
        )

    @table(MEMBERSHIPS)
    def member_of(self, cloud, project, specs, expected):
        verdicts = cloud.audit().verdicts
        self.assertEqual(
            expected, capacity.member_of(verdicts, project, request(specs))
        )

    @table(STATES)
    def state(self, cloud, expected):
        found = capacity.by_state(
            cloud.index(), list(cloud.snapshot.providers)
        )
        self.assertEqual(
            {expected: ['m']}, {s: ids for s, ids in found.items() if ids}
        )

    @table(FITTING)
    def fitting(self, cloud, specs, candidates, eligible, expected):
        offers = Offers(words(candidates), words(eligible))
        found = fit(cloud, request(specs), offers).providers
        self.assertEqual(expected.split(), [each.uuid for each in found])

    @table(NOT_JUDGED)
    def not_judged(self, cloud, asked, candidates, *expected):
        found = fit(cloud, asked, Offers(words(candidates))).not_judged
        self.assert_lines([*expected, 'image ... quota'], found)
