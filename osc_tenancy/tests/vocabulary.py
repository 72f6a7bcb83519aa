"""A small vocabulary for the unit tests' tables.

A cloud is built up in a chain, and each call returns a new one::

    HEALED.node('n3', owner='c').given(append_only=True)

Projects a, b, c and d are named acme, bolt, cray and dune. A node and its
provider share one short UUID. Of our aggregates, ``pool`` is the shared pool
and ``@a`` is project a's. Several names in one string are split at spaces.

A change reads as a verb, an aggregate and its object:

=========================  ================================================
``create @a``              also ``delete``, ``mark``, ``unmark``, ``adopt``
``key pool c``             a tenant key whose value is c; also ``unkey``
``join @a n1``             a membership in Placement; also ``leave``
``join @a host h1``        a nova-compute host; also ``leave``
``owner n1 b``             a node's new owner, or ``none``; also ``lessee``
``ironic n1 +OWNER_A``     a trait; also ``placement``, and ``-`` to remove
``store confine c``        a setting's key; also ``unstore``
``witness confine``        its trait name; also ``unwitness``
=========================  ================================================
"""

import dataclasses
import datetime
import re
import unittest

import msgspec
from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.core import heal, prognosis, undo
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import excerpt, simulate
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state import layers, record, stored, witnesses
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import (
    Aggregate,
    Node,
    Project,
    Provider,
    Snapshot,
)

NAMES = {'a': 'acme', 'b': 'bolt', 'c': 'cray', 'd': 'dune'}
NOVA_28, NOVA_29_OR_30, NOVA_31 = (2, 95), (2, 96), (2, 100)
NOW = datetime.datetime(2026, 6, 15, tzinfo=datetime.UTC)


def words(text):
    return frozenset(text.split())


def many(prefix, count, start=1):
    """Return 'n1 n2 n3' for ('n', 3)."""
    return ' '.join(f'{prefix}{n}' for n in range(start, start + count))


def full_name(aggregate):
    if aggregate == 'pool':
        return 'tenancy-shared-pool'
    return aggregate.replace('@', 'tenancy-')


def short_name(name):
    return name.replace('tenancy-shared-', '').replace('tenancy-', '@')


@dataclasses.dataclass(frozen=True)
class Cloud:
    """A cloud, the flags that commands get, and the runs it has seen."""

    snapshot: Snapshot = dataclasses.field(
        default=Snapshot('test', NOW.isoformat(), None, (), (), (), ())
    )
    flags: dict = dataclasses.field(default_factory=dict)
    journals: tuple = ()
    aggregates_made: int = 0

    # What the services hold. Naming a thing again edits it.

    def having(self, **fields):
        snapshot = replace(self.snapshot, **fields)
        return dataclasses.replace(self, snapshot=snapshot)

    def project(self, ids, **fields):
        for each in ids.split():
            new = Project(each, NAMES.get(each, f'project-{each}'))
            self = self._put('projects', new, fields)
        return self

    def node(self, uuids, host=None, **fields):
        for uuid in uuids.split():
            self = self._put('nodes', Node(uuid), fields)._put(
                'providers',
                Provider(uuid, uuid, host='ironic'),
                {'host': host} if host else {},
            )
        return self

    def vm_host(self, uuid, disk_from=''):
        return self.provider(uuid, host=uuid, disk_from=words(disk_from))

    def provider(self, uuid, **fields):
        return self._put('providers', Provider(uuid, uuid), fields)

    def traits(self, uuid, both='', ironic='', placement=''):
        def custom(text):
            return frozenset(f'CUSTOM_{each}' for each in text.split())

        return self.node(uuid, traits=custom(both or ironic)).provider(
            uuid, traits=custom(both or placement)
        )

    def aggregate(self, name, names='', members='', hosts='', **metadata):
        """Add an aggregate with a tenant key for each of ``names``."""
        number = self.aggregates_made + 1
        for n, value in enumerate(names.split()):
            metadata[f'filter_tenant_id{n or ""}'] = value
        new = Aggregate(
            number, f'uuid-{number}', full_name(name), words(hosts), metadata
        )
        self = dataclasses.replace(self, aggregates_made=number)
        return self._put('aggregates', new, {}).join(name, members)

    def home(self, project, members='', hosts=''):
        marker = f'project:{project}'
        return self.aggregate(
            f'@{project}', project, members, hosts, osc_tenancy=marker
        )

    def pool(self, names, members='', hosts=''):
        keys = {f'filter_tenant_id_{each}': each for each in names.split()}
        return self.aggregate(
            'pool', '', members, hosts, osc_tenancy='pool', **keys
        )

    def key(self, name, key, value):
        """Set a key, or unset it with None."""
        merged = (self[name].metadata | {key: value}).items()
        metadata = {k: v for k, v in merged if v is not None}
        return self._put('aggregates', self[name], {'metadata': metadata})

    def storing(self, **values):
        """Set ``osc_tenancy:`` keys on ``@settings``. ``__`` is a colon."""
        if not any(
            a.name == 'tenancy-settings' for a in self.snapshot.aggregates
        ):
            self = self.aggregate('@settings', **stored.with_header({}))
        for name, value in values.items():
            key = name.replace('__', ':').replace('_', '-')
            self = self.key('@settings', f'osc_tenancy:{key}', value)
        return self

    def witnessing(self, names):
        traits = frozenset(witnesses.TRAITS[name] for name in names.split())
        return self.having(witnesses=traits)

    def probed(self, modes, days_ago=0, strongest='', **answer):
        seen = record.Observation(
            NOW - datetime.timedelta(days_ago),
            tuple(modes.split()),
            strongest=tuple(strongest.split()),
            **answer,
        )
        return self.storing(probe=msgspec.json.encode(seen).decode())

    def noted(self, **minutes_ago):
        """Record when checks were made, or failed: ``doubted=5``."""
        return self.storing(
            **{
                f'{event}_at': (
                    NOW - datetime.timedelta(minutes=ago)
                ).isoformat()
                for event, ago in minutes_ago.items()
            }
        )

    def rename(self, name, to):
        return self._put('aggregates', self[name], {'name': full_name(to)})

    def join(self, name, members):
        return self._move(name, members, frozenset.union)

    def leave(self, name, members):
        return self._move(name, members, frozenset.difference)

    def without(self, names, kinds='projects nodes providers aggregates'):
        gone = set(map(full_name, names.split()))
        left = {
            kind: tuple(
                each
                for each in getattr(self.snapshot, kind)
                if (each.name if kind == 'aggregates' else _id(each))
                not in gone
            )
            for kind in kinds.split()
        }
        return self.having(**left)

    def __getitem__(self, name):
        by_name = {a.name: a for a in self.snapshot.aggregates}
        return by_name[full_name(name)]

    # What the operator states. Unless told otherwise, that is
    # --scheduler prefilter --traits off.

    def given(self, **flags):
        """Set fields of Settings, Rules or Selection, or ``max_revoke``."""
        return dataclasses.replace(self, flags=self.flags | flags)

    def under(self, modes, **nova_conf):
        """State the modes: '' is a Nova with none, and None says nothing."""
        return self.given(modes=modes, nova_conf=nova_conf)

    @property
    def settings(self):
        rules = Rules(**self._flags(Rules.__dataclass_fields__))
        modes, scheduler = self.flags.get('modes', 'prefilter'), None
        if modes is not None:
            scheduler = replace(
                Scheduler.from_modes(modes.split(), rules),
                **self.flags.get('nova_conf', {}),
            )
        stated = {'traits': False} | self._flags(Settings.__struct_fields__)
        for field in 'adopt', 'dedicated_aggregates', 'shared_aggregates':
            stated[field] = frozenset(
                self[name].uuid for name in stated.get(field, ())
            )
        return Settings(scheduler, rules, **stated)

    @property
    def max_revoke(self):
        return self.flags.get('max_revoke', 30)

    # Commands.

    def index(self):
        return CloudIndex(self.snapshot)

    def audit(self):
        chosen = {
            flag: text if flag == 'project_domain' else tuple(text.split())
            for flag, text in self.flags.items()
            if flag in Selection.__struct_fields__
        }
        checking = layers.checking({}, self.snapshot)
        return Audit(
            self.snapshot, self.settings, Selection(**chosen), checking
        )

    def findings(self):
        return prognosis.findings(self.audit(), self.max_revoke)

    def plan(self, reviewed=None):
        return heal.plan(self.audit(), self.max_revoke, reviewed)

    def plan_undo(self, run=-1):
        return undo.plan(self.snapshot, self.journals[run])

    def healed(self):
        return self.after(self.plan())

    def undone(self, run=-1):
        return self.after(self.plan_undo(run))

    def after(self, plan):
        """Carry out a plan, and keep its journal."""
        number, created = self.aggregates_made, {}
        for change in plan.ready:
            if change.kind == 'aggregate' and change.new:
                number += 1
                created[change.target] = f'uuid-{number}'
        written = [
            c.moved_to(created[c.aggregate]) if c.aggregate in created else c
            for c in plan.ready
        ]
        settings = plan.gate.verdicts.settings
        journal = undo.Record(
            'test', 'today', settings, written, excerpt.of(plan)
        )
        return Cloud(
            simulate.snapshot(self.snapshot, written),
            self.flags,
            (*self.journals, journal),
            number,
        )

    def _flags(self, fields):
        return {
            flag: words(value)
            if isinstance(value, str) and flag != 'lessee'
            else value
            for flag, value in self.flags.items()
            if flag in fields
        }

    def _put(self, kind, new, fields):
        found = {_id(each): each for each in getattr(self.snapshot, kind)}
        found[_id(new)] = replace(found.get(_id(new), new), **fields)
        return self.having(**{kind: tuple(found.values())})

    def _move(self, name, members, operation):
        providers = {p.uuid: p for p in self.snapshot.providers}
        for uuid in members.split():
            now = operation(providers[uuid].aggregates, [self[name].uuid])
            providers[uuid] = replace(providers[uuid], aggregates=now)
        return self.having(providers=tuple(providers.values()))


def _id(thing):
    return getattr(thing, 'uuid', None) or thing.id


#: Three projects, and nothing else.
EMPTY = Cloud().project('a b c')
#: a owns n1, b owns n2, n3 is unowned and vm is a VM host. No aggregates.
FRESH = (
    EMPTY.node('n1', owner='a').node('n2', owner='b').node('n3').vm_host('vm')
)
#: The same, as a heal under the pre-filter leaves it.
HEALED = FRESH.pool('a b c', 'n3 vm').home('a', 'n1').home('b', 'n2')
#: For the host filter: a's node n1 has the nova-compute h1 to itself.
OPEN_HOST = (
    EMPTY.node('n1', owner='a', host='h1')
    .having(nova_version=NOVA_31)
    .under('host-filter')
)
CLOSED_HOST = OPEN_HOST.home('a', hosts='h1')
#: Healed, and then a second acme, d, appears in the domain Heat.
TWO_DOMAINS = (
    HEALED.project('a b c', domain='default')
    .project('d', name='acme', domain='h')
    .having(domains={'default': 'Default', 'h': 'Heat'})
)


def say(change):
    """Put a change into words."""
    where, adds = short_name(change.aggregate_name), change.new is not None
    if change.kind == 'holder':
        return f'{change.item} {change.target} {change.new or "none"}'
    if change.kind == 'witness':
        name = witnesses.SETTINGS[change.item]
        return f'{"witness" if change.new else "unwitness"} {name}'
    if change.is_setting:
        verb, name = 'store' if adds else 'unstore', change.item.split(':')[1]
        return f'{verb} {name} {change.value}'
    if not where:
        store = 'ironic' if change.kind == 'node-trait' else 'placement'
        trait = change.item.removeprefix('CUSTOM_')
        return f'{store} {change.target} {"+" if adds else "-"}{trait}'
    if change.kind == 'aggregate':
        return f'{"create" if adds else "delete"} {where}'
    if change.kind == 'key' and change.item == 'osc_tenancy':
        verbs = {'adopted': 'adopt', None: 'unmark'}
        return f'{verbs.get(change.new, "mark")} {where}'
    if change.kind == 'key':
        verb = 'key' if adds else 'unkey'
        return f'{verb} {where} {change.new or change.old}'
    what = f'host {change.item}' if change.kind == 'host' else change.target
    return f'{"join" if adds else "leave"} {where} {what}'


def phrases(text):
    """Split 'create @a, mark @a' into its changes."""
    return text.split(', ') if text else []


def table(rows):
    """Make a test of each named row. A row holds the method's arguments."""

    class Rows:
        def __init__(self, check):
            self._check = check

        def __set_name__(self, owner, _name):
            for name, row in rows.items():
                method = 'test_' + re.sub(r'\W+', '_', name).strip('_')
                assert not hasattr(owner, method), name
                setattr(owner, method, self._test(row))

        def _test(self, row):
            return lambda test: self._check(test, *row)

    return Rows


class TestCase(unittest.TestCase):
    maxDiff = None

    def assert_names(self, sentence, *facts):
        """Check for the facts that a sentence must give, not its wording."""
        for fact in facts:
            self.assertIn(fact, sentence)
        self.assertNotIn('None', sentence)

    def assert_lines(self, expected, lines):
        self.assertEqual(len(expected), len(lines), lines)
        for facts, line in zip(expected, lines, strict=True):
            self.assert_names(line, *facts.split(' ... '))

    def assert_fails(self, facts, call, *arguments):
        """Check for a refusal that names ``facts``, split at ' ... '."""
        with self.assertRaises(errors.TenancyError) as caught:
            call(*arguments)
        self.assert_names(str(caught.exception), *facts.split(' ... '))

    def assert_steps(self, plan, *steps):
        self.assertEqual(
            [sorted(phrases(step)) for step in steps],
            [sorted(map(say, step)) for step in plan.steps],
        )

    def assert_changes(self, expected, changes):
        self.assertEqual(sorted(phrases(expected)), sorted(map(say, changes)))

    def assert_plan(self, plan, ready, held=None):
        """``held`` maps changes to the facts that their reasons must name."""
        held = held or {}
        reasons = {
            say(c): c.held.words(plan.cloud) for c in plan.changes if c.held
        }
        self.assertEqual(
            (sorted(phrases(ready)), sorted(phrases(', '.join(held)))),
            (
                sorted(map(say, plan.ready)),
                sorted(say(c) for c in plan.changes if c.held),
            ),
            reasons,
        )
        for changes, facts in held.items():
            for change in phrases(changes):
                self.assert_names(reasons[change], *facts.split(' ... '))
