"""Reach against the real scheduler on random clouds, before and after heal."""

import os
import random

import msgspec

from osc_tenancy.core.access.reach import Reach, SetUp
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Scheduler
from osc_tenancy.core.state.snapshot import Project
from osc_tenancy.files import snapshots
from osc_tenancy.tests import messy
from osc_tenancy.tests.functional import base

CLOUDS = int(os.environ.get('TENANCY_RANDOM_CLOUDS', '8'))


class TestDifferential(base.CloudTest):
    def test_even_seeds(self):
        self.compare_clouds(range(0, CLOUDS, 2))

    def test_odd_seeds(self):
        self.compare_clouds(range(1, CLOUDS, 2))

    def compare_clouds(self, seeds):
        self.verdicts = 0
        for seed in seeds:
            with self.subTest(seed=seed):
                self.box.reset()
                self.compare_cloud(
                    random.Random(seed),
                    messy.MODES[seed % len(messy.MODES)],
                    dedicates=seed % 3 != 1,
                )
        print(f'{len(seeds)} clouds, {self.verdicts} verdicts')

    def compare_cloud(self, rng, modes, dedicates):
        projects = [
            Project(self.box.create_project(p.name), p.name)
            for p in messy.PROJECTS[:3]
        ]
        cloud = messy.cloud(rng, tuple(projects))
        self.build(cloud)
        settings = messy.settings(rng, cloud, modes)
        # The real aggregates have other UUIDs, so the flags give names.
        names = {a.name for a in cloud.aggregates if a.uuid in settings.adopt}
        settings = msgspec.structs.replace(settings, adopt=names)
        tenant = rng.choice(projects).id if dedicates else None
        if tenant:
            made = self.box.create_aggregate(
                'dedicated', {'filter_tenant_id': tenant}, [self.box.vm_host]
            )
            settings = msgspec.structs.replace(
                settings, dedicated_aggregates={made['uuid']}
            )
        isolation = rng.random() < 0.3
        # Heal is for one set-up, but reach must be right for any.
        schedulers = [
            msgspec.structs.replace(
                Scheduler.from_modes(each, settings.rules),
                isolation=isolation,
            )
            for each in (rng.choice(messy.MODES), modes)
        ]
        before = self.compare(schedulers)
        heal = self.heal(*self.flags(settings), expect=None)
        self.assertIn(heal.exit_code, (0, 3), heal)
        after = self.compare(schedulers)

        for project, uuids in after.items():
            for node in cloud.nodes:
                admitted = settings.rules.claimants(node)
                if (
                    node.uuid in uuids
                    and admitted
                    and project
                    not in admitted | settings.rules.exempt_projects
                ):
                    self.assertIn(
                        node.uuid, before[project], 'heal opened a leak'
                    )
                    self.assertEqual(
                        3, heal.exit_code, 'heal called a leak clean'
                    )
        if tenant:
            self.check_the_dedicated_host(
                settings, tenant, before, after, heal.exit_code
            )
        # Adoption lasts, and an aggregate named for it may be deleted by now.
        settings = msgspec.structs.replace(settings, adopt=frozenset())
        again = self.heal(*self.flags(settings), expect=heal.exit_code)
        self.assertEqual([], again.column('Change', Result='applied'))

    def check_the_dedicated_host(self, settings, tenant, *reach_and_exit):
        before, after, exit_code = reach_and_exit
        entitled = {tenant, *settings.rules.exempt_projects}
        was, now = (
            {p for p, uuids in reach.items() if self.box.vm_provider in uuids}
            for reach in (before, after)
        )
        self.assertLessEqual(now - entitled, was, 'heal opened a leak')
        self.assertLessEqual(was & entitled, now, 'heal took the host')
        if exit_code == 0:
            self.assertEqual(entitled, now, 'heal called that clean')

    def build(self, cloud):
        box = self.box
        providers = {provider.uuid: provider for provider in cloud.providers}
        for node in cloud.nodes:
            host = (
                providers[node.uuid].host if node.uuid in providers else None
            )
            box.enrol(
                node.name,
                node.owner,
                node.lessee,
                node.traits,
                host,
                node.uuid,
            )
            if node.automatic_lessee:
                box.mark_lessee_automatic(node.uuid)
        box.periodic()
        box.placement.put('/traits/CUSTOM_GPU')
        real = {
            a.uuid: box.create_aggregate(
                a.name, a.metadata, sorted(self.hosts_with_nodes(a, cloud))
            )['uuid']
            for a in cloud.aggregates
        }
        for provider in cloud.providers:
            uuid = (
                box.vm_provider
                if provider.name == box.vm_host
                else provider.uuid
            )
            if provider.kind == 'orphan':
                box.placement.post(
                    '/resource_providers', json={'name': uuid, 'uuid': uuid}
                )
            box.set_provider_aggregates(
                uuid, [real.get(a, a) for a in provider.aggregates]
            )

    @staticmethod
    def hosts_with_nodes(aggregate, cloud):
        """Nova cannot add a host that has no compute node."""
        return aggregate.hosts & {
            provider.host for provider in cloud.providers
        }

    def compare(self, schedulers):
        """Return the real reach under the last of the schedulers."""
        self.tenancy('snapshot', 'save', 'cloud.json', expect=0)
        known = CloudIndex(snapshots.load(str(self.home / 'cloud.json')))
        isolating = any(
            map(aggregates.required_traits, known.aggregates.values())
        )
        for scheduler in schedulers:
            self.box.configure_scheduler(
                *scheduler.modes, options=self.options(scheduler)
            )
            ours = Reach(
                known,
                SetUp(
                    scheduler,
                    loose_values=self.box.database == 'mariadb',
                    suffixed_host_keys=self.box.release != 'zed',
                ),
            )
            for asked in ({'CUSTOM_GPU'}, set()) if isolating else (set(),):
                real = self.box.reachable_by_project(known.projects, asked)
                expected = {
                    project: {
                        uuid
                        for uuid, provider in known.providers.items()
                        if provider.kind == 'compute'
                        and asked <= provider.traits
                        and ours.isolating_traits(provider) <= asked
                        and project
                        in known.numbering.ids(ours.projects(provider))
                    }
                    for project in known.projects
                }
                self.assertEqual(real, expected, scheduler)
                self.verdicts += len(known.projects) * len(known.providers)
        return real

    @staticmethod
    def options(scheduler):
        options = {
            'scheduler': {
                'enable_isolated_aggregate_filtering': scheduler.isolation
            }
        }
        if rules := scheduler.owner_filter:
            options['tenancy'] = {
                'lessee': rules.lessee,
                'shared_owners': list(rules.shared_owners),
                'exempt_projects': list(rules.exempt_projects),
                'unowned_nodes': 'open' if rules.unowned_open else 'closed',
            }
        return options

    @staticmethod
    def flags(settings):
        rules = settings.rules
        return [
            *(f'--scheduler={mode}' for mode in settings.scheduler.modes),
            *(f'--shared-owner={project}' for project in rules.shared_owners),
            *(
                f'--exempt-project={project}'
                for project in rules.exempt_projects
            ),
            *(f'--adopt={name}' for name in settings.adopt),
            *(
                f'--dedicated-aggregate={u}'
                for u in settings.dedicated_aggregates
            ),
            f'--lessee={rules.lessee}',
            f'--unowned-nodes={"open" if rules.unowned_open else "closed"}',
            f'--mode={"append" if settings.append_only else "update"}',
            '--shared-pool' if settings.shared_pool else '--no-shared-pool',
        ]
