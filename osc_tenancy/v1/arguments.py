"""The table of flags, as arguments for argparse."""

import argparse
from collections.abc import Collection, Iterable
from typing import Any

from osc_tenancy import flags


def add(parser: argparse.ArgumentParser, some: Collection[flags.Flag]) -> None:
    for heading, under_it in flags.GROUPS.items():
        if accepted := [flag for flag in under_it if flag in some]:
            group = parser.add_argument_group(heading) if heading else parser
            for flag in accepted:
                # With no default, so that the block or the cloud can give one.
                group.add_argument(f'--{flag.name}', **_definition(flag))


def typed(
    args: argparse.Namespace, some: Iterable[flags.Flag]
) -> flags.Values:
    values = {}
    for flag in some:
        if (value := getattr(args, flag.key)) is None:
            continue
        if flag.takes is flags.SWITCH:
            values[flag.name] = flag.texts(value)
        else:
            values[flag.name] = tuple(value if flag.repeatable else [value])
    return values


def _definition(flag: flags.Flag) -> dict[str, Any]:
    def checked(text: str) -> str:
        try:
            flag.takes.parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(error) from error
        return text

    text = f'{flag.help}; repeatable' if flag.repeatable else flag.help
    if flag.default:
        text += f' (default: {flag.default})'
    if flag.takes is flags.SWITCH:
        return {'help': text, 'action': argparse.BooleanOptionalAction}
    return {
        'help': text,
        'action': 'append' if flag.repeatable else 'store',
        'metavar': flag.takes.metavar,
        'choices': flag.takes.choices or None,
        'type': str if flag.takes.choices else checked,
    }
