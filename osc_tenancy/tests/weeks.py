"""Weeks in the life of a cloud, with the gate's three rules held throughout.

``Weeks`` picks what operators do next. It runs against a cloud in memory or
against the real services; either has the methods that are used here.
"""

import collections
import dataclasses
import itertools

from msgspec.structs import replace

from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.tests import messy, naive

CODES = (
    'unconfined-projects',
    'foreign-grant',
    'node-in-pool',
    'node-unreachable',
    'pool-incomplete',
    'project-unpooled',
    'open-host',
    'stale-aggregate',
    'stale-key',
    'stale-member',
    'unfinished',
)
# Each with how often it is picked.
OPERATIONS = {
    'change_owner': 4,
    'change_lessee': 2,
    'enrol': 2,
    'add_project': 2,
    'delete_project': 1,
    'add_aggregate': 2,
    'delete_aggregate': 1,
    'rename': 1,
    'edit_key': 2,
    'edit_members': 2,
    'edit_hosts': 1,
    'heal': 4,
    'heal_partly': 5,
    'save_plan': 2,
    'apply_plan': 2,
    'undo': 5,
}


@dataclasses.dataclass(frozen=True)
class Request:
    settings: Settings
    selection: Selection = dataclasses.field(default_factory=Selection)


@dataclasses.dataclass(frozen=True)
class State:
    """A cloud, and who reaches what in it."""

    cloud: object
    reach: set


@dataclasses.dataclass(frozen=True)
class Run:
    # None if nothing was written.
    journal: object
    # False if it was stopped, or a write failed.
    finished: bool
    held: int
    # Each state that it is known to have passed through before its last.
    passed: tuple = ()
    # What each change that was held for its harm would have led to.
    avoided: tuple = ()


@dataclasses.dataclass(frozen=True)
class Past:
    journal: object
    before: State
    after: State
    whole: bool


class Weeks:
    def __init__(self, test, world, nova):
        self.test, self.world, self.nova = test, world, nova
        self.past, self.plans = [], []
        #: How often each assertion had something to check.
        self.checked = collections.Counter()
        self._numbers = itertools.count(100)

    def step(self, rng):
        [name] = rng.choices(list(OPERATIONS), OPERATIONS.values())
        getattr(self, name)(rng)

    # What happens to a cloud between runs.

    def change_owner(self, rng):
        if node := self._any(rng, 'nodes'):
            self.world.set_node(node.uuid, owner=self._holder(rng))

    def change_lessee(self, rng):
        if node := self._any(rng, 'nodes'):
            lessee = None if node.lessee else self._holder(rng)
            self.world.set_node(node.uuid, lessee=lessee)

    def enrol(self, rng):
        if len(self.world.cloud().nodes) < 7:
            host = rng.choice(messy.IRONIC_HOSTS)
            self.world.enrol(self._name('node'), self._holder(rng), host)

    def add_project(self, rng):
        if len(self.world.cloud().projects) < 6:
            self.world.add_project(self._name('project'))

    def delete_project(self, rng):
        spare = [p.id for p in self.world.cloud().projects]
        spare = sorted(set(spare) - self.nova.exempt - self.world.lasting)
        if len(spare) > 2:
            self.world.delete_project(rng.choice(spare))

    def add_aggregate(self, rng):
        metadata = {'filter_tenant_id': self._value(rng)}
        if rng.random() < 0.3:
            metadata['filter_tenant_id2'] = self._value(rng)
        if rng.random() < 0.2:
            metadata['blazar:owner'] = ''
        uuid = self.world.add_aggregate(self._name('rack'), metadata)
        for provider in self.world.cloud().providers:
            if rng.random() < 0.3:
                self.world.set_member(provider.uuid, uuid, True)

    def delete_aggregate(self, rng):
        aggregate = self._any(rng, 'aggregates')
        ours = aggregate and naive.marker(aggregate)
        if (
            aggregate
            and not aggregate.hosts
            and not (ours and rng.random() < 0.7)
        ):
            self.world.delete_aggregate(aggregate)

    def rename(self, rng):
        if aggregate := self._any(rng, 'aggregates'):
            self.world.rename(aggregate, self._name('renamed'))

    def edit_key(self, rng):
        if not (aggregate := self._any(rng, 'aggregates')):
            return
        keys = sorted(k for k in aggregate.metadata if k.startswith('filter'))
        if keys and rng.random() < 0.4:
            self.world.set_key(aggregate, rng.choice(keys), None)
        elif rng.random() < 0.03:
            self.world.set_key(aggregate, 'osc_tenancy', 'pool')
        else:
            key = 'filter_tenant_id' + rng.choice(('', '1', '_x'))
            self.world.set_key(aggregate, key, self._value(rng))

    def edit_members(self, rng):
        aggregate = self._any(rng, 'aggregates')
        if aggregate and (provider := self._any(rng, 'providers')):
            absent = aggregate.uuid not in provider.aggregates
            self.world.set_member(provider.uuid, aggregate.uuid, absent)

    def edit_hosts(self, rng):
        aggregate = self._any(rng, 'aggregates')
        provider = self._any(rng, 'providers')
        if aggregate and provider and provider.host:
            absent = provider.host not in aggregate.hosts
            self.world.set_host(aggregate, provider.host, absent)

    # Our commands.

    def heal(self, rng):
        request = Request(self.settings(rng))
        self.judge_heal(
            request, lambda: self.world.heal(request, rng, stop=False)
        )

    def heal_partly(self, rng):
        request, stop = self.request(rng), rng.random() < 0.35
        self.judge_heal(request, lambda: self.world.heal(request, rng, stop))

    def save_plan(self, rng):
        request = self.request(rng)
        self.plans.append((request, self.world.save_plan(request)))

    def apply_plan(self, rng):
        if not self.plans:
            return
        request, plan = rng.choice(self.plans[-2:])
        live = {project.id for project in self.world.cloud().projects}
        if live.issuperset(request.selection.projects):
            self.checked['saved plans'] += 1
            self.judge_heal(request, lambda: self.world.apply_plan(plan, rng))

    def undo(self, rng):
        if not self.past:
            return
        past = rng.choice([*self.past, self.past[-1], self.past[-1]])
        before, stop = self.state(), rng.random() < 0.15
        run = self.world.undo(past.journal, rng, stop)
        after = self.state()
        same = {
            provider.uuid
            for provider in past.before.cloud.providers
            if self.nova.holders(past.before.cloud, provider.uuid)
            == self.nova.holders(before.cloud, provider.uuid)
        }
        changed = past.before.reach ^ past.after.reach
        excused = {pair for pair in changed if pair[1] in same}
        self._hold_to_rules(
            before,
            after,
            run,
            may_gain=excused & past.before.reach,
            may_lose=excused - past.before.reach,
            ends=(before.cloud, _where_undo_leads(past, before.cloud)),
        )
        self.checked['undos after later changes'] += before != past.after
        self.checked['undos that were held'] += bool(run.held)
        # Nova's own write to Placement for a host cannot be undone exactly.
        exact = not (self.nova.prefilter and 'host-filter' in self.nova.modes)
        if before == past.after and past.whole and run.finished and exact:
            self.checked['undos that restore'] += 1
            self.test.assertEqual(
                (0, past.before.reach), (run.held, after.reach)
            )
        self._remember(run, before, after)

    def state(self):
        return State(self.world.cloud(), self.world.reach())

    def judge_heal(self, request, command):
        before = self.state()
        run = command()
        after = self.state()
        selection = request.selection
        ignoring = replace(selection, nodes=(), projects=()) != Selection()
        pools = [
            a for a in before.cloud.aggregates if naive.marker(a) == 'pool'
        ]
        kept_out = {
            provider.uuid
            for provider in before.cloud.providers
            if provider.uuid in selection.ignore_nodes
            or (
                ignoring
                and any(a.uuid not in provider.aggregates for a in pools)
            )
        }
        may_lose = {
            (project, provider)
            for project, provider in before.reach
            if not self.nova.holders(before.cloud, provider)
            and (project in request.settings.confine or provider in kept_out)
        }
        # Not every ignore rule keeps a machine out of the pool, so the gate
        # may be right to prevent the loss of one.
        perhaps = {
            (project, provider)
            for project, provider in may_lose
            if provider in kept_out and provider not in selection.ignore_nodes
        }
        avoided = tuple(each for each in run.avoided if perhaps <= each.reach)
        run = dataclasses.replace(run, avoided=avoided)
        self._hold_to_rules(
            before, after, run, set(), may_lose, (before.cloud,)
        )
        self.checked['heals that were held'] += bool(run.held)
        self.checked['narrowed heals that wrote'] += bool(
            run.journal and selection != Selection()
        )
        self._remember(run, before, after)

    def _remember(self, run, before, after):
        if run.journal:
            self.past.append(Past(run.journal, before, after, run.finished))
            self.checked['stops'] += not run.finished

    def _hold_to_rules(self, before, after, run, may_gain, may_lose, ends):
        nova, cloud = self.nova, before.cloud
        private = {
            p.uuid for p in cloud.providers if nova.holders(cloud, p.uuid)
        }
        own = {pair for pair in before.reach if nova.entitled(cloud, *pair)}
        own -= may_lose
        rightful = nova.reach(_without_lingering(cloud))
        pools = [
            a
            for a in cloud.aggregates
            if naive.marker(a) == 'pool' and a.metadata
        ]
        pooled = {
            project.id
            for project in cloud.projects
            if pools
            and all(a in nova.naming(cloud, project.id) for a in pools)
        }
        shared = {
            (project, provider)
            for project, provider in before.reach - may_lose
            if provider not in private
            and ((project, provider) in rightful or project in pooled)
        }
        # Closing the cloud to a project, or a host to others, takes two
        # requests. Between them an owner may lack its nodes.
        hosts = {provider.uuid: provider.host for provider in cloud.providers}
        in_the_gap = {
            (project, provider)
            for project, provider in own
            for end in ends
            if (nova.prefilter and not nova.naming(end, project))
            or (
                'host-filter' in nova.modes
                and not nova.admitted(end, hosts[provider])
            )
        }

        def harm(state, kept):
            return {
                'leaks opened': {
                    pair
                    for pair in state.reach - before.reach - may_gain
                    if pair[1] in private and not nova.entitled(cloud, *pair)
                },
                'nodes taken': kept - state.reach,
                'capacity taken': shared - state.reach,
            }

        none = harm(before, own)
        for state in *run.passed, after:
            self.test.assertEqual(none, harm(state, own - in_the_gap))
        if run.finished:
            self.test.assertEqual(none, harm(after, own))
            for state in run.avoided:
                self.checked['holds that were needed'] += 1
                self.test.assertNotEqual(
                    none, harm(state, own), 'a needless hold'
                )
        if run.journal:
            self.checked['writes beside private nodes'] += bool(private)
            self.checked['writes beside own nodes'] += bool(own)
            self.checked['writes beside shared capacity'] += bool(shared)

    def settings(self, rng):
        nova = self.nova
        rules = Rules(lessee=nova.lessee, exempt_projects=nova.exempt)
        scheduler = Scheduler.from_modes(nova.modes, rules)
        return Settings(scheduler, rules, traits=rng.random() < 0.3)

    def request(self, rng):
        cloud, nova = self.world.cloud(), self.nova

        def some(items, chance=0.2):
            items = list(items)
            return (
                (rng.choice(items),) if items and rng.random() < chance else ()
            )

        projects = [project.id for project in cloud.projects]
        machines = [p.uuid for p in cloud.providers if p.kind == 'compute']
        aggregates = [aggregate.uuid for aggregate in cloud.aggregates]
        settings = replace(
            self.settings(rng),
            shared_pool=rng.random() < 0.15,
            append_only=rng.random() < 0.15,
            adopt=frozenset(some(aggregates, 0.15)),
            confine=frozenset(some(projects if nova.prefilter else (), 0.15)),
        )
        if len(nova.modes) == 1 and nova.prefilter and rng.random() < 0.1:
            settings = replace(settings, scheduler=None)
        return Request(
            settings,
            Selection(
                nodes=some(machines),
                projects=some(projects, 0.3),
                ignore_codes=some(CODES),
                ignore_nodes=some(machines),
                ignore_projects=some(projects),
                ignore_aggregates=some(aggregates),
            ),
        )

    def _any(self, rng, kind):
        found = getattr(self.world.cloud(), kind)
        return rng.choice(found) if found else None

    def _holder(self, rng):
        if rng.random() < 0.25:
            return None
        project = self._any(rng, 'projects')
        return project.name if rng.random() < 0.05 else project.id

    def _value(self, rng):
        project = self._any(rng, 'projects').id
        if rng.random() < 0.8:
            return project
        other = self._any(rng, 'projects')
        return rng.choice(
            (project.upper(), other.name, f'{project},{other.id}')
        )

    def _name(self, kind):
        return f'{kind}-{next(self._numbers)}'


def _where_undo_leads(past, now):
    """The cloud before a run, less the keys and hosts that others took since.

    Undo brings back only what its own run removed.
    """

    def held(cloud):
        return {
            (aggregate.uuid, each)
            for aggregate in cloud.aggregates
            for each in (*aggregate.metadata.items(), *aggregate.hosts)
        }

    gone = held(past.after.cloud) - held(now)
    aggregates = [
        replace(
            a,
            metadata=dict(
                item
                for item in a.metadata.items()
                if (a.uuid, item) not in gone
            ),
            hosts=frozenset(h for h in a.hosts if (a.uuid, h) not in gone),
        )
        for a in past.before.cloud.aggregates
    ]
    return replace(past.before.cloud, aggregates=aggregates)


def _without_lingering(cloud):
    """Take providers out of our aggregates for projects.

    A released node lingers in its former owner's. That is no claim to it,
    unless that project is in the pool.
    """
    homes = {a.uuid for a in cloud.aggregates if 'project:' in naive.marker(a)}
    return replace(
        cloud,
        providers=[
            replace(p, aggregates=p.aggregates - homes)
            for p in cloud.providers
        ],
    )
