"""``purge`` leaves the cloud as if osc-tenancy had never run."""

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import (
    NO_TRAITS,
    POOL,
    PREFILTER,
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
        self.assertIsNone(self.aggregate(base.SETTINGS))
        again = self.tenancy('purge', '--yes', '-f', 'json', expect=0)
        self.assertEqual([], again.rows)

        self.tenancy('undo', 'j', expect=0)
        self.assertEqual(reach, self.reach())

    def test_it_leaves_nobody_with_nowhere_to_boot(self):
        self.heal_probes = True
        self.heal()
        self.box.configure_scheduler('prefilter-required')
        ran = self.tenancy('purge', '--yes', expect=3)
        self.assertRegex(ran.stderr, 'nowhere to boot.*tenants = false')
        self.assert_each_reaches_its_own()
        self.box.configure_scheduler('prefilter')
        self.tenancy(
            *ran.stderr.split('tenancy ')[-1].split('\n')[0].split(), expect=0
        )
        self.tenancy('purge', '--yes', expect=0)
        self.assertEqual([], self.box.aggregates())

    def test_a_flavor_keeps_the_trait_that_it_requires(self):
        self.heal(*PREFILTER)
        trait, nova = base.owner_trait(self.acme), self.box.nova
        body = {
            'id': 'own',
            'name': 'acme-own',
            'vcpus': 1,
            'ram': 1,
            'disk': 1,
        }
        private = {'os-flavor-access:is_public': False}
        nova.post('/flavors', json={'flavor': body | private})
        specs = {'extra_specs': {f'trait:{trait}': 'required'}}
        nova.post('/flavors/own/os-extra_specs', json=specs)
        ran = self.tenancy(
            'purge', '--yes', '-f', 'json', *PREFILTER, expect=3
        )
        self.assertIn(
            'flavor acme-own', ran.column('Reason', Result='held')[0]
        )
        self.box.periodic()
        self.assertEqual({trait}, self.custom_traits())
        self.assertEqual(
            {self.a1, self.a2}, self.box.reachable(self.acme, [trait])
        )
        nova.delete('/flavors/own')
        self.tenancy('purge', '--yes', *PREFILTER, expect=0)
        self.assertEqual(set(), self.custom_traits())

    def test_a_dry_run_refuses_what_the_real_one_does(self):
        self.tenancy('settings', 'set', '--lessee', 'exclusive', expect=0)
        dry, real = (
            self.tenancy('purge', flag, '--lessee', 'both', expect=1)
            for flag in ('--dry-run', '--yes')
        )
        self.assertEqual(real, dry)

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
            ['DELETE'], [w.method for w in proxy.changes if pool in w.path]
        )
        self.assertEqual(before, self.state())
        self.tenancy('undo', 'j', '--journal', 'k', expect=0)
        self.assertEqual(healed, self.state())
        self.tenancy('undo', 'k', expect=0)
        self.assertEqual(before, self.state())
