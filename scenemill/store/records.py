"""Parquet tables of records. A table's columns follow from its record's annotations."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, chain, pairwise, repeat
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct, inspect

from scenemill.io.paths import local
from scenemill.schema.errors import InputError
from scenemill.store.collector import collector_paused

_SCALARS = {
    inspect.BoolType: pa.bool_(),
    inspect.IntType: pa.int64(),
    inspect.FloatType: pa.float64(),
    inspect.StrType: pa.string(),
    inspect.EnumType: pa.string(),
    inspect.LiteralType: pa.string(),
}


@cache
def schema_of(kind: type[Struct]) -> pa.Schema:
    """The Arrow schema of a record type."""
    return pa.schema(_arrow_type(inspect.type_info(kind)))


def to_table[T: Struct](records: Sequence[T], kind: type[T]) -> pa.Table:
    """Records as an Arrow table."""
    return pa.Table.from_struct_array(_array(records, pa.struct(schema_of(kind))))


def from_table[T: Struct](table: pa.Table, kind: type[T]) -> list[T]:
    """An Arrow table as records. A field without a column takes its default.

    Raises TypeError if the columns do not fit the record.
    """
    info = inspect.type_info(kind)
    with collector_paused():
        return [row for part in table.to_batches() for row in _values(part.to_struct_array(), info)]


def read_records[T: Struct](path: Path, kind: type[T]) -> list[T]:
    """The records of one Parquet shard. `kind` may name only some of its columns."""
    table = read_table(path, schema_of(kind).names)
    try:
        return from_table(table, kind)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{path}: damaged, or another kind of table: {error}") from error


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """Columns of one Parquet shard."""
    try:
        # Unlike pq.read_table, this does not import pyarrow's dataset module in every worker.
        with pq.ParquetFile(local(path)) as file:
            return file.read(columns)
    except MemoryError:  # Arrow's is one of its own exceptions too
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = "missing" if isinstance(error, FileNotFoundError) else "not readable as Parquet"
        raise InputError(f"{path}: {cause}; `scenemill verify` lists what is damaged") from error


def _arrow_type(info: inspect.Type) -> pa.DataType:
    match info:
        case inspect.StructType(fields=fields):
            return pa.struct([(field.name, _arrow_type(field.type)) for field in fields])
        case inspect.CollectionType(item_type=item) | inspect.TupleType(item_types=(item, *_)):
            return pa.list_(_arrow_type(item))
    return _SCALARS[type(info)]


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Column by column, which spares making a dict of each record."""
    if pa.types.is_struct(kind):
        columns = [_array(list(map(attrgetter(f.name), values)), f.type) for f in kind]
        return pa.StructArray.from_arrays(columns, fields=list(kind))
    if pa.types.is_list(kind):
        offsets = np.fromiter(accumulate(map(len, values), initial=0), np.int32)
        items = _array(list(chain.from_iterable(values)), kind.value_type)
        return pa.ListArray.from_arrays(offsets, items)
    return pa.array(values, kind)


def _values(array: pa.Array, info: inspect.Type) -> Iterable[Any]:
    """Column by column, many times faster than `to_pylist` with its scalars and dicts."""
    if array.null_count:
        raise TypeError("a column has nulls")
    match info:
        case inspect.StructType(cls=record, fields=fields) if pa.types.is_struct(array.type):
            columns = dict(zip(array.type.names, array.flatten(), strict=True))
            return map(record, *(_field(columns, field, len(array)) for field in fields))
        case inspect.CollectionType(item_type=item) | inspect.TupleType(item_types=(item, *_)) if (
            pa.types.is_list(array.type)
        ):
            holder = list if isinstance(info, inspect.ListType) else tuple
            items = holder(_values(array.flatten(), item))
            offsets = array.offsets.to_numpy()
            return [items[start:end] for start, end in pairwise((offsets - offsets[0]).tolist())]
    if array.type != _SCALARS.get(type(info)):
        raise TypeError(f"a column has the type {array.type}")
    values = array.to_numpy(zero_copy_only=False).tolist()
    if isinstance(info, inspect.EnumType):
        return map({value: info.cls(value) for value in set(values)}.get, values)
    return values


def _field(columns: dict[str, pa.Array], field: inspect.Field, rows: int) -> Iterable[Any]:
    if field.name in columns:
        return _values(columns[field.name], field.type)
    if field.default is msgspec.NODEFAULT:
        raise TypeError(f"no column {field.name}")
    return repeat(field.default, rows)
