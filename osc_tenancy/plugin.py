"""OpenStackClient's hooks. Every ``openstack`` command imports this."""

import argparse

API_NAME = 'tenancy'
API_VERSION_OPTION = 'os_tenancy_api_version'
DEFAULT_API_VERSION = '1'
API_VERSIONS = ('1',)


def build_option_parser(
    parser: argparse.ArgumentParser,
) -> argparse.ArgumentParser:
    return parser
