"""The writer, when someone else gets in between its read and its write."""

from unittest import mock

from osc_tenancy import errors
from osc_tenancy.cloud import writer
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state.snapshot import Node
from osc_tenancy.tests.vocabulary import HEALED, TestCase

FAMILY = [
    Change(Kind.HOLDER, uuid, 'owner', 'a', 'b', node='n1')
    for uuid in ('child', 'n1')
]


class TestWriter(TestCase):
    def setUp(self):
        self.services, self.announced = mock.Mock(), []
        self.services.placement.is_claimed.return_value = False

    def write(self, batch):
        writer.Writer(self.services, HEALED.snapshot).write(
            batch, self.announced.extend
        )

    def hand_over(self, missing, deleted):
        """Ironic answers 404 for one node, and may have deleted another."""
        nodes = {c.target: Node(c.target, owner='a') for c in FAMILY}
        updated = []

        def update(uuid, _fields):
            if uuid == missing:
                nodes.pop(deleted)
                raise errors.ServiceError('not found', 404)
            updated.append(uuid)

        self.services.ironic.configure_mock(node=nodes.get, update=update)
        self.write(FAMILY)
        return updated

    def test_a_parent_moves_although_its_child_was_just_deleted(self):
        self.assertEqual(['n1'], self.hand_over('child', deleted='child'))

    def test_a_deleted_child_does_not_excuse_its_parents_failure(self):
        self.assert_fails('not found', self.hand_over, 'n1', 'child')

    def delete_whole(self, now):
        home = HEALED['@a']
        batch = [changes.to_key(home, key, None) for key in home.metadata]
        batch.append(changes.to_aggregate(home, add=False))
        self.assertEqual([batch], writer.batches(batch))
        self.services.nova.aggregate.return_value = now['@a']
        self.write(batch)
        return batch

    def test_an_aggregate_goes_with_its_keys_in_one_request(self):
        self.assertEqual(self.delete_whole(HEALED), self.announced)
        self.services.nova.delete.assert_called_once_with(HEALED['@a'].id)
        self.services.nova.set_keys.assert_not_called()

    def test_but_not_with_a_key_that_someone_has_just_added(self):
        added_to = HEALED.key('@a', 'ssd', 'true')
        self.assert_fails('just added', self.delete_whole, added_to)
        self.services.nova.delete.assert_not_called()
