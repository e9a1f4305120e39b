"""Nested events of 60 fields, and their schema as each engine is told it."""

from pathlib import Path
from typing import Any

# By field: its type, and SQL that makes its value from a random number `r`.
GROUP = {
    "uid": ("string", "printf('%016x', r)"),
    "owner": ("string", "'user-' || r % 100000"),
    "page": ("string", "'/catalog/item/' || r % 2000"),
    "country": ("string", "['DE', 'US', 'BR', 'IN', 'JP'][1 + (r % 5)::int]"),
    "status": ("string", "['created', 'paid', 'shipped'][1 + (r % 3)::int]"),
    "version": ("string", "'v4.' || r % 20"),
    "serial": ("int64", "(r % 1000000000000)::bigint"),
    "amount": ("int64", "(r % 100000)::bigint"),
    "items": ("int64", "(1 + r % 10)::bigint"),
    "millis": ("int64", "(r % 3000)::bigint"),
    "price": ("double", "(r % 100000) / 100"),
    "score": ("double", "(r % 1000) / 1000"),
    "active": ("bool", "r % 2 = 0"),
    "flagged": ("bool", "r % 50 = 0"),
}
GROUPS = ["buyer", "seller", "cart", "device"]
TOP = {
    "id": ("int64", "i"),
    "kind": ("string", "['view', 'click', 'buy'][1 + (r % 3)::int]"),
    "trace": ("string", "md5(r::text)"),
    "seen": ("timestamp", "strftime(epoch_ms(1700000000000 + i), '%Y-%m-%dT%H:%M:%S.%gZ')"),
}


def query(count: int) -> str:
    def drawn(name: str, sql: str) -> str:
        return f"list_transform([hash(i, '{name}')], lambda r: {sql})[1]"

    columns = [f"{drawn(name, sql)} as {name}" for name, (_, sql) in TOP.items()]
    for group in GROUPS:
        fields = (f"{name}: {drawn(group + name, sql)}" for name, (_, sql) in GROUP.items())
        columns.append(f"{{{', '.join(fields)}}} as {group}")
    return f"select {', '.join(columns)} from range({count}) as numbers(i)"


def checksum(table: str) -> str:
    """SQL for the rows, and for a sum that every value of every row changes."""
    values = ["id::bigint", "kind", "trace", "epoch_ms(seen::timestamptz)"]
    values += [f"{group}.{name}" for group in GROUPS for name in GROUP]
    return f"select count(*), sum(hash({', '.join(values)})) from {table}"


def tailrace_schema() -> dict[str, Any]:
    group = {"type": "struct", "fields": {name: kind for name, (kind, _) in GROUP.items()}}
    return {name: kind for name, (kind, _) in TOP.items()} | dict.fromkeys(GROUPS, group)


def spark_schema() -> str:
    def columns(fields: dict[str, tuple[str, str]]) -> str:
        names = {"int64": "long", "bool": "boolean"}
        return ", ".join(f"{name} {names.get(kind, kind)}" for name, (kind, _) in fields.items())

    return ", ".join([columns(TOP), *(f"{group} struct<{columns(GROUP)}>" for group in GROUPS)])


def proto_text() -> str:
    def message(name: str, kinds: dict[str, str]) -> str:
        lines = (f"{kind} {field} = {n};" for n, (field, kind) in enumerate(kinds.items(), 1))
        return f"message {name} {{ {' '.join(lines)} }}"

    top = {name: kind for name, (kind, _) in TOP.items()} | {"seen": "google.protobuf.Timestamp"}
    return f"""syntax = "proto3"; import "google/protobuf/timestamp.proto";
        {message("Event", top | dict.fromkeys(GROUPS, "Group"))}
        {message("Group", {name: kind for name, (kind, _) in GROUP.items()})}"""


def proto_file(work: Path) -> Path:
    """It is beside the engines' folders, and has its compiled form beside it."""
    return work.parent / "row.proto"
