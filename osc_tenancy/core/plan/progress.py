"""A plan as it is being written: what is done, and what may go next."""

import collections
from collections.abc import Container

from osc_tenancy.core.plan import simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.holds import Because, Hold
from osc_tenancy.core.plan.kinds import Kind, Target
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.core.plan.rehearsal import Step


class Progress:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._steps = collections.deque(plan.steps)
        self._step: Step = []
        self._outcomes: dict[Change, Outcome] = {}
        self._failed_in_ironic: set[tuple[str | None, str]] = set()
        self._not_moved: set[str] = set()
        self._off_course = False

    def record(
        self,
        batch: list[Change],
        result: Result,
        reason: Hold | str | None = None,
    ) -> None:
        for change in batch:
            self._outcomes[change] = Outcome(change, result, reason)
            if result is Result.APPLIED:
                continue
            if change.kind is Kind.HOLDER:
                self._not_moved.add(change.node or '')
            if not change.is_unordered:
                self._off_course = True
            elif change.kind.spec.target is Target.NODE:
                self._failed_in_ironic.add((change.node, change.item))

    def next_step(self) -> Step | None:
        """Return the next step, once all of the one before is recorded."""
        if self._off_course and self._steps:
            self._judge_again()
        self._off_course = False
        self._step = self._steps.popleft() if self._steps else []
        return self._step or None

    def has_locked_anyone_out(self) -> bool:
        """Would stopping now leave a lockout that only this run has made?"""
        return self._locks_out(in_flight=())

    def can_stop_within_this_step(self) -> bool:
        """Is that safe, whichever of the step's requests have landed?"""
        return not (self._locks_out(()) or self._locks_out(set(self._step)))

    def still_due(self, batch: list[Change]) -> list[Change]:
        """Skip the unordered changes that a failure has made pointless."""
        void = [
            change
            for change in batch
            if change.node in self._not_moved
            or (change.node, change.item) in self._failed_in_ironic
        ]
        self.record(void, Result.SKIPPED, Because.EARLIER_FAILURE)
        return [change for change in batch if change not in void]

    def outcomes(self, why_unsent: str) -> list[Outcome]:
        return [
            Outcome(change, Result.HELD, change.held)
            if change.held
            else self._outcomes.get(change)
            or Outcome(change, Result.SKIPPED, why_unsent)
            for change in self.plan.changes
        ]

    def _locks_out(self, in_flight: Container[Change]) -> bool:
        verdicts, plan = self.plan.gate.verdicts, self.plan
        made = [
            change
            for step in plan.steps
            for change in step
            if change in in_flight or self._result(change) is Result.APPLIED
        ]
        return any(
            verdicts.under(now, provider).lockout
            & ~verdicts.under(before, provider).lockout
            & ~verdicts.under(end, provider).lockout
            for before, end in plan.before_and_after
            for now in [simulate.reach(before, made)]
            for provider in plan.cloud.providers.values()
        )

    def _result(self, change: Change) -> Result | None:
        outcome = self._outcomes.get(change)
        return outcome.result if outcome else None

    def _judge_again(self) -> None:
        """Pass the rest through the gate, since its order assumed success."""
        results = collections.defaultdict(list)
        for step in self.plan.steps:
            for change in step:
                results[self._result(change)].append(change)
        unsent, failed = results[None], results[Result.FAILED]
        missed = [
            change.hold(Because.EARLIER_FAILURE)
            for change in failed + results[Result.SKIPPED]
        ]
        rest = self.plan.gate.resume(
            unsent + missed, done=results[Result.APPLIED], doubtful=failed
        )
        self._steps = collections.deque(rest.steps)
        still_safe = set(rest.ready)
        unsafe = [change for change in unsent if change not in still_safe]
        self.record(unsafe, Result.SKIPPED, Because.EARLIER_FAILURE)
