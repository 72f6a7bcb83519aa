"""``project show --flavor`` against the real scheduler and real boots."""

import os
import random
import re
import shlex

from keystoneauth1 import exceptions

from osc_tenancy.tests.functional import base

FLEETS = int(os.environ.get('TENANCY_RANDOM_FLEETS', '4'))
FLAVORS_A_FLEET = 6
NO_VM = {f'resources:{name}': '0' for name in ('VCPU', 'MEMORY_MB', 'DISK_GB')}
METAL = NO_VM | {'resources:CUSTOM_BAREMETAL': '1'}
UEFI = {'capabilities:boot_mode': 'uefi'}
MODES = (
    ('prefilter',),
    ('owner-filter',),
    ('prefilter-required',),
    ('prefilter', 'host-filter'),
)
CAPABILITIES = (
    '',
    'boot_mode:uefi',
    'boot_mode:uefi,raid:1',
    'raid:1, boot_mode:uefi',
    'boot_mode:bios',
    'boot_mode: uefi',
)
METAL_EXTRAS = (
    {'trait:CUSTOM_GPU': 'required'},
    {'trait:CUSTOM_GPU': 'forbidden'},
    {'trait1:CUSTOM_GPU': 'required'},
    {'trait:CUSTOM_UNDEFINED': 'forbidden'},
    {'resources:TYPO': '1'},
    {'resources:VCPU': '1'},
    UEFI,
    UEFI,
    {'capabilities:raid': '1'},
    {'capabilities:cpu_arch': 'x86_64'},
    {'boot_mode': 'bios'},
)
VM_EXTRAS = (
    {'resources1:VCPU': '1'},
    {'resources1:VGPU': '1', 'trait1:CUSTOM_GPU': 'required'},
    {'resources1:VGPU': '1', 'resources_b:VGPU': '1'},
    {'resources2:VGPU': '1', 'group_policy': 'isolate'},
    {'resources2:VGPU': '1', 'group_policy': 'none'},
    {'resources:VGPU': '2'},
    {'resources:DISK_GB': '0'},
    {'trait:CUSTOM_GPU': 'required'},
)


class FlavorTest(base.CloudTest):
    def add_flavor(self, name, specs, **sizes):
        flavor = {'id': name, 'name': name, 'ram': 1, 'vcpus': 1, 'disk': 1}
        self.box.nova.post('/flavors', json={'flavor': flavor | sizes})
        self.box.nova.post(
            f'/flavors/{name}/os-extra_specs', json={'extra_specs': specs}
        )

    def show(self, project, flavor, flags=base.PREFILTER):
        argv = 'project', 'show', project, '--flavor', flavor, '-f', 'json'
        return self.tenancy(*argv, *flags, expect=0).rows

    @staticmethod
    def fits(shown, states=('free', 'vm_host')):
        return {each['id'] for s in states for each in shown['flavor_fits'][s]}

    def set_service(self, host, **state):
        found = self.box.nova.get('/os-services', params={'host': host})
        [service] = found.json()['services']
        self.box.nova.put(f'/os-services/{service["id"]}', json=state)


class TestRandomFlavors(FlavorTest):
    def test_what_fits_is_what_the_scheduler_could_pick(self):
        self.compared, self.with_a_fit = 0, 0
        for seed in range(FLEETS):
            with self.subTest(seed=seed):
                self.box.reset()
                self.compare_fleet(
                    random.Random(seed), MODES[seed % len(MODES)]
                )
        print(f'{self.compared} flavors, {self.with_a_fit} with a fit')
        self.assertGreater(self.with_a_fit, self.compared / 3)

    def compare_fleet(self, rng, modes):
        box = self.box
        projects = [box.create_project(name) for name in ('acme', 'bolt')]
        nodes = [self.enrol(rng, f'n{n}', projects) for n in range(6)]
        box.periodic()
        self.add_gpu()
        flags = self.configure(rng, modes, projects, nodes)
        flavors = {
            f'f{n}': self.add_random_flavor(rng, f'f{n}')
            for n in range(FLAVORS_A_FLEET)
        }
        asking = {name: rng.choice(projects) for name in flavors}
        when_idle = {name: box.fitting(p, name) for name, p in asking.items()}

        box.ironic.put(f'/v1/nodes/{nodes[0]}/maintenance', json={})
        box.set_state(nodes[1], 'clean wait')
        box.periodic()
        if rng.random() < 0.7:
            state = rng.choice([{'forced_down': True}, {'status': 'disabled'}])
            hosts = box.vm_host, *box.ironic_hosts
            self.set_service(rng.choice(hosts), **state)

        for name, project in asking.items():
            shown = self.show(project, name, flags)
            story = flavors[name], modes, shown['flavor_obstacles']
            self.assertEqual(
                box.fitting(project, name), self.fits(shown), story
            )
            in_any_state = self.fits(shown, shown['flavor_fits'])
            self.assertEqual(when_idle[name], in_any_state, story)
            self.compared += 1
            if in_any_state:
                self.with_a_fit += 1

    def enrol(self, rng, name, projects):
        node = self.box.enrol(
            name,
            rng.choice([None, None, *projects]),
            traits=rng.choice([[], ['CUSTOM_GPU']]),
            host=rng.choice(self.box.ironic_hosts),
        )
        self.box.update_node(
            node,
            resource_class=rng.choice(['baremetal', 'baremetal', 'bm.gold']),
            properties={
                'cpu_arch': 'x86_64',
                'capabilities': rng.choice(CAPABILITIES),
            },
        )
        return node

    def add_gpu(self):
        """Give the VM host a child provider, as the libvirt driver would."""
        box = self.box
        child = box.placement.post(
            '/resource_providers',
            json={'name': 'gpu', 'parent_provider_uuid': box.vm_provider},
        ).json()['uuid']
        box.placement.put(
            f'/resource_providers/{child}/inventories',
            json={
                'resource_provider_generation': 0,
                'inventories': {'VGPU': {'total': 2}},
            },
        )
        box.set_provider_traits(child, ['CUSTOM_GPU'])

    def configure(self, rng, modes, projects, nodes):
        """Set the scheduler up, and return the flags that say the same."""
        box, acme = self.box, {'filter_tenant_id': projects[0]}
        machines = [*nodes, box.vm_provider]
        box.create_aggregate('acme', acme, providers=rng.sample(machines, 6))
        box.create_aggregate('rack', acme, hosts=[box.vm_host])
        for name, metadata, size in (
            ('gpu', {'trait:CUSTOM_GPU': 'required'}, 2),
            ('zone', {'availability_zone': 'az1'}, 6),
        ):
            box.create_aggregate(
                name, metadata, providers=rng.sample(machines, size)
            )
        options = {
            'DEFAULT': {'default_schedule_zone': rng.choice(['', 'az1'])},
            'scheduler': {
                'enable_isolated_aggregate_filtering': rng.random() < 0.5,
                'limit_tenants_to_placement_aggregate': 'prefilter'
                in modes[0],
                'placement_aggregate_required_for_tenants': 'required'
                in modes[0],
            },
        }
        box.configure_scheduler(*modes, options=options)
        lines = []
        for section, values in options.items():
            lines.append(f'[{section}]')
            lines += (f'{name} = {value}' for name, value in values.items())
        enabled = {
            'owner-filter': 'NodeOwnerFilter',
            'host-filter': 'AggregateMultiTenancyIsolation',
        }.get(modes[-1], 'ComputeFilter')
        lines += (
            '[filter_scheduler]',
            'available_filters = nova.scheduler.filters.all_filters',
            'available_filters = osc_tenancy.scheduler.NodeOwnerFilter',
            f'enabled_filters = {enabled}',
        )
        (self.home / 'nova.conf').write_text('\n'.join(lines))
        return '--nova-conf', 'nova.conf'

    def add_random_flavor(self, rng, name):
        # The VM host has 1,028 GB.
        sizes = {
            'disk': rng.choice([0, 1, 1028]),
            'swap': rng.choice([0, 0, 1]),
            'OS-FLV-EXT-DATA:ephemeral': rng.choice([0, 0, 1]),
        }
        specs, extras = {}, VM_EXTRAS
        if rng.random() < 0.6:
            group = rng.choice(['', '', '', '1'])
            kind = rng.choice(['BAREMETAL', 'BAREMETAL', 'BM_GOLD'])
            specs = NO_VM | {f'resources{group}:CUSTOM_{kind}': '1'}
            extras = METAL_EXTRAS
        for extra in rng.sample(extras, rng.choice([0, 1, 1, 2])):
            specs |= extra
        self.add_flavor(name, specs, **sizes)
        return sizes | specs


class TestBoots(FlavorTest, base.HealedTest):
    def assert_boot_agrees(self, flavor, expected):
        shown = self.show(self.acme, flavor)
        self.assertEqual(expected, self.fits(shown))
        landed = self.box.provider_of(self.box.boot(self.acme, flavor))
        self.assertIn(landed, expected or {None})
        return shown

    def test_what_placement_alone_does_not_tell(self):
        box = self.box
        self.add_flavor('uefi', METAL | UEFI)
        self.add_flavor('group', NO_VM | {'resources1:CUSTOM_BAREMETAL': '1'})
        self.add_flavor('diskless', METAL, disk=0)
        box.update_node(
            self.a2,
            properties={
                'cpu_arch': 'x86_64',
                'capabilities': 'boot_mode:uefi',
            },
        )
        box.periodic()

        shown = self.assert_boot_agrees('uefi', {self.a2})
        self.assertEqual(
            ['capabilities:boot_mode=uefi rules out 2 nodes'],
            shown['flavor_obstacles'],
        )
        # The pre-filter adds member_of to a group that has no resources.
        [obstacle] = self.assert_boot_agrees('group', set())[
            'flavor_obstacles'
        ]
        self.assertIn('Placement refuses', obstacle)
        self.assertIn(
            'a disk of 0',
            self.show(self.acme, 'diskless')['flavor_not_judged'][0],
        )
        with self.assertRaises(exceptions.Forbidden) as refused:
            box.boot(self.acme, 'diskless')
        self.assertIn('zero disk', refused.exception.response.text)
        self.set_service(box.ironic_hosts[0], forced_down=True)
        shown = self.assert_boot_agrees('metal', set())
        self.assertEqual([], shown['availability']['free'])

    def test_the_manuals_recipes_boot_on_the_projects_nodes_only(self):
        box = self.box
        box.update_node(self.b1, lessee=self.cray)
        self.heal(*base.PREFILTER)
        box.periodic()
        page = (base.CHECKOUT / 'doc/source/tickets.rst').read_text()
        recipes = re.findall(
            r'\$ trait=\$\(openstack (.*)\)\n +\$ openstack (.*)',
            page.replace('\\\n', ''),
        )
        for (lookup, create), (project, nodes) in zip(
            recipes,
            [(self.acme, {self.a1, self.a2}), (self.cray, {self.b1})],
            strict=True,
        ):
            trait = self.run_line(lookup)
            flavor = self.run_line(
                f'{create.replace("$trait", trait)} -f value -c id'
            )
            self.assertEqual(nodes, box.fitting(project, flavor))
            server = box.boot(project, flavor)
            self.assertEqual('ACTIVE', server['status'])
            self.assertIn(box.provider_of(server), nodes)

    def run_line(self, line):
        ran = self.start(*shlex.split(line)).wait()
        self.assertEqual(0, ran.exit_code, ran)
        return ran.stdout.strip()
