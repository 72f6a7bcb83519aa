"""Applying a plan: step by step, with each step's requests side by side.

Traits change no one's reach, so they must not slow the closing of leaks.
Placement's wait until that is done. Ironic's are the slowest writes of all,
and the run ends only when they do. So they start at once, but go only one at a
time until then.

A signal does not stop a run where it has locked anyone out. It sends nothing
more until the requests in flight have ended, and then only as many steps as it
takes to let those projects in again.
"""

import collections
from collections.abc import Callable
from concurrent import futures
import logging
import threading
from typing import Protocol

from osc_tenancy import errors
from osc_tenancy.cloud import writer
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.kinds import Kind, Target
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.core.plan.progress import Progress
from osc_tenancy.core.state.snapshot import Snapshot

LOG = logging.getLogger(__name__)

# This many failures in a row mean that a service is down, not just one node.
_GIVE_UP_AFTER = 5


class Journal(Protocol):
    def writing(self, batch: list[Change]) -> None: ...

    def created(self, planned: str, uuid: str) -> None: ...


class Applier:
    def __init__(
        self,
        services: Services,
        snapshot: Snapshot,
        journal: Journal,
        advance: Callable[[int], object],
    ) -> None:
        self._run = services.run
        self._writer = writer.Writer(services, snapshot)
        self._journal, self._advance = journal, advance
        self._lock = threading.Lock()
        self._failures_in_a_row: collections.Counter[str] = (
            collections.Counter()
        )
        self._halted: str | None = None
        # The writes that a service refused, or that the lost lock kept back.
        self._turned_down: set[changes.Fact] = set()
        #: What ended the run early. It is kept so as not to lose the outcomes.
        self.stopped_by: BaseException | None = None

    def apply(self, plan: Plan) -> list[Outcome]:
        progress = Progress(plan)
        for_ironic = futures.ThreadPoolExecutor(self._run.concurrency)
        for_the_rest = futures.ThreadPoolExecutor(self._run.concurrency)

        def stop_retrying_if_safe() -> None:
            if progress.can_stop_within_this_step():
                self._run.stopping.set()

        with self._run.signals.deferred(stop_retrying_if_safe):
            try:
                self._schedule(progress, for_ironic, for_the_rest)
            except Exception as error:
                self._stop(error)
            finally:
                self._halted = self._halted or 'the run was cut short'
                for executor in for_ironic, for_the_rest:
                    executor.shutdown(cancel_futures=True)
        if self._run.signals.received and not self.stopped_by:
            self.stopped_by = self._run.signals.received
            self._halted = 'the run was interrupted'
        unsent, self._halted = self._halted, None
        return [
            outcome._replace(change=self._as_written(outcome.change))
            for outcome in progress.outcomes(unsent)
        ]

    def turned_down_among(self, failed: list[Change]) -> list[Change]:
        return [c for c in failed if c.fact in self._turned_down]

    def _schedule(
        self,
        progress: Progress,
        for_ironic: futures.Executor,
        for_the_rest: futures.Executor,
    ) -> None:
        kinds = changes.by_kind(progress.plan.ready)
        unordered = collections.defaultdict(list)
        for change in progress.plan.ready:
            if change.is_unordered:
                unordered[change.kind.spec.target].append(change)
        signals = self._run.signals

        def attempt(group: list[Change]) -> None:
            self._attempt(progress, group)

        def attempt_unless_asked_to_stop(group: list[Change]) -> list[Change]:
            """Return the group if it was not sent."""
            if signals.received:
                return group
            attempt(group)
            return []

        def attempt_unordered(group: list[Change]) -> None:
            attempt_unless_asked_to_stop(progress.still_due(group))

        def after_ironic(group: list[Change]) -> None:
            for node in in_ironic.keys() & {c.node or '' for c in group}:
                in_ironic[node].result()
            attempt_unordered(group)

        def in_turn(group: list[Change]) -> None:
            with turns:
                attempt_unordered(group)

        def take_steps() -> None:
            while not self._halted and (step := progress.next_step()):
                tried = for_the_rest.map(
                    attempt_unless_asked_to_stop, writer.by_record(step)
                )
                if unsent := [group for group in tried if group]:
                    if not progress.has_locked_anyone_out():
                        self._halted = 'the run was interrupted'
                    list(for_the_rest.map(attempt, unsent))

        # A node's traits must also wait for its new owner.
        if kinds[Kind.HOLDER]:
            take_steps()
        turns = threading.Semaphore(1)
        in_ironic = {
            node: for_ironic.submit(in_turn, group)
            for node, group in changes.by_target(
                unordered[Target.NODE]
            ).items()
        }
        take_steps()
        turns.release(self._run.concurrency)
        in_placement = unordered[Target.PROVIDER]
        if in_placement and not (self._halted or signals.received):
            self._writer.read_ahead(in_placement)
            list(
                for_the_rest.map(after_ironic, writer.by_record(in_placement))
            )
        for future in in_ironic.values():
            future.result()

    def _attempt(self, progress: Progress, group: list[Change]) -> None:
        for batch in writer.batches(group):
            if not self._halted:
                result, reason = self._write(batch)
                with self._lock:
                    progress.record(batch, result, reason)
                    self._advance(len(batch))

    def _write(self, batch: list[Change]) -> tuple[Result, str | None]:
        [service] = {change.kind.spec.target.service for change in batch}
        if self._failures_in_a_row[service] >= _GIVE_UP_AFTER:
            return Result.SKIPPED, f'{service} keeps failing'
        announced: set[Change] = set()

        def announce(due: list[Change]) -> None:
            # A retry must not journal the same change again.
            if fresh := [change for change in due if change not in announced]:
                self._journal.writing(list(map(self._as_written, fresh)))
                announced.update(fresh)

        try:
            self._writer.write(batch, announce)
            for change in batch:
                if change.kind is Kind.AGGREGATE and change.new:
                    uuid = self._writer.created[change.target]
                    self._journal.created(change.target, uuid)
        except errors.JournalError as error:
            self._halted = 'the journal cannot be written'
            return Result.FAILED, str(error)
        except errors.LockLost as error:
            self._halted = 'the run has lost the lock'
            self._note_turned_down(announced)
            return Result.FAILED, str(error)
        except errors.TenancyError as error:
            self._note_failure(service, error, announced)
            return Result.FAILED, str(error)
        except Exception as error:
            self._stop(error)
            return Result.FAILED, errors.describe(error)
        self._failures_in_a_row[service] = 0
        return Result.APPLIED, None

    def _note_failure(
        self, service: str, error: errors.TenancyError, sent: set[Change]
    ) -> None:
        if not isinstance(error, errors.ServiceError):
            return
        with self._lock:
            if error.transient or error.status in (401, 403):
                self._failures_in_a_row[service] += 1
        if not error.transient:
            self._note_turned_down(sent)

    def _note_turned_down(self, sent: set[Change]) -> None:
        with self._lock:
            self._turned_down.update(self._as_written(c).fact for c in sent)

    def _stop(self, cause: BaseException) -> None:
        LOG.debug('Stopping the run', exc_info=cause)
        self.stopped_by = self.stopped_by or cause
        self._halted = 'the run met an unexpected error'

    def _as_written(self, change: Change) -> Change:
        """Give a change the real UUID of an aggregate that was created."""
        uuid = self._writer.created.get(change.aggregate or '')
        return change.moved_to(uuid) if uuid else change
