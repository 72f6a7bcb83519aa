"""Plans, snapshots and journals: each version opens, and bad ones say why."""

import json
import os
import pathlib
import tempfile
import unittest
from unittest import mock

from osc_tenancy import errors
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import changes, heal, undo
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.files import documents, journal

FIXTURES = pathlib.Path(__file__).with_name('fixtures')
LOADERS = {
    'snapshot-v1.json': documents.load_snapshot,
    'plan-v1.json': documents.load_plan,
    'journal-v1.jsonl': journal.load,
}


class FileTest(unittest.TestCase):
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


class TestVersion1(unittest.TestCase):
    """The fixtures are of one real cloud, and must never be regenerated."""

    def setUp(self):
        self.snapshot, self.saved, self.journal = (
            load(str(FIXTURES / name)) for name, load in LOADERS.items()
        )

    def test_the_plan_still_applies_to_the_snapshot(self):
        judged = Audit(
            self.snapshot, self.saved.settings, self.saved.selection
        )
        steps = heal.restrict(judged, self.saved.changes)
        self.assertEqual(len(self.saved.changes), len(changes.ready(steps)))

    def test_the_journal_still_reverses_the_plan(self):
        healed = changes.simulate(self.snapshot, self.saved.changes)
        reverse = undo.make(CloudIndex(healed), self.journal)
        self.assertEqual(
            self.snapshot.nodes, changes.simulate(healed, reverse).nodes
        )
        self.assertEqual(
            {(*c.fact, c.old) for c in self.saved.changes},
            {(*c.fact, c.new) for c in changes.ready(reverse)},
        )

    def test_the_markers_are_still_ours(self):
        known = CloudIndex(self.snapshot)
        self.assertEqual(
            {'POOL', 'PROJECT', 'ADOPTED', 'OPERATORS'},
            {known.role(a).name for a in self.snapshot.aggregates},
        )


class TestBadFiles(FileTest):
    def each(self):
        for name, load in LOADERS.items():
            yield (FIXTURES / name).read_text(), load

    def test_cut_anywhere(self):
        for text, load in self.each():
            for end in range(1, len(text.rstrip()), 37):
                self.assert_refused('cut short', load, self.write(text[:end]))

    def test_a_journal_cut_between_lines(self):
        lines = (
            (FIXTURES / 'journal-v1.jsonl')
            .read_text()
            .splitlines(keepends=True)
        )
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
            for other, load in LOADERS.items():
                if other != name:
                    kind = name.partition('-')[0]
                    self.assert_refused(
                        f"format is 'osc-tenancy {kind}'",
                        load,
                        str(FIXTURES / name),
                    )

    def test_newer(self):
        for text, load in self.each():
            newer = text.replace('"version": 1', '"version": 2').replace(
                '"version":1', '"version":2'
            )
            self.assert_refused('upgrade osc-tenancy', load, self.write(newer))

    def test_oversized(self):
        path = self.write('')
        os.truncate(path, documents.LARGEST_FILE + 1)
        for _, load in self.each():
            self.assert_refused('over 512 MiB', load, path)

    def test_a_missing_or_misspelt_field_is_not_taken_for_a_default(self):
        document = json.loads((FIXTURES / 'snapshot-v1.json').read_text())
        document['snapshot']['nodes'][0]['ownr'] = 'x'
        self.assert_refused(
            'ownr', documents.load_snapshot, self.write(json.dumps(document))
        )
        del document['snapshot']['nodes']
        self.assert_refused(
            'nodes', documents.load_snapshot, self.write(json.dumps(document))
        )

    def test_saving_spares_devices_and_our_other_files(self):
        snapshot = documents.load_snapshot(str(FIXTURES / 'snapshot-v1.json'))
        os.mkfifo(pipe := self.folder / 'pipe')
        self.assert_refused(
            'not a regular file', documents.save_snapshot, str(pipe), snapshot
        )
        path = self.write((FIXTURES / 'journal-v1.jsonl').read_text())
        self.assert_refused(
            'holds an osc-tenancy journal',
            documents.save_snapshot,
            path,
            snapshot,
        )
        self.assertEqual(18, len(journal.load(path).written))

    def test_saved_on_windows(self):
        for text, load in self.each():
            windows = '\ufeff' + text.replace('\n', '\r\n')
            self.assertEqual(load(self.write(text)), load(self.write(windows)))


class TestJournal(FileTest):
    CHANGE = Change(Stage.CREATE, Kind.AGGREGATE, 'a', new='present')

    def test_each_line_is_on_disk_at_once_and_a_refusal_cancels_it(self):
        path = str(self.folder / 'j')
        opened = journal.Journal(path, 'cloud', 'req', Rules())
        self.addCleanup(opened.close)
        opened.writing([self.CHANGE])
        self.assertEqual([self.CHANGE], journal.load(path).written)
        opened.refused([self.CHANGE])
        self.assertEqual([], journal.load(path).written)
        self.assertEqual(0o600, os.stat(path).st_mode & 0o777)

    def test_only_the_newest_are_kept_and_only_ours_are_pruned(self):
        self.enterContext(
            mock.patch.dict(os.environ, XDG_STATE_HOME=str(self.folder))
        )
        paths = []
        for _ in range(journal.KEPT_JOURNALS + 2):
            opened = journal.Journal(None, 'cloud', 'req', Rules())
            opened.close()
            paths.append(opened.path)
            (own := opened.path.with_name('0-keep.jsonl')).touch()
        self.assertEqual([own, *paths[2:]], sorted(own.parent.iterdir()))
