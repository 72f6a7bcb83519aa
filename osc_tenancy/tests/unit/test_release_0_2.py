"""All that release 0.2.0 stores, as that release wrote it on a real cloud.

It probed, stored every setting, and then healed by a saved plan, transferred
a1 to cray and purged, with a snapshot around each run. The fixtures stand for
operators' files and aggregates, and must never be regenerated.
"""

from osc_tenancy.core import heal, undo
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import simulate
from osc_tenancy.core.plan.repairs import policy
from osc_tenancy.core.state import layers, record, stored
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.files import journal, plans, snapshots
from osc_tenancy.tests.unit.test_files import FIXTURES, by_name
from osc_tenancy.tests.vocabulary import TestCase, say, table

FOLDER = FIXTURES / '0.2.0'
# Each run's journal, with the cloud before it and after it.
RUNS = {
    'a heal': ('heal', 'snapshot', 'after-heal'),
    'a transfer': ('transfer', 'after-heal', 'after-transfer'),
    'a purge': ('purge', 'after-transfer', 'after-purge'),
}


def snapshot(name):
    return snapshots.load(f'{FOLDER}/{name}.json')


def owners(cloud):
    return {node.name: (node.owner, node.lessee) for node in cloud.nodes}


class TestRelease(TestCase):
    def test_every_setting_means_the_same(self):
        cloud = snapshot('snapshot')
        ids = {project.name: project.id for project in cloud.projects}
        self.assertEqual(
            {
                'scheduler': ('prefilter',),
                'lessee': ('exclusive',),
                'shared-owner': ('Facilities, Inc',),
                'exempt-project': (ids['ops'],),
                'confine': (ids['dune'],),
                'unowned-nodes': ('open',),
                'shared-pool': ('true',),
                'traits': ('on',),
            },
            layers.kept_in(cloud),
        )

    def test_the_first_writer_migrates_the_settings_whole(self):
        old = stored.find(snapshot('snapshot').aggregates)
        new = stored.edited(old, stored.edits_to_begin(old))
        self.assertEqual('1', old.metadata['osc_tenancy:version'])
        self.assertEqual(
            {'osc_tenancy:version': '3', 'osc_tenancy:writers': '1'},
            dict(new.metadata.items() - old.metadata.items()),
        )
        self.assertEqual(stored.values([old]), stored.values([new]))
        self.assertEqual(record.read([old]), record.read([new]))

    def test_the_probes_record_opens(self):
        seen = record.read(snapshot('snapshot').aggregates).probe
        self.assertEqual(('prefilter',), seen.modes)
        self.assertEqual('2027-01-05', seen.at.date().isoformat())

    def test_the_markers_are_still_ours(self):
        cloud = CloudIndex(snapshot('after-heal'))
        self.assertEqual(
            ['ADOPTED', 'OPERATORS', 'POOL', *['PROJECT'] * 3],
            sorted(cloud.role(a).name for a in cloud.aggregates.values()),
        )

    def test_the_cloud_that_it_healed_needs_no_change(self):
        cloud = snapshot('after-heal')
        settings = layers.applied(Settings(), layers.kept_in(cloud))
        self.assertEqual([], heal.plan(Audit(cloud, settings), 30).changes)

    def test_its_first_heal_only_adds_witnesses(self):
        cloud = snapshot('after-heal')
        audit = Audit(cloud, layers.applied(Settings(), layers.kept_in(cloud)))
        plan = heal.plan(audit, 30, storing=policy.for_heal(cloud, {}))
        self.assert_plan(
            plan,
            'witness lessee, witness shared-owner, witness exempt-project, '
            'witness confine, witness shared-pool',
        )
        self.assertEqual({}, plan.effect)

    def test_the_plan_still_applies(self):
        saved = plans.load(f'{FOLDER}/plan.json')
        audit = Audit(snapshot('snapshot'), saved.settings, saved.selection)
        self.assertGreater(len(saved.changes), 20)
        self.assert_plan(
            heal.plan(audit, 30, saved.changes),
            ', '.join(map(say, saved.changes)),
        )

    @table(RUNS)
    def the_journal_still_undoes(self, run, before, after):
        before, after = snapshot(before), snapshot(after)
        plan = undo.plan(after, journal.load(f'{FOLDER}/{run}.jsonl'))
        undone = simulate.snapshot(plan.cloud.snapshot, plan.ready)
        self.assertEqual(plan.changes, plan.ready)
        self.assertEqual(layers.kept_in(before), layers.kept_in(undone))
        # Only the settings come back, with today's version and no old probe.
        same = (stored.put(each, stored.UNMADE) for each in (before, undone))
        self.assertEqual(*map(by_name, same))
        self.assertEqual(owners(before), owners(undone))
