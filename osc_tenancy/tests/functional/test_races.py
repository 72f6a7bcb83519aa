"""Others write while heal does."""

import threading

from osc_tenancy.tests.functional import test_faults
from osc_tenancy.tests.functional.base import PREFILTER, owner_trait


class TestRaces(test_faults.FaultTest):
    is_impatient = False

    def heal_while(
        self, action, before=lambda request: request.is_write, expect=0
    ):
        """Heal, with ``action`` done just ahead of the first such request."""
        lock, pending = threading.Lock(), [action]

        def hook(request):
            if before(request):
                with lock:
                    while pending:
                        pending.pop()()

        with self.proxied(hook):
            ran = self.heal(*PREFILTER, expect=expect)
        self.assertEqual([], pending)
        return ran

    def put_of(self, path):
        return lambda request: (
            request.method == 'PUT' and request.path.endswith(path)
        )

    def test_two_heals_at_once(self):
        both_have_read, arrived = threading.Barrier(2, timeout=60), {}

        def hook(request):
            run = request.headers.get('X-OpenStack-Request-ID')
            if (
                request.is_write
                and arrived.setdefault(run, request) is request
            ):
                both_have_read.wait()

        with self.proxied(hook, with_the_lock=True):
            runs = [
                self.start('tenancy', 'heal', *PREFILTER) for _ in range(2)
            ]
            self.assertEqual([0, 0], [run.wait().exit_code for run in runs])
        self.assert_converged()
        self.assert_settled(*PREFILTER)

    def test_the_periodic_update(self):
        self.box.ironic.put(f'/v1/nodes/{self.a1}/traits/CUSTOM_GPU')
        self.heal_while(
            self.box.periodic, self.put_of(f'{self.a1}/aggregates')
        )
        self.assertLessEqual(
            {'CUSTOM_GPU', owner_trait(self.acme)},
            self.box.provider_traits(self.a1),
        )
        self.assert_converged()

    def test_nova_compute_sets_a_trait_back_from_its_old_list(self):
        old = self.box.provider_traits(self.a1)
        written = []

        def after_its_write(request):
            written.append(self.put_of(f'{self.a1}/traits')(request))
            return any(written) and request.path == '/v2.1/os-aggregates'

        self.heal_while(
            lambda: self.box.set_provider_traits(self.a1, old), after_its_write
        )
        self.assertEqual(old, self.box.provider_traits(self.a1))
        self.assert_settled(*PREFILTER)

    def test_nodes_that_are_deleted(self):
        def delete():
            for node in self.a2, self.spare:
                self.box.delete_node(node)
            self.box.periodic()

        heal = self.heal_while(delete)
        self.assertNotIn(self.a2, heal.column('Node'))
        self.holdings[self.acme].remove(self.a2)
        self.shared.remove(self.spare)
        self.assert_converged()

    def test_a_zone_added_to_the_same_provider(self):
        zone = self.box.create_aggregate(
            'zone', {'availability_zone': 'east'}
        )['uuid']
        self.heal_while(
            lambda: self.box.set_provider_aggregates(self.a1, [zone]),
            self.put_of(f'{self.a1}/aggregates'),
        )
        self.assertIn(zone, self.box.provider_aggregates(self.a1))
        self.assert_each_reaches_its_own()

    def test_a_trait_added_to_the_same_provider_and_node(self):
        def add():
            self.box.ironic.put(f'/v1/nodes/{self.a1}/traits/CUSTOM_GPU')
            self.box.set_provider_traits(
                self.a1, self.box.provider_traits(self.a1) | {'CUSTOM_GPU'}
            )

        self.heal_while(add, self.put_of(f'{self.a1}/traits'))
        both = {'CUSTOM_GPU', owner_trait(self.acme)}
        self.assertEqual(
            both,
            self.box.node_traits(self.a1) & self.box.provider_traits(self.a1),
        )

    def test_a_grant_on_stale_ownership_is_caught_and_taken_back(self):
        def change_owners():
            for node in self.a1, self.spare:
                self.box.update_node(node, owner=self.bolt)

        heal = self.heal_while(change_owners, expect=1)
        self.assertEqual(
            {self.a1, self.spare}, set(heal.column('Node', Result='failed'))
        )
        self.assertEqual(
            [], heal.column('Change', Result='applied', Node=self.a1)
        )
        self.assertEqual(
            {self.a2, self.box.vm_provider}, self.box.reachable(self.acme)
        )
        self.holdings |= {
            self.acme: {self.a2},
            self.bolt: {self.a1, self.b1, self.spare},
        }
        self.shared.remove(self.spare)
        self.assert_next_heal_converges()

    def test_a_grant_that_is_still_right_stays(self):
        self.heal_while(
            lambda: self.box.update_node(self.a1, lessee=self.bolt), expect=3
        )
        self.assert_each_reaches_its_own()

    def test_a_pool_key_on_stale_ownership_is_not_a_success(self):
        self.heal(*PREFILTER)
        self.box.create_project('dune')
        heal = self.heal_while(
            lambda: self.box.update_node(self.spare, owner=self.acme), expect=1
        )
        self.assertEqual(['failed'], heal.column('Result'))

    def enrol_late(self):
        # Nodes are listed by UUID, so no later page will have this one.
        first = '00000000-0000-4000-8000-000000000000'
        self.late = self.box.enrol('late', self.bolt, uuid=first)
        self.box.periodic()
        self.holdings[self.bolt].add(self.late)

    def test_a_node_enrolled_after_the_read(self):
        self.heal_while(self.enrol_late, expect=3)
        self.assertNotIn(self.late, self.box.reachable(self.acme))
        self.assert_next_heal_converges()

    def test_a_node_enrolled_between_the_node_list_and_the_provider_list(self):
        listed = threading.Event()

        def hook(request):
            if 'sort_key=uuid' in request.path:
                threading.Timer(0.5, listed.set).start()
            elif request.path == '/resource_providers' and not self.holdings[
                self.bolt
            ] - {self.b1}:
                listed.wait(60)
                self.enrol_late()

        with self.proxied(hook) as proxy:
            self.heal(*PREFILTER)
        self.assertIn(
            f'/v1/nodes/{self.late}',
            [r.path.partition('?')[0] for r in proxy.requests],
        )
        self.assert_converged()
