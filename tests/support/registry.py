"""A schema registry for `serving`."""

import json
import re
import uuid
from urllib.parse import parse_qs, unquote

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

MISSING = 404, {"error_code": 40403, "message": "Schema not found"}
NO_SUBJECT = 404, {"error_code": 40401, "message": "Subject not found"}


class Registry:
    """As much of the registry's interface as these clients use."""

    def __init__(self):
        self.schemas, self.subjects = [], {}
        self.troubles = []
        self.authorization = None
        self.unknown_id = MISSING
        self.hidden_in = None
        """A schema is found by its id only along with a subject that starts with this."""

    def __call__(self, path, headers, body):
        path, _, query = path.partition("?")
        if self.troubles:
            return self.troubles.pop(0)
        if headers["Authorization"] != self.authorization:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if path == "/schemas/types":
            return 200, ["AVRO", "JSON", "PROTOBUF"]
        if found := re.fullmatch(r"/schemas/(ids|guids)/(.+)", path):
            number = int(found[2]) if found[1] == "ids" else uuid.UUID(found[2]).int
            subject = parse_qs(query).get("subject", [""])[0]
            is_shown = 0 < number <= len(self.schemas) and subject.startswith(self.hidden_in or "")
            return (200, self.schemas[number - 1]) if is_shown else self.unknown_id
        if found := re.fullmatch(r"/compatibility/subjects/([^/]+)/versions", path):
            versions = self.subjects.get(unquote(found[1]))
            return (
                (200, {"is_compatible": json.loads(body) in versions}) if versions else NO_SUBJECT
            )
        if found := re.fullmatch(r"/subjects/([^/]+)(/versions)?(?:/(\d+|latest))?", path):
            return self.in_subject(unquote(found[1]), bool(found[2]), found[3], body)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def in_subject(self, subject, may_add, version, body):
        versions = self.subjects.setdefault(subject, [])
        if version and not versions:
            return NO_SUBJECT
        index = -1 if version in (None, "latest") else int(version) - 1
        schema = versions[index] if version else json.loads(body)
        if schema not in versions and not may_add:
            return MISSING
        for kept in (versions, self.schemas):
            if schema not in kept:
                kept.append(schema)
        number = self.schemas.index(schema) + 1
        place = {"id": number, "guid": str(uuid.UUID(int=number)), "subject": subject}
        return 200, schema | place | {"version": versions.index(schema) + 1}

    def client(self):
        return SchemaRegistryClient({"url": self.url})

    def serialize(self, topic, schema, rows, references=(), field=MessageField.VALUE):
        written = Schema(json.dumps(schema), "AVRO", list(references))
        serializer = AvroSerializer(self.client(), written)
        return [serializer(row, SerializationContext(topic.name, field)) for row in rows]


def record(name="Row", /, **fields):
    """An Avro schema."""
    declared = [{"name": field, "type": type_} for field, type_ in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": declared}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}
