"""nova.conf and provider.yaml, read as Nova reads them."""

import http.server
import os
import threading
from unittest import mock

from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Scheduler, StaticTraits
from osc_tenancy.files import nova_conf, provider_config
from osc_tenancy.tests.unit import test_files
from osc_tenancy.tests.unit.test_criteria import criteria

PREFILTER = '[scheduler]\nlimit_tenants_to_placement_aggregate = True\n'
PROVIDER = """
meta: {schema_version: '1.0'}
providers:
  - identification: {name: rack-1}
    traits: {additional: [CUSTOM_A]}
"""
HOST = 'AggregateMultiTenancyIsolation'
FILTERS = (
    '[filter_scheduler]\n'
    'available_filters = nova.scheduler.filters.all_filters\n'
    'available_filters = osc_tenancy.scheduler.NodeOwnerFilter\n'
)


def read_conf(paths):
    return nova_conf.load(nova_conf.find(paths))


def read_providers(directory):
    return provider_config.load(provider_config.find(directory))


class TestNovaConf(test_files.FileTest):
    def test_every_setting(self):
        path = self.write(
            f'[DEFAULT]\ntransport_url = rabbit://u:$pw@mq\n{PREFILTER}'
            'placement_aggregate_required_for_tenants: yes\n'
            'enable_isolated_aggregate_filtering = "1"\nmax_placement_results '
            '= 5\n'
            f'{FILTERS}enabled_filters = NodeOwnerFilter,\n  '
            'AggregateMultiTenancyIsolation\n'
            '[tenancy]\nlessee = ignore\nshared_owners = a, '
            'b\nexempt_projects = c\nunowned_nodes = closed\n'
        )
        rules = Rules('ignore', frozenset('ab'), frozenset('c'), False)
        self.assertEqual(
            Scheduler(True, True, True, rules, True, 5),
            read_conf([path]),
        )

    def test_later_files_win(self):
        main = self.write(PREFILTER, 'nova.conf')
        self.write(PREFILTER, 'd/10.conf')
        self.write(PREFILTER.replace('True', 'false'), 'd/20.conf')
        self.write(PREFILTER, 'd/30.conf.bak')
        folder = str(self.folder / 'd')
        self.assertEqual([], read_conf([main, folder]).modes)
        self.assertEqual(['prefilter'], read_conf([folder, main]).modes)

    def test_novas_directory_stands_for_what_nova_reads_from_it(self):
        self.write('[DEFAULT]\nfilters_path = /x', 'rootwrap.conf')
        drop_in = self.write(PREFILTER, 'nova.conf.d/nova.conf')

        def found(path):
            return list(map(str, nova_conf.find([str(path)])))

        self.assertEqual([drop_in], found(self.folder))
        main = self.write('[scheduler]\nworkers = 2', 'nova.conf')
        self.assertEqual([main, drop_in], found(self.folder))
        other = self.write(PREFILTER, 'nova.conf.d/other.conf')
        self.assertEqual(
            [main, drop_in, other], found(self.folder / 'nova.conf.d')
        )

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

        self.assertEqual([], read_conf([path]).modes)
        self.assertEqual([], fetched)

    def test_a_parse_error_gives_the_line_but_not_its_text(self):
        message = self.assert_refused(
            'line 2',
            read_conf,
            [self.write('[ironic]\npassword hunter2\n')],
        )
        self.assertNotIn('hunter2', message)

    def test_what_would_pass_for_nothing_turned_on_is_refused(self):
        self.assert_refused('no settings', read_conf, [str(self.folder)])
        self.assert_refused('no settings', read_conf, [self.write('')])
        self.assert_refused(
            'No such file', read_conf, [str(self.folder / 'none')]
        )
        self.assert_refused('no settings', read_conf, [self.write('# Blank')])

    def test_each_mistake_is_named_with_its_file_and_without_its_text(self):
        for text, cause in (
            ('[scheduler]\n{% if hunter2 %}', "line 2: No ':' or '=' found"),
            ('[scheduler]\n hunter2 = 1', 'line 2: Unexpected continuation'),
            ('[scheduler] # hunter2', 'line 1: Invalid section'),
            ('password = hunter2', 'Section must be started before'),
            (PREFILTER.encode('utf-16'), 'not UTF-8'),
            (PREFILTER.replace('True', 'True # hunter2'), 'true or false'),
            (f'{PREFILTER} password = hunter2', 'no indented line'),
            (PREFILTER.replace('True', '$hunter2'), 'unknown here'),
            ('[scheduler]\nmax_placement_results = 0', 'at least 1'),
            ('[DEFAULT]\ndefault_schedule_zone = a\n hunter2', 'indented'),
            (f'{FILTERS} password = hunter2', 'one dotted path'),
            (f'{FILTERS}enabled_filters = A\n pw = hunter2', 'class names'),
            (f'{FILTERS}[tenancy]\nlessee = hunter2', 'one of both, '),
            (f'{FILTERS}[tenancy]\ncache_seconds =', 'cache_seconds is empty'),
            (
                '[filter_scheduler]\nenabled_filters = NodeOwnerFilter',
                'line for .* osc_tenancy.scheduler.NodeOwnerFilter',
            ),
        ):
            with self.subTest(cause):
                paths = [
                    self.write(text, 'bad.conf'),
                    self.write('[scheduler]\nworkers = 2', 'good.conf'),
                ]
                message = self.assert_refused(
                    rf'bad.conf: .*{cause}.*\.$', read_conf, paths
                )
                self.assertNotRegex(message, 'hunter2|good.conf')

    def test_a_file_saved_on_windows(self):
        windows = '\ufeff' + PREFILTER.replace('\n', '\r\n')
        self.assertEqual(['prefilter'], read_conf([self.write(windows)]).modes)

    def test_files_larger_than_a_pipes_buffer(self):
        large = self.write('# A comment.\n' * 50_000 + PREFILTER, 'large')
        self.assertEqual(['prefilter'], read_conf([large, large]).modes)
        paths = [self.write('oops', 'bad'), large]
        self.assert_refused('bad: line 1', read_conf, paths)

    def test_a_filter_that_is_not_available_is_not_quoted(self):
        path = self.write(
            '[filter_scheduler]\navailable_filters = site.Filter\n'
            'enabled_filters = Filter,\n hunter2'
        )
        message = self.assert_refused('not available', read_conf, [path])
        self.assertNotIn('hunter2', message)

    def test_a_filter_whose_code_is_unknown_is_the_sites(self):
        for lines, expected in (
            ('enabled_filters = ComputeFilter,BlazarFilter', 'BlazarFilter'),
            (
                f'available_filters = nova.scheduler.filters.{HOST}\n'
                f'enabled_filters = {HOST}',
                HOST,
            ),
            (
                'available_filters = site.filters.every_filter\n'
                'enabled_filters = NodeOwnerFilter',
                'NodeOwnerFilter',
            ),
        ):
            found = read_conf([self.write(f'[filter_scheduler]\n{lines}')])
            self.assertEqual(Scheduler(site_filters=(expected,)), found)

    def pipe(self, text):
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        with open(writing, 'w') as file:
            file.write(text)
        return f'/dev/fd/{reading}'

    def test_a_pipe_is_read(self):
        found = read_conf([self.pipe(PREFILTER)])
        self.assertEqual(['prefilter'], found.modes)

    def test_a_pipe_from_a_command_that_failed_is_refused(self):
        paths = [self.write(PREFILTER), self.pipe('')]
        self.assert_refused(f'{paths[1]}: the pipe is empty', read_conf, paths)


class TestEitherKindOfFile(test_files.FileTest):
    def assert_both_refuse(self, cause):
        folder = str(self.folder)
        self.assert_refused(f'a.conf: it {cause}', read_conf, [folder])
        self.assert_refused(f'a.yaml: it {cause}', read_providers, folder)

    def test_a_huge_file(self):
        for name in 'a.conf', 'a.yaml':
            os.truncate(self.write('', name), 16 * 1024 * 1024 + 1)
        self.assert_both_refuse('is over 16 MiB')

    def test_a_pipe_in_a_directory(self):
        for name in 'a.conf', 'a.yaml':
            os.mkfifo(self.folder / name)
        self.assert_both_refuse('is a pipe')

    def test_the_files_that_were_read_are_listed_in_order(self):
        files = [
            self.write(PREFILTER, 'nova.conf'),
            self.write(PREFILTER, 'nova.conf.d/site.conf'),
            self.write(PROVIDER, 'providers/a.yaml'),
        ]
        settings = {
            'nova_conf': files[0],
            'provider_config': str(self.folder / 'providers'),
        }
        self.assertEqual(files, criteria('', settings).files_read)


class TestProviderConfig(test_files.FileTest):
    def load(self):
        return read_providers(str(self.folder))

    def test_only_visible_yaml_files_count(self):
        path = self.write(PROVIDER, 'a.yaml')
        self.write(PROVIDER, 'b.yml')
        self.write(PROVIDER, '.c.yaml')
        self.assertEqual(
            {'rack-1': StaticTraits(path, frozenset(['CUSTOM_A']))},
            self.load(),
        )

    def test_what_does_not_bear_on_traits_is_not_checked(self):
        text = PROVIDER.replace("'", '') + '    inventories: {additional: [a]}'
        path = self.write(text, 'a.yaml')
        self.assertEqual(
            {'rack-1': StaticTraits(path, frozenset(['CUSTOM_A']))},
            self.load(),
        )

    def test_what_nova_would_refuse(self):
        self.write(PROVIDER, 'a.yaml')
        for text, cause in (
            (PROVIDER, 'also in'),
            (PROVIDER.replace('1.0', '2.0'), 'a later 1.x'),
            (PROVIDER.replace('_A', '_a'), "trait 'CUSTOM_a' must"),
            (PROVIDER.replace('[CUSTOM_A]', 'CUSTOM_A'), 'Expected `array`'),
            ('providers: [', 'line 1'),
            ('', 'Expected `object`'),
        ):
            self.write(text, 'b.yaml')
            self.assert_refused(f'b.yaml.*{cause}', self.load)
