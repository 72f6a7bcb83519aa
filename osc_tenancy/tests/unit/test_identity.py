"""Which aggregate a stored change means."""

from osc_tenancy.core.plan import identity
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.tests.vocabulary import HEALED, TestCase, table

RENAMED = HEALED.rename('@a', 'x')
DELETED = HEALED.without('@a')


# A change to tenancy-a was stored with this UUID, and maybe a marker.
IDENTITY = {
    'the UUID decides': (RENAMED.aggregate('@a'), 'uuid-2', None, 'x'),
    'a planned one is found by its marker': (
        RENAMED,
        'new:tenancy-a',
        None,
        'x',
    ),
    'or else by its name': (
        DELETED.aggregate('@a', ssd='true'),
        'new:tenancy-a',
        None,
        '@a',
    ),
    'one not yet made is not found': (DELETED, 'new:tenancy-a', None, None),
    'a recreated one is found by its marker': (
        DELETED.home('a').rename('@a', 'x'),
        'uuid-2',
        'project:a',
        'x',
    ),
    'or by its name if it is ours': (DELETED.home('a'), 'uuid-2', None, '@a'),
    'but not if the operator reused that': (
        DELETED.aggregate('@a', ssd='true'),
        'uuid-2',
        None,
        None,
    ),
}


class TestIdentity(TestCase):
    @table(IDENTITY)
    def check(self, cloud, uuid, marker, expected):
        stored = [
            Change(Kind.MEMBER, 'n1', uuid, None, 'present', 'tenancy-a')
        ]
        if marker:
            stored += [
                Change(
                    Kind.KEY, uuid, 'osc_tenancy', marker, None, 'tenancy-a'
                )
            ]
        resolved = identity.resolve(cloud.index(), stored)
        self.assertEqual(
            {cloud[expected].uuid if expected else uuid},
            {change.aggregate for change in resolved},
        )
