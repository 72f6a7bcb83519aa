"""What Nova is known to enforce, and the next step that follows from it."""

import dataclasses

from osc_tenancy.core import next_step
from osc_tenancy.core.state import filter_answer, probes
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    TestCase,
    table,
    words,
)

UNSTATED = HEALED.under(None)
FILTERED = FRESH.under('owner-filter')
OUR_RULES = filter_answer.digest(Rules())
ALWAYS, TO_WRITE, NEVER = (True, True), (False, True), (False, False)

# Each row gives the schedulers to judge by, the stated modes that are not
# verified, and when heal probes.
KNOWN = {
    'nothing': (UNSTATED, ['prefilter', 'prefilter-required'], '', TO_WRITE),
    'a stated mode': (HEALED, ['prefilter'], 'prefilter', TO_WRITE),
    'a record': (UNSTATED.probed('owner-filter'), ['owner-filter'], '', NEVER),
    'a record of a week ago': (
        UNSTATED.probed('prefilter', 7),
        ['prefilter'],
        '',
        NEVER,
    ),
    'an older one': (
        UNSTATED.probed('owner-filter', 7.1),
        ['prefilter', 'prefilter-required'],
        '',
        ALWAYS,
    ),
    'one from the future': (
        HEALED.probed('prefilter', -8),
        ['prefilter'],
        'prefilter',
        ALWAYS,
    ),
    'a record of nothing': (UNSTATED.probed(''), [''], '', ALWAYS),
    'they agree': (HEALED.probed('prefilter'), ['prefilter'], '', NEVER),
    'they disagree': (HEALED.probed(''), ['prefilter', ''], '', ALWAYS),
    'a disagreement never expires': (
        HEALED.probed('', 99),
        ['prefilter', ''],
        'prefilter',
        ALWAYS,
    ),
    'no probe sees the host filter': (
        CLOSED_HOST.probed(''),
        ['host-filter'],
        'host-filter',
        NEVER,
    ),
    'a silent owner filter': (
        FILTERED.probed(''),
        ['owner-filter'],
        'owner-filter',
        NEVER,
    ),
    'one with our rules': (
        FILTERED.probed('owner-filter', filter_rules=OUR_RULES),
        ['owner-filter'],
        '',
        NEVER,
    ),
    'one with others': (
        FILTERED.given(lessee='ignore').probed(
            'owner-filter', filter_rules=OUR_RULES
        ),
        ['owner-filter'],
        '',
        ALWAYS,
    ),
}


class TestKnown(TestCase):
    @table(KNOWN)
    def check(self, cloud, schedulers, unverified, probing):
        known = cloud.audit().enforcement
        self.assertEqual(
            (schedulers, unverified.split(), probing),
            (
                [' '.join(each.modes) for each in known.settings.schedulers],
                known.unverified_modes,
                tuple(map(known.calls_for_a_probe, (False, True))),
            ),
        )

    def test_the_filters_limit_counts_unless_one_is_stated(self):
        cloud = FILTERED.probed('owner-filter', max_results=50)
        for each, limit in (
            (cloud, 50),
            (cloud.under('owner-filter', max_results=9), 9),
        ):
            self.assertEqual(
                limit, each.audit().enforcement.settings.placement_limit
            )

    def test_a_record_can_rule_out_confining(self):
        cloud = UNSTATED.probed('owner-filter').given(confine='c')
        self.assert_fails('--confine needs the pre-filter', cloud.audit)


PREPARE = 'heal --scheduler prefilter --dry-run'
TURN_ON = 'limit_tenants_to_placement_aggregate = true'
REQUIRE = 'placement_aggregate_required_for_tenants = true'

AFTER_AUDIT = {
    'a stock cloud': (FRESH.under(None), 'probe'),
    'once probed': (FRESH.under(None).probed(''), PREPARE),
    'once a mode is chosen': (FRESH.probed(''), 'heal --dry-run'),
    'once prepared': (HEALED.probed(''), TURN_ON),
    'once the pre-filter is on': (UNSTATED.probed('prefilter'), REQUIRE),
    'at the end': (UNSTATED.probed('prefilter-required'), None),
    'nothing to protect': (EMPTY.under(None), None),
    'only stated': (HEALED, None),
    'no pool to fall back on': (EMPTY.probed('prefilter'), None),
    'the owner filter closes the window': (
        UNSTATED.probed('prefilter owner-filter'),
        None,
    ),
    'not while a person has a leak to mend': (
        HEALED.aggregate('az', 'b', 'n1', availability_zone='z').probed(''),
        None,
    ),
}

AFTER_PROBE = {
    'nothing enforced': ([], False, PREPARE),
    'nothing enforced but prepared': ([], True, TURN_ON),
    'something enforced': (['prefilter'], False, 'audit'),
}


class TestNextStep(TestCase):
    @table(AFTER_AUDIT)
    def after_audit(self, cloud, expected):
        line = next_step.after_audit(cloud.audit(), cloud.findings(), str)
        if expected:
            self.assert_names(line, 'Next', expected)
        else:
            self.assertIsNone(line)

    @table(AFTER_PROBE)
    def after_probe(self, modes, has_a_pool, expected):
        self.assert_names(
            next_step.after_probe(modes, has_a_pool, str), expected
        )


class TestTheFiltersAnswer(TestCase):
    def test_it_reads_back_from_the_start_of_a_fault(self):
        answer = filter_answer.Answer(OUR_RULES, 1000)
        self.assertEqual(answer, filter_answer.parse(f'{answer}\nTraceback'))
        self.assertIsNone(filter_answer.parse('No valid host was found.'))

    def test_each_rule_changes_the_digest(self):
        rules = [
            Rules(),
            Rules(lessee='ignore'),
            Rules(shared_owners=words('a')),
            Rules(exempt_projects=words('a')),
            Rules(unowned_open=False),
        ]
        self.assertEqual(
            1 + len(dataclasses.fields(Rules)),
            len(set(map(filter_answer.digest, rules))),
        )


PROBE = probes.Name(1000, 'abcdef', 42, '0123456789ab')

# Each row gives the probe's age, our machine, and the processes running here.
KILLED = {
    'still running here': (5, 'abcdef', [42], False),
    'gone from here': (5, 'abcdef', [], True),
    'on another machine': (3600, 'fedcba', [], False),
    'too old to be running': (3601, 'abcdef', [42], True),
}


class TestProbesObjects(TestCase):
    @table(KILLED)
    def killed(self, age, machine, running, expected):
        now = PROBE.started + age
        self.assertIs(
            expected, PROBE.was_killed(now, machine, running.__contains__)
        )

    def test_only_a_whole_name_is_a_probes(self):
        self.assertEqual(PROBE, probes.parse(str(PROBE)))
        for text in 'tenancy-probe-1', f'{PROBE}0', f'my-{PROBE}':
            self.assertIsNone(probes.parse(text))

    def test_they_are_left_out_but_a_lookalike_project_is_not(self):
        name, lookalike = str(PROBE), str(PROBE._replace(secret='f' * 12))
        real = HEALED.project('d', name=lookalike)
        cloud = real.project('p', name=name).provider(name).aggregate(name)
        self.assertEqual(
            real.snapshot, probes.without_their_objects(cloud.snapshot, {name})
        )
