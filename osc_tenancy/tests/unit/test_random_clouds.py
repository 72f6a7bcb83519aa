"""The core on small messy clouds, judged by a naive scheduler.

These are the rules that need no service. The simulator has the others.
"""

import collections
import itertools
import os
import random

from msgspec.structs import replace

from osc_tenancy.core import heal, prognosis, purge
from osc_tenancy.core.access import counts
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.catalogue import Severity
from osc_tenancy.core.plan import simulate
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.tests import messy, naive
from osc_tenancy.tests.vocabulary import Cloud, TestCase

CASES = int(os.environ.get('TENANCY_PROPERTY_CASES', '300'))
MAX_REVOKE = 30


class Case:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        cloud = self.cloud = messy.cloud(rng)
        version = cloud.nova_version
        nova = self.nova = naive.Nova(
            rng.choice([*messy.MODES, *[('prefilter',)] * 4]),
            lessee=rng.choice(('both', *naive.LESSEE_POLICIES)),
            exempt=frozenset(
                [cloud.projects[0].id] if rng.random() < 0.15 else []
            ),
            mysql=rng.random() < 0.5,
            reads_suffixed_keys=version > (2, 96)
            or (version == (2, 96) and rng.random() < 0.5),
        )
        rules = Rules(nova.lessee, exempt_projects=nova.exempt)
        scheduler = Scheduler.from_modes(nova.modes, rules)
        traits = rng.random() < 0.3
        dedicated = frozenset(
            a.uuid
            for a in cloud.aggregates
            if naive.marker(a) in ('', 'adopted') and 'vm-1' in a.hosts
            if rng.random() < 0.7
        )
        self.nova = nova.under({'dedicated-aggregate': dedicated})
        self.settings = Settings(
            scheduler, rules, traits, dedicated_aggregates=dedicated
        )

    def audit(self):
        return Audit(self.cloud, self.settings)

    def carry_out(self, plan):
        made = max((a.id for a in self.cloud.aggregates), default=0) + 100
        self.cloud = (
            Cloud(self.cloud, aggregates_made=made).after(plan).snapshot
        )

    def drift(self):
        def drifted(node):
            owner = self.rng.choice([None, *(p.id for p in messy.PROJECTS)])
            return (
                replace(node, owner=owner) if self.rng.random() < 0.3 else node
            )

        nodes = tuple(map(drifted, self.cloud.nodes))
        self.cloud = replace(self.cloud, nodes=nodes)

    def pairs(self, cloud):
        """Return the leaks, and the pairs of a project and its own node."""
        nova = self.nova
        private = {
            (project.id, provider.uuid)
            for project in cloud.projects
            for provider in cloud.providers
            if nova.holders(cloud, provider.uuid)
        }
        due = {pair for pair in private if nova.entitled(cloud, *pair)}
        return (nova.reach(cloud) & private) - due, due


class TestRandomClouds(TestCase):
    def each_case(self, check, least):
        """Check each cloud as it comes, healed, and when it has drifted."""
        self.checked = collections.Counter()
        for seed in range(CASES):
            with self.subTest(seed=seed):
                case = Case(seed)
                check(case)
                case.carry_out(heal.plan(case.audit(), MAX_REVOKE))
                check(case)
                case.drift()
                check(case)
        self.assertEqual(
            [],
            [
                n
                for n, share in least.items()
                if self.checked[n] < share * CASES
            ],
            f'too few cases reached these assertions: {self.checked}',
        )

    def test_audit_and_list_agree_with_the_scheduler(self):
        self.each_case(self.assert_audit_agrees, {'clean audits': 0.2})

    def test_one_heal_does_all_that_it_can(self):
        self.each_case(
            self.assert_one_heal_is_enough,
            {
                'findings that heal repairs': 2,
                'pooled projects': 0.5,
            },
        )

    def test_the_gate_holds_nothing_needlessly(self):
        self.each_case(self.assert_holds_are_needed, {'needed holds': 0.2})

    def test_purge_leaves_only_what_is_the_operators(self):
        self.each_case(self.assert_purges, {'purges': 0.5})

    def test_half_a_step_gives_no_verdict_that_its_ends_do_not(self):
        self.each_case(
            self.assert_steps_need_no_order,
            {'half steps': 10, 'moves of shared disk': 0.2},
        )

    def assert_steps_need_no_order(self, case):
        """Check the argument of ``order``, whichever requests have landed."""
        cloud = Cloud(case.cloud, aggregates_made=1000)
        if case.rng.random() < 0.5:
            snapshot = messy.with_shared_disk(case.rng, case.cloud)
            cloud = Cloud(snapshot, aggregates_made=1000)
        audit = Audit(cloud.snapshot, case.settings)
        for plan in (
            heal.plan(audit, MAX_REVOKE),
            purge.plan(audit.verdicts, {}),
        ):
            after = cloud.after(plan)
            for each in plan, after.plan_undo():
                self.assert_each_step_needs_no_order(case.nova, each)

    def assert_each_step_needs_no_order(self, nova, plan):
        cloud = plan.cloud.snapshot
        disks = {disk for p in cloud.providers for disk in p.disk_from}
        for step in plan.steps:
            requests = collections.defaultdict(list)
            for change in step:
                host = change.item if change.kind == 'host' else None
                requests[change.target, host].append(change)
            after = simulate.snapshot(cloud, step)
            start, end = nova.reach(cloud), nova.reach(after)
            self.checked['moves of shared disk'] += step[0].target in disks
            for size in range(1, len(requests)):
                for some in itertools.combinations(requests.values(), size):
                    self.checked['half steps'] += 1
                    landed = itertools.chain.from_iterable(some)
                    now = nova.reach(simulate.snapshot(cloud, landed))
                    self.assertLessEqual(start & end, now, some)
                    self.assertLessEqual(now, start | end, some)
            cloud = after

    def assert_audit_agrees(self, case):
        cloud, audit = case.cloud, case.audit()
        leaks, due = case.pairs(cloud)
        lockouts = due - case.nova.reach(cloud)
        worst = {finding.severity for finding in audit.findings}
        self.assertTrue(Severity.LEAK in worst or not leaks)
        self.assertTrue(Severity.LOCKOUT in worst or not lockouts)
        if worst <= {Severity.NOTE}:
            self.checked['clean audits'] += 1
            self.assertEqual([], heal.plan(audit, MAX_REVOKE).changes)
        if len(audit.verdicts.reaches) == 1:
            self.assertEqual(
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

    def assert_one_heal_is_enough(self, case):
        before, audit = case.cloud, case.audit()
        plan = heal.plan(audit, MAX_REVOKE)
        promised = [
            f for f in prognosis.findings(audit, MAX_REVOKE) if f.heals
        ]
        reviewed = heal.plan(audit, MAX_REVOKE, plan.changes)
        self.assertCountEqual(plan.ready, reviewed.ready)
        self.assert_only_ours_is_touched(case, plan)

        again = audit.following(plan.ready)
        left = {finding.problem for finding in again.findings}
        self.checked['findings that heal repairs'] += len(promised)
        self.assertEqual([], [f for f in promised if f.problem in left])
        self.assertEqual([], heal.plan(again, MAX_REVOKE).ready)
        if plan.ready == plan.changes:
            self.assert_pooled_projects_share(
                case.nova, before, again.snapshot
            )

    def assert_only_ours_is_touched(self, case, plan):
        cloud = case.cloud
        theirs = {a.uuid for a in cloud.aggregates if not naive.marker(a)}
        kinds = {provider.uuid: provider.kind for provider in cloud.providers}
        for change in plan.ready:
            if change.aggregate in theirs:
                self.assertEqual('member', change.kind)
                self.assertTrue(case.nova.holders(cloud, change.target))
            if change.kind == 'member':
                self.assertEqual('compute', kinds[change.target])
            if change.kind == 'key':
                self.assertRegex(
                    change.item, '^(filter_tenant_id|osc_tenancy$)'
                )
            if not change.aggregate:
                self.assertRegex(
                    change.item, '^CUSTOM_(OWNER|LESSEE)_[0-9A-F]{32}$'
                )

    def assert_holds_are_needed(self, case):
        cloud = case.cloud
        for selection in (
            *(
                Selection(ignore_aggregates=(a.uuid,))
                for a in cloud.aggregates
            ),
            *(Selection(ignore_nodes=(n.uuid,)) for n in cloud.nodes),
            Selection(ignore_codes=('node-unreachable', 'unfinished')),
        ):
            audit = Audit(case.cloud, case.settings, selection)
            self.assert_each_hold_is_needed(case, heal.plan(audit, MAX_REVOKE))

    def assert_each_hold_is_needed(self, case, plan):
        nova, before = case.nova, case.cloud
        # The gate also allows for what it cannot know: Nova's database and
        # release, the node that moves with a host, and which pool is the copy.
        if (
            nova.mysql
            or len(plan.gate.verdicts.reaches) > 1
            or len(nova.modes) > 1
            or plan.cloud.duplicate_markers
        ):
            return
        end = simulate.snapshot(before, plan.ready)
        leaks, _ = case.pairs(before)
        rightful = nova.reach(before) - leaks
        for change in plan.harms:
            # Keys that close a host together are held together.
            if change.kind == 'key' and 'host-filter' in nova.modes:
                continue
            if change.aggregate in {each.uuid for each in end.aggregates}:
                self.checked['needed holds'] += 1
                forced = simulate.snapshot(end, [change])
                self.assertTrue(
                    case.pairs(forced)[0] - leaks
                    or rightful & nova.reach(end) - nova.reach(forced),
                    f'a needless hold: {change}',
                )

    def assert_pooled_projects_share(self, nova, before, cloud):
        """A project stays pooled, and is pooled unless others confined it."""
        pools = [a for a in cloud.aggregates if naive.marker(a) == 'pool']
        if (
            len(pools) != 1
            or not nova.prefilter
            or 'host-filter' in nova.modes
        ):
            return
        # Until one is unmarked, an aggregate and its copy are the operator's.
        theirs = {'', 'adopted', *naive.copied_markers(before)}
        exact, reach = naive.Nova(nova.modes), nova.reach(cloud)
        shared = {
            p.uuid
            for p in cloud.providers
            if p.kind == 'compute' and not nova.holders(cloud, p.uuid)
            if pools[0].uuid in p.aggregates or not nova.pinning(cloud, p)
        }
        for project in cloud.projects:
            markers = {
                naive.marker(aggregate)
                for aggregate in exact.naming(before, project.id)
                if 'blazar:owner' not in aggregate.metadata
                or naive.marker(aggregate) == 'pool'
            }
            if 'pool' in markers or not markers & theirs:
                self.checked['pooled projects'] += 1
                self.assertLessEqual(
                    {(project.id, uuid) for uuid in shared}, reach
                )

    def assert_purges(self, case):
        before, verdicts = case.cloud, case.audit().verdicts
        plan = purge.plan(verdicts, {})
        # Purge holds its changes to such aggregates, and for such projects.
        if (
            naive.copied_markers(before)
            or any(map(is_added_to, before.aggregates))
            or plan.stranded
        ):
            return
        self.checked['purges'] += bool(plan.ready)
        after = simulate.snapshot(before, plan.ready)
        ours = {a.uuid for a in before.aggregates if is_ours(a)}
        adopted = {('osc_tenancy', 'adopted')}
        self.assertEqual(
            [
                (a.name, a.hosts, a.metadata.items() - adopted)
                for a in before.aggregates
                if a.uuid not in ours
            ],
            [(a.name, a.hosts, a.metadata.items()) for a in after.aggregates],
        )
        self.assertEqual(
            [p.aggregates - ours for p in before.providers],
            [p.aggregates for p in after.providers],
        )
        theirs = {'CUSTOM_GPU', 'CUSTOM_OWNER_FINANCE'}
        self.assertEqual(
            [each.traits & theirs for each in before.nodes + before.providers],
            [each.traits for each in after.nodes + after.providers],
        )


def is_ours(aggregate):
    return naive.marker(aggregate) not in ('', 'adopted')


def is_added_to(aggregate):
    return is_ours(aggregate) and not all(
        key.startswith(('osc_tenancy', 'filter_tenant_id'))
        for key in aggregate.metadata
    )
