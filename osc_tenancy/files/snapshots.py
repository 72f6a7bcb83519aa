"""Saved snapshots."""

from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files import documents

_VERSION = 3


class _File(documents.Header, frozen=True):
    snapshot: Snapshot


def save(path: str, snapshot: Snapshot) -> None:
    name, _ = documents.header('snapshot')
    documents.save(path, _File(name, _VERSION, snapshot))


def load(path: str) -> Snapshot:
    text = documents.read(path, 'snapshot')
    # Each format only adds fields to the one before.
    shapes = dict.fromkeys(range(1, _VERSION + 1), _File)
    return documents.decode(path, text, 'snapshot', shapes).snapshot
