"""Our readers of nova.conf and provider.yaml, held to Nova's own.

Each case is listed as valid or invalid, so that two readers which fail for
some unrelated reason cannot pass by agreeing.
"""

import json
import pathlib
import subprocess
import tempfile
import unittest

import msgspec
import yaml

from osc_tenancy import errors
from osc_tenancy.core.state.settings import Scheduler
from osc_tenancy.files import nova_conf, provider_config
from tools.sandbox import releases

CHECKOUT = pathlib.Path(__file__).parents[3]
SITE_FILTERS = """
from nova.scheduler import filters

class LeaseFilter(filters.BaseHostFilter): pass
class NodeOwnerFilter(filters.BaseHostFilter): pass
class AggregateMultiTenancyIsolation(filters.BaseHostFilter): pass

def every_filter():
    return [LeaseFilter]
"""
ALL = 'nova.scheduler.filters.all_filters'
OURS = 'osc_tenancy.scheduler.NodeOwnerFilter'
HOST = 'AggregateMultiTenancyIsolation'
LIMIT = 'limit_tenants_to_placement_aggregate'
REQUIRED = 'placement_aggregate_required_for_tenants'
ON = f'[scheduler]\n{LIMIT} = true\n'
COMMON = """\
[DEFAULT]
state_path = /var/lib/nova
transport_url = rabbit://nova:pa$$w0rd@mq1:5672,nova:pa$$w0rd@mq2:5672//
[oslo_concurrency]
lock_path = $state_path/locks
[ironic]
password = "a;b#c$d"
cafile =
"""


def filters(enabled, *available):
    lines = [f'available_filters = {path}\n' for path in available]
    return f'[filter_scheduler]\n{"".join(lines)}enabled_filters = {enabled}\n'


def limit(value):
    return f'[scheduler]\nmax_placement_results = {value}\n'


def zone(value):
    return f'[DEFAULT]\ndefault_schedule_zone = {value}\n'


OWNER = filters('NodeOwnerFilter,ComputeFilter', ALL, OURS)
# Each place that Nova may read sets a limit of its own, to show which won.
EVERYWHERE = {
    'nova.conf': limit(1) + zone('main'),
    'nova-scheduler.conf': limit(2) + filters(HOST),
    'nova.conf.d/a.conf': limit(3) + ON,
    'nova-scheduler.conf.d/a.conf': limit(4) + f'{REQUIRED} = true\n',
    'more.conf': limit(5),
    'more/a.conf': limit(6),
}
DROP_IN = {'nova.conf': limit(1), 'nova.conf.d/a.conf': limit(2) + ON}

# A case is the text of nova.conf, or several files. With the files may come
# the paths that Nova is started with, and ours if those differ.
VALID_CONF = {
    'kolla-ansible: one merged file, with a reservation filter': (
        COMMON
        + filters('ComputeFilter,LeaseFilter', ALL, 'site_filters.LeaseFilter')
        + f'\n{ON}max_attempts = 10\ndiscover_hosts_in_cells_interval = -1\n'
    ),
    'OpenStack-Ansible: comments, capitals and overrides': (
        f'# Managed by Ansible\n\n{COMMON}\n# Scheduling\n[scheduler]\n'
        f'workers = 4\n{LIMIT} = True\n{REQUIRED} = False\n'
        + filters(f'ComputeFilter,{HOST},AggregateNumInstancesFilter')
    ),
    'OpenStack-Helm: a named file, with drop-ins mounted beside it': (
        {
            'nova.conf': COMMON + OWNER + limit(20000),
            'nova.conf.d/site.conf': limit(5) + ON,
        },
        ['nova.conf'],
        ['nova.conf.d', 'nova.conf'],
    ),
    'Charms: a named file, old options, and flags put in DEFAULT': (
        {
            'nova.conf': f'{"#" * 79}\n# Juju writes this.\n[DEFAULT]\n'
            f'verbose=False\nglance.debug = True\n{REQUIRED} = True\n'
            f'default_schedule_zone = rack-1\n\n\n{ON}'
            + filters('ComputeFilter,SameHostFilter,DifferentHostFilter')
            + '[pci]\nalias = {"name": "a"}\nalias = {"name": "b"}\n'
        },
        ['nova.conf'],
    ),
    'Nova operator: a blank file, then generated and custom drop-ins': {
        'nova.conf': '# The settings are in nova.conf.d.\n',
        'nova.conf.d/01-nova.conf': f'{COMMON}{ON}{REQUIRED} = true\n',
        'nova.conf.d/02-nova-override.conf': (
            f'[scheduler]\n{REQUIRED} = false\n{OWNER}'
        ),
    },
    'started with no paths': EVERYWHERE,
    'started with a file': (
        DROP_IN,
        ['nova.conf'],
        ['nova.conf.d', 'nova.conf'],
    ),
    'started with two files': (EVERYWHERE, ['nova.conf', 'more.conf']),
    'started with a directory': (EVERYWHERE, ['nova.conf.d']),
    'started with both': (EVERYWHERE, ['nova.conf', 'more']),
    'started with both, the other way': (EVERYWHERE, ['more', 'nova.conf']),
    'the order of drop-ins, and those that are skipped': {
        'nova.conf': limit(1),
        'nova.conf.d/10.conf': limit(2) + zone('ten'),
        'nova.conf.d/9.conf': zone('nine'),
        'nova.conf.d/a.conf': limit(3),
        'nova.conf.d/Z.conf': limit(4),
        'nova.conf.d/.hidden.conf': ON,
        'nova.conf.d/z.conf.rpmsave': ON,
        'nova.conf.d/z/deeper.conf': ON,
        'nova.conf.d/zz.conf': '',
    },
    'config_dir in a file': {
        'nova.conf': '[DEFAULT]\nconfig_dir = ~/.nova/more\n',
        'more/a.conf': ON,
    },
    'available filters add up across files': {
        'nova.conf': filters('ComputeFilter', ALL),
        'nova.conf.d/a.conf': filters(f'NodeOwnerFilter,{HOST}', OURS),
    },
    'a bad value that a later file replaces': {
        'nova.conf': limit('many'),
        'nova.conf.d/a.conf': limit(7),
    },
    'names that Nova has dropped': (
        f'[DEFAULT]\nscheduler_default_filters = {HOST}\n'
        f'scheduler_available_filters = {OURS}\nmax_placement_results = 5\n'
        f'[scheduler]\nenabled_filters = {HOST}\n'
    ),
    'capitals in a section': ON.replace('scheduler', 'Scheduler'),
    'DEFAULT in lower case': zone('a').lower(),
    'spaces in a section': ON.replace('scheduler', ' scheduler '),
    'capitals in an option': ON.replace('limit', 'Limit'),
    'hyphens in an option': ON.replace('_', '-'),
    'a repeated option': f'{ON}{LIMIT} = false\n',
    'a repeated section': ON + zone('a') + limit(5),
    'a repeated list': filters(HOST) + filters('ComputeFilter'),
    'a colon': f'[scheduler]\n{LIMIT}: on\n',
    'isolation': '[scheduler]\nenable_isolated_aggregate_filtering=YES\n',
    'CRLF': (ON + OWNER).replace('\n', '\r\n'),
    'CR': ON.replace('\n', '\r'),
    'a form feed in a comment': f'# a\fb\n{ON}',
    'quotes': limit('"5"') + zone("'a b'") + filters(f'"{HOST}, JsonFilter"'),
    'a comment that is part of a string': zone('a # b'),
    'a list over several lines': filters(f'ComputeFilter,\n\t{HOST},'),
    'no filters': filters(''),
    'an empty limit': limit(''),
    'an empty zone': zone(''),
    '$ within a section': f'{ON}{REQUIRED} = ${LIMIT}\n',
    '$ across sections': limit(5)
    + zone('z${scheduler.max_placement_results}'),
    '$ of a default': zone('$default_availability_zone'),
    '$ of a setting': (
        zone('$default_availability_zone') + 'default_availability_zone = b\n'
    ),
    '$ escaped': zone(r'a$$b\$c'),
    'our rules': (
        f'{OWNER}[tenancy]\nlessee = "exclusive"\nshared_owners = b, a\n'
        'exempt_projects = c\nunowned_nodes = closed\n'
    ),
    'bad rules that nothing reads': '[tenancy]\nlessee = nobody\n',
    'our filter alone': filters('NodeOwnerFilter', OURS),
    'our filter by its module': filters(
        'NodeOwnerFilter', OURS.replace('.Node', '.owner_filter.Node')
    ),
    'our filter available but not enabled': filters(HOST, ALL, OURS),
    "a site's function": filters(
        'LeaseFilter,ComputeFilter', ALL, 'site_filters.every_filter'
    ),
    "a site's class in place of ours": filters(
        'NodeOwnerFilter', OURS, 'site_filters.NodeOwnerFilter'
    ),
    "a site's class in place of Nova's": filters(
        HOST, ALL, f'site_filters.{HOST}'
    ),
    "Nova's class in place of a site's": filters(
        HOST, f'site_filters.{HOST}', ALL
    ),
}
INVALID_CONF = {
    'our filter is not available': filters('NodeOwnerFilter'),
    "Nova's filters are not available": filters('ComputeFilter', OURS),
    'the default filters are not available': (
        f'[filter_scheduler]\navailable_filters = {OURS}\n'
    ),
    "a site's filter is not available": filters('LeaseFilter', OURS),
    'available filters with a comma': filters(HOST, f'{ALL},{OURS}'),
    'an empty available filter': filters(HOST, ALL, ''),
    'an available filter with no module': filters(HOST, ALL, HOST),
    'an enabled filter by its path': filters(OURS, ALL, OURS),
    'filters without commas': filters(f'ComputeFilter {HOST}'),
    'a gap among the filters': filters(f'ComputeFilter,,{HOST}'),
    'filters quoted one by one': filters(f'"ComputeFilter","{HOST}"'),
    'filters as a Python list': filters([HOST]),
    'a comment after the filters': filters(f'{HOST} # ours'),
    'a comment after a boolean': ON.replace('true', 'true # on'),
    'a comment after a section': ON.replace(']', '] # ours'),
    'an empty boolean': ON.replace('true', ''),
    'an indented option': f'{ON}  {REQUIRED} = true\n',
    'an indented first option': ON.replace('\nl', '\n l'),
    'a template statement': ON + '{% endif %}\n',
    'a template value': limit('{{ limit }}'),
    'a limit of 0': limit(0),
    'a limit with a comma': limit('20,000'),
    'no section': f'{LIMIT} = true\n',
    'Latin-1': f'# Zürich\n{ON}'.encode('latin-1'),
    '$ of nothing': zone('$nowhere'),
    '$ of itself': zone('$default_schedule_zone'),
    '$ of a section': zone('$scheduler'),
    'bad rules': f'{OWNER}[tenancy]\nlessee = nobody\n',
    'a bad drop-in': {'nova.conf': ON, 'nova.conf.d/a.conf': 'oops\n'},
    'a directory as a drop-in': {'nova.conf': ON, 'nova.conf.d/a.conf/b': ''},
}

UUID = '0b9d2a6e-57c1-4f0a-9d3e-6c1f7e5a2b48'


def document(*providers, version='1.0', **more):
    return yaml.safe_dump(
        {'meta': {'schema_version': version}, 'providers': providers, **more}
    )


def provider(*traits, **more):
    return {
        'identification': {'name': 'rack-1'},
        'traits': {'additional': traits},
        **more,
    }


def identified(**identification):
    return document(provider('CUSTOM_A', identification=identification))


def inventory(*entries):
    return document(provider(inventories={'additional': entries}))


def fans(**fields):
    return inventory({'CUSTOM_FAN': fields})


GOOD = document(provider('CUSTOM_A'))
VALID_PROVIDERS = {
    'by name': GOOD,
    'by UUID': identified(uuid=UUID),
    'by UUID in capitals': identified(uuid=UUID.upper()),
    'every node': identified(uuid='$COMPUTE_NODE'),
    'every node, as a name': identified(name='$COMPUTE_NODE'),
    'the longest name': identified(name='n' * 200),
    'several traits': document(provider('CUSTOM_A', 'CUSTOM_2', 'CUSTOM_A')),
    'the longest trait': document(provider('CUSTOM_'.ljust(255, 'A'))),
    'an inventory': fans(total=4),
    'a total with a point': fans(total=4.0),
    'a whole inventory': fans(
        total=4,
        reserved=0,
        min_unit=1,
        max_unit=2,
        step_size=1,
        allocation_ratio=1.5,
    ),
    'two inventories': inventory(
        {'CUSTOM_A': {'total': 1}}, {'CUSTOM_B': {'total': 1}}
    ),
    'an inventory of nothing': inventory({}),
    'unknown adjectives': document(
        provider(traits={'fewer': ['a']}, inventories={'fewer': ['b']})
    ),
    'unknown keys': document(provider('CUSTOM_A', note='a'), note='b'),
    'a later minor version': document(provider('CUSTOM_A'), version='1.12'),
    'no providers': "meta: {schema_version: '1.0'}",
    'a repeat that adds nothing': document(provider('CUSTOM_A'), provider()),
    'a repeated key': GOOD + document(provider('CUSTOM_B')),
    'a byte order mark': f'\ufeff{GOOD}',
    'CRLF': GOOD.replace('\n', '\r\n'),
    'several files': {
        'a.yaml': GOOD,
        'b.yaml': identified(uuid=UUID),
        'c.yml': GOOD,
        '.d.yaml': GOOD,
    },
    'no files': {'README': ''},
}
INVALID_PROVIDERS = {
    'empty': '',
    'not YAML': 'providers: [',
    'two documents': f'{GOOD}---\n{GOOD}',
    'an impossible date': f'{GOOD}written: 2026-13-01\n',
    'UTF-16': GOOD.encode('utf-16'),
    'a list': '[]',
    'no meta': '{}',
    'no version': 'meta: {}',
    **{
        f'version {version!r}': document(version=version)
        for version in ('1', '2.0', None)
    },
    'null providers': "meta: {schema_version: '1.0'}\nproviders:",
    'no identification': document({}),
    'null identification': document({'identification': None}),
    'empty identification': identified(),
    'unknown identification': identified(host='a'),
    'a name and more': identified(name='a', host='a'),
    'a name and a UUID': identified(name='a', uuid=UUID),
    'a name and a null UUID': identified(name='a', uuid=None),
    **{
        f'UUID {uuid!r}': identified(uuid=uuid)
        for uuid in ('rack-1', UUID.replace('-', ''), '$compute_node', None)
    },
    **{f'name {name!r}': identified(name=name) for name in (None, 7)},
    **{
        f'trait {trait!r}': document(provider('CUSTOM_A', trait))
        for trait in (
            'CUSTOM_OWNER_ab12',
            'CUSTOM_A-B',
            'CUSTOM_'.ljust(256, 'A'),
            'HW_CPU_X86_AVX',
            {'CUSTOM_B': 'required'},
            None,
        )
    },
    'null traits': document(provider(traits=None)),
    'traits as a list': document(provider(traits=['CUSTOM_A'])),
    'null additions': document(provider(traits={'additional': None})),
    'twice in a file': document(provider('CUSTOM_A'), provider('CUSTOM_B')),
    'in two files': {'a.yaml': GOOD, 'b.yaml': GOOD},
    'a directory as a file': {'a.yaml/b': ''},
}


def write(folder, files, usual_name):
    if not isinstance(files, dict):
        files = {usual_name: files}
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )


def read_conf(paths):
    return nova_conf.load(nova_conf.find(paths))


def read_providers(directory):
    found = provider_config.load(provider_config.find(directory))
    return {name: sorted(entry.traits) for name, entry in found.items()}


class TestNovaLoaders(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.root = root = pathlib.Path(
            cls.enterClassContext(tempfile.TemporaryDirectory())
        )
        (root / 'site_filters.py').write_text(SITE_FILTERS)
        starts, cls.paths, cls.directories = {}, {}, {}
        for n, (name, case) in enumerate((VALID_CONF | INVALID_CONF).items()):
            files, *given = case if isinstance(case, tuple) else (case, [])
            folder = root / f'conf-{n}' / '.nova'
            write(folder, files, 'nova.conf')
            # These hide any of the machine's own, in /etc/nova.
            (folder / 'nova-scheduler.conf').touch()
            for directory in 'nova.conf.d', 'nova-scheduler.conf.d':
                (folder / directory).mkdir(exist_ok=True)
            arguments = [
                f'--config-{"dir" if path.is_dir() else "file"}={path}'
                for path in map(folder.joinpath, given[0])
            ]
            starts[name] = str(folder.parent), arguments
            cls.paths[name] = [
                str(folder / path) for path in given[-1] or ['nova.conf']
            ]
        for n, (name, files) in enumerate(
            (VALID_PROVIDERS | INVALID_PROVIDERS).items()
        ):
            write(root / f'providers-{n}', files, 'provider.yaml')
            cls.directories[name] = str(root / f'providers-{n}')
        cls.nova = json.loads(
            subprocess.check_output(
                [
                    releases.INTERPRETERS['current']().path,
                    '-B',
                    '-Wignore',
                    pathlib.Path(__file__).with_name('nova_loaders.py'),
                ],
                input=json.dumps(
                    {'conf': starts, 'providers': cls.directories}
                ),
                env={'PYTHONPATH': f'{CHECKOUT}:{root}', 'PYTHONUTF8': '1'},
                text=True,
            )
        )

    def accepted(self, kind, name):
        answer = self.nova[kind][name]
        self.assertIn('value', answer)
        return answer['value']

    def assert_both_refuse(self, kind, name, read, given):
        self.assertIn('error', self.nova[kind][name])
        with self.assertRaises(errors.TenancyError) as caught:
            read(given)
        self.assertIn(str(self.root), str(caught.exception))

    def test_a_valid_nova_conf_means_the_same(self):
        for name in VALID_CONF:
            with self.subTest(name):
                self.assertEqual(
                    msgspec.convert(self.accepted('conf', name), Scheduler),
                    read_conf(self.paths[name]),
                )

    def test_an_invalid_nova_conf_is_refused(self):
        for name in INVALID_CONF:
            with self.subTest(name):
                self.assert_both_refuse(
                    'conf', name, read_conf, self.paths[name]
                )

    def test_each_of_novas_filters_is_known_by_name_and_by_path(self):
        paths = self.nova['filters']
        names = ','.join(path.rpartition('.')[2] for path in paths)
        for available in [ALL], paths:
            write(self.root, filters(names, *available), 'every.conf')
            self.assertEqual(
                Scheduler(host_filter=True),
                read_conf([str(self.root / 'every.conf')]),
            )

    def test_valid_providers_mean_the_same(self):
        for name in VALID_PROVIDERS:
            with self.subTest(name):
                self.assertEqual(
                    self.accepted('providers', name),
                    read_providers(self.directories[name]),
                )

    def test_invalid_providers_are_refused(self):
        for name in INVALID_PROVIDERS:
            with self.subTest(name):
                self.assert_both_refuse(
                    'providers', name, read_providers, self.directories[name]
                )
