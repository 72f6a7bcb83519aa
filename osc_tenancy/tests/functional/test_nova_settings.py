"""nova.conf, the host filter, isolated aggregates and provider.yaml."""

import uuid

import yaml

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER
from tools import sandbox

HOST_FILTER = '--scheduler', 'host-filter'


class TestNovaConf(base.HealedTest):
    def conf(self, text):
        (self.home / 'nova.conf').write_text(text)
        return '--nova-conf', 'nova.conf'

    def test_nothing_is_enforced(self):
        self.box.configure_scheduler()
        self.assertIn(self.b1, self.box.reachable(self.acme))
        flags = self.conf(
            '[scheduler]\nplacement_aggregate_required_for_tenants = true\n'
        )
        self.assertEqual({'not-enforced'}, self.codes(*flags))
        self.assertEqual([], self.heal(*flags, expect=3).rows)

    def test_an_isolated_aggregate_locks_an_owner_out(self):
        self.box.create_aggregate(
            'gpus', {'trait:CUSTOM_GPU': 'required'}, providers=[self.a1]
        )
        self.box.placement.put('/traits/CUSTOM_GPU')
        self.audit(
            *self.conf(
                '[scheduler]\nlimit_tenants_to_placement_aggregate = true\n'
            ),
            expect=0,
        )
        option = 'enable_isolated_aggregate_filtering'
        self.box.configure_scheduler(
            'prefilter', options={'scheduler': {option: True}}
        )
        flags = self.conf(
            '[scheduler]\nlimit_tenants_to_placement_aggregate = '
            f'true\n{option} = true\n'
        )
        for traits in [], ['CUSTOM_GPU']:
            self.assertNotIn(self.a1, self.box.reachable(self.acme, traits))
        self.assertEqual({'node-isolated'}, self.codes(*flags))
        self.box.ironic.put(f'/v1/nodes/{self.a1}/traits/CUSTOM_GPU')
        self.box.periodic()
        self.assertIn(self.a1, self.box.reachable(self.acme, ['CUSTOM_GPU']))
        self.assertEqual({'trait-required'}, self.codes(*flags, expect=0))


class TestHostFilter(base.CloudTest):
    def setUp(self):
        super().setUp()
        box = self.box
        box.configure_scheduler('host-filter')
        self.acme, self.bolt = map(box.create_project, ('acme', 'bolt'))
        self.one, self.two = box.ironic_hosts
        self.a1, self.a2 = (
            box.enrol(name, self.acme, host=self.one) for name in ('a1', 'a2')
        )
        self.b1 = box.enrol('b1', self.bolt, host=self.two)
        box.periodic()
        self.shared = {box.vm_provider}
        self.holdings = {
            self.acme: {self.a1, self.a2},
            self.bolt: {self.b1},
            box.admin_project: set(),
        }

    def test_hosts_with_one_tenant_are_healed_and_follow_their_owner(self):
        self.assert_heals(*HOST_FILTER, finding={'open-host'})
        self.box.update_node(self.b1, owner=self.acme)
        self.holdings |= {
            self.acme: {self.a1, self.a2, self.b1},
            self.bolt: set(),
        }
        self.assert_heals(*HOST_FILTER, finding={'open-host', 'host-lockout'})
        self.assertEqual(1, len(self.aggregates()))

    def test_undo(self):
        before = self.state()
        self.heal(*HOST_FILTER, '--journal', 'j')
        self.tenancy('undo', 'j', expect=0)
        self.assertEqual(before, self.state())

    def test_a_mixed_host_is_reported_with_the_ways_out(self):
        self.box.update_node(self.a2, owner=self.bolt)
        [remedy] = self.audit(*HOST_FILTER).column(
            'Remedy', Code='mixed-host', Host=self.one
        )
        self.assertIn('its own nova-compute', remedy)
        self.heal(*HOST_FILTER, expect=3)
        self.assertEqual([[self.two]], [a['hosts'] for a in self.aggregates()])

    def test_a_host_is_never_opened(self):
        self.heal(*HOST_FILTER)
        before = self.reach()
        self.box.update_node(self.b1, owner=None)
        self.heal(*HOST_FILTER, expect=3)
        self.assertEqual(before, self.reach())
        self.assertEqual({'host-lockout'}, self.codes(*HOST_FILTER))

    def test_commas_are_split_and_suffixes_depend_on_the_release(self):
        self.box.update_node(self.b1, lessee=self.acme)
        self.box.create_aggregate(
            'two',
            {'filter_tenant_id': f'{self.bolt}, {self.acme}'},
            hosts=[self.two],
        )
        self.box.create_aggregate(
            'one', {'filter_tenant_id2': self.acme}, hosts=[self.one]
        )
        leaks = self.a1 in self.box.reachable(self.bolt)
        self.assertEqual(self.box.release == 'zed', leaks)
        audit = self.audit(
            *HOST_FILTER, '--traits', 'off', expect=3 if leaks else 0
        )
        self.assertEqual([self.one] * leaks, audit.column('Host'))

    def test_together_with_the_prefilter(self):
        self.heal(*HOST_FILTER)
        self.box.configure_scheduler('host-filter', 'prefilter')
        self.assert_heals(
            *HOST_FILTER,
            *PREFILTER,
            finding={'node-unreachable', 'project-unpooled'},
        )


class TestProviderConfig(base.CloudTest):
    PROJECT = 'ab' * 16

    def start_sandbox(self):
        self.by_uuid, self.by_name = str(uuid.uuid4()), str(uuid.uuid4())
        self.folder = self.home / 'provider_config'
        self.folder.mkdir()
        for name, identification, trait in (
            ('all', {'uuid': '$COMPUTE_NODE'}, base.owner_trait(self.PROJECT)),
            ('uuid', {'uuid': self.by_uuid}, base.owner_trait('cd' * 16)),
            ('name', {'name': self.by_name}, 'CUSTOM_GPU'),
        ):
            provider = {
                'identification': identification,
                'traits': {'additional': [trait]},
            }
            document = {
                'meta': {'schema_version': '1.0'},
                'providers': [provider],
            }
            (self.folder / f'provider-{name}.yaml').write_text(
                yaml.safe_dump(document)
            )
        return self.enterContext(
            sandbox.Sandbox(provider_config_dir=self.folder)
        )

    def test_a_wrong_trait_from_a_file_is_named_and_not_fought(self):
        box = self.box
        acme = box.create_project('acme')
        plain = box.enrol('plain', acme)
        for name, node in ('by-uuid', self.by_uuid), ('by-name', self.by_name):
            box.enrol(name, acme, uuid=node)
        box.periodic()
        flags = *PREFILTER, '--provider-config', self.folder
        self.heal(*flags, expect=3)
        box.periodic()
        self.assertEqual([], self.heal(*flags, expect=3).rows)
        self.assertEqual(
            {
                plain: f'{self.folder}/provider-all.yaml',
                self.by_uuid: f'{self.folder}/provider-uuid.yaml',
            },
            {
                row['Node']: row['Problem'].split()[0]
                for row in self.audit(*flags).rows
            },
        )
        # Without the flag, heal and nova-compute would take turns.
        self.heal(*PREFILTER)
        box.periodic()
        self.assertIn(
            base.owner_trait(self.PROJECT), box.provider_traits(plain)
        )
