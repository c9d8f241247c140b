"""Opens the records, brings them up to date, and runs transactions on them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from aoi_core.errors import BadInput, NotReady, check_is_file

REVISION = "0006"
_MIGRATION_LOCK = 0x414F49
_WAIT_S = 5


def database_url(place: str | Path, folder: Path = Path()) -> sql.URL:
    """`place` is a PostgreSQL URL, or a SQLite file that counts from `folder`."""
    if not re.match(r"\w[\w+]*://", str(place)):
        return sql.URL.create("sqlite", database=str(folder / place))
    try:
        url = sql.make_url(str(place))
    except (sql.exc.ArgumentError, ValueError):
        url = sql.URL.create("")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise BadInput("records: give a file's path, or postgresql://USER@HOST/DATABASE")
    return url.set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, place: str | Path, folder: Path = Path()) -> None:
        url = database_url(place, folder)
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self._name = str(self.file or url.set(drivername="postgresql", query={}))
        if self.file:
            check_is_file(self.file)
            # Python's own BEGIN leaves out reads and changes to tables.
            options: dict[str, Any] = {"timeout": _WAIT_S, "isolation_level": None}
            # Each length of an IN list is another statement, and 128 long ones take hundreds of MB.
            options["cached_statements"] = 0
        else:
            options = {"connect_timeout": _WAIT_S, "tcp_user_timeout": 2000 * _WAIT_S}
        self._engine = sql.create_engine(
            url, connect_args=options, pool_pre_ping=not self.file, hide_parameters=True
        )
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        with self._connection("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """When the block ends, its changes are on disk."""
        begin = ("PRAGMA synchronous=FULL", "BEGIN IMMEDIATE")
        with self._connection(*begin) as connection:
            if not self.file:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_WAIT_S}s'")
            yield connection

    @contextmanager
    def _connection(self, *in_sqlite: str) -> Iterator[sql.Connection]:
        try:
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
            with self._engine.begin() as connection:
                for statement in in_sqlite if self.file else ():
                    connection.exec_driver_sql(statement)
                yield connection
        except (sql.exc.DBAPIError, OSError) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())
            remedy = "the file and the disk" if self.file else "the server"
            raise NotReady(f"records ({self._name}): {cause}; check {remedy}") from None

    def _bring_up_to_date(self) -> None:
        with self.reading() as connection:
            if self._revision(connection) == REVISION:
                return
        from alembic import command, config

        # Readers, such as a station, must not hold the cell up.
        with self._connection("PRAGMA journal_mode=WAL"):
            pass
        with self.writing() as connection:
            if not self.file:
                connection.exec_driver_sql("SET LOCAL lock_timeout = '1min'")
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "aoi_cell.records:migrations")
            command.upgrade(settings, "head")

    def _revision(self, connection: sql.Connection) -> str | None:
        tables = sql.inspect(connection).get_table_names()
        if "aoi_version" in tables:
            revision = connection.exec_driver_sql("SELECT version_num FROM aoi_version").scalar()
            if str(revision) > REVISION:
                raise BadInput(f"{self._name}: records of a later release; upgrade aoi-cell")
            return revision
        if self.file:
            is_ours = connection.exec_driver_sql("PRAGMA user_version").scalar() in (1, 2, 3)
            is_foreign = bool(tables) and not (is_ours and "boards" in tables)
        else:
            is_foreign = "boards" in tables
        if is_foreign:
            raise BadInput(f"{self._name}: holds other data than a cell's records; choose another")
        return None
