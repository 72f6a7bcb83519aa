"""What the jobs share that go by the operator's settings, and an audit."""

from typing import ClassVar, override

from osc_tenancy import errors, flags
from osc_tenancy.cli import summaries
from osc_tenancy.cli.job import Job
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.state import layers
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


class AuditedJob(Job):
    #: The audit that the latest plan came from.
    audit: Audit
    #: It stores a policy that it is given. The others only follow the cloud's.
    may_store: ClassVar[bool] = False

    def __init__(self, run: Invocation) -> None:
        super().__init__(run)
        self.criteria = run.criteria()
        self._refusals: list[str] = []

    @override
    def wanted(self, found: list[Aggregate]) -> Wanted:
        return self.criteria.wanted()(found)

    @override
    def read(self) -> Snapshot:
        return self.criteria.read(self.connection, self.wanted, to_write=True)

    def refuse_contradictions(
        self, audit: Audit, policy: flags.Values
    ) -> None:
        layers.refuse_contradictions(
            audit.settings, policy, audit.snapshot, self.may_store
        )

    def judge(self, audit: Audit, policy: flags.Values) -> Audit:
        """Go by this audit, unless its settings contradict the stored ones.

        A dry run may still ask what other settings would do.
        """
        try:
            self.refuse_contradictions(audit, policy)
        except errors.TenancyError as refusal:
            if not self.is_a_dry_run:
                raise
            self._refusals = [f'A real run would stop here. {refusal}']
        self.audit = audit
        return audit

    def caveats(self) -> list[str]:
        from_file = self.connection.is_a_file
        return self._refusals + summaries.caveats(self.audit, from_file)
