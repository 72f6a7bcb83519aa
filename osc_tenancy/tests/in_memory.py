"""A cloud in memory, which takes writes as the services do."""

import itertools

from msgspec.structs import replace

from osc_tenancy.core import heal, undo
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import excerpt
from osc_tenancy.core.plan.outcomes import Result
from osc_tenancy.core.plan.progress import Progress
from osc_tenancy.core.state.snapshot import Aggregate, Node, Project, Provider
from osc_tenancy.tests import messy
from osc_tenancy.tests.weeks import Run, State

MAX_REVOKE = 30


class InMemory:
    lasting = frozenset()

    def __init__(self, cloud, nova):
        self._cloud, self._nova = cloud, nova
        self._numbers = itertools.count(100)

    def cloud(self):
        return self._cloud

    def reach(self):
        return self._nova.reach(self._cloud)

    def add_project(self, name):
        self._add('projects', Project(f'f{next(self._numbers):031x}', name))

    def delete_project(self, project):
        left = tuple(p for p in self._cloud.projects if p.id != project)
        self._cloud = replace(self._cloud, projects=left)

    def enrol(self, name, owner, host):
        uuid = messy.numbered_uuid(1, next(self._numbers))
        self._add('nodes', Node(uuid, name, owner))
        self._add('providers', Provider(uuid, uuid, host=host))

    def set_node(self, uuid, **fields):
        self._edit('nodes', uuid, lambda _: fields)

    def add_aggregate(self, name, metadata):
        assert all(a.name != name for a in self._cloud.aggregates), name
        number = next(self._numbers)
        uuid = messy.numbered_uuid(2, number)
        self._add(
            'aggregates', Aggregate(number, uuid, name, metadata=metadata)
        )
        return uuid

    def delete_aggregate(self, aggregate):
        left = tuple(
            a for a in self._cloud.aggregates if a.uuid != aggregate.uuid
        )
        self._cloud = replace(self._cloud, aggregates=left)

    def rename(self, aggregate, name):
        self._edit('aggregates', aggregate.uuid, lambda _: {'name': name})

    def set_key(self, aggregate, key, value):
        def edit(now):
            merged = (now.metadata | {key: value}).items()
            return {'metadata': {k: v for k, v in merged if v is not None}}

        self._edit('aggregates', aggregate.uuid, edit)

    def set_member(self, provider, aggregate, present):
        self._toggle('providers', provider, 'aggregates', aggregate, present)

    def set_host(self, aggregate, host, present):
        self._toggle('aggregates', aggregate.uuid, 'hosts', host, present)
        # Nova repeats this in Placement, for the host's first node alone.
        for provider in self._cloud.providers:
            if provider.host == host:
                self.set_member(provider.uuid, aggregate.uuid, present)
                break

    def audit(self, request):
        return Audit(self._cloud, request.settings, request.selection)

    def heal(self, request, rng, stop):
        return self.apply(
            heal.plan(self.audit(request), MAX_REVOKE), rng, stop
        )

    def save_plan(self, request):
        return request, heal.plan(self.audit(request), MAX_REVOKE).changes

    def apply_plan(self, saved, rng):
        request, reviewed = saved
        plan = heal.plan(self.audit(request), MAX_REVOKE, reviewed)
        return self.apply(plan, rng, stop=False)

    def undo(self, record, rng, stop):
        return self.apply(undo.plan(self._cloud, record), rng, stop)

    def apply(self, plan, rng, stop):
        """Write in any order that the applier might, and with its faults."""
        progress, created = Progress(plan), {}
        written, passed, finished = [], [], True
        killed_after = (
            rng.randint(0, len(plan.ready))
            if stop and rng.random() < 0.5
            else None
        )
        failing = stop and killed_after is None
        traits = [c for c in plan.ready if c.kind.endswith('-trait')]
        for step in itertools.chain(iter(progress.next_step, None), [traits]):
            batches = {}
            for change in step:
                alone = change.item if change.kind == 'host' else None
                batches.setdefault(
                    (change.kind, change.target, alone), []
                ).append(change)
            for batch in rng.sample(list(batches.values()), len(batches)):
                if killed_after is not None and len(written) >= killed_after:
                    finished = False
                    continue
                fails = failing and rng.random() < 0.25
                # A write that fails may have taken effect all the same.
                if not fails or rng.random() < 0.4:
                    written += [self.write(c, created) for c in batch]
                    if step is not traits:
                        passed.append(State(self._cloud, self.reach()))
                progress.record(
                    batch, Result.FAILED if fails else Result.APPLIED
                )
                finished &= not fails
        settings = plan.gate.verdicts.settings
        record = undo.Record(
            'test', 'now', settings, written, excerpt.of(plan)
        )
        held = len(plan.changes) - len(plan.ready)
        return Run(
            record if written else None,
            finished,
            held,
            tuple(passed),
            tuple(self._avoided(plan, created)),
        )

    def _avoided(self, plan, created):
        # The gate also allows for what it cannot know: Nova's database and
        # release, the node that moves with a host, and which pool is the copy.
        if (
            self._nova.mysql
            or len(plan.gate.verdicts.reaches) > 1
            or len(self._nova.modes) > 1
            or plan.cloud.duplicate_markers
        ):
            return
        existing = {aggregate.uuid for aggregate in self._cloud.aggregates}
        for change in plan.harms:
            # Keys that close a host together are held together.
            if change.kind == 'key' and 'host-filter' in self._nova.modes:
                continue
            if created.get(change.aggregate, change.aggregate) in existing:
                trial = InMemory(self._cloud, self._nova)
                trial.write(change, created)
                yield State(trial.cloud(), trial.reach())

    def write(self, change, created):
        if change.kind == 'aggregate' and change.new:
            created[change.target] = self.add_aggregate(
                change.aggregate_name, {}
            )
        if change.aggregate in created:
            change = change.moved_to(created[change.aggregate])
        add = change.new is not None
        if change.aggregate:
            [aggregate] = [
                a for a in self._cloud.aggregates if a.uuid == change.aggregate
            ]
        match change.kind:
            case 'aggregate' if not add:
                assert not (aggregate.hosts or aggregate.metadata), aggregate
                self.delete_aggregate(aggregate)
            case 'key':
                self.set_key(aggregate, change.item, change.new)
            case 'host':
                self.set_host(aggregate, change.item, add)
            case 'member':
                self.set_member(change.target, change.item, add)
            case 'holder':
                self.set_node(change.target, **{change.item: change.new})
            case 'node-trait' | 'provider-trait':
                kind = 'nodes' if change.kind == 'node-trait' else 'providers'
                self._toggle(kind, change.target, 'traits', change.item, add)
        return change

    def _add(self, kind, value):
        grown = (*getattr(self._cloud, kind), value)
        self._cloud = replace(self._cloud, **{kind: grown})

    def _edit(self, kind, uuid, fields):
        edited = tuple(
            replace(each, **fields(each)) if each.uuid == uuid else each
            for each in getattr(self._cloud, kind)
        )
        self._cloud = replace(self._cloud, **{kind: edited})

    def _toggle(self, kind, uuid, field, item, present):
        def edit(each):
            old = getattr(each, field)
            return {field: old | {item} if present else old - {item}}

        self._edit(kind, uuid, edit)
