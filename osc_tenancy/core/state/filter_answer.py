"""How NodeOwnerFilter tells a probe that it is on.

The filter runs this inside nova-scheduler, so it needs only the standard
library.
"""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple

from osc_tenancy.core.state.entitlement import Rules

#: A request with this scheduler hint fails, with the answer as its reason.
HINT = 'osc_tenancy_probe'

_ANSWER = re.compile(
    r'NodeOwnerFilter is on: rules=(\w+) max_placement_results=(\d+)'
)


class Answer(NamedTuple):
    rules: str
    max_results: int

    def __str__(self) -> str:
        return (
            f'NodeOwnerFilter is on: rules={self.rules} '
            f'max_placement_results={self.max_results}'
        )


def parse(text: str) -> Answer | None:
    found = _ANSWER.match(text)
    return Answer(found[1], int(found[2])) if found else None


def digest(rules: Rules) -> str:
    """Stand for the rules without naming projects: anyone can send a hint."""
    plain = (
        rules.lessee,
        sorted(rules.shared_owners),
        sorted(rules.exempt_projects),
        rules.unowned_open,
    )
    return hashlib.sha256(ascii(plain).encode()).hexdigest()[:12]
