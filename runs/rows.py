"""Reading and writing model rows with SQL that is built once, for the statements that every step and effect makes.

The ORM spends several times longer building such a statement than the database spends running it. Use the ORM for
everything else. On PostgreSQL these statements are prepared.
"""

import re
from collections.abc import Callable, Mapping, Sequence, Sized
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import psycopg
from django.db import connections, models, transaction
from django.db.models.base import ModelState

Row = TypeVar("Row", bound=models.Model)
Statement = tuple[str, Sequence[Any]]
# Values of these types reach both databases as they are.
_PLAIN = (
    models.CharField,
    models.TextField,
    models.IntegerField,
    models.BooleanField,
    models.FloatField,
    models.ForeignKey,
)


def run(sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[tuple[Any, ...]]:
    database = connections["default"]
    if database.connection is None or database.needs_rollback:
        database.validate_no_broken_transaction()
        database.ensure_connection()
    with database.wrap_database_errors:
        if database.vendor == "postgresql":
            cursor = psycopg.Cursor(database.connection).execute(sql, parameters, prepare=True)
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []
        return list(database.connection.execute(_for_sqlite(sql), parameters))


def select(model: type[Row], where: str, *parameters: Any, lock: bool = False) -> list[Row]:
    """`where` is SQL, and may end with ORDER BY or LIMIT. It never holds a value: those are `parameters`."""
    table = _table(model, _vendor())
    locking = table.locking if lock else ""
    return [table.load(values) for values in run(f"{table.select} WHERE {where}{locking}", parameters)]


def first(model: type[Row], where: str, *parameters: Any) -> Row | None:
    return next(iter(select(model, f"{where} LIMIT 1", *parameters)), None)


def locked(model: type[Row], pk: int, then: str) -> tuple[Row, Any] | None:
    """The row, and the value of the SQL expression `then`, which is worked out once the row is locked."""
    table = _table(model, _vendor())
    for *values, value in run(f"SELECT *, {then} FROM ({table.select} WHERE id = %s{table.locking}) AS held", [pk]):
        return table.load(values), value
    return None


def get(model: type[Row], pk: int) -> Row:
    (row,) = select(model, "id = %s", pk)
    return row


def scalar(sql: str, *parameters: Any) -> Any:
    """The first column of the first row, or None."""
    return next(iter(run(sql, parameters)), [None])[0]


def new(model: type[Row], **columns: Any) -> Row:
    """As `model(**columns)`. A foreign key is given by its id."""
    row = model.__new__(model)
    fixed, made = _defaults(model)
    vars(row).update(fixed, **{name: make() for name, make in made}, _state=ModelState())
    vars(row).update(columns)
    return row


def copy(row: Row) -> Row:
    twin = type(row).__new__(type(row))
    vars(twin).update(vars(row))
    return twin


def insert(row: Row) -> Row:
    sql, parameters = inserting(row)
    ((row.pk,),) = run(f"{sql} RETURNING id", parameters)
    row._state.adding, row._state.db = False, "default"
    return row


def together(*writes: Statement) -> None:
    """Inside a transaction: writes that touch different rows, in no set order. On PostgreSQL they are one statement."""
    if len(writes) > 1 and _vendor() == "postgresql":
        parts = ", ".join(f"part{number} AS ({sql})" for number, (sql, _) in enumerate(writes[:-1]))
        run(f"WITH {parts} {writes[-1][0]}", [value for _, values in writes for value in values])
    else:
        for write in writes:
            run(*write)


def insert_if(update: Statement, added: Sequence[models.Model]) -> bool:
    """Outside a transaction: commit the update and the new rows together, or nothing if the update finds no row.

    The rows get their ids in no set order.
    """
    sql, parameters = f"{update[0]} RETURNING 1", list(update[1])
    if _vendor() == "sqlite":
        with transaction.atomic():
            found = bool(run(sql, parameters))
            for row in added if found else ():
                run(*inserting(row))
        return found
    sql = f"WITH found AS ({sql})"
    for number, row in enumerate(added):
        insertion, values = inserting(row, "found")
        sql += f", added{number} AS ({insertion})"
        parameters += values
    return bool(run(f"{sql} SELECT 1 FROM found", parameters))


def inserting(row: models.Model, source: str = "") -> Statement:
    """With a `source`, the row is inserted once for each row of it."""
    table = _table(type(row), _vendor())
    values = row.__dict__
    return table.insert(source), [
        prepare(values[name]) if prepare else values[name] for name, prepare in table.inserted
    ]


def inserting_all(added: Sequence[models.Model]) -> Statement:
    """Rows of one model, whose ids will rise in this order."""
    each = [inserting(row) for row in added]
    sql, values = each[0]
    return sql + f", ({marks(values)})" * (len(each) - 1), [value for _, values in each for value in values]


def updating(model: type[models.Model], pk: Any, changed: Mapping[str, Any]) -> Statement:
    """`changed` is keyed by column. More conditions can be appended to the statement."""
    table = _table(model, _vendor())
    values = [prepare(value) if (prepare := table.preparers[name]) else value for name, value in changed.items()]
    return table.update(tuple(changed)), [*values, pk]


def moment(given: datetime) -> Any:
    """A time as a parameter."""
    return connections["default"].ops.adapt_datetimefield_value(given)


def marks(values: Sized) -> str:
    """Placeholders for `IN (...)`."""
    return ", ".join(["%s"] * len(values))


class _Table:
    def __init__(self, model: type[Any]) -> None:
        database, fields = connections["default"], model._meta.concrete_fields
        self.model, self.name, self.key = model, model._meta.db_table, model._meta.pk.column
        self.columns = [field.attname for field in fields]
        self.select = f"SELECT {_quoted(self.columns)} FROM {self.name}"
        # On SQLite the transaction has locked every row already.
        self.locking = " FOR NO KEY UPDATE" if database.vendor == "postgresql" else ""
        self.preparers = {field.attname: _preparer(field) for field in fields}
        self.inserted = [(name, prepare) for name, prepare in self.preparers.items() if name != "id"]
        self.converters = []
        for field in fields:
            column = field.get_col(self.name)
            for convert in database.ops.get_db_converters(column) + field.get_db_converters(database):
                self.converters.append((field.attname, convert, column))
        self.insert, self.update = cache(self._insert), cache(self._update)
        self.database = database

    def load(self, values: Sequence[Any]) -> Any:
        row: Any = object.__new__(self.model)
        fields = row.__dict__
        fields.update(zip(self.columns, values, strict=True))
        for name, convert, column in self.converters:
            fields[name] = convert(fields[name], column, self.database)
        state = fields["_state"] = ModelState()
        state.adding, state.db = False, "default"
        return row

    def _insert(self, source: str) -> str:
        names = [name for name, _ in self.inserted]
        return f"INSERT INTO {self.name} ({_quoted(names)}) " + (
            f"SELECT {marks(names)} FROM {source}" if source else f"VALUES ({marks(names)})"
        )

    def _update(self, names: tuple[str, ...]) -> str:
        assignments = ", ".join(f'"{name}" = %s' for name in names)
        return f"UPDATE {self.name} SET {assignments} WHERE {self.key} = %s"


@cache
def _table(model: type[Any], vendor: str) -> _Table:
    return _Table(model)


@cache
def _defaults(model: type[Any]) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    fields = model._meta.concrete_fields
    fixed = {
        field.attname: field.get_default() for field in fields if not callable(field.default) or not field.has_default()
    }
    return fixed, [(field.attname, field.default) for field in fields if field.attname not in fixed]


def _vendor() -> str:
    return connections["default"].vendor


def _preparer(field: Any) -> Callable[[Any], Any] | None:
    database = connections["default"]
    if isinstance(field, _PLAIN) or (isinstance(field, models.DateTimeField) and database.vendor == "postgresql"):
        return None
    if field.get_internal_type() == "TextField":
        prepare: Callable[[Any], Any] = field.get_prep_value
        return prepare
    return lambda given: field.get_db_prep_value(given, database)


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@cache
def _for_sqlite(sql: str) -> str:
    return re.sub(r"%\((\w+)\)s", r":\1", sql).replace("%s", "?")
