"""A schema registry for `serving`."""

import json
import re

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext


class Registry:
    """As much of the registry's interface as these clients use."""

    def __init__(self):
        self.schemas, self.subjects = [], {}
        self.troubles = []
        self.authorization = None

    def __call__(self, path, headers, body):
        path = path.partition("?")[0]
        if self.troubles:
            return self.troubles.pop(0)
        if headers["Authorization"] != self.authorization:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        missing = 404, {"error_code": 40403, "message": "Schema not found"}
        if found := re.fullmatch(r"/schemas/ids/(-?\d+)", path):
            number = int(found[1])
            return (200, self.schemas[number - 1]) if 0 < number <= len(self.schemas) else missing
        if found := re.fullmatch(r"/compatibility/subjects/([^/]+)/versions/latest", path):
            if not self.subjects.get(found[1]):
                return 404, {"error_code": 40401, "message": "Subject not found"}
            return 200, {"is_compatible": json.loads(body) in self.subjects[found[1]]}
        found = re.fullmatch(r"/subjects/([^/]+)(/versions)?(?:/(\d+))?", path)
        if not found:
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        versions = self.subjects.setdefault(found[1], [])
        schema = versions[int(found[3]) - 1] if found[3] else json.loads(body)
        if schema not in versions and not found[2]:
            return missing
        for kept in (versions, self.schemas):
            if schema not in kept:
                kept.append(schema)
        place = {"id": self.schemas.index(schema) + 1, "version": versions.index(schema) + 1}
        return 200, schema | place | {"subject": found[1]}

    def serialize(self, topic, schema, rows, references=()):
        client = SchemaRegistryClient({"url": self.url})
        serializer = AvroSerializer(client, Schema(json.dumps(schema), "AVRO", list(references)))
        return [
            serializer(row, SerializationContext(topic.name, MessageField.VALUE)) for row in rows
        ]
