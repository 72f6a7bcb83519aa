"""OpenStackClient's hooks. Every ``openstack`` command imports this.

The filter is installed on Nova's Python, which can be too old for the
commands. An ``openstack`` beside it must go on working, so there the shell is
sent to the entry points of API version 0, which has only ``too_old``.
"""

import argparse
import sys

API_NAME = 'tenancy'
API_VERSION_OPTION = 'os_tenancy_api_version'
DEFAULT_API_VERSION = '1' if sys.version_info >= (3, 14) else '0'
API_VERSIONS = (DEFAULT_API_VERSION,)


def build_option_parser(
    parser: argparse.ArgumentParser,
) -> argparse.ArgumentParser:
    return parser
