"""What this machine's journals remember of a policy that the cloud lost."""

from collections.abc import Collection
import contextlib

import msgspec

from osc_tenancy import flags
from osc_tenancy.core.state import layers
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.files import journal_folder


class _Opening(msgspec.Struct):
    cloud: str
    settings: Settings


def last_values(
    cloud: str, names: Collection[str], folder: str | None = None
) -> flags.Values:
    """Runs since the loss went by the default, so that does not count."""
    found: dict[str, tuple[str, ...]] = {}
    # Journals are named after their time.
    for path in sorted(
        journal_folder.find(folder).glob('*Z.jsonl'), reverse=True
    ):
        if found.keys() >= set(names):
            break
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            with path.open('rb') as file:
                opening = msgspec.json.decode(file.readline(), type=_Opening)
            if opening.cloud == cloud:
                found = {**layers.policy_of(opening.settings), **found}
    return {name: found[name] for name in names if name in found}
