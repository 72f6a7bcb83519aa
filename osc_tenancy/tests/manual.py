"""The commands that the README and the manual tell people to run."""

import pathlib
import re

CHECKOUT = pathlib.Path(__file__).parents[2]
_HEADING = re.compile(r'^(?:#+ (.+)|(\S.+)\n[-=]{3,})$', re.M)
_COMMAND = re.compile(r'^ *\$ ((?:\w+=\$\()?openstack (?:.*\\\n)*.*)', re.M)


def sections():
    """Return the text of each section, by its page and its heading."""
    found = {}
    for path in CHECKOUT / 'README.md', *CHECKOUT.glob('doc/source/*.rst'):
        _, *parts = _HEADING.split(path.read_text())
        for markdown, rst, text in zip(*[iter(parts)] * 3, strict=True):
            found[f'{path.stem}: {markdown or rst}'] = text
    return found


def commands(section):
    return _COMMAND.findall(sections()[section])
