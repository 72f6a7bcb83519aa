"""The design's promises, over messy clouds in every mode.

Reach is spelt out project by project here, so that none of the planner's
own shortcuts is trusted.
"""

import itertools
import os
import unittest

import hypothesis
from hypothesis import strategies
import msgspec

from osc_tenancy.core.access import counts
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.catalogue import Severity
from osc_tenancy.core.plan import changes, gate, undo
from osc_tenancy.core.plan.changes import Kind
from osc_tenancy.core.plan.heal import make, restrict
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.plan.undo import Record
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import Aggregate, Provider, Snapshot
from osc_tenancy.tests import messy

CASES = int(os.environ.get('TENANCY_PROPERTY_CASES', '150'))


def for_messy_clouds(test):
    @hypothesis.settings(
        max_examples=CASES,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.randoms(use_true_random=False))
    def wrapper(self, rng):
        test(self, Heal(rng))

    wrapper.__name__ = test.__name__
    return wrapper


class Heal:
    def __init__(self, rng):
        self.rng = rng
        self.before = messy.cloud(rng)
        self.settings = messy.settings(rng, self.before)
        self.audit = Audit(self.before, self.settings)
        self.plan = make(self.audit)
        self.ready = changes.ready(self.plan)
        self.after = changes.simulate(self.before, self.ready)
        self.private = self.audit.survey.private

    def pairs(self, snapshot, each):
        """Return who reaches what in a snapshot, under one set-up."""
        reach = each.over(CloudIndex(snapshot))
        return {
            (project.id, provider.uuid)
            for project in snapshot.projects
            for provider in snapshot.providers
            if provider.kind == 'compute'
            and reach.has_route(project.id, provider)
        }

    def leaks(self, snapshot, each):
        return {
            (project, uuid)
            for project, uuid in self.pairs(snapshot, each)
            if uuid in self.private
            and project not in self.private[uuid].allowed
        }

    def shared(self, snapshot, each):
        return {
            p for p in self.pairs(snapshot, each) if p[1] not in self.private
        }

    def states(self, steps):
        """Yield each state of a run whose batches swap places, or fail."""
        done, broken = [], set()
        for _, stage in itertools.groupby(steps, lambda c: c.stage):
            batches = {}
            for change in stage:
                batches.setdefault((change.kind, change.target), []).append(
                    change
                )
            order = list(batches.values())
            self.rng.shuffle(order)
            for batch in order:
                fails = self.rng.randrange(12) == 11
                for change in batch:
                    if fails or broken.intersection(change.needs):
                        broken.update(change.gives)
                    else:
                        done.append(change)
                yield changes.simulate(self.before, done)

    def narrowed(self):
        def some(items):
            return tuple(item for item in items if self.rng.randrange(8) == 7)

        nodes = [node.uuid for node in self.before.nodes]
        projects = [project.id for project in self.before.projects]
        selection = Selection(
            nodes=some(nodes),
            projects=some(projects),
            ignore_codes=some(
                sorted({c.finding for c in self.plan if c.finding})
            ),
            ignore_projects=some(projects),
            ignore_aggregates=some(a.name for a in self.before.aggregates),
            ignore_nodes=some(nodes),
        )
        return Audit(self.before, self.settings, selection)


def essence(snapshot):
    """Return a snapshot's facts, without the IDs that creation assigns."""
    names = {a.uuid: a.name for a in snapshot.aggregates}
    return (
        {a.name: (a.hosts, a.metadata) for a in snapshot.aggregates},
        {
            p.uuid: ({names.get(u, u) for u in p.aggregates}, p.traits)
            for p in snapshot.providers
        },
        snapshot.nodes,
    )


class TestProperties(unittest.TestCase):
    maxDiff = None

    @for_messy_clouds
    def test_a_second_plan_writes_nothing(self, heal):
        again = Audit(heal.after, heal.settings)
        self.assertEqual([], changes.ready(make(again)))

    @for_messy_clouds
    def test_one_pass_repairs_all_that_audit_says_it_will(self, heal):
        if heal.ready == heal.plan:
            left = Audit(heal.after, heal.settings).findings
            self.assertEqual([], [f for f in left if f.heals])

    @for_messy_clouds
    def test_a_clean_audit_means_no_leak_no_lockout_and_no_plan(self, heal):
        for snapshot in heal.before, heal.after:
            settings = msgspec.structs.replace(
                heal.settings, adopt=frozenset()
            )
            judged = Audit(snapshot, settings)
            severities = {finding.severity for finding in judged.findings}
            for each in judged.survey.reaches:
                if Severity.LEAK not in severities:
                    self.assertEqual(set(), heal.leaks(snapshot, each))
                if Severity.LOCKOUT not in severities:
                    due = {
                        (p, u)
                        for u, n in heal.private.items()
                        for p in n.entitled
                    }
                    self.assertLessEqual(due, heal.pairs(snapshot, each))
            if severities <= {Severity.NOTE}:
                self.assertEqual([], make(judged))

    @for_messy_clouds
    def test_shared_capacity_is_what_it_would_be_without_us(self, heal):
        judged = Audit(heal.after, heal.settings).survey
        ours = judged.having_role(Role.PROJECT, Role.POOL)
        tampered = any(a.hosts or aggregates.other_use(a) for a in ours)
        if (
            heal.ready != heal.plan
            or tampered
            or judged.named_by(Role.ADOPTED)
        ):
            return
        theirs = tuple(a for a in heal.after.aggregates if a not in ours)
        bare = msgspec.structs.replace(heal.after, aggregates=theirs)
        for each in judged.reaches:
            if each.loose_values:
                continue
            actual = heal.shared(heal.after, each)
            if judged.pool:
                # A pool gives what a project in no aggregate would have.
                each.scheduler = msgspec.structs.replace(
                    each.scheduler, aggregate_required=False
                )
            self.assertEqual(heal.shared(bare, each), actual)

    @for_messy_clouds
    def test_no_stopping_point_opens_a_leak_or_takes_capacity(self, heal):
        self.assert_safe_throughout(heal, heal.ready)

    @for_messy_clouds
    def test_narrowing_and_ignoring_are_as_safe(self, heal):
        narrowed = heal.narrowed()
        steps = changes.ready(make(narrowed))
        self.assertEqual([], list(filter(narrowed.ignore_rules.cover, steps)))
        self.assert_safe_throughout(heal, steps, narrowed.excused_from_pool)

    @for_messy_clouds
    def test_the_guard_passes_every_plan(self, heal):
        for judged in heal.audit, heal.narrowed():
            steps = make(judged)
            self.assertIsNone(
                gate.check(judged, judged.following(steps), steps, 100)
            )

    @for_messy_clouds
    def test_a_stopped_heal_is_finished_by_the_next(self, heal):
        stopped = heal.rng.choice([heal.before, *heal.states(heal.ready)])
        second = make(Audit(stopped, heal.settings))
        finished = Audit(
            changes.simulate(stopped, changes.ready(second)), heal.settings
        )
        self.assertEqual([], changes.ready(make(finished)))
        if changes.ready(second) == second:
            self.assertEqual([], [f for f in finished.findings if f.heals])

    @for_messy_clouds
    def test_undo_restores(self, heal):
        written = heal.ready[: heal.rng.randint(0, len(heal.ready))]
        for steps in heal.ready, written:
            after = changes.simulate(heal.before, steps)
            reverse = undo.make(
                CloudIndex(after),
                Record('test', heal.settings.rules, steps),
            )
            self.assertEqual(reverse, changes.ready(reverse))
            self.assertEqual(
                essence(heal.before), essence(changes.simulate(after, reverse))
            )

    @for_messy_clouds
    def test_what_is_not_ours_survives(self, heal):
        known = heal.audit.cloud
        for change in heal.ready:
            aggregate = known.by_name.get(change.aggregate)
            if aggregate and known.role(aggregate) is Role.OPERATORS:
                self.assertIs(Kind.MEMBER, change.kind)
                self.assertIn(change.target, heal.private)
                self.assertIsNone(aggregates.other_use(aggregate))
            if change.kind is Kind.KEY:
                self.assertRegex(
                    change.item, '^(filter_tenant_id|osc_tenancy$)'
                )
            if change.stage in changes.TRAIT_STAGES:
                self.assertRegex(
                    change.item, '^CUSTOM_(OWNER|LESSEE)_[0-9A-F]{32}$'
                )
            if change.kind is Kind.MEMBER:
                self.assertEqual(
                    'compute', known.providers[change.target].kind
                )
        left = {a.uuid for a in heal.after.aggregates} | {
            messy.UNKNOWN_AGGREGATE
        }
        for provider in heal.after.providers:
            self.assertLessEqual(provider.aggregates, left)

    @for_messy_clouds
    def test_a_saved_plan_applies_whole_to_an_unchanged_cloud(self, heal):
        self.assertEqual(
            heal.ready, changes.ready(restrict(heal.audit, heal.plan))
        )

    @for_messy_clouds
    def test_the_tally_agrees_with_reach(self, heal):
        nodes, reaches = heal.audit.cloud.node_of, heal.audit.survey.reaches
        for row in counts.by_project(heal.audit.survey):

            def most(find, row=row):
                return max(
                    sum(
                        p == row.project.id and u in nodes
                        for p, u in find(heal.before, each)
                    )
                    for each in reaches
                )

            self.assertEqual(
                (most(heal.pairs), most(heal.leaks)),
                (row.reachable, row.wrongly_reachable),
            )

    def assert_safe_throughout(self, heal, steps, excused=()):
        states = [*heal.states(steps), changes.simulate(heal.before, steps)]
        for each in heal.audit.survey.reaches:
            leaks = heal.leaks(heal.before, each)
            kept = heal.shared(heal.before, each) & heal.shared(
                heal.after, each
            )
            kept = {pair for pair in kept if pair[1] not in excused}
            for state in states:
                self.assertLessEqual(heal.leaks(state, each), leaks)
                if not each.loose_values:
                    self.assertLessEqual(kept, heal.shared(state, each))


class TestFoundByProperties(unittest.TestCase):
    def test_a_key_stays_until_the_pool_is_filled(self):
        key = {'filter_tenant_id': messy.PROJECTS[0].id}
        found = (
            Aggregate(1, 'theirs', 'theirs', metadata=key),
            Aggregate(
                2, 'pool', 'pool', metadata=key | {'osc_tenancy': 'pool'}
            ),
            Aggregate(
                3, 'old', 'old', metadata=key | {'osc_tenancy': 'project:gone'}
            ),
        )
        snapshot = Snapshot(
            'test', 'now', None, messy.PROJECTS, (), (messy.VM_HOST,), found
        )
        steps = make(Audit(snapshot, Settings(Scheduler(prefilter=True))))
        unfilled = [
            c.hold('failed') if c.kind is Kind.MEMBER else c for c in steps
        ]
        still_run = changes.ready(changes.spread_holds(unfilled))
        self.assertNotIn('old', [change.aggregate for change in still_run])

    def test_a_key_stays_until_the_adopted_one_that_replaces_it_is_set(self):
        acme = messy.PROJECTS[0].id
        found = tuple(
            Aggregate(number, name, name, metadata=metadata)
            for number, (name, metadata) in enumerate(
                (
                    ('theirs', {'filter_tenant_id': acme}),
                    (
                        'rack',
                        {'filter_tenant_id': 'acme', 'osc_tenancy': 'adopted'},
                    ),
                    (
                        'old',
                        {
                            'filter_tenant_id': acme,
                            'osc_tenancy': f'project:{acme}',
                        },
                    ),
                )
            )
        )
        host = Provider('vm', 'vm', aggregates=frozenset(['rack', 'old']))
        snapshot = Snapshot(
            'test', 'now', None, messy.PROJECTS, (), (host,), found
        )
        settings = Settings(Scheduler(prefilter=True))
        steps = make(
            Audit(
                snapshot,
                settings,
                Selection(ignore_aggregates=('rack',)),
            )
        )
        self.assertEqual({'old'}, {change.aggregate for change in steps})
        self.assertEqual([], changes.ready(steps))
