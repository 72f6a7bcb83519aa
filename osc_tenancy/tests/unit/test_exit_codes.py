"""0 is clean, 1 is an error, and 3 is something left for the operator."""

from osc_tenancy import errors
from osc_tenancy.core import exit_codes
from osc_tenancy.core.findings.catalogue import Code, Finding, Severity
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.tests.vocabulary import TestCase, table

LEAK, DRIFT, NOTE = Code.NODE_IN_POOL, Code.STALE_KEY, Code.NO_PROVIDER


def findings(codes):
    return [Finding(code, 'problem', 'remedy') for code in codes]


AUDIT = {
    'clean': ([], Severity.NOTE, 0),
    'worse than --fail-on': ([NOTE, LEAK], Severity.DRIFT, 3),
    'as bad as --fail-on': ([DRIFT], Severity.DRIFT, 3),
    'milder than --fail-on': ([DRIFT, NOTE], Severity.LOCKOUT, 0),
}


class TestAudit(TestCase):
    @table(AUDIT)
    def check(self, codes, fail_on, expected):
        self.assertEqual(
            expected, exit_codes.of_audit(findings(codes), fail_on)
        )


# Each row gives results with their causes, and the findings left.
WRITING = {
    'nothing to do': ({}, [], Severity.DRIFT, 0),
    'all applied': ({'applied': LEAK}, [], Severity.DRIFT, 0),
    'a finding is left': ({'applied': LEAK}, [DRIFT], Severity.DRIFT, 3),
    'only a note is left': ({'applied': LEAK}, [NOTE], Severity.DRIFT, 0),
    'held': ({'applied': LEAK, 'held': DRIFT}, [], Severity.DRIFT, 3),
    'a dry run': ({'planned': LEAK}, [], Severity.LEAK, 3),
    'held below --fail-on': ({'held': DRIFT}, [], Severity.LOCKOUT, 0),
    'a preparation is drift': ({'held': None}, [], Severity.DRIFT, 3),
    'and no more than that': ({'held': None}, [], Severity.LOCKOUT, 0),
    'failed': ({'held': LEAK, 'failed': DRIFT}, [], Severity.LEAK, 1),
    'skipped': ({'skipped': DRIFT}, [LEAK], Severity.LEAK, 1),
}


class TestWriting(TestCase):
    @table(WRITING)
    def check(self, results, left, fail_on, expected):
        outcomes = [
            Outcome(Change(Kind.KEY, 'x', finding=code), Result(result))
            for result, code in results.items()
        ]
        shortfalls = exit_codes.failing(findings(left), fail_on)
        self.assertEqual(
            expected, exit_codes.of_writing(outcomes, shortfalls, fail_on)
        )

    def test_trouble_outranks_the_state(self):
        for trouble, code in (
            (errors.LockLost(), 1),
            (errors.Interrupted(2), 130),
        ):
            self.assertEqual(
                code, exit_codes.of_writing([], [], Severity.DRIFT, trouble)
            )
