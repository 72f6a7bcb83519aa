"""NodeOwnerFilter follows the real Ironic's changes, and the weigher too."""

import datetime
import uuid

from osc_tenancy.tests.functional import base
from tools import sandbox

WEIGHERS = {
    'weight_classes': [
        'nova.scheduler.weights.all_weighers',
        'osc_tenancy.scheduler.NodeOwnerWeigher',
    ]
}


class TestChanges(base.FleetTest):
    """A page holds three nodes here, so three changes make a burst."""

    def setUp(self):
        super().setUp()
        # The filter would simply list a smaller fleet.
        row = self.box.db.first_row('ironic', 'nodes')
        del row['id'], row['name']
        self.box.db.insert(
            'ironic',
            'nodes',
            (row | {'uuid': str(uuid.uuid4())} for _ in range(30)),
        )
        self.stamp(-3600)
        self.proxy = self.enterContext(sandbox.Proxy(self.box))
        ironic = {'endpoint_override': self.proxy.urls['baremetal']}
        self.box.configure_scheduler(
            'owner-filter', options={'ironic': ironic}
        )
        self.assert_follows(listing=True)

    def stamp(self, seconds, *nodes):
        """Date these nodes, or all, this long from now."""
        when = None
        if seconds is not None:
            now = datetime.datetime.now(datetime.UTC)
            when = f'{now + datetime.timedelta(seconds=seconds):%F %T}'
        for node in nodes or ['%']:
            self.box.db.execute(
                'ironic',
                'UPDATE nodes SET updated_at = ? WHERE uuid LIKE ?',
                when,
                node,
            )

    def assert_follows(self, listing=False):
        self.proxy.requests.clear()
        project = self.bolt
        self.assertEqual(
            self.holdings[project] | self.shared, self.box.reachable(project)
        )
        self.assertEqual(
            listing,
            any('provision_state' in r.path for r in self.proxy.requests),
        )

    def test_the_next_request_sees_a_change_whatever_its_stamp(self):
        with self.subTest('owner and lessee'):
            self.give(self.b1, self.acme)
            self.assert_follows()
            self.box.update_node(self.b1, lessee=self.bolt)
            self.expect_with(self.b1, self.bolt)
            self.assert_follows()
        with self.subTest('no other node has a stamp'):
            self.stamp(None)
            self.give(self.spare, self.acme)
            self.assert_follows()
        with self.subTest('one clock is slow, and another fast'):
            self.stamp(-3600)
            self.stamp(86400, self.a2)
            self.assert_follows()
            self.give(self.a1, self.bolt)
            self.stamp(-60, self.a1)
            self.assert_follows()
        with self.subTest('a burst with equal stamps'):
            nodes = self.a1, self.a2, self.b1, self.spare
            self.box.update_node(self.b1, lessee=None)
            for node in nodes:
                self.give(node, self.cray)
            self.stamp(0, *nodes)
            self.assert_follows(listing=True)

    def test_a_slow_commit(self):
        # Ironic stamps a node again when it releases the lock, after the
        # commit. The trigger backdates the change itself.
        if self.box.database != 'sqlite':
            self.skipTest("The trigger is in SQLite's dialect")
        self.box.db.execute(
            'ironic',
            'CREATE TRIGGER slow AFTER UPDATE OF owner ON nodes BEGIN '
            "UPDATE nodes SET updated_at = '2020-01-01 00:00:00' "
            'WHERE id = NEW.id; END',
        )
        self.addCleanup(self.box.db.execute, 'ironic', 'DROP TRIGGER slow')
        self.give(self.b1, self.acme)
        self.assert_follows()

    def test_new_deleted_and_reenrolled_nodes(self):
        self.expect_with(self.box.enrol('b2', self.bolt), self.bolt)
        self.box.enrol('a3', self.acme)
        self.box.delete_node(self.spare)
        self.box.enrol('again', self.acme, uuid=self.spare)
        # The sandbox skips the writes that make a node available.
        self.box.update_node(self.spare, description='provided')
        self.expect_with(self.spare, self.acme)
        self.box.delete_node(self.b1)
        self.holdings[self.bolt].remove(self.b1)
        self.box.periodic()
        self.assert_follows()


class TestRebuildHint(base.FleetTest):
    def passed(self, **request):
        (run,) = self.box.run_owner_filter(self.bolt, [self.a1], 1, **request)
        return run['passed']

    def test_only_a_rebuild_that_names_its_node_skips_the_filter(self):
        # A patched Nova's API drops this hint, so hand it to the filter.
        hint = {'scheduler_hints': {'_nova_check_type': ['rebuild']}}
        self.assertEqual([], self.passed(spec=hint))
        self.assertEqual([], self.passed(spec=hint | {'force_nodes': None}))
        self.assertEqual(
            [self.a1], self.passed(spec=hint | {'force_nodes': [self.a1]})
        )


class TestWeigher(base.CloudTest):
    def test_an_owner_fills_its_own_nodes_before_a_shared_one(self):
        box = self.box
        acme, bolt = map(box.create_project, ('acme', 'bolt'))
        # A tie would go to a node at one end.
        shared = [box.enrol('s1')]
        own = box.enrol('a1', acme)
        box.enrol('b1', bolt)
        shared.append(box.enrol('s2'))
        box.periodic()
        options = {'filter_scheduler': WEIGHERS}
        box.configure_scheduler('owner-filter', options=options)
        self.assertEqual(own, box.provider_of(box.boot(acme)))
        self.assertIn(box.provider_of(box.boot(acme)), shared)

        with self.subTest('without the filter'):
            box.configure_scheduler(options=options | {'tenancy': {}})
            self.assertIn(box.select(acme), shared)
            self.assertNotIn(box.select(bolt), shared)
        with self.subTest('a negative multiplier'):
            tenancy = {'tenancy': {'weight_multiplier': -100}}
            box.configure_scheduler('owner-filter', options=options | tenancy)
            self.assertIn(box.select(bolt), shared)
