"""The ``tenancy`` block of clouds.yaml, read as flags would be."""

import difflib

from osc_tenancy import errors, flags

_BY_KEY = {
    flag.key: flag
    for flag in flags.ALL.values()
    if flag.scope >= flags.Scope.BLOCK
}
_TRUE, _FALSE = ('true', 'yes', 'on'), ('false', 'no', 'off')


def parse(block: object) -> flags.Values:
    if block is None:
        return {}
    if not isinstance(block, dict):
        raise _refusal('it must be a mapping of settings to values.')
    values = {}
    for key, value in block.items():
        if not (flag := _BY_KEY.get(key)):
            close = difflib.get_close_matches(str(key), _BY_KEY, 1)
            guess = f' Did you mean {close[0]}?' if close else ''
            raise _refusal(f'{key!r} is not a setting.{guess}')
        if value is not None:
            is_a_list = flag.repeatable and isinstance(value, list)
            each = value if is_a_list else [value]
            values[flag.name] = tuple(_text(flag, one) for one in each)
    return values


def _text(flag: flags.Flag, value: object) -> str:
    """Return a value as it would be typed after the flag."""
    takes, text = flag.takes, str(value)
    if takes is flags.SWITCH:
        if text.lower() not in _TRUE + _FALSE:
            raise _refusal(f'{flag.key} must be true or false, not {value!r}.')
        return 'true' if text.lower() in _TRUE else 'false'
    if isinstance(value, bool) and takes.choices == ('on', 'off'):
        return 'on' if value else 'off'  # YAML reads those words as booleans.
    if not takes.choices and type(value) not in (str, int):
        raise _refusal(
            f'{flag.key} takes {takes.metavar}, not {value!r}; quote it if it '
            'is a name.'
        )
    try:
        takes.parse(text)
    except ValueError as error:
        raise _refusal(f'{flag.key} cannot be {value!r}: {error}.') from error
    return text


def _refusal(cause: str) -> errors.TenancyError:
    return errors.TenancyError(f'In the tenancy block of clouds.yaml, {cause}')
