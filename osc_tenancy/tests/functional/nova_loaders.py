"""Say what Nova's own code makes of config files.

This runs in the interpreter that has Nova. It reads the cases as JSON from
standard input, and writes Nova's answers as JSON.
"""

import json
import logging
import os
import sys
from unittest import mock
import urllib.parse

from nova import config, objects
from nova.compute import provider_config
import nova.conf

objects.register_all()

from nova.scheduler import filters, host_manager, utils  # noqa: E402

from osc_tenancy import options  # noqa: E402

CONF = nova.conf.CONF


def scheduler(home, arguments):
    # oslo.config looks in ~/.nova first, just as it then does in /etc/nova.
    os.environ['HOME'] = home
    CONF.reset()
    with mock.patch.object(sys, 'argv', ['nova-scheduler', *arguments]):
        config.parse_args(sys.argv, configure_db=False, init_rpc=False)
    # These would read the database.
    with mock.patch.multiple(
        host_manager.HostManager,
        _init_aggregates=mock.DEFAULT,
        _init_instance_info=mock.DEFAULT,
        refresh_cells_caches=mock.DEFAULT,
    ):
        enabled = [type(f) for f in host_manager.HostManager().enabled_filters]
    by_package = {'nova': [], 'osc_tenancy': [], 'site_filters': []}
    for each in dict.fromkeys(enabled):
        by_package[each.__module__.partition('.')[0]].append(each.__name__)
    query = urllib.parse.parse_qs(utils.ResourceRequest().to_querystring())
    group = CONF.scheduler
    return {
        'prefilter': group.limit_tenants_to_placement_aggregate,
        'aggregate_required': group.placement_aggregate_required_for_tenants,
        'host_filter': 'AggregateMultiTenancyIsolation' in by_package['nova'],
        'owner_filter': rules() if by_package['osc_tenancy'] else None,
        'isolation': group.enable_isolated_aggregate_filtering,
        'max_results': int(query.get('limit', [sys.maxsize])[0]),
        'default_zone': CONF.default_schedule_zone or None,
        'site_filters': by_package['site_filters'],
    }


def rules():
    found = options.rules(CONF)
    return {
        'lessee': found.lessee,
        'shared_owners': sorted(found.shared_owners),
        'exempt_projects': sorted(found.exempt_projects),
        'unowned_open': found.unowned_open,
    }


def providers(directory):
    return {
        identity: sorted(set(entry.get('traits', {}).get('additional', [])))
        for identity, entry in provider_config.get_provider_configs(
            directory
        ).items()
    }


def answer(load, *arguments):
    try:
        return {'value': load(*arguments)}
    except Exception as error:
        return {'error': repr(error)}


def main():
    logging.disable()
    cases = json.load(sys.stdin)
    json.dump(
        {
            'conf': {
                name: answer(scheduler, *case)
                for name, case in cases['conf'].items()
            },
            'providers': {
                name: answer(providers, directory)
                for name, directory in cases['providers'].items()
            },
            'filters': [
                f'{each.__module__}.{each.__name__}'
                for each in filters.all_filters()
            ],
        },
        sys.stdout,
    )


if __name__ == '__main__':
    main()
