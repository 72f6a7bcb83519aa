"""The refusals before a first write."""

import unittest

from osc_tenancy import errors
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import changes, gate, heal
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import Node, Provider, Snapshot
from osc_tenancy.tests import messy

ACME, BOLT = (project.id for project in messy.PROJECTS[:2])
SETTINGS = Settings(Scheduler(prefilter=True), traits=False)


def cloud(owners, healed_for=None):
    def snapshot(owners, **parts):
        nodes = tuple(
            Node(f'n{i}', owner=owner) for i, owner in enumerate(owners)
        )
        parts = {
            'providers': tuple(Provider(n.uuid, n.uuid) for n in nodes),
            'aggregates': (),
        } | parts
        return Snapshot('test', 'now', None, messy.PROJECTS, nodes, **parts)

    if not healed_for:
        return snapshot(owners)
    earlier = snapshot(healed_for)
    healed = changes.simulate(earlier, heal.make(Audit(earlier, SETTINGS)))
    return snapshot(
        owners, providers=healed.providers, aggregates=healed.aggregates
    )


def check(snapshot, max_revoke=30, keep=lambda change: True):
    judged = Audit(snapshot, SETTINGS)
    steps = list(filter(keep, heal.make(judged)))
    gate.check(judged, judged.following(steps), steps, max_revoke)
    return steps


class TestGuard(unittest.TestCase):
    def assert_refused(self, cause, *arguments, **options):
        with self.assertRaisesRegex(errors.TenancyError, cause):
            check(*arguments, **options)

    def test_a_first_heal_takes_no_explicit_grant(self):
        self.assertNotEqual([], check(cloud([ACME, BOLT] * 20), max_revoke=0))

    def test_it_takes_over_the_share_and_at_least_ten(self):
        for moved, total in (9, 9), (12, 40):
            self.assertNotEqual(
                [],
                check(
                    cloud(
                        [BOLT] * moved + [ACME] * (total - moved),
                        [ACME] * total,
                    )
                ),
            )
        too_many = cloud([BOLT] * 13 + [ACME] * 27, [ACME] * 40)
        self.assert_refused(
            '13 would lose an explicit grant.*--max-revoke 33', too_many
        )
        self.assertNotEqual([], check(too_many, 33))

    def test_owners_cleared_by_accident(self):
        self.assert_refused(
            'lose an explicit grant', cloud([None] * 10, [ACME] * 10)
        )

    def test_owners_that_are_names(self):
        self.assert_refused('10 would be left to nobody', cloud(['acme'] * 10))

    def test_a_plan_that_takes_shared_capacity(self):
        self.assert_refused(
            'would lose n1',
            cloud([ACME, None]),
            keep=lambda c: c.target != 'n1',
        )

    def test_a_plan_that_opens_a_leak(self):
        snapshot = cloud([ACME, BOLT], [ACME, BOLT])
        wrong = [
            Change(
                Stage.FILL,
                Kind.MEMBER,
                'n0',
                f'tenancy-{BOLT}',
                new='present',
            )
        ]
        judged = Audit(snapshot, SETTINGS)
        with self.assertRaisesRegex(
            errors.TenancyError, 'bolt .* would gain n0'
        ):
            gate.check(judged, judged.following(wrong), wrong, 100)
