"""Saved snapshots."""

from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files import documents


class _File(documents.Header, frozen=True):
    snapshot: Snapshot


def save(path: str, snapshot: Snapshot) -> None:
    documents.save(path, _File(*documents.header('snapshot'), snapshot))


def load(path: str) -> Snapshot:
    text = documents.read(path, 'snapshot')
    # Each format only adds fields to the one before.
    shapes = dict.fromkeys(range(1, documents.VERSION + 1), _File)
    return documents.decode(path, text, 'snapshot', shapes).snapshot
