"""From what people type, on a command line or in a key, to IDs and back."""

from osc_tenancy.core.state import labels
from osc_tenancy.core.state.lookup import Lookup
from osc_tenancy.tests.vocabulary import HEALED, TWO_DOMAINS, TestCase, table

UUID = '1be26c0b-03f2-4d2e-ae87-c02d7f33c123'
CLOUD = (
    HEALED.project('d', name='bolt')
    .project('e', name='a')
    .project('1be26c0b03f2')
    .node(UUID, name='rack-1', owner='x', lessee='y')
    .provider('rp', name=UUID)
    .provider('vm', name='compute-1')
    .aggregate('1')
)


LOOKUP = {
    'a project by name': ('projects', 'acme', 'a'),
    'an ID outranks a name': ('projects', 'a', 'a'),
    'a name in two domains': ('projects', 'bolt', 'b d'),
    'an owner is no project': ('projects', 'x', ''),
    'but it is a holder': ('holders', 'x', 'x'),
    'so is a lessee': ('holders', 'y', 'y'),
    'so is any project': ('holders', 'cray', 'c'),
    'nothing else is': ('holders', 'z', ''),
    'a node by name': ('machines', 'rack-1', UUID),
    'a node by UUID in any case': ('machines', UUID.upper(), UUID),
    'a name in the wrong case': ('machines', 'N1', ''),
    'a node by its provider': ('machines', 'rp', UUID),
    'a VM host by name': ('machines', 'compute-1', 'vm'),
    'a VM host by UUID': ('machines', 'vm', 'vm'),
    'an aggregate by name': ('aggregates', 'tenancy-a', 'uuid-2'),
    'an aggregate by number': ('aggregates', '3', 'uuid-3'),
    'an aggregate by UUID': ('aggregates', 'uuid-1', 'uuid-1'),
    'a name outranks a number': ('aggregates', '1', 'uuid-4'),
    'no such aggregate': ('aggregates', 'z', ''),
}


class TestLookup(TestCase):
    @table(LOOKUP)
    def check(self, kind, text, expected):
        find = getattr(Lookup(CLOUD.snapshot), kind)
        self.assertEqual(expected.split(), find(text))


IN_A_DOMAIN = {
    'by its ID': ('h', 'acme', 'd'),
    'by its name in any case': ('DEFAULT', 'acme', 'a'),
    'a name from another': ('Heat', 'bolt', ''),
    'an ID from another': ('Heat', 'b', 'b'),
}


class TestInADomain(TestCase):
    @table(IN_A_DOMAIN)
    def check(self, domain, text, expected):
        names = Lookup(TWO_DOMAINS.snapshot, domain)
        self.assertEqual(expected.split(), names.projects(text))


LABELS = {
    'a unique name': (labels.project, 'b', 'bolt (b)'),
    'an ambiguous name': (labels.project, 'd', 'acme@Heat (d)'),
    'its aggregate': (
        labels.aggregate,
        'tenancy-a',
        "acme@Default's aggregate",
    ),
    'no project': (labels.project, 'gone', "'gone'"),
    'a node by name': (labels.provider, UUID, 'rack-1 (1be26c0b)'),
}


class TestLabels(TestCase):
    @table(LABELS)
    def check(self, label, subject, expected):
        cloud = TWO_DOMAINS.node(UUID, name='rack-1').index()
        self.assertEqual(expected, label(cloud, subject))

    def test_a_domain_with_no_known_name_goes_by_its_id(self):
        cloud = TWO_DOMAINS.having(domains={}).index()
        self.assertEqual('acme@h (d)', labels.project(cloud, 'd'))


WHAT_A_BAD_VALUE_MEANS = {
    'spaces': (' c ', 'c'),
    'a name': ('Cray', 'c'),
    'quotes': ('"cray"', 'c'),
    'dashes': ('1BE26C0B-03F2', '1be26c0b03f2'),
    'a list': ('cray, a,nobody', 'a c'),
    'an ambiguous name': ('bolt', ''),
    'nothing': ('', ''),
}


class TestWhatABadValueMeans(TestCase):
    @table(WHAT_A_BAD_VALUE_MEANS)
    def check(self, value, expected):
        spellings = CLOUD.index().spellings
        self.assertEqual(expected.split(), spellings.likely_projects(value))
