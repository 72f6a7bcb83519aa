"""The default tables. A line is the facts that it must name."""

from osc_tenancy.cli import digest
from osc_tenancy.core import purge, transfer
from osc_tenancy.core.handover import Handover
from osc_tenancy.core.plan import outcomes
from osc_tenancy.tests.vocabulary import (
    FRESH,
    HEALED,
    TestCase,
    many,
    table,
)


def of_plan(plan, with_effects=False):
    shown = digest.of_changes(
        plan, outcomes.preview(plan.changes), with_effects
    )
    return [': '.join(row) for row in shown.rows]


def of_audit(cloud):
    return [
        ': '.join(row) for row in digest.of_findings(cloud.findings()).rows
    ]


CHANGES = {
    'a new aggregate is one line': (
        HEALED.node('n4 n5', owner='c'),
        "planned: create cray's aggregate, with 2 machines and 1 project",
    ),
    'removals come first and traits last': (
        HEALED.given(traits=True).vm_host('vm2').join('@a', 'n3'),
        "remove n3 from acme's aggregate",
        'add vm2 to the shared pool',
        'traits on 2 nodes',
    ),
    'an adopted aggregate comes before ours': (
        HEALED.node('n4', owner='c')
        .aggregate('x', 'a,b', 'vm')
        .given(adopt='x'),
        'add osc_tenancy ... to aggregate x',
        'add the key of acme ... bolt ... to aggregate x',
        "remove ... 'a,b' from aggregate x",
        "create cray's aggregate",
    ),
    'what is held comes before all': (
        HEALED.aggregate('az', 'b', 'n1', availability_zone='z').join(
            '@a', 'n3'
        ),
        'held: remove n1 from aggregate az ... availability zone',
        'planned: remove n3',
    ),
    'a removal names what goes': (
        HEALED.join('pool', 'n1 n2'),
        'remove n1 and n2 from the shared pool',
    ),
    'within reason': (
        HEALED.node(many('m', 32))
        .join('pool', many('m', 32))
        .join('@a', many('m', 32)),
        "remove m1, m10 ... and 2 more from acme's aggregate",
    ),
}

EFFECTS = {
    'projects alike share a line': (
        FRESH.plan,
        'acme (a) and bolt (b) each lose 1 foreign node',
        'cray (c) loses 2 foreign nodes',
    ),
    'a handover': (
        HEALED.node('n1', owner='b').plan,
        'acme (a) loses 1 foreign node',
        'bolt (b) gains 1 own node',
    ),
    'a lease': (
        HEALED.node('n1', lessee='b').node('n4', owner='b').plan,
        'bolt (b) gains 1 own node and 1 leased node',
    ),
    'an exempt project owns none of what it gains': (
        HEALED.given(exempt_projects='c').plan,
        'cray (c) gains 2 private nodes',
    ),
    'confining': (
        HEALED.given(confine='c').plan,
        'cray (c) loses 2 shared machines',
    ),
    'a leak that opens comes first': (
        lambda: purge.plan(
            HEALED.aggregate('x', 'a', 'n1').audit().verdicts, {}
        ),
        'bolt (b) GAINS 1 foreign node',
        'cray (c) GAINS 2 foreign nodes',
        'acme (a) loses 2 shared',
    ),
}

FINDINGS = {
    'two alike are both shown': (HEALED.node('n4 n5', owner='a'), 'n4', 'n5'),
    'three are grouped': (
        HEALED.node('n4 n5 n6', owner='a'),
        'n4 ... 2 more like it',
    ),
    'but not across projects': (
        HEALED.node('n4 n5 n6', owner='a').node('n7', owner='b'),
        'acme ... 2 more',
        'bolt',
    ),
    'a leak comes before the traits': (
        HEALED.node('n1', lessee='b')
        .join('@b', 'n1')
        .project('d')
        .given(traits=True),
        'leak: unconfined-projects',
        'drift: trait-missing ... 2 more',
    ),
}


def fleet(size):
    return (
        FRESH.node(many('a', size), owner='a')
        .node(many('b', size), owner='b', lessee='c')
        .node(many('s', size))
        .given(traits=True)
    )


GROWTH = {
    'a first audit': (of_audit,),
    'a first heal': (lambda cloud: of_plan(cloud.plan(), True),),
    'an undo': (lambda cloud: of_plan(cloud.healed().plan_undo(), True),),
    'a purge': (
        lambda cloud: of_plan(
            purge.plan(cloud.healed().audit().verdicts, {}), True
        ),
    ),
    'a transfer': (
        lambda cloud: of_plan(
            transfer.plan(
                cloud.healed().audit(),
                Handover({n: {'owner': 'c'} for n in cloud.index().nodes}),
            ),
            True,
        ),
    ),
    'a heal that holds a change to every node': (
        lambda cloud: of_plan(
            cloud.aggregate(
                'az', 'c', ' '.join(cloud.index().nodes), availability_zone='z'
            ).plan(),
            True,
        ),
    ),
}


class TestDigest(TestCase):
    @table(CHANGES)
    def changes(self, cloud, *expected):
        self.assert_lines(expected, of_plan(cloud.plan()))

    @table(EFFECTS)
    def effects(self, planner, *expected):
        lines = of_plan(planner(), with_effects=True)
        self.assert_lines(
            [f'effect: {each}' for each in expected],
            lines[: -len(of_plan(planner()))],
        )

    @table(FINDINGS)
    def findings(self, cloud, *expected):
        self.assert_lines(expected, of_audit(cloud))

    @table(
        {
            f'more nodes add no line to {name}': row
            for name, row in GROWTH.items()
        }
    )
    def growth(self, lines):
        self.assertEqual(len(lines(fleet(12))), len(lines(fleet(40))))

    def test_nor_to_an_undo_that_would_take_own_nodes(self):
        def lines(size):
            grown = fleet(size).healed().node(many('z', size), owner='a')
            return of_plan(grown.healed().plan_undo(0))

        self.assertEqual(len(lines(3)), len(lines(6)))
