"""The inputs that each fuzz target starts from."""

import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro

from tests.support.harness import FORMATS, Project, table, totals

CSV = (
    "text,number,real,price,time,day,flag,blob\r\n"
    '"a ""b""\nc",-12,1e3,12.50,2024-01-31T12:00:00+05:30,31 Jan 2024,yes,YWI=\r\n'
    ",,,,,,,\r\n"
    'x,"1,234,567",NA,"1.234,5",1700000000000,13/01/2024,0,\r\n'
)
ROW = {
    "text": "é\n",
    "number": -12,
    "real": 1e3,
    "price": 12.5,
    "time": "2024-01-31 12:00",
    "flag": True,
    "tags": {"a": [1, None]},
    "place": {"lat": 1.5},
}
TIMES = [
    "2024-01-31T12:00:00.123456+05:30",
    "Wed, 31 Jan 2024 12:00:00 GMT",
    "January 31st, 2024 at 1:05 PM",
    "31.01.2024",
    "1/31/2024 0:00",
    "20240131T120000Z",
    "-1.5e9",
    "YWJj",
]
AVRO_FIELDS = {
    "text": ["null", {"type": "enum", "name": "Word", "symbols": ["a", "b"]}, "string"],
    "number": "int",
    "real": "float",
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "time": {"type": "long", "logicalType": "timestamp-millis"},
    "day": {"type": "int", "logicalType": "date"},
    "blob": {"type": "fixed", "name": "Two", "size": 2},
    "tags": {"type": "map", "values": {"type": "array", "items": ["null", "int"]}},
    "place": {"type": "record", "name": "Place", "fields": [{"name": "lat", "type": "double"}]},
    "next": ["null", "a.Row"],
}
LATER_LINES = (
    '{"number":1.5,"Text":[{"a":1},{"b":[]}],"place":{"lat":"n","x":NaN},"d":"2024-01-31"}'
)
CONNECT = {
    "schema": {
        "type": "struct",
        "fields": [
            {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
            {"field": "list", "type": "array", "items": {"type": "bytes"}},
        ],
    },
    "payload": {"day": 1, "list": ["YQ=="]},
}
# Most fields of the target's message.
PROTOBUF = (
    "0a0161 1001 1802 2a0100 3001 3a0401000000 42041202 0102 4a050d0000c03f 5001 6204 08011002"
    "6a020801 7207 08e80f10011801 7a05 0a01011802 8201050a01611001 c23e030a0162"
)

EXPRESSIONS = [
    "* EXCEPT (blob), -number % 7 + price * 1.5 / real - div(number, 2)",
    "CASE WHEN flag AND text NOT LIKE '%a_' THEN upper(text) ELSE items[-2] || day END",
    "CASE round(real, 1) WHEN 1 THEN floor(price) END NOT BETWEEN 1 AND abs(2e3)",
    "date_trunc('week', time - INTERVAL '1' MONTH, 'Europe/Berlin') AT TIME ZONE 'UTC'",
    "strftime(strptime('1.2.2024', '%d.%m.%Y'), '%F %j') IS DISTINCT FROM week(day)::text",
    "try_cast(json_extract_string(text, '$.a[0]') AS decimal(5,2)) IN (1, NULL, nullif(2, number))",
    "regexp_replace(regexp_extract(text, '(a)|b', 1), 'a+', '\\0') || md5(blob)",
    "concat(substr(text, -3, 2), lpad(text, 20, 'ab'), right(text, 2), split_part(text, ' ', -1))",
    "array_contains(split(trim(replace(text, 'a', 'b'), '{'), ''), left(text, 1))",
    "greatest(date_diff('day', time, timestamp_millis(5)), unix_seconds(date_add('year', 1, day)))",
]


def text_forms(text):
    plain = text.encode()
    return [plain, text.encode("utf-16"), gzip.compress(plain), plain.replace(b"\n", b"\r")]


def avro():
    fields = [{"name": name, "type": type_} for name, type_ in AVRO_FIELDS.items()]
    fields[-1]["default"], fields[-2]["default"] = None, {"lat": 1}
    schema = {"type": "record", "name": "Row", "namespace": "a", "fields": fields}
    row = ROW | {"price": Decimal("12.50"), "day": date(2024, 1, 31), "blob": b"ab", "next": None}
    row["time"] = datetime(2024, 1, 31, tzinfo=UTC)
    record = io.BytesIO()
    fastavro.schemaless_writer(record, schema, row | {"next": row})
    yield json.dumps(schema, separators=(",", ":")).encode() + bytes(1) + record.getvalue()
    for codec in ("null", "deflate"):
        container = io.BytesIO()
        fastavro.writer(container, schema, [row, row], codec=codec)
        yield container.getvalue()


def write_base(folder):
    """A checkpoint, and a table in each own format with the other two beside it."""
    project = Project(folder)
    project.through(totals())
    project.config["sinks"] = {
        own: {"input": "op", "table": table(own, path=own, partition_by=["key"])} for own in FORMATS
    }
    project.config["snapshot_interval"] = "0s"
    for amount in range(3):
        project.add_file([{"key": "a", "amount": amount}, {"key": "b"}])
        project.run()
    project.tool("checkpoint", "--pin", "kept")
    project.delete("state")


def files_of(base, folders, wanted):
    for file in sorted(file for folder in folders for file in (base / folder).rglob("*")):
        if file.is_file() and wanted(file):
            yield f"{file.relative_to(base)}\n".encode() + file.read_bytes()


def seeds(base):
    """By target. `base` gets the files that some of them alter."""
    if not base.exists():
        write_base(base)
    lines = f"{json.dumps(ROW)}\n" + '{"text":"a","number":1,"real":-0.5e-3,"flag":false}\n' * 2
    documents = [[ROW, ROW], {"about": {"n": [2]}, "rows": [ROW, ROW]}, ROW]
    return {
        "csv": [*text_forms(CSV), f"A title\n\n{CSV.replace(',', '; ')}".encode()],
        "json": [*text_forms(lines), *(json.dumps(each, indent=1).encode() for each in documents)],
        "times": [text.encode() for text in TIMES],
        "avro": list(avro()),
        "learning": [(lines + LATER_LINES).encode(), json.dumps(CONNECT).encode()],
        "protobuf": [bytes.fromhex(PROTOBUF)],
        "expressions": [f"{text} AS x".encode() for text in EXPRESSIONS],
        "tables": list(files_of(base, FORMATS, lambda file: file.suffix != ".parquet")),
        "checkpoint": list(
            files_of(base, ["checkpoint"], lambda file: file.read_bytes().startswith(b"tailrace "))
        ),
    }
