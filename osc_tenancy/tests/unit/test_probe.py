"""Which requests a check makes, and what it takes their answers to mean."""

import itertools

from osc_tenancy.core import probe
from osc_tenancy.core.state.record import Observation
from osc_tenancy.tests.vocabulary import EMPTY, NOW, TestCase, table

# One letter for each way that a request can end.
REASONS = {
    'R': 'Scheduling failed: No hosts available for tenant',
    '-': '',
    'F': 'There are not enough hosts available.',
    'O': 'NodeOwnerFilter is on: rules=abc max_placement_results=50',
    'X': 'NodeOwnerFilter is on: rules=other max_placement_results=9',
    '?': 'Kein Host',
}

# Each row gives the answers, the position of each request, and the modes.
FULL = {
    'stock Nova': ('FF', 'IA', ''),
    'the pre-filter': ('F---F---', 'IAAATAAA', 'prefilter'),
    'the strict one': ('RRRF', 'IIIT', 'prefilter-required'),
    'the owner filter': ('OOOOO', 'IATTT', 'owner-filter'),
    'both': ('RRROOOO', 'IIITTTT', 'prefilter-required owner-filter'),
    'one error in Placement': ('F-F', 'IAA', ''),
    'an outage that ends': ('F---FF', 'IAAATA', ''),
    'an outage beside a second, stock scheduler': ('F---F-F', 'IAAATAA', ''),
    'a second scheduler that is less strict': (
        'RF---F---',
        'IIAAATAAA',
        'prefilter',
    ),
    'a second one with no filter': ('OOOF', 'IATT', ''),
}
INCONCLUSIVE = {
    'an outage from the start': ('-',),
    'one that lasts': ('F----',),
    'a control that fails': ('RRR-',),
    'another language': ('?',),
}

NAMED = EMPTY.aggregate('x', 'a')
ZONED = EMPTY.aggregate('east', 'a', availability_zone='e')
# Each row gives the cloud, the recorded modes, and the requests.
LIGHT = {
    'one for the pre-filter': (NAMED, 'prefilter', 'A'),
    'one for the filter': (EMPTY, 'owner-filter', 'I'),
    'one for each': (NAMED, 'prefilter owner-filter', 'AT'),
    'no key for the login': (EMPTY, 'prefilter', ''),
    'which the strict mode refuses': (EMPTY, 'prefilter-required', 'I'),
    'before any filter': (EMPTY, 'prefilter-required owner-filter', ''),
    'a key that only some databases match': (
        EMPTY.aggregate('x', 'A'),
        'prefilter',
        '',
    ),
    'a zone that the decoy would share': (ZONED, 'prefilter', ''),
    'unless it has another aggregate': (
        ZONED.aggregate('east-2', availability_zone='e'),
        'prefilter',
        'A',
    ),
}
# Each row gives the recorded modes, the requests, the answers and the result.
COMPARED = {
    'still confined': ('prefilter', 'A', '-', 'SAME'),
    'let through': ('prefilter', 'A', 'F', 'WEAKER'),
    'confined again': ('', 'A', '-', 'DIFFERENT'),
    'no longer refused': ('prefilter-required', 'I', 'F', 'WEAKER'),
    'the filter answers': ('prefilter owner-filter', 'AT', '-O', 'SAME'),
    'it is silent': ('owner-filter', 'I', 'F', 'WEAKER'),
    'it has other rules': ('owner-filter', 'I', 'X', 'DIFFERENT'),
    'it is back': ('', 'I', 'O', 'DIFFERENT'),
}


class Scheduler:
    def __init__(self, answers):
        self._answers, self.asked = iter(answers), ''

    def __call__(self, position):
        self.asked += position.name[0]
        return f'No valid host was found. {REASONS[next(self._answers)]}'


class TestFullProbe(TestCase):
    @table(FULL)
    def check(self, answers, positions, modes):
        scheduler = Scheduler(answers)
        seen = probe.observe(scheduler, NOW)
        self.assertEqual(
            (positions, modes), (scheduler.asked, ' '.join(seen.modes))
        )

    @table(INCONCLUSIVE)
    def inconclusive(self, answers):
        self.assert_fails('', probe.observe, Scheduler(answers), NOW)

    def test_filters_with_different_rules_match_neither(self):
        seen = probe.observe(Scheduler(itertools.cycle('OX')), NOW)
        self.assertEqual(('mixed', 9), (seen.filter_rules, seen.max_results))


class TestLightCheck(TestCase):
    @table(LIGHT)
    def requests(self, cloud, modes, positions):
        check = probe.light_check(
            modes.split(), 'owner' in modes, cloud.snapshot.aggregates, 'a'
        )
        self.assertEqual(
            positions, ''.join(p.name[0] for p in check.positions)
        )

    @table(COMPARED)
    def result(self, modes, positions, answers, expected):
        by_letter = {each.name[0]: each for each in probe.Position}
        recorded = Observation(
            NOW, tuple(modes.split()), 'abc' if 'owner' in modes else None
        )
        result = probe.compare(
            Scheduler(answers), map(by_letter.get, positions), recorded
        )
        self.assertEqual(expected, result.name)
