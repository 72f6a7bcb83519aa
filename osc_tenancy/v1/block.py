"""A command's options: flags, over the tenancy block, over defaults."""

import argparse
from collections.abc import Iterable
import difflib
from typing import Any

from osc_tenancy import errors
from osc_tenancy.v1 import flags

_BY_KEY = {flag.key: flag for flag in flags.SETTINGS}
# These are two ways to say what Nova enforces, so a flag for either replaces
# both in the block.
_SCHEDULER_KEYS = 'scheduler', 'nova_conf'


def merge(
    args: argparse.Namespace, accepted: Iterable[flags.Flag], block: object
) -> argparse.Namespace:
    """Return every setting; those that the command does not take are unset."""
    from_block = _parse_block(block)
    if any(getattr(args, key, None) for key in _SCHEDULER_KEYS):
        from_block = {
            k: v for k, v in from_block.items() if k not in _SCHEDULER_KEYS
        }
    options = argparse.Namespace()
    for flag in flags.ALL:
        setattr(options, flag.key, [] if flag.repeatable else flag.default)
    for flag in accepted:
        for value in from_block.get(flag.key), getattr(args, flag.key):
            if value is not None:
                setattr(options, flag.key, value)
    if options.scheduler and options.nova_conf:
        raise errors.TenancyError(
            'Give either --scheduler or --nova-conf, not both.'
        )
    return options


def _parse_block(block: object) -> dict[str, Any]:
    if block is None:
        return {}
    if not isinstance(block, dict):
        raise _refusal('it must be a mapping of settings to values.')
    parsed = {}
    for key, value in block.items():
        if key not in _BY_KEY:
            raise _refusal(f'{key!r} is not a setting.{_guess(key, _BY_KEY)}')
        flag = _BY_KEY[key]
        if value is None:
            continue
        if flag.repeatable:
            values = value if isinstance(value, list) else [value]
            parsed[key] = [_parse_value(flag, each) for each in values]
        else:
            parsed[key] = _parse_value(flag, value)
    return parsed


def _parse_value(flag: flags.Flag, value: object) -> Any:
    if flag.is_switch:
        if str(value).lower() in ('true', 'yes', 'on', 'false', 'no', 'off'):
            return str(value).lower() in ('true', 'yes', 'on')
        raise _refusal(f'{flag.key} must be true or false, not {value!r}.')
    if isinstance(value, bool) and flag.choices == ('on', 'off'):
        return 'on' if value else 'off'  # YAML reads those words as booleans.
    if flag.choices and value not in flag.choices:
        raise _refusal(
            f'{flag.key} must be one of {", ".join(flag.choices)}, not '
            f'{value!r}.'
        )
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise _refusal(
            f'{flag.key} takes {flag.metavar}, not {value!r}; quote it if it '
            'is a name.'
        )
    try:
        return flag.parse(str(value))
    except (ValueError, argparse.ArgumentTypeError) as error:
        raise _refusal(f'{flag.key} cannot be {value!r}: {error}.') from error


def _guess(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(map(str, known)), 1)
    return f' Did you mean {close[0]}?' if close else ''


def _refusal(cause: str) -> errors.TenancyError:
    return errors.TenancyError(f'In the tenancy block of clouds.yaml, {cause}')
