"""The show commands' fields: short text for people, and whole data."""

from collections.abc import Callable, Collection, Iterable

from osc_tenancy.cli import digest, rows
from osc_tenancy.cli.report import Cell, Structured
from osc_tenancy.core.access import capacity
from osc_tenancy.core.access.explain import Reason
from osc_tenancy.core.findings.catalogue import Finding
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Provider

_MOST_NAMES = 5


class Fields:
    def __init__(self, cloud: CloudIndex, lists_all: bool) -> None:
        self._cloud, self._lists_all = cloud, lists_all

    def of_projects(self, reasons: list[Reason], nobody: str = '') -> Cell:
        named = [(self.projects(ids), why) for ids, why in reasons]
        return Structured(
            tuple(f'{some.text}: {why}' for some, why in named) or nobody,
            [{'projects': some.data, 'reason': why} for some, why in named],
        )

    def of_providers(self, reasons: list[Reason]) -> Cell:
        named = [(self._providers(ids), why) for ids, why in reasons]
        return Structured(
            tuple(f'{some.text}: {why}' for some, why in named),
            [{'providers': some.data, 'reason': why} for some, why in named],
        )

    def projects(self, ids: Collection[str]) -> Structured:
        projects = self._cloud.projects
        return self._named(ids, labels.project, lambda i: projects[i].name)

    def availability(self, providers: list[Provider]) -> Cell:
        named = {
            state.value: (len(ids), self._providers(ids))
            for state, ids in capacity.by_state(self._cloud, providers).items()
        }
        return Structured(
            tuple(
                f'{count:,} {state}' + (f': {some.text}' if count else '')
                for state, (count, some) in named.items()
                if count or state == capacity.State.FREE
            ),
            {state: some.data for state, (_, some) in named.items()},
        )

    def findings(self, found: list[Finding]) -> Cell:
        _, short = (
            rows.of_findings(self._cloud, found, compact=True)
            if self._lists_all
            else digest.of_findings(found)
        )
        lines = [
            f'{severity} {code}: {text}' for severity, code, text in short
        ]
        columns, each = rows.of_findings(self._cloud, found, compact=False)
        return Structured(
            tuple(lines), [dict(zip(columns, r, strict=True)) for r in each]
        )

    def _providers(self, uuids: Collection[str]) -> Structured:
        cloud = self._cloud
        return self._named(
            uuids,
            labels.provider,
            lambda u: (cloud.node_of.get(u) or cloud.providers[u]).name,
        )

    def _named(
        self,
        ids: Iterable[str],
        label: Callable[[CloudIndex, str], str],
        name: Callable[[str], str | None],
    ) -> Structured:
        in_order = sorted((label(self._cloud, each), each) for each in ids)
        few = in_order if self._lists_all else in_order[:_MOST_NAMES]
        return Structured(
            labels.listed((text for text, _ in few), len(in_order)),
            [{'id': each, 'name': name(each)} for _, each in in_order],
        )
