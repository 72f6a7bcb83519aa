"""Plans, snapshots and journals: each version opens, and bad ones say why."""

import datetime
import json
import os
import pathlib
import re
import shutil
import tempfile
from unittest import mock

from osc_tenancy import errors
from osc_tenancy.core import heal, undo
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import simulate
from osc_tenancy.core.state import record, stored
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import User
from osc_tenancy.files import (
    documents,
    journal,
    journal_folder,
    plans,
    snapshots,
)
from osc_tenancy.tests.vocabulary import (
    EMPTY,
    FRESH,
    HEALED,
    Cloud,
    TestCase,
    say,
    table,
)

FIXTURES = pathlib.Path(__file__).with_name('fixtures')
LOADERS = {
    'snapshot-v1.json': snapshots.load,
    'plan-v1.json': plans.load,
    'journal-v1.jsonl': journal.load,
    'snapshot-v2.json': snapshots.load,
    'plan-v2.json': plans.load,
    'journal-v2.jsonl': journal.load,
}
USER = User('u', 'admin')


class FileTest(TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )

    def write(self, content, name='file'):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return str(path)

    def assert_refused(self, cause, load, *arguments):
        with self.assertRaisesRegex(errors.TenancyError, cause) as caught:
            load(*arguments)
        return str(caught.exception)


def by_name(snapshot):
    """Describe a cloud without the UUIDs, which undo cannot bring back."""
    cloud = CloudIndex(snapshot)
    return (
        {
            a.name: (a.metadata, a.hosts, [p.uuid for p in cloud.members(a)])
            for a in snapshot.aggregates
        },
        [each.traits for each in snapshot.nodes + snapshot.providers],
    )


class EveryVersion:
    """A snapshot, a plan for it, and the journal of carrying that out.

    The fixtures stand for operators' files, and must never be regenerated.
    """

    def setUp(self):
        self.snapshot, self.saved, self.record = (
            load(str(FIXTURES / name))
            for name, load in LOADERS.items()
            if f'-v{self.VERSION}.' in name
        )

    def plan(self):
        audit = Audit(self.snapshot, self.saved.settings, self.saved.selection)
        return heal.plan(audit, 30, self.saved.changes)

    def assert_undoes(self, healed):
        record = self.record
        if not record.before:
            nodes = [node.uuid for node in healed.snapshot.nodes]
            record = undo.with_inferred_before(record, healed.snapshot, nodes)
        plan = undo.plan(healed.snapshot, record)
        self.assertEqual(self.CHANGES, len(plan.ready))
        return Cloud(simulate.snapshot(healed.snapshot, plan.ready))

    def healed(self):
        last = max(aggregate.id for aggregate in self.snapshot.aggregates)
        return Cloud(self.snapshot, aggregates_made=last).after(self.plan())

    def test_they_open_whole(self):
        self.assertEqual(self.CHANGES, len(self.saved.changes))
        self.assert_changes(
            ', '.join(map(say, self.saved.changes)), self.record.written
        )
        self.assertEqual(
            {self.snapshot.cloud}, {self.saved.cloud, self.record.cloud}
        )
        self.assertEqual(self.saved.settings.rules, self.record.settings.rules)
        self.assertTrue(self.record.settings.rules.shared_owners)
        self.assertEqual(('no-provider',), self.saved.selection.ignore_codes)

    def test_the_plan_still_applies(self):
        self.assert_plan(self.plan(), ', '.join(map(say, self.saved.changes)))

    def test_the_journal_still_undoes_it(self):
        undone = self.assert_undoes(self.healed())
        self.assertEqual(by_name(self.snapshot), by_name(undone.snapshot))

    def test_also_after_the_pool_is_renamed(self):
        undone = self.assert_undoes(self.healed().rename('pool', 'all'))
        self.assertEqual(
            by_name(self.snapshot),
            by_name(undone.rename('all', 'pool').snapshot),
        )

    def test_the_markers_are_still_ours(self):
        known = CloudIndex(self.snapshot)
        self.assertEqual(
            {'POOL', 'PROJECT', 'ADOPTED', 'OPERATORS'},
            {known.role(a).name for a in self.snapshot.aggregates},
        )


class TestVersion1(EveryVersion, TestCase):
    VERSION, CHANGES = 1, 18


class TestVersion2(EveryVersion, TestCase):
    VERSION, CHANGES = 2, 20

    def test_they_hold_the_scheduler_the_user_and_the_names(self):
        self.assertEqual(['prefilter'], self.record.settings.scheduler.modes)
        self.assertEqual(USER, self.saved.user)
        self.assertEqual(self.saved.before, self.record.before)
        self.assertIn('cray', [p.name for p in self.saved.before.projects])

    def test_the_snapshot_holds_shared_disk_and_other_providers(self):
        providers = CloudIndex(self.snapshot).providers
        self.assertEqual({'nfs'}, providers['vm'].disk_from)
        self.assertEqual('other', providers['net'].kind)


class TestSaving(FileTest):
    def test_format_3_holds_the_record_and_when_a_server_landed(self):
        cloud = snapshots.load(str(FIXTURES / 'snapshot-v3.json'))
        seen, *times = record.read(cloud.aggregates)
        self.assertEqual(('prefilter-required',), seen.strongest)
        self.assertEqual([7, 8, 9, 10, 11], [each.hour for each in times])
        self.assertEqual(50, cloud.nodes[0].instance.since.minute)
        self.assertEqual(
            {'probe': ('true',), 'check-interval': ('900',)},
            stored.values(cloud.aggregates),
        )

    def test_a_snapshot_reads_back(self):
        path = str(self.folder / 'snapshot')
        snapshots.save(path, HEALED.snapshot)
        self.assertEqual(HEALED.snapshot, snapshots.load(path))

    def test_a_tilde_is_home_both_to_save_and_to_load(self):
        self.enterContext(mock.patch.dict(os.environ, HOME=str(self.folder)))
        snapshots.save('~/snapshot', HEALED.snapshot)
        self.assertEqual(['snapshot'], os.listdir(self.folder))
        self.assertEqual(HEALED.snapshot, snapshots.load('~/snapshot'))
        path = '~no-such-user/snapshot'
        self.assert_refused('No such file', snapshots.load, path)
        self.assert_refused('No such', snapshots.save, path, HEALED.snapshot)

    def test_a_plan_reads_back(self):
        cloud, path = (
            FRESH.given(nodes='n1', confine='c'),
            str(self.folder / 'plan'),
        )
        audit, plan = cloud.audit(), cloud.plan()
        plans.save(path, audit, plan, USER)
        saved = plans.load(path)
        self.assertEqual(
            (audit.settings, audit.selection, plan.changes),
            (saved.settings, saved.selection, saved.changes),
        )

    def test_a_hold_is_saved_in_words(self):
        cloud = HEALED.without('c').given(append_only=True)
        path = self.folder / 'plan'
        plans.save(str(path), cloud.audit(), cloud.plan(), USER)
        [stored] = json.loads(path.read_text())['changes']
        [loaded] = plans.load(str(path)).changes
        self.assertEqual('--mode append takes nothing away', stored['held'])
        self.assertEqual(stored['held'], loaded.held.words(cloud.index()))


class TestBadFiles(FileTest):
    def each(self):
        for name, load in LOADERS.items():
            yield (FIXTURES / name).read_text(), load

    def test_cut_anywhere(self):
        for text, load in self.each():
            for end in range(1, len(text.rstrip()), 37):
                self.assert_refused('cut short', load, self.write(text[:end]))

    def test_a_journal_cut_between_lines(self):
        for name in 'journal-v1.jsonl', 'journal-v2.jsonl':
            lines = (FIXTURES / name).read_text().splitlines(keepends=True)
            self.assert_refused(
                'cut short', journal.load, self.write(''.join(lines[:3]))
            )

    def test_foreign(self):
        for _, load in self.each():
            for content, cause in (
                ('', 'empty'),
                ('{"a": 1}', 'did not write it'),
                ('[]', 'did not write it'),
                ('clouds:\n', 'not JSON'),
                (b'\xff\xfe{\0', 'not UTF-8'),
            ):
                self.assert_refused(cause, load, self.write(content))
            self.assert_refused(
                'No such file', load, str(self.folder / 'none')
            )
            self.assert_refused('directory', load, str(self.folder))

    def test_another_of_our_kinds(self):
        for name in LOADERS:
            for load in LOADERS.values():
                if load is not LOADERS[name]:
                    kind = name.partition('-')[0]
                    self.assert_refused(
                        f"format is 'osc-tenancy {kind}'",
                        load,
                        str(FIXTURES / name),
                    )

    def test_newer(self):
        for text, load in self.each():
            newer = re.sub(r'"version": ?\d', '"version": 99', text)
            self.assert_refused('upgrade osc-tenancy', load, self.write(newer))

    def test_oversized(self):
        path = self.write('')
        os.truncate(path, (documents.LARGEST_MIB << 20) + 1)
        for _, load in self.each():
            self.assert_refused('over 512 MiB', load, path)

    def test_a_missing_or_misspelt_field_is_not_taken_for_a_default(self):
        document = json.loads((FIXTURES / 'snapshot-v1.json').read_text())
        document['snapshot']['nodes'][0]['ownr'] = 'x'
        self.assert_refused(
            'ownr', snapshots.load, self.write(json.dumps(document))
        )
        del document['snapshot']['nodes']
        self.assert_refused(
            'nodes', snapshots.load, self.write(json.dumps(document))
        )

    def test_a_bad_value_is_named_with_its_file_and_field(self):
        holder = r'"kind": ?"member"', '"kind":"holder"', 'owner or lessee'
        for name, pattern, bad, cause in (
            ('snapshot-v2.json', '_at": "2', '_at": "x', 'taken_at.*ISO 8601'),
            ('snapshot-v2.json', r'_at": "\d+', '_at": "9999', 'year 9999'),
            ('plan-v1.json', 'made_at": "2', 'made_at": "', 'made_at.*ISO'),
            ('plan-v1.json', *holder),
            ('plan-v2.json', *holder),
            ('journal-v2.jsonl', *holder),
        ):
            with self.subTest(name, cause=cause):
                text = re.sub(pattern, bad, (FIXTURES / name).read_text())
                path = self.write(text)
                self.assert_refused(f'{path}.*{cause}', LOADERS[name], path)

    def test_saving_spares_devices_and_our_other_files(self):
        snapshot = snapshots.load(str(FIXTURES / 'snapshot-v1.json'))
        os.mkfifo(pipe := self.folder / 'pipe')
        self.assert_refused(
            'not a regular file', snapshots.save, str(pipe), snapshot
        )
        path = self.write((FIXTURES / 'journal-v1.jsonl').read_text())
        self.assert_refused(
            'holds an osc-tenancy journal', snapshots.save, path, snapshot
        )
        self.assertEqual(18, len(journal.load(path).written))

    def test_saved_on_windows(self):
        for text, load in self.each():
            windows = '\ufeff' + text.replace('\n', '\r\n')
            self.assertEqual(load(self.write(text)), load(self.write(windows)))


class TestJournal(FileTest):
    CLOUD = HEALED.node('n4', owner='c')

    def setUp(self):
        super().setUp()
        self.path = str(self.folder / 'journal')
        self.changes = self.CLOUD.plan().changes
        self.journal = self.open()

    def open(self):
        return journal.Journal(
            journal.Place(self.path),
            self.CLOUD.snapshot,
            self.CLOUD.settings,
            USER,
            'req',
            journal.Intent(),
        )

    def tearDown(self):
        self.journal.close(took_effect=True, succeeded=True)

    def test_each_line_is_on_disk_at_once(self):
        self.journal.writing(self.changes)
        record = journal.load(self.path)
        self.assertEqual(self.changes, record.written)
        self.assertEqual(self.CLOUD.snapshot, record.before)
        self.assertEqual(0o600, os.stat(self.path).st_mode & 0o777)

    def test_a_refusal_cancels_only_its_own_write(self):
        first, *rest = self.changes
        self.journal.writing(self.changes)
        self.journal.refused([first])
        self.assertEqual(rest, journal.load(self.path).written)

    def test_a_created_aggregate_gets_its_uuid(self):
        [create] = [c for c in self.changes if say(c) == 'create @c']
        self.journal.writing([create])
        self.journal.created(create.target, 'from-nova')
        [written] = journal.load(self.path).written
        self.assertEqual(
            ('create @c', 'from-nova'), (say(written), written.aggregate)
        )

    def test_it_is_never_overwritten(self):
        self.assert_refused('File exists', self.open)


# Each row gives runs, and the positions of those that keep a journal. A run
# succeeds, fails with no effect, fails in part, or fails on another cloud. Two
# failures are kept. A number is the journal of a run that many days ago.
PRUNING = {
    'however many there are': ('ok ok ok ok', [0, 1, 2, 3]),
    'for 400 days': ('401 399 ok', [1, 2]),
    'only a run that succeeds prunes by age': ('401 part failed', [0, 1, 2]),
    'failed runs prune only each other': (
        'ok ok failed failed failed',
        [0, 1, 3, 4],
    ),
    'and only on their own cloud': ('failed other other other', [0, 2, 3]),
}


class TestFolder(FileTest):
    def run_in(self, folder, run='ok'):
        cloud = EMPTY.having(cloud='other') if run == 'other' else EMPTY
        opened = journal.Journal(
            journal.Place(folder=folder and str(folder)),
            *(cloud.snapshot, cloud.settings, USER, 'req', journal.Intent()),
        )
        opened.close(run in ('ok', 'part'), succeeded=run == 'ok')
        return opened.path

    @table(PRUNING)
    def check(self, runs, kept):
        self.enterContext(
            mock.patch.dict(os.environ, XDG_STATE_HOME=str(self.folder))
        )
        self.enterContext(
            mock.patch.object(journal_folder, 'KEPT_FAILURES', 2)
        )
        folder, paths = journal_folder.require(None), []
        (not_ours := folder / '0-keepZ.jsonl').touch()
        now = datetime.datetime.now(datetime.UTC)
        for run in runs.split():
            if run.isdigit():
                then = now - datetime.timedelta(int(run))
                paths.append(folder / f'{then:%Y%m%dT%H%M%S}.000000Z.jsonl')
                shutil.copy(FIXTURES / 'journal-v2.jsonl', paths[-1])
            else:
                paths.append(self.run_in(None, run))
        self.assertEqual(
            [not_ours, *(paths[n] for n in kept)], sorted(folder.iterdir())
        )

    def test_only_a_setgid_directory_shares_them_whatever_the_umask(self):
        self.addCleanup(os.umask, os.umask(0o077))
        for of_folder, of_journal in (0o775, 0o600), (0o2770, 0o640):
            self.folder.chmod(of_folder)
            mode = self.run_in(self.folder).stat().st_mode
            self.assertEqual(of_journal, mode & 0o7777)
