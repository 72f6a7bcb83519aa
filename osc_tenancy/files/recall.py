"""What this machine's journals remember of a policy that the cloud lost."""

from collections.abc import Collection, Iterator
import contextlib

from osc_tenancy import errors, flags
from osc_tenancy.core.state import layers
from osc_tenancy.files import journal, journal_folder


def last_values(
    cloud: str, names: Collection[str], folder: str | None = None
) -> flags.Values:
    """Runs since the loss went by the default, so that does not count."""
    found: dict[str, tuple[str, ...]] = {}
    for opening in _newest_first(folder):
        if opening.cloud == cloud:
            found = {**layers.policy_of(opening.settings), **found}
        if found.keys() >= set(names):
            break
    return {name: found[name] for name in names if name in found}


def _newest_first(folder: str | None) -> Iterator[journal.Opening2]:
    """Skip what cannot be read, since the values are only a hint."""
    with contextlib.suppress(OSError):
        paths = journal_folder.dated(journal_folder.find(folder))
        for path in reversed(paths):
            with contextlib.suppress(errors.TenancyError):
                opening = journal.opening_of(path)
                if isinstance(opening, journal.Opening2):
                    yield opening
