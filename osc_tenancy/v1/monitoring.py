"""Which metrics file a run may write."""

import argparse
import os

from osc_tenancy.v1 import flags

# Saying what Nova enforces is no what-if, unless the block says it too.
_MECHANISM = frozenset(['scheduler', 'nova_conf'])
_WHAT_IS_JUDGED = frozenset(
    flag.key
    for flag in (*flags.JUDGING, *flags.NARROWING, flags.SNAPSHOT, flags.PLAN)
)


def metrics_file(args: argparse.Namespace, block: object) -> str | None:
    """Return the file, even if the block is faulty, to report that failure.

    The block's file feeds alerts. So it is never written by a run that sees
    only part of the cloud, or that judges by other settings than the block's.
    """
    if not hasattr(args, 'metrics_file'):
        return None
    settings = block if isinstance(block, dict) else {}
    in_block, typed = settings.get('metrics_file'), args.metrics_file
    if not isinstance(in_block, str):
        return str(typed) if typed else None
    if typed and _real(typed) != _real(in_block):
        return str(typed)
    differing = {
        key
        for key in _WHAT_IS_JUDGED
        if (value := getattr(args, key, None)) is not None
        and value not in (settings.get(key), [settings.get(key)])
    }
    if _MECHANISM.isdisjoint(settings):
        differing -= _MECHANISM
    dry_run = getattr(args, 'dry_run', False)
    pretends = settings.get('dry_run') if dry_run is None else dry_run
    return None if differing or pretends else in_block


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))
