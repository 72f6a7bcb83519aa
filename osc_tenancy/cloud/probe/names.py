"""Naming a new probe, and telling whether an earlier one still runs."""

import hashlib
import os
import secrets
import socket
import time

from osc_tenancy.core.state import probes


def new() -> str:
    return str(
        probes.Name(
            int(time.time()), _machine(), os.getpid(), secrets.token_hex(6)
        )
    )


def is_of_a_killed_probe(text: str) -> bool:
    name = probes.parse(text)
    return name is not None and name.was_killed(time.time(), _machine(), _runs)


def _machine() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:6]


def _runs(process: int) -> bool:
    try:
        os.kill(process, 0)  # Signal 0 only checks that it exists.
    except ProcessLookupError:
        return False
    except PermissionError:
        pass  # It is another user's.
    return True
