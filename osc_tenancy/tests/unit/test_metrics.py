"""The metrics file, as the node exporter reads it."""

import os
import pathlib
import tempfile
from unittest import mock

from prometheus_client.parser import text_string_to_metric_families

from osc_tenancy.core import prognosis
from osc_tenancy.core.findings.catalogue import Code, Severity
from osc_tenancy.core.plan import outcomes
from osc_tenancy.files import metrics
from osc_tenancy.files.metrics import Figures, Source
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    HEALED,
    NOW,
    TestCase,
    table,
)

AUDIT, HEAL = Source('audit', 'prod', 'east'), Source('heal', 'prod', 'east')
WEST, LAB = HEAL._replace(region='west'), HEAL._replace(cloud='lab')
CLEAN, FAILED = (
    Figures(True, 1.5, [], None, None),
    Figures(False, 1.5, None, None, None),
)

# An audit is followed, some minutes later, by another run.
WHOSE_SERIES_ARE_LEFT = {
    'the same job replaces its own': (5, AUDIT, CLEAN, [AUDIT]),
    'heal keeps those of audit': (20, HEAL, CLEAN, [AUDIT, HEAL]),
    'until they are superseded': (21, HEAL, CLEAN, [HEAL]),
    'but not by a failed run': (21, HEAL, FAILED, [AUDIT, HEAL]),
    'nor by another region': (21, WEST, CLEAN, [AUDIT, WEST]),
    'nor by another cloud': (21, LAB, CLEAN, [AUDIT, LAB]),
}

REPLACED = {
    'a file with no regions': (
        'osc_tenancy_run_completed{command="heal",cloud="prod"} 0\n',
    ),
    'a damaged file': ('osc_tenancy_run_completed{command="he',),
}


REQUIRED = HEALED.under('prefilter-required')
ROUTINE = {
    'a new project': (HEALED.project('d'),),
    'where an aggregate is required': (REQUIRED.project('d'),),
    'a new node': (REQUIRED.node('n4', owner='c'),),
    'a new VM host': (REQUIRED.vm_host('vm2'),),
    'a new lease': (REQUIRED.node('n1', lessee='c'),),
    'a lease under the host filter': (CLOSED_HOST.node('n1', lessee='c'),),
}


class TestRoutineWork(TestCase):
    """tests/alerts.yaml has what the shipped rules make of these series."""

    @table(ROUTINE)
    def repairs_no_leak_that_alerts(self, cloud):
        healed = cloud.healed().audit()
        repaired = prognosis.ended(cloud.audit(), healed)
        self.assertEqual([], healed.findings)
        self.assertNotEqual([], repaired)
        self.assertLessEqual(
            {f.code for f in repaired if f.severity is Severity.LEAK},
            {Code.UNCONFINED_PROJECTS},
        )


class TestMetrics(TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.path = pathlib.Path(folder, 'tenancy.prom')

    def write(self, source, figures, minute=0):
        with mock.patch.object(
            metrics.time, 'time', lambda: 1e9 + minute * 60
        ):
            metrics.write(str(self.path), source, figures)

    def samples(self, name):
        return [
            sample
            for family in text_string_to_metric_families(self.path.read_text())
            for sample in family.samples
            if sample.name == f'osc_tenancy_{name}'
        ]

    def sources(self):
        return [
            Source(**each.labels) for each in self.samples('run_completed')
        ]

    def above_zero(self, name, label):
        return {
            s.labels[label]: s.value for s in self.samples(name) if s.value
        }

    @table(WHOSE_SERIES_ARE_LEFT)
    def left(self, minute, source, figures, expected):
        self.write(AUDIT, CLEAN)
        self.write(source, figures, minute)
        self.assertEqual(expected, self.sources())

    @table(REPLACED)
    def replaced(self, text):
        self.path.write_text(text)
        self.write(AUDIT, CLEAN)
        self.assertEqual([AUDIT], self.sources())

    def test_every_code_and_result_is_counted(self):
        leaky, locked = HEALED.join('pool', 'n1 n2'), HEALED.leave('@a', 'n1')
        planned = outcomes.preview(leaky.plan().changes)
        self.write(
            HEAL,
            Figures(True, 1, locked.findings(), leaky.findings(), planned),
        )
        self.assertEqual(len(Code), len(self.samples('findings')))
        self.assertEqual(
            {'lockout': 1}, self.above_zero('findings', 'severity')
        )
        self.assertEqual(
            {'node-in-pool': 2}, self.above_zero('repaired', 'code')
        )
        self.assertEqual({'planned': 2}, self.above_zero('changes', 'result'))

    def test_what_is_unknown_does_not_pass_for_zero(self):
        self.write(AUDIT, CLEAN)
        self.write(AUDIT, FAILED)
        self.assertEqual([], self.samples('findings'))
        self.assertEqual([0], [s.value for s in self.samples('run_completed')])

    def test_awkward_names_survive_the_next_run(self):
        awkward = Source('audit', 'a "b"\\n\n{c},d=é\\', '')
        self.write(awkward, CLEAN)
        self.write(HEAL, CLEAN)
        self.assertEqual([awkward, HEAL], self.sources())

    def test_others_can_read_it_whatever_the_umask(self):
        self.addCleanup(os.umask, os.umask(0o077))
        self.write(AUDIT, CLEAN)
        self.assertEqual(0o644, self.path.stat().st_mode & 0o777)

    def test_the_mode_and_the_last_check(self):
        cloud = HEALED.probed('prefilter', 0.5).noted(checked=10)
        self.write(HEAL, CLEAN._replace(monitored=cloud.audit().monitored()))
        found = {
            (sample.name, sample.labels.get('mode')): sample.value
            for family in text_string_to_metric_families(self.path.read_text())
            for sample in family.samples
        }
        for name, mode, value in (
            ('enforced', 'prefilter', 1),
            ('enforced', 'owner-filter', 0),
            ('checked_timestamp_seconds', None, NOW.timestamp() - 600),
            ('check_interval_seconds', None, 3600),
        ):
            self.assertEqual(value, found[f'osc_tenancy_{name}', mode])
