"""Blocks of rows as Arrow batches. Only a handler with on_block makes this import pyarrow."""

import functools
import re
from typing import Any

import pyarrow as pa

from tailrace._native import Codec, HandlerError, Input

RENAMED = {"timestamp": pa.timestamp("us", "UTC"), "date": pa.date32()}


def arrow_type(codec: Codec) -> pa.DataType:
    children = [arrow_type(child) for child in codec.children]
    if codec.type.startswith("struct"):
        return pa.struct(zip((child.name for child in codec.children), children, strict=True))
    if children:
        return pa.list_(*children) if len(children) == 1 else pa.map_(*children)
    if codec.type.startswith("decimal"):
        return pa.decimal128(*map(int, re.findall(r"\d+", codec.type)))
    return RENAMED.get(codec.type) or pa.type_for_alias(codec.type)


@functools.lru_cache(maxsize=1024)
def schema_of(input: Input) -> pa.Schema:
    return pa.schema(arrow_type(input._row))


def batch_of(input: Input, columns: list[list[object]]) -> pa.RecordBatch:
    schema = schema_of(input)
    arrays = [pa.array(values, kind) for values, kind in zip(columns, schema.types, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def indexes_of(rows: Any, count: int) -> list[int]:
    """`rows` is None for all, a bool for each row, or indexes."""
    if rows is None:
        return list(range(count))
    if hasattr(rows, "columns"):
        raise HandlerError("`rows` takes bools or indexes, and no table. For columns, use output()")
    chosen = rows if isinstance(rows, pa.Array | pa.ChunkedArray) else pa.array(rows)
    if pa.types.is_boolean(chosen.type):
        if len(chosen) != count:
            raise HandlerError(f"`rows` has {len(chosen)} bools, for a block of {count} rows")
        return [index for index, is_chosen in enumerate(chosen.to_pylist()) if is_chosen]
    if len(chosen) and (chosen.null_count or not pa.types.is_integer(chosen.type)):
        raise HandlerError("`rows` takes a bool for each row of the block, or the rows' indexes")
    return list(chosen.to_pylist())


def values_of(block: Any, output: Codec, count: int) -> list[object]:
    """What emit would get for each of its rows."""
    is_struct = output.type.startswith("struct")
    names = [child.name for child in output.children] if is_struct else ["value"]
    if hasattr(block, "reset_index"):
        # A data frame's index may be one of them.
        block = block.reset_index(drop=not set(block.index.names) & (set(names) - set(block)))
    # Arrow need not be able to hold the other columns.
    columns = block if hasattr(block, "keys") else pa.table(block)
    given = list(columns.column_names if isinstance(columns, pa.Table) else columns)
    if missing := [name for name in names if name not in given]:
        raise HandlerError(f"emit_block got no column '{missing[0]}', only: {', '.join(given)}")
    table = pa.table({name: columns[name] for name in names})
    if table.num_rows != count:
        raise HandlerError(
            f"emit_block got {table.num_rows} rows in place of {count}. Say with `rows` which row"
            " of the input each comes from"
        )
    return list((table if is_struct else table["value"]).to_pylist(maps_as_pydicts="strict"))
