"""What heal, transfer, undo and purge each tell the write path."""

import abc
import dataclasses
from typing import ClassVar

from osc_tenancy.cli.checks import Due
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.outcomes import Outcome
from osc_tenancy.core.state.belief import Check
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


@dataclasses.dataclass
class Written:
    """What became of a plan."""

    plan: Plan
    outcomes: list[Outcome]
    #: The cloud as read back. None if nothing was written, or on trouble.
    after: Snapshot | None = None
    #: What kept the run from writing everything, or from reading it back.
    trouble: BaseException | None = None
    #: Sentences on how the cloud falls short of the command's goal.
    shortfalls: list[str] = dataclasses.field(default_factory=list)
    #: What a run that wrote nothing has to say of a real one.
    remark: str | None = None


class Job(abc.ABC):
    #: Without a terminal, it writes only if it is given --yes.
    needs_a_yes: ClassVar[bool] = False
    #: If a probe fails, it may go by the modes that were stated or recorded.
    can_do_without_a_probe: ClassVar[bool] = False

    def __init__(self, run: Invocation) -> None:
        self.connection, self.is_a_dry_run = (
            run.connection,
            run.options.writing.dry_run,
        )
        #: What the journal calls this run.
        self.command = run.connection.command

    @abc.abstractmethod
    def wanted(self, found: list[Aggregate]) -> Wanted:
        """Say which optional parts of the cloud to read."""

    def read(self) -> Snapshot:
        return self.connection.snapshot(self.wanted, to_write=True)

    @abc.abstractmethod
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        """Plan afresh, and keep to the changes that a person was ``shown``."""

    @abc.abstractmethod
    def shortfalls(self, written: Written) -> list[str]:
        """Say how the cloud that the run leaves falls short of its goal."""

    def check_due(self, plan: Plan) -> Due | None:
        """By default, no earlier probe is trusted with anyone's reach."""
        alters_reach = any(change.alters_reach for change in plan.changes)
        return Due(Check.FULL) if alters_reach else None

    def has_work(self, plan: Plan) -> bool:
        return bool(plan.ready)

    def warnings(self) -> list[str]:
        """Say what a person should know before they agree."""
        return []

    def tidy(self, after: Snapshot) -> Snapshot:
        """Make any writes besides the plan's; return the cloud after them."""
        return after
