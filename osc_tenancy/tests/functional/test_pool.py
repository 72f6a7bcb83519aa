"""Who and what belongs in the shared pool, judged by the real scheduler."""

import re
import uuid

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import NO_TRAITS, POOL, PREFILTER

QUICKLY = *PREFILTER, *NO_TRAITS


class TestPool(base.FleetTest):
    def test_confined_projects_keep_their_nodes_and_grants(self):
        box, confine = self.box, ('--confine', 'acme', '--confine', 'cray')
        self.heal(*QUICKLY)
        box.create_aggregate(
            'rack', {'filter_tenant_id': self.acme}, providers=[self.spare]
        )
        before = self.state()
        refusal = self.heal('--scheduler', 'host-filter', *confine, expect=1)
        self.assertIn('needs the pre-filter', refusal.stderr)
        self.assertEqual(before, self.state())

        expected = self.reach() | {
            self.acme: {self.a1, self.a2, self.spare},
            self.cray: set(),
        }
        self.heal(*QUICKLY, *confine, '--shared-aggregate', 'rack')
        self.assertEqual(expected, self.reach())
        # In no aggregate at all, it would reach every node.
        keys = self.aggregate(f'tenancy-{self.cray}')['metadata']
        self.assertEqual(self.cray, keys['filter_tenant_id'])
        self.assertEqual([], self.heal(*QUICKLY, *confine).rows)

    def test_only_novas_compute_nodes_are_pooled(self):
        box, vm = self.box, self.box.vm_provider
        name = f'Neutron segment id {uuid.uuid4()}'
        segment = self.create_provider(name, IPV4_ADDRESS=250)
        its_own = {box.create_aggregate(name, providers=[segment])['uuid']}
        self.assertNotIn(segment, self.heal(*QUICKLY).column('Target'))

        box.set_provider_aggregates(
            segment, its_own | {self.aggregate(POOL)['uuid']}
        )
        traits = box.provider_traits(vm)
        box.set_provider_traits(vm, traits - {'COMPUTE_NODE'})
        self.assertEqual([segment], self.heal(*QUICKLY).column('Target'))
        self.assertEqual(its_own, box.provider_aggregates(segment))
        box.set_provider_traits(vm, traits)
        self.assert_each_reaches_its_own()

    def test_a_vm_host_whose_only_disk_is_shared(self):
        box, vm, link = self.box, self.box.vm_provider, str(uuid.uuid4())
        box.placement.delete(f'/resource_providers/{vm}/inventories/DISK_GB')
        self.assertNotIn(vm, box.reachable(self.cray))
        nfs = self.create_provider('nfs', DISK_GB=1000)
        box.set_provider_traits(nfs, ['MISC_SHARES_VIA_AGGREGATE'])
        for provider in vm, nfs:
            box.set_provider_aggregates(provider, [link])

        reasons = self.heal(*QUICKLY, expect=3).column('Reason', Result='held')
        self.assertRegex(' '.join(reasons), 'add its sharing provider .*nfs')
        for project, reach in self.reach().items():
            self.assertLessEqual(self.holdings[project] | self.shared, reach)

        for words in set(re.findall(r'openstack (.+?)\)', ' '.join(reasons))):
            self.assertEqual(0, self.start(*words.split()).wait().exit_code)
        pool = self.aggregate(POOL)
        box.set_provider_aggregates(nfs, [link, pool['uuid']])
        self.heal(*QUICKLY)
        self.assert_each_reaches_its_own()
        [candidate] = box.placement.get(
            '/allocation_candidates',
            params={
                'resources': 'VCPU:1,DISK_GB:1',
                'member_of': pool['uuid'],
            },
        ).json()['allocation_requests']
        self.assertEqual({vm, nfs}, set(candidate['allocations']))

    def create_provider(self, name, **totals):
        placement = self.box.placement
        made = placement.post(
            '/resource_providers', json={'name': name}
        ).json()
        placement.put(
            f'/resource_providers/{made["uuid"]}/inventories',
            json={
                'resource_provider_generation': made['generation'],
                'inventories': {k: {'total': n} for k, n in totals.items()},
            },
        )
        return made['uuid']
