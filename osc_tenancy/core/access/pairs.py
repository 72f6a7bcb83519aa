"""Each project's verdict on each provider, one pair at a time."""

from collections.abc import Collection
from typing import NamedTuple

from osc_tenancy import errors
from osc_tenancy.core.access.verdicts import Verdict, Verdicts
from osc_tenancy.core.state.project_sets import union
from osc_tenancy.core.state.snapshot import Provider

#: Pairs grow as projects times nodes on a cloud that leaks.
MOST_PAIRS = 100_000


class Pair(NamedTuple):
    project: str
    provider: Provider
    verdict: Verdict


def find(
    verdicts: Verdicts, machines: Collection[str], projects: Collection[str]
) -> list[Pair]:
    """Return the pairs of these; with neither given, of all private nodes."""
    cloud, numbering = verdicts.cloud, verdicts.cloud.numbering
    if machines:
        providers = [
            p for m in machines for p in cloud.providers_of_machine(m)
        ]
    elif projects:
        providers = list(cloud.providers.values())
    else:
        providers = [
            each.provider for each in verdicts.ownership.private.values()
        ]
    wanted = numbering.set_of(projects) if projects else numbering.everyone
    count = sum(
        (union(verdicts.on(p)) & wanted).bit_count() for p in providers
    )
    if count > MOST_PAIRS:
        raise errors.TenancyError(
            f'That would be {count:,} rows, and the most is {MOST_PAIRS:,}. '
            'Ask about fewer, with --node or --project.'
        )
    return [
        Pair(project, provider, Verdict(verdict))
        for provider in providers
        for verdict, some in verdicts.on(provider)._asdict().items()
        for project in numbering.each(some & wanted)
    ]
