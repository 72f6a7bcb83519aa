"""What Nova is known to enforce, and the next step that follows from it."""

import dataclasses
import datetime

from osc_tenancy.core import next_step
from osc_tenancy.core.state import filter_answer, probes
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.record import Observation, Record
from osc_tenancy.core.state.snapshot import Instance
from osc_tenancy.tests.vocabulary import (
    CLOSED_HOST,
    EMPTY,
    FRESH,
    HEALED,
    NOW,
    TestCase,
    table,
    words,
)

MINUTES = 1 / (24 * 60)
STATED = HEALED.having(login_project='c')
UNSTATED = STATED.under(None)
FILTERED = FRESH.having(login_project='c').under('owner-filter')
OUR_RULES = filter_answer.digest(Rules())
THIS_MORNING = UNSTATED.probed('prefilter', 0.25)
FALLEN = UNSTATED.probed('prefilter', strongest='prefilter-required')


def landed(cloud, minutes_ago):
    since = NOW - datetime.timedelta(minutes=minutes_ago)
    return cloud.node('n1', instance=Instance('i', 'c', since=since))


# Each row gives the troubles, and the check that is due.
BELIEFS = {
    'nothing stated or probed': (UNSTATED, 'unknown', 'full'),
    'only stated': (STATED, '', 'full'),
    'a first probe that has failed': (STATED.noted(probe_failed=59), '', None),
    'an hour after that': (STATED.noted(probe_failed=60), '', 'full'),
    'just probed': (UNSTATED.probed('prefilter', 59 * MINUTES), '', None),
    'an hour later': (UNSTATED.probed('prefilter', 60 * MINUTES), '', 'light'),
    'checked since': (THIS_MORNING.noted(checked=59), '', None),
    'a stored interval': (
        THIS_MORNING.noted(checked=10).storing(check_interval='600'),
        '',
        'light',
    ),
    'a light check renews nothing': (
        UNSTATED.probed('prefilter', 1).noted(checked=1),
        '',
        'full',
    ),
    'two days old': (
        STATED.probed('prefilter', 2).noted(checked=1),
        'expired',
        'full',
    ),
    'a clock that is a little ahead': (
        STATED.probed('prefilter', -5 * MINUTES),
        '',
        None,
    ),
    'from the future': (
        STATED.probed('prefilter', -6 * MINUTES),
        'expired',
        'full',
    ),
    'a check from the future': (THIS_MORNING.noted(checked=-9), '', 'light'),
    'a login in no aggregate cannot check the pre-filter': (
        THIS_MORNING.having(login_project='d'),
        '',
        'full',
    ),
    'nor one with no quota': (
        THIS_MORNING.noted(check_refused=0),
        'checks_fail',
        'full',
    ),
    'until the next hour': (
        UNSTATED.probed('prefilter', 30 * MINUTES)
        .noted(check_refused=30)
        .storing(check_interval='60'),
        '',
        None,
    ),
    'a light check disagreed': (
        THIS_MORNING.noted(doubted=0),
        'doubted',
        'full',
    ),
    'and the full probe failed': (
        THIS_MORNING.noted(checked=1, doubted=9, probe_failed=9),
        'doubted',
        'light',
    ),
    'only the daily probe fails': (
        UNSTATED.probed('prefilter', 1.5).noted(checked=5, probe_failed=0),
        '',
        None,
    ),
    'every check fails': (
        THIS_MORNING.noted(checked=61, check_failed=1, probe_failed=1),
        'checks_fail',
        'light',
    ),
    'a stranger has landed since': (
        landed(THIS_MORNING.noted(checked=1), 5),
        'stranger_landed',
        'full',
    ),
    'or before': (landed(THIS_MORNING.noted(checked=1), 600), '', None),
    'or where the record lets it': (
        landed(THIS_MORNING.noted(checked=1).join('pool', 'n1'), 5),
        '',
        None,
    ),
    'a probe has left objects': (
        STATED.probed('prefilter').having(killed_probes=('p',)),
        '',
        'full',
    ),
    'nothing is enforced': (UNSTATED.probed(''), 'nothing_enforced', 'light'),
    'for an hour': (
        UNSTATED.probed('', 60 * MINUTES),
        'nothing_enforced',
        'full',
    ),
    'another mode than stated': (
        STATED.probed('prefilter-required'),
        'other_modes',
        'light',
    ),
    'weaker than before': (FALLEN, 'weakened', 'light'),
    'a flag does not accept that': (
        FALLEN.under('prefilter'),
        'weakened',
        'light',
    ),
    'a stored mode does': (FALLEN.storing(scheduler='prefilter'), '', None),
    'no check sees the host filter': (CLOSED_HOST.probed('', 0.9), '', None),
    'a silent owner filter': (FILTERED.probed(''), 'filter_unheard', 'light'),
    'one with our rules': (
        FILTERED.probed('owner-filter', filter_rules=OUR_RULES),
        '',
        None,
    ),
    'one with others': (
        FILTERED.probed('owner-filter', filter_rules='other'),
        'other_rules',
        'light',
    ),
    'with checks off, a stated mode is trusted': (
        FILTERED.probed('', 400).storing(probing='false'),
        '',
        None,
    ),
    'but not an old record alone': (
        UNSTATED.probed('prefilter', 400).storing(probing='false'),
        'expired',
        None,
    ),
    'nor is bad news forgotten': (
        STATED.probed('', 400).storing(probing='false'),
        'nothing_enforced other_modes',
        None,
    ),
}

# Each row gives the schedulers to judge by, and the modes taken on trust.
JUDGED_BY = {
    'nothing': (UNSTATED, ['prefilter', 'prefilter-required'], ''),
    'a stated mode': (STATED, ['prefilter'], 'prefilter'),
    'a record': (UNSTATED.probed('owner-filter'), ['owner-filter'], ''),
    'a void one': (UNSTATED.probed('owner-filter', 9), ['owner-filter'], ''),
    'they agree': (STATED.probed('prefilter'), ['prefilter'], ''),
    'they disagree': (STATED.probed(''), ['prefilter', ''], ''),
    'for good': (STATED.probed('', 99), ['prefilter', ''], ''),
    'a loss': (FALLEN, ['prefilter-required', 'prefilter'], ''),
    'the host filter': (
        CLOSED_HOST.probed(''),
        ['host-filter'],
        'host-filter',
    ),
    'an unheard owner filter': (FILTERED.probed(''), ['owner-filter'], ''),
    'one that used to answer': (
        FILTERED.probed('', strongest='owner-filter'),
        ['owner-filter', ''],
        '',
    ),
    'checks are off': (
        STATED.probed('prefilter', 9).storing(probing='false'),
        ['prefilter'],
        'prefilter',
    ),
}

# Each row gives what probes saw in turn, the stored modes, and what is lost.
LOSSES = {
    'a revert': ('prefilter,', None, 'prefilter'),
    'a fall': ('prefilter-required,prefilter', None, 'prefilter-required'),
    'is remembered': ('owner-filter,,prefilter', None, 'owner-filter'),
    'until it is restored': ('prefilter,,prefilter', None, ''),
    'or accepted': ('owner-filter,prefilter', ['prefilter'], ''),
    'by the mode itself': ('owner-filter,', ['prefilter'], 'owner-filter'),
    'a move of equal strength': ('prefilter-required,owner-filter', None, ''),
}


class TestRecord(TestCase):
    @table(LOSSES)
    def loss(self, probes, accepted, expected):
        record = Record()
        for modes in probes.split(','):
            seen = Observation(NOW, tuple(modes.split()))
            record = record.after_probe(seen, accepted)
        self.assertEqual(tuple(expected.split()), record.probe.strongest)

    def test_a_suspicion_that_is_not_borne_out_makes_the_next_probe_wait(self):
        same, other = Observation(NOW, ('prefilter',)), Observation(NOW, ())
        doubted = Record(same, doubted_at=NOW)
        for seen, keeps_doubt, expected in (
            (same, False, (None, NOW)),
            (same, True, (NOW, NOW)),
            (other, True, (None, None)),
        ):
            after = doubted.after_probe(seen, None, True, keeps_doubt)
            self.assertEqual(
                expected, (after.doubted_at, after.probe_failed_at)
            )


class TestKnown(TestCase):
    @table(BELIEFS)
    def belief(self, cloud, troubles, due):
        belief = cloud.audit().belief
        self.assertEqual(
            (words(troubles), due),
            (
                {trouble.name.lower() for trouble in belief.troubles},
                belief.due and belief.due.name.lower(),
            ),
        )

    @table(JUDGED_BY)
    def judged_by(self, cloud, schedulers, on_trust):
        audit = cloud.audit()
        self.assertEqual(
            (schedulers, on_trust.split()),
            (
                [
                    ' '.join(s.modes)
                    for s in audit.verdicts.settings.schedulers
                ],
                audit.belief.on_trust,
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

    def test_a_record_can_show_that_confining_has_no_effect(self):
        cloud = UNSTATED.probed('owner-filter').given(confine='c')
        self.assertEqual(
            ['setting-unenforced', 'aggregates-unused'],
            [f.code for f in cloud.findings()],
        )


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
    'reverted': (UNSTATED.probed('', strongest='prefilter'), TURN_ON),
    'fallen back': (FALLEN, REQUIRE),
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
    'nothing enforced': ('', '', False, PREPARE),
    'nothing enforced but prepared': ('', '', True, TURN_ON),
    'something enforced': ('prefilter', '', False, 'audit'),
    'stored but not prepared': ('', 'prefilter-required', False, PREPARE),
    'less than is stored': ('prefilter', 'prefilter-required', True, REQUIRE),
    'a filter that is stored': (
        '',
        'owner-filter',
        False,
        'available_filters',
    ),
    'one that no probe can see': ('', 'host-filter', False, 'audit'),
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
    def after_probe(self, modes, stored_modes, has_a_pool, expected):
        line = next_step.after_probe(
            modes.split(), stored_modes.split(), has_a_pool, str
        )
        self.assert_names(line, expected)

    def test_a_reverted_line_comes_first_whatever_else_is_wrong(self):
        for now, before, line in (
            ('', 'prefilter', TURN_ON),
            ('prefilter', 'prefilter-required', REQUIRE),
            ('', 'owner-filter', 'NodeOwnerFilter first'),
        ):
            cloud = UNSTATED.project('d').probed(now, strongest=before)
            audit, command = cloud.audit(), '--os-cloud x {}'.format
            for step in (
                next_step.after_audit(audit, cloud.findings(), command),
                next_step.after_heal(audit, command),
            ):
                self.assertRegex(
                    step,
                    f'^Next: To restore it, .*{line}.*: --os-cloud x probe$',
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


PROBE = 'tenancy-probe-0123456789ab'


class TestProbesObjects(TestCase):
    def test_only_a_whole_name_is_a_probes(self):
        for text in PROBE, 'tenancy-probe-1000-abcdef-42-0123456789ab':
            self.assertTrue(probes.is_a_name(text))
        for text in 'tenancy-probe-1', f'{PROBE}0', f'my-{PROBE}':
            self.assertFalse(probes.is_a_name(text))

    def test_they_are_left_out_but_a_lookalike_project_is_not(self):
        name, lookalike = PROBE, PROBE.replace('0', 'f')
        real = HEALED.project('d', name=lookalike)
        cloud = real.project('p', name=name).provider(name).aggregate(name)
        self.assertEqual(
            real.snapshot, probes.without_their_objects(cloud.snapshot, {name})
        )
