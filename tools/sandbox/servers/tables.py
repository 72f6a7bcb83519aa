"""Create tables from their models: ``python -m servers.tables SERVICE URL``.

Glance's migrations are slow, and Neutron's do not run on SQLite.
"""

import importlib
import sys
import typing

import sqlalchemy


def _metadata(service: str) -> typing.Any:
    if service == 'glance':
        models = importlib.import_module('glance.db.sqlalchemy.models')
        return models.BASE.metadata
    head = importlib.import_module('neutron.db.migration.models.head')
    return head.get_metadata()


if __name__ == '__main__':
    name, url = sys.argv[1:]
    del sys.argv[1:]
    _metadata(name).create_all(sqlalchemy.create_engine(url))
