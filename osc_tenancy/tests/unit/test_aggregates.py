"""Which parts of an aggregate have to be read from the cloud."""

from osc_tenancy.core.state import aggregates
from osc_tenancy.tests.vocabulary import EMPTY, TestCase, table

VALUES = {
    'the marker': ('osc_tenancy', True),
    'a stored setting': ('osc_tenancy:lessee', True),
    'a zone': ('availability_zone', True),
    'a tenant key': ('filter_tenant_id7', True),
    'a trait': ('trait:CUSTOM_GPU', True),
    'any other key': ('ssd', False),
}


class TestValues(TestCase):
    @table(VALUES)
    def check(self, key, is_read):
        self.assertIs(is_read, aggregates.is_meaningful(key))


MEMBERS = {
    'named like ours': ('@a', {}, True),
    'marked': ('x', {'osc_tenancy': 'pool'}, True),
    'with a tenant key': ('x', {'filter_tenant_id7': 'a'}, True),
    'isolated': ('x', {'trait:CUSTOM_GPU': 'required'}, True),
    'a zone may lack nodes': ('x', {'availability_zone': 'z'}, True),
    'the settings': ('@settings', {'osc_tenancy': 'settings'}, False),
    'any other': ('x', {'ssd': 'true'}, False),
}


class TestMembers(TestCase):
    @table(MEMBERS)
    def check(self, name, metadata, are_read):
        aggregate = EMPTY.aggregate(name, **metadata)[name]
        self.assertIs(are_read, aggregates.members_matter(aggregate))
