"""Applying a plan: stage by stage, each stage's batches side by side.

Ironic's trait writes are slow and change no one's reach, so they run in a
lane of their own from the start, and hold nothing else up.
"""

import collections
from collections.abc import Callable, Iterable
from concurrent import futures
import itertools
import threading
from typing import Protocol

from osc_tenancy import errors
from osc_tenancy.cloud import writer
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.core.state.snapshot import Snapshot

# This many failures in a row mean that the service is down, not the node.
_GIVE_UP_AFTER = 5
_SERVICE = {
    Kind.AGGREGATE: 'Nova',
    Kind.KEY: 'Nova',
    Kind.HOST: 'Nova',
    Kind.MEMBER: 'Placement',
    Kind.PROVIDER_TRAIT: 'Placement',
    Kind.NODE_TRAIT: 'Ironic',
}
_ONE_A_REQUEST = Kind.HOST, Kind.NODE_TRAIT


class Journal(Protocol):
    def writing(self, batch: list[Change]) -> None: ...

    def refused(self, batch: list[Change]) -> None: ...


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
        self._journal = journal
        self._advance = advance
        self._lock = threading.Lock()
        self._outcomes: dict[Change, Outcome] = {}
        self._broken: set[str] = set()
        self._failures_in_a_row: collections.Counter[str] = (
            collections.Counter()
        )
        self._halted: str | None = None
        self._interruption: errors.Interrupted | None = None

    def apply(self, plan: list[Change]) -> list[Outcome]:
        ready = changes.ready(plan)
        lane = futures.ThreadPoolExecutor(self._run.concurrency)
        pool = futures.ThreadPoolExecutor(self._run.concurrency)
        try:
            self._schedule(ready, lane, pool)
        except errors.Interrupted as interruption:
            self._interruption = interruption
            self._halted = 'the run was interrupted'
            self._run.stopping.set()
        finally:
            self._halted = self._halted or 'the run was cut short'
            for executor in lane, pool:
                executor.shutdown(cancel_futures=True)
        skipped, self._halted = self._halted, None
        return [
            self._outcomes.get(change)
            or Outcome(
                change,
                Result.HELD if change.held else Result.SKIPPED,
                change.held or skipped,
            )
            for change in plan
        ]

    def raise_if_interrupted(self) -> None:
        """``apply`` holds a signal back, so as to return its outcomes."""
        if self._interruption:
            raise self._interruption

    def _schedule(
        self,
        ready: list[Change],
        lane: futures.Executor,
        pool: futures.Executor,
    ) -> None:
        in_ironic = {
            group[0].target: lane.submit(self._attempt, group)
            for group in _by_target(
                c for c in ready if c.kind is Kind.NODE_TRAIT
            )
        }

        def after_ironic(group: list[Change]) -> None:
            if (
                group[0].kind is Kind.PROVIDER_TRAIT
                and group[0].node in in_ironic
            ):
                in_ironic[group[0].node].result()
            self._attempt(group)

        rest = (c for c in ready if c.kind is not Kind.NODE_TRAIT)
        for stage, steps in itertools.groupby(rest, lambda c: c.stage):
            groups = _by_target(steps)
            if stage is Stage.PROVIDER_TRAITS and not self._halted:
                self._writer.expect_trait_writes(len(groups))
            list(pool.map(after_ironic, groups))
        for future in in_ironic.values():
            future.result()

    def _attempt(self, group: list[Change]) -> None:
        one_by_one = group[0].kind in _ONE_A_REQUEST
        for batch in [[c] for c in group] if one_by_one else [group]:
            if batch := [change for change in batch if self._may_run(change)]:
                self._write(batch)

    def _may_run(self, change: Change) -> bool:
        service = _SERVICE[change.kind]
        if self._halted:
            reason = self._halted
        elif not self._broken.isdisjoint(change.needs):
            reason = 'a change that must come first did not succeed'
        elif self._failures_in_a_row[service] >= _GIVE_UP_AFTER:
            reason = f'{service} keeps failing'
        else:
            return True
        self._record([change], Result.SKIPPED, reason)
        return False

    def _write(self, batch: list[Change]) -> None:
        service = _SERVICE[batch[0].kind]
        announced: dict[Change, None] = {}

        def announce(due: list[Change]) -> None:
            if fresh := [change for change in due if change not in announced]:
                self._journal.writing(fresh)
                announced.update(dict.fromkeys(fresh))

        try:
            self._writer.write(batch, announce)
        except errors.JournalError as error:
            self._halted = 'the journal cannot be written'
            self._record(batch, Result.FAILED, str(error))
        except errors.TenancyError as error:
            self._failed(batch, list(announced), error)
        else:
            self._failures_in_a_row[service] = 0
            self._record(batch, Result.APPLIED)

    def _failed(
        self,
        batch: list[Change],
        announced: list[Change],
        error: errors.TenancyError,
    ) -> None:
        if isinstance(error, errors.ServiceError):
            if error.transient or error.status in (401, 403):
                with self._lock:
                    self._failures_in_a_row[_SERVICE[batch[0].kind]] += 1
            # Keys go in chunks, of which the first may have been written.
            if (
                announced
                and not error.transient
                and batch[0].kind is not Kind.KEY
            ):
                self._journal.refused(announced)
        self._record(batch, Result.FAILED, str(error))

    def _record(
        self, batch: list[Change], result: Result, reason: str | None = None
    ) -> None:
        with self._lock:
            for change in batch:
                self._outcomes[change] = Outcome(change, result, reason)
                if result is not Result.APPLIED:
                    self._broken.update(change.gives)
            self._advance(len(batch))


def _by_target(stage: Iterable[Change]) -> list[list[Change]]:
    groups = collections.defaultdict(list)
    for change in stage:
        groups[change.kind, change.target].append(change)
    return list(groups.values())
