"""Start an empty sandbox and keep it running until Ctrl-C."""

import argparse
import contextlib
import shlex
import signal
import sys

from tools import sandbox
from tools.sandbox import databases, releases


def main() -> None:
    parser = argparse.ArgumentParser(
        prog='python -m tools.sandbox', description=__doc__
    )
    parser.add_argument('--database', choices=databases.KINDS)
    parser.add_argument('--release', choices=releases.INTERPRETERS)
    args = parser.parse_args()
    with sandbox.Sandbox(database=args.database, release=args.release) as box:
        for name, value in box.env.items():
            print(f'export {name}={shlex.quote(value)}')
        print(f'# Logs are in {box.home}. Ctrl-C stops it.', flush=True)
        signal.pause()


if __name__ == '__main__':
    try:
        with contextlib.suppress(KeyboardInterrupt):
            main()
    except sandbox.SandboxError as error:
        sys.exit(str(error))
