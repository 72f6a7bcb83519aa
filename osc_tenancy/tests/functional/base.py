"""A real cloud for each test, and the real scheduler as the judge."""

import atexit
import contextlib
import copy
import functools
import pathlib
import re
import tempfile
import unittest

import yaml

from osc_tenancy.cloud import lock
from osc_tenancy.tests import shell
from tools import sandbox

CHECKOUT = pathlib.Path(__file__).parents[3]
PREFILTER = '--scheduler', 'prefilter'
REQUIRED = '--scheduler', 'prefilter-required'
NO_TRAITS = '--traits', 'off'
FILTER_FIRST = {
    'filter_scheduler': {
        'enabled_filters': ['NodeOwnerFilter', 'ComputeFilter']
    }
}
POOL = 'tenancy-shared-pool'
SETTINGS = 'tenancy-settings'
LOCK = 'tenancy-lock'
_RECORDS = 'osc_tenancy', *(f'osc_tenancy:{k}' for k in ('version', 'writers'))
# By what built it: a saved cloud, and the attributes that name its parts.
_BUILT = {}


def quick(test):
    """Put a test in ``./run test``. The others are in ``./run slow``."""
    test.tag = '[quick]'
    return test


@functools.cache
def shared_sandbox():
    # Pages this short make every test's lists longer than one page.
    box = sandbox.Sandbox(page_size=3, thrifty=True).start()
    atexit.register(box.stop)
    return box


def owner_trait(project):
    return f'CUSTOM_OWNER_{project.upper()}'


def _without_a_lease(then):
    lock.LEASE = 0
    if then:
        then()


class Proxy(sandbox.Proxy):
    """Tells taking a turn, which every writer does, from the work itself."""

    def __init__(self, box, hook, with_the_lock):
        super().__init__(box)
        #: The requests that are not about the lock or the counter.
        self.work = []

        def sort(request):
            if is_work := not self._takes_a_turn(box, request):
                self.work.append(request)
            return (
                hook(request) if hook and (is_work or with_the_lock) else None
            )

        self.hook = sort

    @property
    def changes(self):
        return [request for request in self.work if request.is_write]

    @staticmethod
    def _takes_a_turn(box, request):
        if not (found := re.search(r'/os-aggregates/?(\d*)', request.path)):
            return False
        if not found[1]:
            return any(
                name.encode() in request.body for name in (LOCK, SETTINGS)
            )
        query = 'SELECT name FROM aggregates WHERE id = ?'
        name = box.db.execute('nova_api', query, int(found[1]))
        counts = request.method == 'GET' or b':writers' in request.body
        return name == [(LOCK,)] or (name == [(SETTINGS,)] and counts)


class CloudTest(unittest.TestCase):
    maxDiff = None
    # A probe adds a second to a run, so only the tests about that have one.
    heal_probes = False
    # Take over a lock at once, in tests that kill its holder.
    is_impatient = False

    def id(self):
        name = super().id()
        return name + getattr(getattr(self, name.split('.')[-1]), 'tag', '')

    def start_sandbox(self):
        box = shared_sandbox()
        box.reset()
        return box

    def build_cloud(self):
        """Fill the empty cloud. Tests that fill it alike share the result."""

    def setUp(self):
        self.home = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        kind = type(self)
        recipe = kind.build_cloud, kind.build_fleet, kind.heal_probes
        may_share = kind.start_sandbox is CloudTest.start_sandbox
        if may_share and recipe in _BUILT:
            cloud, parts = _BUILT[recipe]
            self.box = shared_sandbox()
            self.box.reset(cloud)
            self.cloud_env = self.box.env
            vars(self).update(copy.deepcopy(parts))
            return
        self.box = self.start_sandbox()
        self.cloud_env, known = self.box.env, {*vars(self), 'cloud_env'}
        self.build_cloud()
        if may_share:
            parts = {k: v for k, v in vars(self).items() if k not in known}
            _BUILT[recipe] = self.box.save(), copy.deepcopy(parts)

    def build_fleet(self):
        """Two owners, a project with no nodes, an unowned node, a VM host."""
        box = self.box
        self.acme, self.bolt, self.cray = map(
            box.create_project, ('acme', 'bolt', 'cray')
        )
        self.a1 = box.enrol('a1', self.acme)
        self.a2 = box.enrol('a2', self.acme)
        self.b1 = box.enrol('b1', self.bolt)
        self.spare = box.enrol('spare')
        box.periodic()
        self.shared = {self.spare, box.vm_provider}
        self.holdings = {
            self.acme: {self.a1, self.a2},
            self.bolt: {self.b1},
            self.cray: set(),
            box.admin_project: set(),
        }

    def insert_projects(self, names_by_id):
        """Add projects with known IDs, or more than the API makes quickly."""
        self.box.db.insert(
            'keystone',
            'project',
            (
                {
                    'id': project,
                    'name': name,
                    'extra': '{}',
                    'description': '',
                    'enabled': True,
                    'domain_id': 'default',
                    'parent_id': 'default',
                    'is_domain': False,
                }
                for project, name in names_by_id.items()
            ),
        )

    def start(self, *argv, before=None):
        may_probe = argv[0] == 'tenancy' and argv[1] in (
            'heal',
            'undo',
            'purge',
        )
        if may_probe and not self.heal_probes:
            argv = (*argv, '--no-probe')
        if self.is_impatient:
            before = functools.partial(_without_a_lease, before)
        env = shell.environment(self.home, self.cloud_env)
        return shell.Running(argv, env, self.home, before)

    def tenancy(self, *argv, expect=None):
        ran = self.start('tenancy', *argv).wait()
        if expect is not None:
            self.assertEqual(expect, ran.exit_code, ran)
        return ran

    def audit(self, *flags, expect=3):
        return self.tenancy('audit', '-f', 'json', *flags, expect=expect)

    def heal(self, *flags, expect=0):
        return self.tenancy('heal', '-f', 'json', *flags, expect=expect)

    def codes(self, *flags, expect=3):
        return set(self.audit(*flags, expect=expect).column('Code'))

    @contextlib.contextmanager
    def proxied(self, hook=None, with_the_lock=False, **cloud_options):
        direct = self.cloud_env
        with Proxy(self.box, hook, with_the_lock) as proxy:
            self.cloud_env = proxy.env
            self.edit_cloud(**cloud_options)
            try:
                yield proxy
            finally:
                self.cloud_env = direct

    def edit_cloud(self, name='sandbox', **options):
        """Use a copy of clouds.yaml in which this entry has these options."""
        path = pathlib.Path(self.cloud_env['OS_CLIENT_CONFIG_FILE'])
        config = yaml.safe_load(path.read_text())
        config['clouds'][name] = config['clouds']['sandbox'] | options
        with tempfile.NamedTemporaryFile(
            'w', dir=self.home, suffix='.yaml', delete=False
        ) as copy:
            yaml.safe_dump(config, copy)
        self.cloud_env = self.cloud_env | {'OS_CLIENT_CONFIG_FILE': copy.name}

    def credentials(self, user, **scope):
        return {
            'auth_url': self.box.urls['identity'],
            'username': user,
            'password': 'secret',
            'user_domain_id': 'default',
            **(scope or {'project_id': self.box.admin_project}),
        }

    def reach(self):
        return self.box.reachable_by_project(self.holdings)

    def assert_each_reaches_its_own(self):
        expected = {p: own | self.shared for p, own in self.holdings.items()}
        self.assertEqual(expected, self.reach())

    def assert_settled(self, *flags):
        """Audit is clean, heal writes nothing, and nova-compute agrees."""
        self.box.periodic()
        self.audit(*flags, expect=0)
        with self.proxied() as proxy:
            self.assertEqual([], self.heal(*flags).rows)
        self.assertEqual([], proxy.writes)

    def assert_heals(self, *flags, finding=()):
        """Audit finds these codes, and one heal satisfies the scheduler."""
        self.assertLessEqual(set(finding), self.codes(*flags))
        self.heal(*flags)
        self.assert_each_reaches_its_own()
        self.assert_settled(*flags)
        self.assert_each_reaches_its_own()

    def aggregates(self):
        """Return all but the counter that every writer leaves."""
        found = self.box.aggregates()
        for each in found:
            for key in _RECORDS if each['name'] == SETTINGS else ():
                each['metadata'].pop(key, None)
        return [a for a in found if a['name'] != SETTINGS or a['metadata']]

    def aggregate(self, name):
        return next(
            (a for a in self.box.aggregates() if a['name'] == name), None
        )

    def set_metadata(self, name, **metadata):
        self.box.nova.post(
            f'/os-aggregates/{self.aggregate(name)["id"]}/action',
            json={'set_metadata': {'metadata': metadata}},
        )

    def state(self):
        """Return all that heal could write, with aggregates by name."""
        box = self.box
        found = self.aggregates()
        names = {a['uuid']: a['name'] for a in found}
        providers = box.placement.get('/resource_providers').json()[
            'resource_providers'
        ]
        nodes = [
            row[0]
            for row in box.db.execute('ironic', 'SELECT uuid FROM nodes')
        ]
        return (
            {a['name']: (a['metadata'], sorted(a['hosts'])) for a in found},
            {
                p['uuid']: (
                    {
                        names.get(u, u)
                        for u in box.provider_aggregates(p['uuid'])
                    },
                    box.provider_traits(p['uuid']),
                )
                for p in providers
            },
            {node: box.node_traits(node) for node in nodes},
        )


class FleetTest(CloudTest):
    def build_cloud(self):
        self.build_fleet()

    def give(self, node, project):
        """Change a node's owner, and what the scheduler should then say."""
        self.box.update_node(node, owner=project)
        self.expect_with(node, project)

    def expect_with(self, node, project):
        for own in (*self.holdings.values(), self.shared):
            own.discard(node)
        (self.holdings[project] if project else self.shared).add(node)


class HealedTest(FleetTest):
    def build_cloud(self):
        self.build_fleet()
        self.heal(*PREFILTER)
