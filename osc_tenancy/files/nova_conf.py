"""The scheduler's settings, read from nova.conf as Nova reads them.

No message here quotes a line or a value. Any line may hold a password, and an
indented one becomes part of the value above it.
"""

from collections.abc import Sequence
import contextlib
import io
import os
import pathlib
import sys
import tempfile
from typing import Any, override

from oslo_config import cfg, iniparser, types

from osc_tenancy import errors, options
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import (
    NOVA_DEFAULT_MAX_RESULTS,
    PREFILTER_OPTION,
    REQUIRED_OPTION,
    Scheduler,
)
from osc_tenancy.files import config_file

# What nova-scheduler reads from its directory without being told to.
_DEFAULT_FILES = 'nova.conf', 'nova-scheduler.conf'
_DEFAULT_DIRECTORIES = 'nova.conf.d', 'nova-scheduler.conf.d'

_HOST_FILTER = 'AggregateMultiTenancyIsolation'
_OWNER_FILTER = 'NodeOwnerFilter'
_OUR_PATHS = (
    'osc_tenancy.scheduler.NodeOwnerFilter',
    'osc_tenancy.scheduler.owner_filter.NodeOwnerFilter',
)
_ALL_FILTERS = 'nova.scheduler.filters.all_filters'
# The module of each filter that Nova has had since Zed.
_NOVA_FILTERS = {
    'AggregateImagePropertiesIsolation': (
        'aggregate_image_properties_isolation'
    ),
    'AggregateInstanceExtraSpecsFilter': 'aggregate_instance_extra_specs',
    'AggregateIoOpsFilter': 'io_ops_filter',
    _HOST_FILTER: 'aggregate_multitenancy_isolation',
    'AggregateNumInstancesFilter': 'num_instances_filter',
    'AggregateTypeAffinityFilter': 'type_filter',
    'AllHostsFilter': 'all_hosts_filter',
    'AvailabilityZoneFilter': 'availability_zone_filter',
    'ComputeCapabilitiesFilter': 'compute_capabilities_filter',
    'ComputeFilter': 'compute_filter',
    'DifferentHostFilter': 'affinity_filter',
    'ImagePropertiesFilter': 'image_props_filter',
    'IoOpsFilter': 'io_ops_filter',
    'IsolatedHostsFilter': 'isolated_hosts_filter',
    'JsonFilter': 'json_filter',
    'MetricsFilter': 'metrics_filter',
    'NUMATopologyFilter': 'numa_topology_filter',
    'NumInstancesFilter': 'num_instances_filter',
    'PciPassthroughFilter': 'pci_passthrough_filter',
    'SameHostFilter': 'affinity_filter',
    'ServerGroupAffinityFilter': 'affinity_filter',
    'ServerGroupAntiAffinityFilter': 'affinity_filter',
    'SimpleCIDRAffinityFilter': 'affinity_filter',
}
_KNOWN_PATHS = {
    _ALL_FILTERS,
    *_OUR_PATHS,
    *(f'nova.scheduler.filters.{m}.{n}' for n, m in _NOVA_FILTERS.items()),
}

_OPTIONS: dict[str, Sequence[cfg.Opt]] = {
    'DEFAULT': [
        cfg.StrOpt('default_schedule_zone'),
        # This is here only because the one above may refer to it with a $.
        cfg.StrOpt('default_availability_zone', default='nova'),
    ],
    'scheduler': [
        cfg.BoolOpt(PREFILTER_OPTION, default=False),
        cfg.BoolOpt(REQUIRED_OPTION, default=False),
        cfg.BoolOpt('enable_isolated_aggregate_filtering', default=False),
        cfg.IntOpt(
            'max_placement_results',
            default=NOVA_DEFAULT_MAX_RESULTS,
            min=1,
        ),
    ],
    'filter_scheduler': [
        cfg.MultiStrOpt('available_filters', default=[_ALL_FILTERS]),
        cfg.ListOpt(
            'enabled_filters',
            default=[
                'ComputeFilter',
                'ComputeCapabilitiesFilter',
                'ImagePropertiesFilter',
                'ServerGroupAntiAffinityFilter',
                'ServerGroupAffinityFilter',
            ],
        ),
    ],
    options.GROUP: options.OPTIONS,
}


def find(paths: Sequence[str]) -> list[pathlib.Path]:
    """Return the files that nova-scheduler reads, in its order.

    The paths stand for its --config-file and --config-dir arguments, except
    that a nova.conf by itself stands for a start with neither.
    """
    given = [pathlib.Path(os.path.expanduser(path)) for path in paths]
    names = *_DEFAULT_FILES, *_DEFAULT_DIRECTORIES
    home = next((path.parent for path in given if path.name in names), None)

    def beside(*names: str) -> list[pathlib.Path]:
        if home is None:
            return []
        return [home / name for name in names if os.path.exists(home / name)]

    # For each kind of argument that it is not given, oslo.config reads the
    # defaults of that kind, and it reads them before any argument.
    if [path.name for path in given] == ['nova.conf']:
        given += beside(*names[1:])
    elif not any(map(os.path.isdir, given)):
        given = beside(*_DEFAULT_DIRECTORIES) + given
    elif all(map(os.path.isdir, given)):
        given = beside(*_DEFAULT_FILES) + given
    files = []
    for path in given:
        if os.path.isdir(path):
            files += config_file.in_directory(path, '.conf')
        else:
            files.append(path)
    if not files:
        raise _no_settings(given)
    return files


def load(files: Sequence[pathlib.Path]) -> Scheduler:
    """Read the files in order; later settings win."""
    conf = _Conf(files)
    known, site_filters = _filters(conf)
    zone = conf.get('default_schedule_zone') or None
    if zone and '\n' in zone:
        raise conf.refusal(
            'default_schedule_zone takes in the indented line below it',
            'default_schedule_zone',
        )
    rules = None
    # Nova has the [tenancy] group only once it has imported our filter.
    if set(_OUR_PATHS) & set(conf.get('available_filters')):
        rules = conf.rules()
    return Scheduler(
        prefilter=conf.get(PREFILTER_OPTION),
        aggregate_required=conf.get(REQUIRED_OPTION),
        host_filter=_HOST_FILTER in known,
        owner_filter=rules if _OWNER_FILTER in known else None,
        isolation=conf.get('enable_isolated_aggregate_filtering'),
        # With an empty value, Nova sends Placement no limit.
        max_results=conf.get('max_placement_results') or sys.maxsize,
        default_zone=zone,
        site_filters=tuple(site_filters),
    )


class _Outline(iniparser.BaseParser):
    """Notes which options a file sets, and words its syntax errors.

    oslo.config's own errors quote the line, and for a bad value they name the
    last file that has the section, whether or not it has the option.
    """

    def __init__(self, path: pathlib.Path, text: str) -> None:
        self.path, self._section = path, ''
        self.options: set[tuple[str, str]] = set()
        if text.startswith('\N{BYTE ORDER MARK}'):
            raise _refusal([path], 'it starts with a byte order mark')
        # This splits lines as a file in text mode does.
        lines = io.StringIO(text, newline=None).readlines()
        try:
            self.parse(lines)
        except iniparser.ParseError:
            line = lines[self.lineno - 1]
            if line.lstrip().startswith(('{%', '{{', '{#', '<%')):
                cause = 'is part of a template that was not rendered'
            elif line.startswith((' ', '\t')):
                cause = 'is indented, but has no option above it to continue'
            else:
                cause = 'is not a [section], an option or a comment'
            raise _refusal([path], f'line {self.lineno} {cause}') from None

    @override
    def new_section(self, section: str) -> None:
        self._section = section if section == 'DEFAULT' else section.lower()

    @override
    def assignment(self, key: str, value: list[str]) -> None:
        if not self._section:
            raise _refusal([self.path], 'an option comes before any [section]')
        self.options.add((self._section, key))


class _Conf:
    """The options' values, with errors that name the file at fault."""

    def __init__(self, files: Sequence[pathlib.Path]) -> None:
        self._outlines: list[_Outline] = []
        self._conf = cfg.ConfigOpts()
        # A config_source in the files would make oslo.config fetch more
        # settings from the network. An override takes precedence over a file.
        self._conf.set_override('config_source', [])
        self._known: dict[str, tuple[str, cfg.Opt]] = {}
        for group, known in _OPTIONS.items():
            self._conf.register_opts(known, _group(group))
            self._known |= {option.dest: (group, option) for option in known}
        try:
            with contextlib.ExitStack() as stack:
                self._conf(
                    [f'--config-file={self._open(f, stack)}' for f in files],
                    default_config_files=[],
                    default_config_dirs=[],
                    use_env=False,
                )
        except UnicodeDecodeError:
            raise errors.TenancyError(
                f'Cannot read {_listed(files)} in this locale. Use a UTF-8 '
                'one, or set PYTHONUTF8=1.'
            ) from None
        except cfg.Error:
            # It passed our check a moment ago. The error may quote a line.
            raise errors.TenancyError(
                f'Cannot read {_listed(files)}: it changed while it was read.'
            ) from None
        except OSError as error:
            raise errors.TenancyError(
                f'Cannot read {_listed(files)}: {error.strerror}.'
            ) from error
        if not any(outline.options for outline in self._outlines):
            raise _no_settings(files)

    def _open(self, path: pathlib.Path, stack: contextlib.ExitStack) -> str:
        """Check a file, and return a name by which oslo.config can read it."""
        text = config_file.read(path)
        self._outlines.append(_Outline(path, text))
        if not path.is_fifo():
            return str(path)
        if not text:
            raise config_file.unreadable(
                path, 'the pipe is empty, so its command may have failed'
            )
        # A pipe can be read only once. Only this user can read the copy.
        copy = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        copy.write(text.encode())
        copy.flush()
        return copy.name

    def get(self, name: str) -> Any:
        group, option = self._known[name]
        try:
            return (self._conf[group] if _group(group) else self._conf)[name]
        except ValueError:
            raise self.refusal(
                f'{name} must be {_expected(option)}, with no comment after '
                'it and no indented line below it',
                name,
            ) from None
        except cfg.Error, RecursionError:
            raise errors.TenancyError(
                f'Cannot read {_listed(self._setting(name))}: a $ in {name} '
                'refers to an option that is unknown here. Write out the '
                'value, or write $$ for a dollar sign.'
            ) from None

    def rules(self) -> Rules:
        for option in options.OPTIONS:
            if self.get(option.dest) is None:
                raise self.refusal(f'{option.dest} is empty', option.dest)
        return options.rules(self._conf)

    def refusal(self, cause: str, *names: str) -> errors.TenancyError:
        files = [path for name in names for path in self._setting(name)]
        return _refusal(list(dict.fromkeys(files)), cause)

    def _setting(self, name: str) -> list[pathlib.Path]:
        """Return the files that give an option its value."""
        group, option = self._known[name]
        files = [o.path for o in self._outlines if (group, name) in o.options]
        return files if option.multi else files[-1:]


def _filters(conf: _Conf) -> tuple[list[str], list[str]]:
    """Return the enabled filters that are Nova's or ours, and the others."""
    available, enabled = 'available_filters', 'enabled_filters'
    # By class name, whether we know the code. A later entry replaces another.
    offered: dict[str, bool] = {}
    site_function = False
    for path in conf.get(available):
        *module, name = path.split('.')
        if not module or not all(map(str.isidentifier, [*module, name])):
            raise conf.refusal(
                f'each {available} line must hold one dotted path and nothing '
                'else',
                available,
            )
        is_function = name.islower()
        if path not in _KNOWN_PATHS and (
            module[0] == 'osc_tenancy'
            or (module[0] == 'nova' and (is_function or name in _NOVA_FILTERS))
        ):
            raise conf.refusal(
                f'{available} names {path}, which does not exist', available
            )
        if path == _ALL_FILTERS:
            offered |= dict.fromkeys(_NOVA_FILTERS, True)
        elif is_function:
            site_function = True
        else:
            offered[name] = path in _KNOWN_PATHS
    names = list(dict.fromkeys(conf.get(enabled)))
    if not all(map(str.isidentifier, names)):
        raise conf.refusal(
            f'{enabled} must be class names with commas between them, and '
            'nothing else',
            enabled,
        )
    # all_filters also offers any filter that a site has put among Nova's own.
    open_ended = _ALL_FILTERS in conf.get(available)
    for name in names:
        if name in offered or site_function:
            continue
        if name == _OWNER_FILTER or not open_ended:
            raise conf.refusal(
                f'{name} is enabled, but is not available. [filter_scheduler] '
                f'needs one {available} line for {_ALL_FILTERS}, and one for '
                + (
                    _OUR_PATHS[0]
                    if name == _OWNER_FILTER
                    else 'each other class'
                ),
                enabled,
                available,
            )
    return (
        [name for name in names if offered.get(name)],
        [name for name in names if not offered.get(name)],
    )


def _group(name: str) -> str | None:
    return None if name == 'DEFAULT' else name


def _expected(option: cfg.Opt) -> str:
    kind = option.type
    if isinstance(kind, types.Number):
        whole = 'whole ' if isinstance(kind, types.Integer) else ''
        return f'a {whole}number of at least {kind.min}'
    if isinstance(kind, types.String) and kind.choices:
        return f'one of {", ".join(map(str, kind.choices))}'
    return 'true or false' if isinstance(kind, types.Boolean) else 'a list'


def _listed(paths: Sequence[pathlib.Path]) -> str:
    return ', '.join(map(str, paths))


def _no_settings(paths: Sequence[pathlib.Path]) -> errors.TenancyError:
    # Nova would take them, but far more likely they are the wrong paths.
    return errors.TenancyError(f'There are no settings in {_listed(paths)}.')


def _refusal(paths: Sequence[pathlib.Path], cause: str) -> errors.TenancyError:
    return errors.TenancyError(
        f'nova-scheduler would not work with {_listed(paths)}: {cause}.'
    )
