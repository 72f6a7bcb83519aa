"""The scheduler's settings, read from nova.conf as Nova reads them."""

from collections.abc import Sequence
import pathlib
import re

from oslo_config import cfg

from osc_tenancy import errors, options
from osc_tenancy.core.state.settings import NOVA_DEFAULT_MAX_RESULTS, Scheduler
from osc_tenancy.files import config_file

_OPTIONS = {
    'scheduler': [
        cfg.BoolOpt('limit_tenants_to_placement_aggregate', default=False),
        cfg.BoolOpt('placement_aggregate_required_for_tenants', default=False),
        cfg.BoolOpt('enable_isolated_aggregate_filtering', default=False),
        cfg.IntOpt(
            'max_placement_results',
            default=NOVA_DEFAULT_MAX_RESULTS,
            min=1,
        ),
    ],
    'filter_scheduler': [cfg.ListOpt('enabled_filters', default=[])],
    options.GROUP: options.OPTIONS,
}


def load(paths: Sequence[str]) -> Scheduler:
    """Read files and directories in order; later settings win."""
    expanded = [pathlib.Path(path).expanduser() for path in paths]
    conf = cfg.ConfigOpts()
    # A config_source in the files would make oslo.config fetch more settings
    # from the network. An override takes precedence over any file.
    conf.set_override('config_source', [])
    for group, known in _OPTIONS.items():
        conf.register_opts(known, group)
    try:
        _require_settings(expanded)
        conf(
            [
                f'--config-{"dir" if path.is_dir() else "file"}={path}'
                for path in expanded
            ],
            default_config_files=[],
            default_config_dirs=[],
            use_env=False,
        )
        scheduler, filters = (
            conf.scheduler,
            conf.filter_scheduler.enabled_filters,
        )
        rules = options.rules(conf)
        return Scheduler(
            prefilter=scheduler.limit_tenants_to_placement_aggregate,
            aggregate_required=scheduler.placement_aggregate_required_for_tenants,
            host_filter='AggregateMultiTenancyIsolation' in filters,
            owner_filter=rules if 'NodeOwnerFilter' in filters else None,
            isolation=scheduler.enable_isolated_aggregate_filtering,
            max_results=scheduler.max_placement_results,
        )
    except cfg.ConfigFileParseError as error:
        # oslo.config's message quotes the bad line, which may hold a password.
        # So report only the line's number and what is wrong with it.
        where = re.match(r'at .*?:(\d+), ([^:]*)', str(error.msg))
        cause = f'line {where[1]}: {where[2]}' if where else 'it is not INI'
        raise errors.TenancyError(
            f'Nova could not read {error.config_file} either: {cause}.'
        ) from None
    except UnicodeDecodeError:
        raise errors.TenancyError(
            f'Cannot read {", ".join(paths)}: it is not UTF-8 text.'
        ) from None
    except (cfg.Error, OSError) as error:
        raise errors.TenancyError(
            f'Cannot read {", ".join(paths)}: {error}'
        ) from None


def _require_settings(paths: list[pathlib.Path]) -> None:
    """Refuse paths that would look like a Nova with every filter off.

    oslo.config accepts empty files, and skips a directory that it cannot list.
    """
    total_size = 0
    for path in paths:
        files = [path]
        if path.is_dir():
            # Unlike glob, iterdir raises an error if it may not list.
            files = [file for file in path.iterdir() if file.suffix == '.conf']
        total_size += sum(map(config_file.checked_size, files))
    if not total_size:
        raise errors.TenancyError(
            f'{", ".join(map(str, paths))}: no settings are there.'
        )
