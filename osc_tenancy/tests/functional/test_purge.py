"""``purge`` leaves the cloud as if osc-tenancy had never run."""

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import (
    NO_TRAITS,
    POOL,
    PREFILTER,
    REQUIRED,
)


class TestPurge(base.FleetTest):
    def custom_traits(self):
        found = self.box.placement.get('/traits?name=startswith:CUSTOM_')
        return set(found.json()['traits'])

    @base.quick
    def test_after_a_long_life_only_the_operators_things_are_left(self):
        box = self.box
        box.create_aggregate('gpu', {'gpu': 'yes'})
        theirs = box.create_aggregate('bolts', {'filter_tenant_id': self.bolt})
        box.set_provider_aggregates(self.b1, {theirs['uuid']})
        box.ironic.put(f'/v1/nodes/{self.a1}/traits/CUSTOM_GPU')
        box.periodic()
        before = self.state(), self.custom_traits()

        self.tenancy('settings', 'set', *PREFILTER, expect=0)
        self.heal('--adopt', 'bolts')
        dune = box.create_project('dune')
        self.give(self.a2, self.cray)
        box.update_node(self.a1, lessee=dune)
        self.heal()
        box.delete_project(dune)
        box.periodic()
        healed, reach = self.state(), self.reach()

        # It needs a yes, and shows what it would reopen.
        asked = self.tenancy('purge', expect=3)
        self.assertRegex(asked.stdout, r'cray .* GAINS? 2 foreign nodes')
        self.assertIn('give --yes', asked.stderr)
        self.assertEqual(healed, self.state())

        self.tenancy('purge', '--yes', '--journal', 'j', expect=0)
        box.periodic()
        self.assertEqual(before, (self.state(), self.custom_traits()))
        again = self.tenancy('purge', '--yes', '-f', 'json', expect=0)
        self.assertEqual([], again.rows)

        self.tenancy('undo', 'j', expect=0)
        self.assertEqual(reach, self.reach())

    def test_it_says_who_is_left_with_nothing(self):
        self.box.configure_scheduler('prefilter-required')
        self.heal(*REQUIRED)
        ran = self.tenancy('purge', '--yes', *REQUIRED, expect=0)
        self.assertRegex(ran.stderr, r'acme \S+ and bolt \S+ with nowhere')
        self.assertEqual({p: set() for p in self.holdings}, self.reach())
        self.assertEqual([], self.box.aggregates())

    def test_a_large_pool_goes_in_one_request_and_can_come_back(self):
        self.insert_projects({f'{n:032x}': f'p{n}' for n in range(1, 250)})
        flags = *PREFILTER, *NO_TRAITS
        before = self.state()
        self.heal(*flags)
        healed = self.state()
        pool = f'/os-aggregates/{self.aggregate(POOL)["id"]}'
        with self.proxied() as proxy:
            self.tenancy('purge', '--yes', '--journal', 'j', *flags, expect=0)
        self.assertEqual(
            ['DELETE'], [w.method for w in proxy.writes if pool in w.path]
        )
        self.assertEqual(before, self.state())
        self.tenancy('undo', 'j', '--journal', 'k', expect=0)
        self.assertEqual(healed, self.state())
        self.tenancy('undo', 'k', expect=0)
        self.assertEqual(before, self.state())
