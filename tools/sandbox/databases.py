"""The services' databases, on SQLite or on a private MariaDB."""

import abc
import contextlib
import getpass
import os
import shutil
import socket
import sqlite3
import time
import typing

from tools.sandbox import errors, processes

NAMES = (
    'keystone',
    'placement',
    'ironic',
    'nova',
    'nova_api',
    'nova_cell0',
    'glance',
    'neutron',
)


class Database(abc.ABC):
    """Runs SQL with ``?`` placeholders and no foreign key checks."""

    def __init__(self, supervisor: processes.Supervisor) -> None:
        self.supervisor = supervisor
        self.directory = supervisor.home / 'data'

    @abc.abstractmethod
    def url(self, name: str) -> str:
        """Return the SQLAlchemy URL of one database."""

    @abc.abstractmethod
    def create(self) -> None:
        """Create the data directory."""

    @abc.abstractmethod
    def start(self) -> None:
        """Make the databases usable."""

    @abc.abstractmethod
    def stop(self) -> None:
        """Leave the data directory fit to be copied."""

    @abc.abstractmethod
    def _connect(self, name: str) -> typing.Any:
        """Open a DB-API connection."""

    def _translate(self, statement: str) -> str:
        return statement

    def execute(
        self, name: str, statement: str, *values: object
    ) -> list[tuple[typing.Any, ...]]:
        with self._cursor(name) as cursor:
            cursor.execute(self._translate(statement), values)
            return list(cursor.fetchall())

    def empty(self, name: str, *tables: str) -> None:
        with self._cursor(name) as cursor:
            for table in tables:
                cursor.execute(f'DELETE FROM {table}')

    def rows(
        self, name: str, table: str, clause: str = ''
    ) -> list[dict[str, object]]:
        with self._cursor(name) as cursor:
            cursor.execute(f'SELECT * FROM {table} {clause}')
            columns = [column[0] for column in cursor.description]
            return [
                dict(zip(columns, row, strict=True))
                for row in cursor.fetchall()
            ]

    def first_row(self, name: str, table: str) -> dict[str, object]:
        """Return the columns of a table's first row that are not null."""
        [row] = self.rows(name, table, 'LIMIT 1')
        return {k: value for k, value in row.items() if value is not None}

    def insert(
        self,
        name: str,
        table: str,
        rows: typing.Iterable[typing.Mapping[str, object]],
    ) -> None:
        """Insert rows that all have the same columns in the same order."""
        if not (listed := list(rows)):
            return
        columns = ', '.join(f'`{column}`' for column in listed[0])
        marks = ', '.join('?' * len(listed[0]))
        statement = f'INSERT INTO {table} ({columns}) VALUES ({marks})'
        with self._cursor(name) as cursor:
            cursor.executemany(
                self._translate(statement),
                [tuple(row.values()) for row in listed],
            )

    @contextlib.contextmanager
    def _cursor(self, name: str) -> typing.Iterator[typing.Any]:
        with contextlib.closing(self._connect(name)) as connection:
            yield connection.cursor()
            connection.commit()


class SQLite(Database):
    @typing.override
    def url(self, name: str) -> str:
        return f'sqlite:///{self.directory}/{name}.db?timeout=60'

    @typing.override
    def create(self) -> None:
        self.directory.mkdir()

    @typing.override
    def start(self) -> None:
        # With a write-ahead log, readers and the writer never wait for
        # each other.
        for name in NAMES:
            self.execute(name, 'PRAGMA journal_mode = WAL')

    @typing.override
    def stop(self) -> None:
        for name in NAMES:
            self.execute(name, 'PRAGMA wal_checkpoint(TRUNCATE)')

    @typing.override
    def _connect(self, name: str) -> sqlite3.Connection:
        connection = sqlite3.connect(self.directory / f'{name}.db', timeout=60)
        connection.execute('PRAGMA synchronous = OFF')
        return connection


class MariaDB(Database):
    _ACCOUNT = 'sandbox'
    _OPTIONS = (
        # As in the OpenStack install guide.
        '--character-set-server=utf8',
        '--collation-server=utf8_general_ci',
        '--max-connections=4096',
        # The data is thrown away, so trade durability for speed.
        '--innodb-flush-log-at-trx-commit=0',
        '--innodb-doublewrite=0',
        '--innodb-log-file-size=16M',
        '--skip-name-resolve',
    )

    def __init__(self, supervisor: processes.Supervisor) -> None:
        super().__init__(supervisor)
        self._server = self._find('mariadbd')
        # This socket holds the port until MariaDB starts, so that no other
        # process is given it.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(('127.0.0.1', 0))
        self._port: int = self._reservation.getsockname()[1]

    @typing.override
    def url(self, name: str) -> str:
        login = f'{self._ACCOUNT}:{self._ACCOUNT}'
        return f'mysql+pymysql://{login}@127.0.0.1:{self._port}/{name}'

    @typing.override
    def create(self) -> None:
        installer = self._find('mariadb-install-db')
        self.supervisor.run(
            'mariadb', [installer, *self._options(), '--skip-test-db']
        )

    @typing.override
    def start(self) -> None:
        grants = self.supervisor.home / 'grants.sql'
        grants.write_text(self._grants())
        server = self.supervisor.spawn(
            'mariadb',
            [
                self._server,
                *self._options(),
                '--bind-address=127.0.0.1',
                f'--port={self._port}',
                '--socket=mariadb.sock',
                f'--init-file={grants}',
            ],
        )
        with self._reservation:
            while not self._listening():
                if server.poll() is not None:
                    raise self.supervisor.failure('mariadb')
                time.sleep(0.05)

    @typing.override
    def stop(self) -> None:
        server = self.supervisor.children['mariadb']
        server.terminate()
        server.wait()

    @typing.override
    def _connect(self, name: str) -> typing.Any:
        # Imported late, since a sandbox on SQLite does not need it.
        import pymysql

        return pymysql.connect(
            host='127.0.0.1',
            port=self._port,
            user=self._ACCOUNT,
            password=self._ACCOUNT,
            database=name,
            init_command='SET foreign_key_checks = 0',
            ssl_disabled=True,
        )

    @typing.override
    def _translate(self, statement: str) -> str:
        return statement.replace('%', '%%').replace('?', '%s')

    def _options(self) -> list[str]:
        # The server runs as root only when told to.
        user = [f'--user={getpass.getuser()}'] if os.geteuid() == 0 else []
        datadir = f'--datadir={self.directory}'
        return ['--no-defaults', datadir, *user, *self._OPTIONS]

    def _grants(self) -> str:
        user = f"{self._ACCOUNT}@'127.0.0.1'"
        login = f"{user} IDENTIFIED BY '{self._ACCOUNT}'"
        return ''.join(
            f'CREATE DATABASE IF NOT EXISTS {name};\n'
            f'GRANT ALL ON {name}.* TO {login};\n'
            for name in NAMES
        )

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(('127.0.0.1', self._port)) == 0

    @staticmethod
    def _find(program: str) -> str:
        path = [*os.get_exec_path(), '/usr/sbin', '/usr/local/sbin']
        if found := shutil.which(program, path=os.pathsep.join(path)):
            return found
        raise errors.SandboxError(
            f'{program} was not found: apt-get install mariadb-server'
        )


KINDS: dict[str, type[Database]] = {'sqlite': SQLite, 'mariadb': MariaDB}
