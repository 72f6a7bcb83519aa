"""The scheduler's settings, which oslo.config reads from nova.conf.

No message here quotes a line or a value, as oslo.config's own do. Any line may
hold a password, and an indented one becomes part of the value above it.
"""

from collections.abc import Iterator, Sequence
import contextlib
import os
import pathlib
import re
import sys
import threading
from typing import Any, NamedTuple

from oslo_config import cfg, types

from osc_tenancy import errors, options
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import (
    NOVA_DEFAULT_MAX_RESULTS,
    PREFILTER_OPTION,
    REQUIRED_OPTION,
    Scheduler,
)
from osc_tenancy.files import text_files

# What nova-scheduler reads from its directory without being told to.
_DEFAULT_FILES = 'nova.conf', 'nova-scheduler.conf'
_DEFAULT_DIRECTORIES = 'nova.conf.d', 'nova-scheduler.conf.d'
# A line that is not blank, a comment or a [section].
_OPTION_LINE = re.compile(r'(?:^|[\r\n])[^\s#;[]')

_HOST_FILTER = 'AggregateMultiTenancyIsolation'
_OWNER_FILTER = 'NodeOwnerFilter'
_OUR_PATHS = (
    'osc_tenancy.scheduler.NodeOwnerFilter',
    'osc_tenancy.scheduler.owner_filter.NodeOwnerFilter',
)
_NOVA_PACKAGE = 'nova.scheduler.filters.'
_ALL_FILTERS = f'{_NOVA_PACKAGE}all_filters'
# The filters that decide who lands where count only by their exact paths.
_JUDGED_PATHS = (
    f'{_NOVA_PACKAGE}aggregate_multitenancy_isolation.{_HOST_FILTER}',
    *_OUR_PATHS,
)
# The other filters that Nova has had since Zed.
_NOVA_FILTERS = {
    'AggregateImagePropertiesIsolation',
    'AggregateInstanceExtraSpecsFilter',
    'AggregateIoOpsFilter',
    'AggregateNumInstancesFilter',
    'AggregateTypeAffinityFilter',
    'AllHostsFilter',
    'AvailabilityZoneFilter',
    'ComputeCapabilitiesFilter',
    'ComputeFilter',
    'DifferentHostFilter',
    'ImagePropertiesFilter',
    'IoOpsFilter',
    'IsolatedHostsFilter',
    'JsonFilter',
    'MetricsFilter',
    'NUMATopologyFilter',
    'NumInstancesFilter',
    'PciPassthroughFilter',
    'SameHostFilter',
    'ServerGroupAffinityFilter',
    'ServerGroupAntiAffinityFilter',
    'SimpleCIDRAffinityFilter',
}

# By group, where None is [DEFAULT].
_OPTIONS: dict[str | None, Sequence[cfg.Opt]] = {
    None: [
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
_BY_NAME = {
    option.dest: (group, option)
    for group, its_options in _OPTIONS.items()
    for option in its_options
}


def find(paths: Sequence[str]) -> list[pathlib.Path]:
    """Return the files that nova-scheduler reads, in its order.

    The paths stand for its --config-file and --config-dir arguments, except
    that a nova.conf by itself stands for a start with neither.
    """
    given = [
        each
        for path in paths
        for each in _stands_for(text_files.path_of(path))
    ]
    names = *_DEFAULT_FILES, *_DEFAULT_DIRECTORIES
    home = next((path.parent for path in given if path.name in names), None)

    def beside(*names: str) -> list[pathlib.Path]:
        if home is None:
            return []
        return [home / name for name in names if os.path.exists(home / name)]

    # Without a --config-file, oslo.config reads the default files. Without a
    # --config-dir, it reads the default directories. It reads those first.
    if [path.name for path in given] == ['nova.conf']:
        given += beside(*names[1:])
    elif not any(map(os.path.isdir, given)):
        given = beside(*_DEFAULT_DIRECTORIES) + given
    elif all(map(os.path.isdir, given)):
        given = beside(*_DEFAULT_FILES) + given
    files = []
    for path in given:
        if os.path.isdir(path):
            files += text_files.in_directory(path, '.conf')
        else:
            files.append(path)
    if not files:
        raise _no_settings(given)
    return files


def _stands_for(path: pathlib.Path) -> list[pathlib.Path]:
    """Take a directory such as /etc/nova for what Nova reads from it.

    As a --config-dir it would give rootwrap.conf, and none of the drop-ins.
    """
    if path.name in _DEFAULT_DIRECTORIES:
        return [path]
    if os.path.lexists(path / 'nova.conf'):
        return [path / 'nova.conf']
    others = (path / name for name in _DEFAULT_FILES + _DEFAULT_DIRECTORIES)
    return list(filter(os.path.exists, others)) or [path]


def load(files: Sequence[pathlib.Path]) -> Scheduler:
    """Read the files in order; later settings win."""
    texts = [_File(path, text_files.read(path)) for path in files]
    for path, text in texts:
        if not text and path.is_fifo():
            raise text_files.Unreadable(
                path, 'the pipe is empty, so its command may have failed'
            )
    conf = _Conf(texts)
    if not any(_OPTION_LINE.search(file.text) for file in texts):
        raise _no_settings(files)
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


class _File(NamedTuple):
    path: pathlib.Path
    text: str


class _Conf:
    """The options' values, with errors that name the file at fault."""

    def __init__(self, files: Sequence[_File]) -> None:
        self._files, self._conf = files, _parse(files)

    def get(self, name: str) -> Any:
        group, option = _BY_NAME[name]
        try:
            return (self._conf if group is None else self._conf[group])[name]
        except ValueError:
            raise self.refusal(
                f'{name} must be {_expected(option)}, with no comment after '
                'it and no indented line below it',
                name,
            ) from None
        except cfg.Error, RecursionError:
            raise errors.TenancyError(
                f'Cannot read {_listed(self._files_that_set(name))}: a $ in '
                f'{name} refers to an option that is unknown here. Write out '
                'the value, or write $$ for a dollar sign.'
            ) from None

    def rules(self) -> Rules:
        for option in options.OPTIONS:
            if self.get(option.dest) is None:
                raise self.refusal(f'{option.dest} is empty', option.dest)
        return options.rules(self._conf)

    def refusal(self, cause: str, *names: str) -> errors.TenancyError:
        files = [path for name in names for path in self._files_that_set(name)]
        return _refusal(list(dict.fromkeys(files)), cause)

    def _files_that_set(self, name: str) -> list[pathlib.Path]:
        """Return the files that give an option its value.

        oslo.config would name the last file that has the option's section,
        whether or not it has the option. So ask it about each file alone.
        """
        group, option = _BY_NAME[name]

        def sets_it(file: _File) -> bool:
            try:
                found = _parse([file]).get_location(name, group)
            except ValueError, cfg.Error, RecursionError:
                return True  # No default is invalid.
            return found is not None and found.location == cfg.Locations.user

        paths = [file.path for file in self._files if sets_it(file)]
        return paths if option.multi else paths[-1:]


def _parse(files: Sequence[_File]) -> cfg.ConfigOpts:
    conf = cfg.ConfigOpts()
    # A config_source in the files would make oslo.config fetch more settings
    # from the network. An override takes precedence over a file.
    conf.set_override('config_source', [])
    for group, its_options in _OPTIONS.items():
        conf.register_opts(its_options, group)
    with contextlib.ExitStack() as stack:
        paths = {stack.enter_context(_pipe(f.text)): f.path for f in files}
        try:
            conf(
                [f'--config-file={pipe}' for pipe in paths],
                default_config_files=[],
                default_config_dirs=[],
                use_env=False,
            )
        except cfg.ConfigFileParseError as error:
            # Its own message ends with the text of the line.
            found = error.__context__
            cause = (
                f'line {found.lineno}: {found.msg}'
                if isinstance(found, cfg.ParseError)
                else 'its syntax is wrong'
            )
            raise _refusal([paths[error.config_file]], cause) from None
        except cfg.Error, RecursionError:
            raise errors.TenancyError(
                f'Cannot read {_listed([*paths.values()])}: a $ in '
                'config_file or config_dir refers to an unknown option.'
            ) from None
    return conf


@contextlib.contextmanager
def _pipe(text: str) -> Iterator[str]:
    """Yield a path from which a text can be read once.

    oslo.config reads only from paths. The original may itself be a pipe, which
    is now empty, and a temporary file would put passwords on the disk.
    """
    reading, writing = os.pipe()

    def feed() -> None:
        with (
            contextlib.suppress(BrokenPipeError),
            open(writing, 'w', errors='replace') as pipe,
        ):
            pipe.write(text)

    threading.Thread(target=feed).start()
    try:
        yield f'/dev/fd/{reading}'
    finally:
        os.close(reading)


def _filters(conf: _Conf) -> tuple[list[str], list[str]]:
    """Return the enabled filters that are Nova's or ours, and the site's."""
    paths = conf.get('available_filters')
    if not all(map(_is_a_dotted_path, paths)):
        raise conf.refusal(
            'each available_filters line must hold one dotted path and '
            'nothing else',
            'available_filters',
        )
    enabled = list(dict.fromkeys(conf.get('enabled_filters')))
    if not all(map(str.isidentifier, enabled)):
        raise conf.refusal(
            'enabled_filters must be class names with commas between them, '
            'and nothing else',
            'enabled_filters',
        )

    # Nova keeps the classes by name, so a later one replaces an earlier one.
    is_known: dict[str, bool] = {}
    has_a_site_function = False
    for path in paths:
        name = path.rpartition('.')[2]
        if path == _ALL_FILTERS:
            is_known |= dict.fromkeys({_HOST_FILTER, *_NOVA_FILTERS}, True)
        elif name.islower():
            has_a_site_function = True
        else:
            is_novas = path.startswith(_NOVA_PACKAGE) and name in _NOVA_FILTERS
            is_known[name] = is_novas or path in _JUDGED_PATHS

    # A site's function may return any class. all_filters returns any that the
    # site has put into Nova's package, where ours never is.
    missing = set() if has_a_site_function else {*enabled} - {*is_known}
    if _OWNER_FILTER in missing or (missing and _ALL_FILTERS not in paths):
        other = (
            _OUR_PATHS[0] if _OWNER_FILTER in missing else 'each other class'
        )
        raise conf.refusal(
            'a filter is enabled, but is not available. [filter_scheduler] '
            f'needs one available_filters line for {_ALL_FILTERS}, and one '
            f'for {other}',
            'enabled_filters',
            'available_filters',
        )
    return (
        [name for name in enabled if is_known.get(name)],
        [name for name in enabled if not is_known.get(name)],
    )


def _is_a_dotted_path(text: str) -> bool:
    return '.' in text and all(map(str.isidentifier, text.split('.')))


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
