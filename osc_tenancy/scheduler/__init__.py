"""What runs inside nova-scheduler.

nova.conf names the filter as ``osc_tenancy.scheduler.NodeOwnerFilter``.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    # The filter imports Nova. Loading it only on demand lets the rest of this
    # package be tested where Nova is not installed.
    if name == 'NodeOwnerFilter':
        from osc_tenancy.scheduler import owner_filter

        return owner_filter.NodeOwnerFilter
    raise AttributeError(name)
