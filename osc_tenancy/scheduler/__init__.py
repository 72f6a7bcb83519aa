"""What runs inside nova-scheduler.

nova.conf names the filter as ``osc_tenancy.scheduler.NodeOwnerFilter``, and
the weigher likewise. This package, and all that it imports, must run on Python
3.9, which some Nova images have.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    # These import Nova. Loading them only on demand lets the rest of this
    # package be tested where Nova is not installed.
    if name == 'NodeOwnerFilter':
        from osc_tenancy.scheduler import owner_filter

        return owner_filter.NodeOwnerFilter
    if name == 'NodeOwnerWeigher':
        from osc_tenancy.scheduler import owner_weigher

        return owner_weigher.NodeOwnerWeigher
    raise AttributeError(name)
