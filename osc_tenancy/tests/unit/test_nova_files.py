"""nova.conf and provider.yaml, read as Nova reads them."""

import http.server
import os
import threading
from unittest import mock

from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Scheduler, StaticTraits
from osc_tenancy.files import nova_conf, provider_config
from osc_tenancy.tests.unit import test_files

PREFILTER = '[scheduler]\nlimit_tenants_to_placement_aggregate = True\n'
PROVIDER = """
meta: {schema_version: 1.0}
providers:
  - identification: {name: rack-1}
    traits: {additional: [CUSTOM_A]}
"""


class TestNovaConf(test_files.FileTest):
    def test_every_setting(self):
        path = self.write(
            f'[DEFAULT]\ntransport_url = rabbit://u:$pw@mq\n{PREFILTER}'
            'placement_aggregate_required_for_tenants: yes\n'
            'enable_isolated_aggregate_filtering = "1"\nmax_placement_results '
            '= 5\n'
            '[filter_scheduler]\nenabled_filters = NodeOwnerFilter,\n  '
            'AggregateMultiTenancyIsolation\n'
            '[tenancy]\nlessee = ignore\nshared_owners = a, '
            'b\nexempt_projects = c\nunowned_nodes = closed\n'
        )
        rules = Rules('ignore', frozenset('ab'), frozenset('c'), False)
        self.assertEqual(
            Scheduler(True, True, True, rules, True, 5),
            nova_conf.load([path]),
        )

    def test_later_files_win(self):
        main = self.write(PREFILTER, 'nova.conf')
        self.write(PREFILTER, 'd/10.conf')
        self.write(PREFILTER.replace('True', 'false'), 'd/20.conf')
        self.write(PREFILTER, 'd/30.conf.bak')
        folder = str(self.folder / 'd')
        self.assertEqual([], nova_conf.load([main, folder]).modes)
        self.assertEqual(['prefilter'], nova_conf.load([folder, main]).modes)

    def test_a_config_source_is_not_fetched(self):
        fetched = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                fetched.append(self.path)
                self.send_response_only(200)
                self.end_headers()
                self.wfile.write(PREFILTER.encode())

        server = self.enterContext(
            http.server.HTTPServer(('127.0.0.1', 0), Handler)
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        self.enterContext(mock.patch.dict(os.environ, no_proxy='127.0.0.1'))
        path = self.write(
            '[DEFAULT]\nconfig_source = remote\n'
            '[remote]\ndriver = remote_file\n'
            f'uri = http://127.0.0.1:{server.server_port}/more.conf\n'
        )

        self.assertEqual([], nova_conf.load([path]).modes)
        self.assertEqual([], fetched)

    def test_a_parse_error_gives_the_line_but_not_its_text(self):
        message = self.assert_refused(
            'line 2',
            nova_conf.load,
            [self.write('[ironic]\npassword hunter2\n')],
        )
        self.assertNotIn('hunter2', message)

    def test_what_would_pass_for_nothing_turned_on_is_refused(self):
        self.assert_refused('no settings', nova_conf.load, [str(self.folder)])
        self.assert_refused('no settings', nova_conf.load, [self.write('')])
        self.assert_refused(
            'not a readable', nova_conf.load, [str(self.folder / 'none')]
        )
        self.assert_refused(
            'Unexpected boolean',
            nova_conf.load,
            [self.write(PREFILTER.replace('True', 'True # on'))],
        )


class TestEitherKindOfFile(test_files.FileTest):
    def assert_both_refuse(self, cause):
        folder = str(self.folder)
        self.assert_refused(f'a.conf {cause}', nova_conf.load, [folder])
        self.assert_refused(f'a.yaml {cause}', provider_config.load, folder)

    def test_a_huge_file(self):
        for name in 'a.conf', 'a.yaml':
            os.truncate(self.write('', name), 16 * 1024 * 1024 + 1)
        self.assert_both_refuse('is over 16 MiB')

    def test_a_pipe(self):
        for name in 'a.conf', 'a.yaml':
            os.mkfifo(self.folder / name)
        self.assert_both_refuse('is not a readable file')


class TestProviderConfig(test_files.FileTest):
    def load(self):
        return provider_config.load(str(self.folder))

    def test_only_visible_yaml_files_count(self):
        path = self.write(PROVIDER, 'a.yaml')
        self.write(PROVIDER, 'b.yml')
        self.write(PROVIDER, '.c.yaml')
        self.assertEqual(
            {'rack-1': StaticTraits(path, frozenset(['CUSTOM_A']))},
            self.load(),
        )

    def test_what_nova_would_refuse(self):
        self.write(PROVIDER, 'a.yaml')
        for text, cause in (
            (PROVIDER, 'also in'),
            (PROVIDER.replace('1.0', '2.0'), 'version 2.0'),
            (PROVIDER.replace('[CUSTOM_A]', 'CUSTOM_A'), 'Expected `array`'),
            ('providers: [', 'line 1'),
            ('', 'Expected `object`'),
        ):
            self.write(text, 'b.yaml')
            self.assert_refused(f'b.yaml.*{cause}', self.load)
