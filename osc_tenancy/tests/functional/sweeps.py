"""What the sweeps share that give each request of a command each fault."""

import collections
import re
import threading

# What differs from one run to the next.
_IDS = r'(?i)(CUSTOM_)?tenancy.probe[\w-]*|[0-9a-f-]{32,36}|(?<=/)\d+'


def is_met(check, case, attempts):
    """Check a case until a request meets its fault, and say if one did."""
    return any(check(*case) for _ in range(attempts))


def numbering():
    """Return a way to name requests that holds from one run to the next."""
    counts, lock = collections.Counter(), threading.Lock()

    def number(request):
        path = re.sub(_IDS, 'ID', request.path)
        kind = f'{request.service} {request.method} {path}'
        with lock:
            counts[kind] += 1
            return kind, counts[kind]

    return number
