"""Protobuf classes from `.proto` text, and records as Confluent's serializer writes them."""

from pathlib import Path

import grpc_tools
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc


def compile_proto(folder: Path, text: str, name: str = "row.proto") -> dict[str, type]:
    """The classes of the file's messages by their names. It is saved in the folder."""
    (folder / name).write_text(text)
    well_known = Path(grpc_tools.__file__).parent / "_proto"
    out = folder / f"{name}.bin"
    flags = [f"-I{folder}", f"-I{well_known}", "--include_imports", f"--descriptor_set_out={out}"]
    assert protoc.main(["protoc", *flags, name]) == 0
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file:
        pool.Add(file)
    messages = pool.FindFileByName(name).message_types_by_name
    return {key: message_factory.GetMessageClass(type_) for key, type_ in messages.items()}


def serialize(registry, topic, messages, field=MessageField.VALUE):
    serializer = ProtobufSerializer(type(messages[0]), registry.client())
    return [serializer(message, SerializationContext(topic.name, field)) for message in messages]
