"""States that operators have reported."""

import uuid

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import POOL, PREFILTER, REQUIRED


class TestBadValues(base.FleetTest):
    def setUp(self):
        super().setUp()
        self.box.configure_scheduler('prefilter-required')
        self.shared = set()

    def assert_never_matched(self, value):
        rack = self.box.create_aggregate(
            'rack', {'filter_tenant_id': value}, providers=[self.a1]
        )
        self.assertEqual(set(), self.box.reachable(self.acme))
        audit = self.audit(*REQUIRED)
        self.assertEqual(
            [self.a1], audit.column('Node', Code='value-unmatched')
        )
        self.assert_heals(*REQUIRED)
        self.assertEqual(rack['metadata'], self.aggregate('rack')['metadata'])
        self.assertIn('inert-value', self.codes(*REQUIRED, expect=0))

    def test_a_comma_list(self):
        self.assert_never_matched(f'{self.acme},{self.bolt}')

    def test_a_project_name(self):
        self.assert_never_matched('acme')

    def test_a_dashed_id(self):
        self.assert_never_matched(str(uuid.UUID(self.acme)))

    def test_a_leading_space(self):
        self.assert_never_matched(f' {self.acme}')

    def test_case_and_trailing_spaces_match_on_mariadb_alone(self):
        self.box.create_aggregate('rack', providers=[self.a1])
        for value in self.bolt.upper(), f'{self.bolt} ':
            self.set_metadata('rack', filter_tenant_id=value)
            leaks = self.a1 in self.box.reachable(self.bolt)
            self.assertEqual(self.box.database == 'mariadb', leaks)
            self.assertEqual(
                [self.a1],
                self.audit(*REQUIRED).column('Node', Code='foreign-grant'),
            )
        self.assert_heals(*REQUIRED)

    def test_arbitrary_suffixes_duplicates_and_empty_values_are_reused(self):
        metadata = {
            'filter_tenant_ids': self.acme,
            'filter_tenant_id:x': self.acme,
            'filter_tenant_id': '',
        }
        self.box.create_aggregate(
            'rack', metadata, providers=[self.a1, self.b1]
        )
        self.assertEqual({self.a1, self.b1}, self.box.reachable(self.acme))
        self.assert_heals(*REQUIRED, finding={'foreign-grant'})
        self.assertIsNone(self.aggregate(f'tenancy-{self.acme}'))
        self.assertEqual(metadata, self.aggregate('rack')['metadata'])

    def test_adoption_mends_the_keys_and_keeps_shared_members(self):
        metadata = {'filter_tenant_id': f'acme, {self.cray}', 'ssd': 'true'}
        self.box.create_aggregate(
            'rack', metadata, providers=[self.a1, self.spare]
        )
        self.heal(*REQUIRED, '--adopt', 'rack')
        for project in self.acme, self.cray:
            self.holdings[project].add(self.spare)
        self.assert_each_reaches_its_own()
        values = sorted(self.aggregate('rack')['metadata'].values())
        self.assertEqual(
            sorted([self.acme, self.cray, 'adopted', 'true']), values
        )
        self.assert_settled(*REQUIRED)


class TestOddStates(base.HealedTest):
    def test_an_owner_that_is_a_name_or_a_dashed_id(self):
        self.box.update_node(self.a1, owner='acme')
        self.box.update_node(self.a2, owner=str(uuid.UUID(self.acme)))
        audit = self.audit(*PREFILTER)
        self.assertEqual(
            [self.acme] * 2, audit.column('Project', Code='unknown-project')
        )
        self.heal(*PREFILTER, expect=3)
        self.holdings[self.acme].clear()
        self.assert_each_reaches_its_own()

    def test_an_empty_owner_is_none(self):
        self.box.update_node(self.spare, owner='', lessee='')
        self.assert_settled(*PREFILTER)

    def test_zones_and_unknown_memberships_survive(self):
        zone = self.box.create_aggregate(
            'zone', {'availability_zone': 'east'}, providers=[self.a1]
        )
        others = {zone['uuid'], str(uuid.uuid4())}
        self.box.set_provider_aggregates(
            self.a1, self.box.provider_aggregates(self.a1) | others
        )
        self.give(self.a1, self.bolt)
        self.assert_heals(*PREFILTER)
        self.assertLessEqual(others, self.box.provider_aggregates(self.a1))

    def test_a_leak_through_a_zone_is_held(self):
        metadata = {'availability_zone': 'east', 'filter_tenant_id': self.cray}
        self.box.create_aggregate('zone', metadata, providers=[self.a1])
        self.assertEqual(
            ['person'],
            self.audit(*PREFILTER).column('Fixed By', Code='foreign-grant'),
        )
        [reason] = self.heal(*PREFILTER, expect=3).column(
            'Reason', Result='held'
        )
        self.assertIn('availability zone', reason)
        self.assertIn(self.a1, self.box.reachable(self.cray))
        self.heal(*PREFILTER, '--adopt', 'zone')
        self.assertNotIn(self.a1, self.box.reachable(self.cray))

    def test_a_provider_recreated_without_its_aggregates(self):
        self.box.placement.delete(f'/resource_providers/{self.a1}')
        self.assertEqual({'no-provider'}, self.codes(*PREFILTER, expect=0))
        self.box.periodic()
        self.assertNotIn(self.a1, self.box.reachable(self.acme))
        self.assert_heals(*PREFILTER, finding={'node-unreachable'})

    def test_a_provider_that_joins_by_name(self):
        self.box.placement.delete(f'/resource_providers/{self.a1}')
        provider = self.box.placement.post(
            '/resource_providers', json={'name': self.a1}
        ).json()['uuid']
        self.box.set_provider_aggregates(
            provider, [self.aggregate(POOL)['uuid']]
        )
        self.assertEqual(
            [provider],
            self.audit(*PREFILTER).column('Provider', Code='node-in-pool'),
        )
        self.assertIn(
            'node-in-pool', self.codes(*PREFILTER, '--node', provider)
        )
        self.heal(*PREFILTER)
        home = self.aggregate(f'tenancy-{self.acme}')['uuid']
        self.assertEqual({home}, self.box.provider_aggregates(provider))
        self.assertEqual(
            {base.owner_trait(self.acme)}, self.box.provider_traits(provider)
        )

    def test_child_and_sharing_providers_stay_out_of_the_pool(self):
        def create(**fields):
            return self.box.placement.post(
                '/resource_providers', json=fields
            ).json()['uuid']

        create(name='vm-1_gpu', parent_provider_uuid=self.box.vm_provider)
        self.box.set_provider_traits(
            create(name='nfs'), ['MISC_SHARES_VIA_AGGREGATE']
        )
        self.assertEqual([], self.heal(*PREFILTER).rows)

    def test_a_vm_host_named_like_a_node_is_shared(self):
        name = str(uuid.uuid4())
        host = self.box.placement.post(
            '/resource_providers', json={'name': name}
        ).json()['uuid']
        self.box.placement.put(
            f'/resource_providers/{host}/inventories',
            json={
                'resource_provider_generation': 0,
                'inventories': {'VCPU': {'total': 8}},
            },
        )
        self.assertEqual(
            [host], self.heal(*PREFILTER).column('Target', Item=POOL)
        )

    def test_a_trait_only_in_placement(self):
        self.box.ironic.delete(f'/v1/nodes/{self.a1}/traits')
        [problem] = self.audit(*PREFILTER).column('Problem')
        self.assertTrue(problem.endswith('in Ironic.'), problem)
        self.assert_heals(*PREFILTER)

    def test_a_trait_only_in_ironic(self):
        trait = base.owner_trait(self.acme)
        others = self.box.provider_traits(self.a1) - {trait} | {
            'CUSTOM_OWNER_HR'
        }
        self.box.set_provider_traits(self.a1, others)
        [problem] = self.audit(*PREFILTER).column('Problem')
        self.assertTrue(problem.endswith('in Placement.'), problem)
        self.heal(*PREFILTER)
        self.assertEqual(others | {trait}, self.box.provider_traits(self.a1))

    def test_nodes_at_the_trait_limit(self):
        filler = [f'CUSTOM_T{number}' for number in range(50)]
        for node, traits in (
            (self.a1, [base.owner_trait(self.acme), *filler[1:]]),
            (self.a2, filler),
        ):
            self.box.ironic.put(
                f'/v1/nodes/{node}/traits', json={'traits': traits}
            )
            self.give(node, self.bolt)
        heal = self.heal(*PREFILTER, expect=3)
        self.assertEqual({self.a2}, set(heal.column('Node', Result='held')))
        self.assertIn(
            base.owner_trait(self.bolt), self.box.node_traits(self.a1)
        )
        self.assert_each_reaches_its_own()

    def test_an_automatic_lessee_grants_nothing(self):
        for node in self.spare, self.a1:
            self.box.deploy(node, self.cray)
            self.assertEqual(
                self.cray,
                self.box.ironic.get(f'/v1/nodes/{node}').json()['lessee'],
            )
        self.assertEqual([self.a1], self.audit(*PREFILTER).column('Node'))
        self.assertEqual([], self.heal(*PREFILTER, expect=3).rows)

    def test_an_intruder_cannot_hide_by_editing_instance_info(self):
        self.box.deploy(self.a1, self.cray)
        self.box.update_node(self.a1, instance_info={'project_id': self.acme})
        self.assertEqual(
            [self.cray],
            self.audit(*PREFILTER).column('Project', Code='foreign-instance'),
        )

    def test_a_fleet_owned_by_the_project_that_enrolled_it(self):
        enrolled = {
            self.box.enrol(f'n{i}', self.box.admin_project) for i in range(10)
        }
        self.box.periodic()
        before = self.reach()
        held = self.heal(*PREFILTER, expect=3).column('Reason', Result='held')
        self.assertEqual(before, self.reach())
        self.assertIn('--shared-owner', ' '.join(held))
        self.assertIn('--max-revoke 72', ' '.join(held))
        allowed = self.heal(
            *PREFILTER, '--dry-run', '--max-revoke', '72', expect=3
        )
        self.assertEqual({'planned'}, set(allowed.column('Result')))
        self.shared |= enrolled
        self.assert_heals(*PREFILTER, '--shared-owner', 'admin')

    def test_a_disabled_project_is_only_a_note(self):
        self.box.keystone.patch(
            f'/projects/{self.bolt}', json={'project': {'enabled': False}}
        )
        self.assertEqual(
            {'project-disabled'}, self.codes(*PREFILTER, expect=0)
        )
        self.audit(*PREFILTER, '--fail-on', 'note')

    def test_our_name_taken_by_the_operator(self):
        self.box.create_aggregate(f'tenancy-{self.cray}', {'ssd': 'true'})
        self.give(self.a1, self.cray)
        self.assert_heals(*PREFILTER)
        self.assertEqual(
            {'ssd': 'true'}, self.aggregate(f'tenancy-{self.cray}')['metadata']
        )


class TestManyOwners(base.CloudTest):
    def test_the_bulk_shortcuts_see_and_keep_everything(self):
        box = self.box
        projects = [box.create_project(f'p{n}') for n in range(23)]
        nodes = [
            box.enrol(f'n{n}', p, traits=[f'CUSTOM_R{n % 2}'])
            for n, p in enumerate(projects * 4)
        ]
        self.shared = {box.vm_provider}
        self.holdings = {p: set(nodes[n::23]) for n, p in enumerate(projects)}
        for node, lessee in (nodes[0], 1), (nodes[23], 5), (nodes[46], 22):
            box.update_node(node, lessee=projects[lessee])
            self.holdings[projects[lessee]].add(node)
        box.periodic()
        before = {node: box.provider_traits(node) for node in nodes}

        def late_trait(request):
            if (
                request.method == 'PUT'
                and request.path.endswith(f'{nodes[-1]}/traits')
                and 'CUSTOM_LATE' not in before[nodes[-1]]
            ):
                before[nodes[-1]].add('CUSTOM_LATE')
                box.set_provider_traits(nodes[-1], before[nodes[-1]])

        with self.proxied(late_trait) as proxy:
            self.heal(*PREFILTER)
        reads = [
            r.path
            for r in proxy.requests
            if r.method == 'GET' and r.path.endswith('/traits')
        ]
        self.assertEqual([f'/resource_providers/{nodes[-1]}/traits'], reads)
        for node in nodes:
            self.assertEqual(
                before[node] | box.node_traits(node), box.provider_traits(node)
            )
        self.assert_each_reaches_its_own()

        for intruder in projects[2:8]:
            home = self.aggregate(f'tenancy-{intruder}')['uuid']
            box.set_provider_aggregates(
                nodes[10], box.provider_aggregates(nodes[10]) | {home}
            )
        leaks = self.audit(*PREFILTER).column('Project', Node=nodes[10])
        self.assertEqual(sorted(projects[2:8]), sorted(leaks))
        with self.proxied() as proxy:
            self.heal(*PREFILTER)
        # So few changes are read back one by one, not by a second listing.
        self.assertEqual(
            1, [r.path for r in proxy.requests].count('/resource_providers')
        )
        self.assert_each_reaches_its_own()


class TestManyProjects(base.CloudTest):
    def start_sandbox(self):
        return self.enterContext(base.sandbox.Sandbox())

    def test_more_projects_than_keystone_lists_or_nova_takes_at_once(self):
        self.build_fleet()
        ids = [uuid.UUID(int=number << 100).hex for number in range(1, 2101)]
        for project in ids:
            self.box.db.execute(
                'keystone',
                'INSERT INTO project (id, name, extra, enabled, domain_id, '
                'parent_id, is_domain) '
                "VALUES (?, ?, '{}', 1, 'default', 'default', 0)",
                project,
                project,
            )
        self.holdings |= {ids[0]: set(), ids[-1]: set()}
        self.heal(*PREFILTER)
        self.assertEqual(2100 + 4 + 1, len(self.aggregate(POOL)['metadata']))
        self.assert_each_reaches_its_own()
