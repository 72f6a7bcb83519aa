"""What the sweeps share that give each request of a command each fault."""

import collections
import re
import threading

# Thread timing can save a command a request, and on a busy machine it may time
# out before it gets that far. Either way, the fault is not met.
_ATTEMPTS = 5
# What differs from one run to the next.
_IDS = r'(?i)(CUSTOM_)?tenancy.probe[\w-]*|[0-9a-f-]{32,36}|(?<=/)\d+'


def is_met(check, *case):
    """Check a case until a request meets its fault, and say if one did."""
    return any(check(*case) for _ in range(_ATTEMPTS))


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
