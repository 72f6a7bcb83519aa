"""Running unattended: the shipped jobs, metrics, and closed streams."""

import configparser
import functools
import os
import subprocess

from prometheus_client import parser

from osc_tenancy.tests import shell
from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER
from tools import sandbox

METRICS = '/var/lib/prometheus/node-exporter/tenancy.prom'


def samples(path, **labels):
    """Return the values with these labels, by name and code or result."""
    found = [
        (
            (
                s.name.removeprefix('osc_tenancy_'),
                s.labels.get('code')
                or s.labels.get('result')
                or s.labels.get('mode'),
            ),
            s.value,
        )
        for family in parser.text_string_to_metric_families(path.read_text())
        for s in family.samples
        if labels.items() <= s.labels.items()
    ]
    assert len(found) == len(dict(found)), 'a series is there twice'
    return dict(found)


class TestShippedJobs(base.FleetTest):
    def run_line(self, line, **variables):
        env = shell.environment(self.home, self.cloud_env) | {
            'HOME': str(self.home),
            'PATH': f'{os.path.dirname(shell.OPENSTACK)}:{os.defpath}',
            **variables,
        }
        line = line.replace(METRICS, 'm.prom').replace(
            '/opt/osc-tenancy/bin/', ''
        )
        return subprocess.run(
            ['sh', '-c', line],
            env=env,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def test_the_crontab_heals_beside_another_region_and_then_stays_silent(
        self,
    ):
        *_, line = (
            (base.CHECKOUT / 'etc/cron/crontab').read_text().splitlines()
        )
        command = line.split(maxsplit=5)[5]
        lock = command.partition(' openstack ')[0]
        beside = (
            f'OS_REGION_NAME=RegionTwo; {lock} '
            f"env OS_REGION_NAME=RegionOne sh -c '{command}'"
        )
        self.assertEqual(0, self.run_line(beside).returncode)
        self.assert_each_reaches_its_own()
        for again in command, 'openstack tenancy audit':
            ran = self.run_line(again)
            self.assertEqual(
                (0, '', ''), (ran.returncode, ran.stdout, ran.stderr)
            )

    def test_the_unit_needs_no_home(self):
        text = (base.CHECKOUT / 'etc/cron/osc-tenancy.service').read_text()
        unit = configparser.RawConfigParser(strict=False)
        unit.read_string(text)
        service = unit['Service']
        no_home = {'HOME': os.devnull, 'XDG_STATE_HOME': ''}
        self.edit_cloud(tenancy={'scheduler': 'prefilter', 'probe': False})
        self.heal()
        # With nothing to do, it must already say that it could not do it.
        ran = self.run_line(service['ExecStart'], **no_home)
        self.assertEqual(1, ran.returncode)
        self.assertIn('XDG_STATE_HOME', ran.stderr)

        self.holdings[self.box.create_project('dune')] = set()
        as_systemd_sets = dict(
            each.replace('%S', f'{self.home}/lib')
            .replace('%C', f'{self.home}/cache')
            .split('=')
            for each in service['Environment'].split()
        )
        ran = self.run_line(service['ExecStart'], **no_home | as_systemd_sets)
        self.assertEqual(0, ran.returncode, ran.stderr)
        self.assertIn(
            f'{self.home}/lib/{service["StateDirectory"]}/', ran.stderr
        )
        self.assert_each_reaches_its_own()

    def test_with_its_streams_closed(self):
        self.edit_cloud(tenancy={'scheduler': 'prefilter', 'probe': False})
        self.assertEqual(
            3, self.run_line('openstack tenancy audit >&-').returncode
        )
        ran = self.run_line('openstack tenancy heal <&- >&- 2>&-')
        self.assertEqual(0, ran.returncode)
        self.assert_each_reaches_its_own()


class TestMetrics(base.FleetTest):
    def setUp(self):
        super().setUp()
        self.path = self.home / 'm.prom'
        self.edit_cloud(
            tenancy={'scheduler': 'prefilter', 'metrics_file': 'm.prom'}
        )

    @base.quick
    def test_what_is_found_repaired_and_unknown(self):
        strict = functools.partial(os.umask, 0o027)
        self.start('tenancy', 'audit', before=strict).wait()
        self.assertEqual(0o644, self.path.stat().st_mode & 0o777)
        audited = samples(self.path, command='audit')
        self.assertEqual(
            [1, 3, 0],
            [
                audited['findings', c]
                for c in (
                    'unconfined-projects',
                    'trait-missing',
                    'foreign-grant',
                )
            ],
        )
        applied = len(self.heal().rows)
        healed = samples(self.path, command='heal')
        self.assertEqual(
            (applied, 0, 1, 1),
            (
                healed['changes', 'applied'],
                healed['findings', 'unconfined-projects'],
                healed['repaired', 'unconfined-projects'],
                healed['run_completed', None],
            ),
        )
        self.assertEqual(audited, samples(self.path, command='audit'))

        # There is no such region, so that run fails, under its own label.
        direct = self.cloud_env
        self.edit_cloud(region_name='Two')
        self.heal(expect=1)
        self.cloud_env = direct
        self.assertEqual(
            0, samples(self.path, region='Two')['run_completed', None]
        )
        with self.proxied(lambda request: sandbox.Fault.ERROR):
            self.audit('--metrics-file', 'm.prom', expect=1)
        failed = samples(self.path, command='audit')
        self.assertEqual(0, failed['run_completed', None])
        self.assertNotIn(('findings', 'foreign-grant'), failed)
        self.assertEqual(
            healed, samples(self.path, command='heal', region='RegionOne')
        )

    def test_no_partial_or_pretend_run_clears_an_alert(self):
        self.audit()
        alerting = self.path.read_text()
        self.tenancy('snapshot', 'save', 'cloud.json', expect=0)
        for words in (
            'audit --node spare',
            'audit --snapshot cloud.json',
            'audit --ignore-code unconfined-projects',
            'audit --scheduler owner-filter --metrics-file ./m.prom',
            'heal --dry-run',
        ):
            self.assertIn(self.tenancy(*words.split()).exit_code, (0, 3))
            self.assertEqual(alerting, self.path.read_text(), words)
        self.audit('--node', 'spare', '--metrics-file', 'own.prom', expect=0)
        self.assertEqual(
            1, samples(self.home / 'own.prom')['run_completed', None]
        )

    def test_fail_on(self):
        self.heal(*PREFILTER, '--traits', 'off')
        self.assertEqual(
            {'trait-missing'}, self.codes('--fail-on', 'lockout', expect=0)
        )
        self.heal('--dry-run', '--fail-on', 'leak')
        self.audit('--fail-on', 'drift')
