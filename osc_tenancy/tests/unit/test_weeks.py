"""Weeks of operations on clouds in memory, judged by a naive scheduler."""

import collections
import os
import random
import unittest

import hypothesis
from hypothesis import stateful, strategies
from msgspec.structs import replace

from osc_tenancy.core import heal, prognosis
from osc_tenancy.core.access import counts
from osc_tenancy.core.findings.catalogue import Severity
from osc_tenancy.tests import messy, naive, weeks
from osc_tenancy.tests.in_memory import MAX_REVOKE, InMemory

CASES = int(os.environ.get('TENANCY_PROPERTY_CASES', '200'))
SEEDS = strategies.integers(0, 2**32).map(random.Random)
# The least number of times, per case, that each assertion must be reached.
COVERAGE = {
    'writes beside private nodes': 2,
    'writes beside own nodes': 2,
    'writes beside shared capacity': 2,
    'narrowed heals that wrote': 0.3,
    'heals that were held': 0.5,
    'saved plans': 0.3,
    'stops': 0.2,
    'undos after later changes': 1,
    'undos that were held': 0.3,
    'undos that restore': 0.3,
    'clean audits': 0.2,
    'findings that heal repairs': 2,
    'holds that were needed': 0.2,
    'pooled projects': 0.5,
}


class Life(stateful.RuleBasedStateMachine):
    test = checked = None

    @stateful.initialize(rng=SEEDS)
    def start(self, rng):
        cloud = messy.cloud(rng)
        if rng.random() < 0.4:
            cloud = replace(cloud, aggregates=())
        version = cloud.nova_version
        self.nova = naive.Nova(
            rng.choice([*messy.MODES, *[('prefilter',)] * 4]),
            lessee=rng.choice(('both', 'both', 'exclusive', 'ignore')),
            exempt=frozenset([cloud.projects[0].id] * (rng.random() < 0.15)),
            mysql=rng.random() < 0.5,
            reads_suffixed_keys=version > (2, 96)
            or (version == (2, 96) and rng.random() < 0.5),
        )
        self.world = InMemory(cloud, self.nova)
        self.weeks = weeks.Weeks(self.test, self.world, self.nova)
        self.weeks.checked = self.checked

    @stateful.rule(rng=SEEDS)
    def a_day_passes(self, rng):
        for _ in range(3):
            self.weeks.step(rng)

    @stateful.rule(rng=SEEDS)
    def audit_and_list_agree_with_the_scheduler(self, rng):
        cloud, nova, reach = self.world.cloud(), self.nova, self.world.reach()
        audit = self.world.audit(weeks.Request(self.weeks.settings(rng)))
        pairs = {
            (project.id, provider.uuid)
            for project in cloud.projects
            for provider in cloud.providers
            if nova.holders(cloud, provider.uuid)
        }
        due = {pair for pair in pairs if nova.entitled(cloud, *pair)}
        leaks, lockouts = (reach & pairs) - due, due - reach
        worst = {finding.severity for finding in audit.findings}
        self.test.assertTrue(Severity.LEAK in worst or not leaks)
        self.test.assertTrue(Severity.LOCKOUT in worst or not lockouts)
        if worst <= {Severity.NOTE}:
            self.checked['clean audits'] += 1
            self.test.assertEqual([], heal.plan(audit, MAX_REVOKE).changes)
        if len(audit.verdicts.reaches) == 1:
            self.test.assertEqual(
                {
                    p.id: tuple(
                        sum(who == p.id for who, _ in wrong)
                        for wrong in (leaks, lockouts)
                    )
                    for p in cloud.projects
                },
                {
                    row.project.id: (row.wrongly_reachable, row.locked_out)
                    for row in counts.by_project(audit.verdicts)
                },
            )

    @stateful.rule(rng=SEEDS)
    def one_heal_does_all_that_it_can(self, rng):
        request = weeks.Request(self.weeks.settings(rng))
        before, audit = self.world.cloud(), self.world.audit(request)
        plan = heal.plan(audit, MAX_REVOKE)
        promised = [
            f for f in prognosis.findings(audit, MAX_REVOKE) if f.heals
        ]
        reviewed = heal.plan(audit, MAX_REVOKE, plan.changes)
        self.test.assertCountEqual(plan.ready, reviewed.ready)
        self.assert_only_ours_is_touched(before, plan)

        self.weeks.judge_heal(
            request, lambda: self.world.apply(plan, rng, False)
        )
        again = self.world.audit(request)
        left = {finding.problem for finding in again.findings}
        self.checked['findings that heal repairs'] += len(promised)
        self.test.assertEqual([], [f for f in promised if f.problem in left])
        self.test.assertEqual([], heal.plan(again, MAX_REVOKE).ready)
        if plan.ready == plan.changes:
            self.assert_pooled_projects_share(before)

    def assert_only_ours_is_touched(self, cloud, plan):
        theirs = {a.uuid for a in cloud.aggregates if not naive.marker(a)}
        kinds = {provider.uuid: provider.kind for provider in cloud.providers}
        for change in plan.ready:
            if change.aggregate in theirs:
                self.test.assertEqual('member', change.kind)
                self.test.assertTrue(self.nova.holders(cloud, change.target))
            if change.kind == 'member':
                self.test.assertEqual('compute', kinds[change.target])
            if change.kind == 'key':
                self.test.assertRegex(
                    change.item, '^(filter_tenant_id|osc_tenancy$)'
                )
            if not change.aggregate:
                self.test.assertRegex(
                    change.item, '^CUSTOM_(OWNER|LESSEE)_[0-9A-F]{32}$'
                )

    def assert_pooled_projects_share(self, before):
        """A project stays pooled, and is pooled unless others confined it."""
        cloud, nova = self.world.cloud(), self.nova
        pools = [a for a in cloud.aggregates if naive.marker(a) == 'pool']
        if (
            len(pools) != 1
            or not nova.prefilter
            or 'host-filter' in nova.modes
        ):
            return
        exact = naive.Nova(nova.modes)
        shared = {
            p.uuid
            for p in cloud.providers
            if p.kind == 'compute' and not nova.holders(cloud, p.uuid)
        }
        for project in cloud.projects:
            markers = {
                naive.marker(aggregate)
                for aggregate in exact.naming(before, project.id)
                if 'blazar:owner' not in aggregate.metadata
                or naive.marker(aggregate) == 'pool'
            }
            if 'pool' in markers or not markers & {'', 'adopted'}:
                self.checked['pooled projects'] += 1
                self.test.assertLessEqual(
                    {(project.id, uuid) for uuid in shared}, self.world.reach()
                )


class TestWeeks(unittest.TestCase):
    maxDiff = None

    def test_no_command_breaks_the_rules(self):
        Life.test, Life.checked = self, collections.Counter()
        stateful.run_state_machine_as_test(
            Life,
            settings=hypothesis.settings(
                max_examples=CASES,
                stateful_step_count=30,
                derandomize=True,
                deadline=None,
                database=None,
                # Each step is a seed, which shrinking cannot make simpler.
                phases=[hypothesis.Phase.generate],
                suppress_health_check=list(hypothesis.HealthCheck),
            ),
        )
        print(f'{CASES} cases: {dict(Life.checked)}')
        self.assertEqual(
            {},
            {
                name: Life.checked[name]
                for name, least in COVERAGE.items()
                if Life.checked[name] < least * CASES
            },
            'too few cases reached these assertions',
        )
