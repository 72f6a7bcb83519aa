"""Why NoValidHost: what a project reaches, what is free, and what fits."""

from osc_tenancy.core.access import capacity
from osc_tenancy.core.access.capacity import Offers, Request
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
    .traits('n1', 'GPU')
    .under('prefilter', isolation=True)
)

REQUESTS = {
    'a VM': ({'hw:cpu_policy': 'shared'}, 'VCPU=2, MEMORY_MB=512, DISK_GB=10'),
    'a node': (GOLD, 'CUSTOM_BM_GOLD=1'),
    'traits': (
        NO_VM | {'trait:A': 'forbidden', 'trait:B': 'required'},
        'B, not A',
    ),
    'a numbered group': (
        NO_VM | {'resources1:X': '2', 'trait1:B': 'required'},
        'X=2, B',
    ),
    'values that mean nothing': (
        NO_VM | {'resources:X': 'one', 'trait:B': 'yes'},
        '',
    ),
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

# Each row gives a flavor of a's, the providers that have its traits, those
# that have room, and those that fit.
FITTING = {
    'its own node of that class': (
        CLASSED,
        GOLD,
        'n1 n2 n3 vm',
        'n1 n2',
        'n1',
    ),
    'even a busy one': (CLASSED, GOLD, 'n1', '', 'n1'),
    'also one that leaks to it': (
        CLASSED.join('@a', 'n2'),
        GOLD,
        'n1 n2',
        '',
        'n1 n2',
    ),
    'not one that it is locked out of': (
        CLASSED.leave('@a', 'n1'),
        GOLD,
        'n1',
        'n1',
        '',
    ),
    'not without the traits': (CLASSED, GOLD, 'n2', 'n2', ''),
    'not if the flavor also wants CPUs': (
        CLASSED,
        GOLD | {'resources:VCPU': '1'},
        'n1',
        '',
        '',
    ),
    'a VM host with room': (CLASSED, {}, 'n1 vm', 'vm', 'vm'),
    'a full one': (CLASSED, {}, 'n1 vm', '', ''),
    'an isolated node': (ISOLATED, GOLD, 'n1', 'n1', ''),
    'unless the flavor asks for it': (
        ISOLATED,
        GOLD | {'trait:CUSTOM_GPU': 'required'},
        'n1',
        'n1',
        'n1',
    ),
}


class TestCapacity(TestCase):
    @table(REQUESTS)
    def request(self, specs, expected):
        self.assertEqual(expected, str(Request.of(2, 512, 10, specs)))

    @table(STATES)
    def state(self, cloud, expected):
        found = capacity.by_state(
            cloud.index(), list(cloud.snapshot.providers)
        )
        self.assertEqual(
            {expected: ['m']}, {s: ids for s, ids in found.items() if ids}
        )

    @table(FITTING)
    def fitting(self, cloud, specs, with_traits, with_room, expected):
        verdicts = cloud.audit().verdicts
        found = capacity.fitting(
            verdicts,
            capacity.reachable(verdicts, 'a'),
            Request.of(2, 512, 10, specs),
            Offers(words(with_traits), words(with_room)),
        )
        self.assertEqual(expected.split(), [each.uuid for each in found])
