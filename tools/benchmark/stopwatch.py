"""Run a command and save what it used: ``stopwatch.py REPORT COMMAND...``.

A child's peak memory starts at its parent's, so the parent must be this small.
"""

import json
import os
import sys
import time


def main() -> None:
    report, *command = sys.argv[1:]
    started = time.time()
    _, status, usage = os.wait4(
        os.posix_spawnp(command[0], command, os.environ), 0
    )
    figures = {
        'started': started,
        'wall': time.time() - started,
        'cpu': usage.ru_utime + usage.ru_stime,
        'megabytes': usage.ru_maxrss / 1024,
        'status': os.waitstatus_to_exitcode(status),
    }
    with open(report, 'w') as file:
        json.dump(figures, file)


if __name__ == '__main__':
    main()
