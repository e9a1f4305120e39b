"""Looks for bytes in the files of a checkpoint or a `state_dir`, also where they are compressed."""

import struct
from contextlib import suppress
from functools import lru_cache

import pyarrow as pa

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# RocksDB's block-based tables, in format version 6.
TABLE_MAGIC = struct.pack("<Q", 0x88E241B785F4CFF7)
FOOTER_BYTES, BLOCK_TRAILER_BYTES, LZ4 = 53, 5, 4


def varints(data, at, count):
    """The numbers, and then the position after them."""
    for _ in range(count):
        number = shift = 0
        while True:
            byte, at = data[at], at + 1
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                break
        yield number
    yield at


def block_at(table, offset, size):
    block, compression = table[offset : offset + size], table[offset + size]
    assert compression in (0, LZ4)
    if compression == 0:
        return block
    whole_size, at = varints(block, 0, 1)
    return pa.Codec("lz4_raw").decompress(block[at:], whole_size, asbytes=True)


def end_of_entries(block):
    (footer,) = struct.unpack("<I", block[-4:])
    hash_index = struct.unpack("<H", block[-6:-4])[0] + 2 if footer >> 31 else 0
    return len(block) - 4 - hash_index - 4 * (footer & 0x0FFFFFFF)


def entries(block):
    """Whole keys and their values. A block leaves out what a key shares with the one before."""
    at, key = 0, b""
    while at < end_of_entries(block):
        shared, own, size, at = varints(block, at, 3)
        key = key[:shared] + block[at : at + own]
        at += own + size
        yield key, block[at - size : at]


def handles(index):
    """The offset and size of each block that an index names."""
    at = offset = size = 0
    while at < end_of_entries(index):
        shared, own, at = varints(index, at, 2)
        if shared == 0:
            offset, size, at = varints(index, at + own, 2)
        else:
            change, at = varints(index, at + own, 1)
            offset += size + BLOCK_TRAILER_BYTES
            size += (change >> 1) ^ -(change & 1)
        yield offset, size


def table_contents(table):
    (size,) = struct.unpack_from("<I", table, len(table) - FOOTER_BYTES + 13)
    meta = dict(
        entries(block_at(table, len(table) - FOOTER_BYTES - BLOCK_TRAILER_BYTES - size, size))
    )
    top = block_at(table, *list(varints(meta[b"rocksdb.index"], 0, 2))[:2])
    yield top
    for partition in (block_at(table, *handle) for handle in handles(top)):
        yield partition
        for handle in handles(partition):
            yield b"".join(key + value for key, value in entries(block_at(table, *handle)))


@lru_cache(maxsize=1024)
def forms_of(content):
    """The file as it is, and decompressed."""
    body = content.partition(b"\n")[2]
    if content.startswith(b"tailrace ") and body.startswith(ZSTD_MAGIC):
        return content, pa.CompressedInputStream(pa.BufferReader(body), "zstd").read()
    return content, *(table_contents(content) if content.endswith(TABLE_MAGIC) else ())


def files_of(project):
    """The name and content of each file in its checkpoint and its `state_dir`."""
    for path in (*project.folder.glob("checkpoint/**/*"), *project.folder.glob("state/**/*")):
        # A running daemon deletes files.
        with suppress(FileNotFoundError, IsADirectoryError):
            yield str(path.relative_to(project.folder)), path.read_bytes()
    for key in project.bucket.keys("checkpoint/") if project.bucket else ():
        with suppress(project.bucket.store.client.exceptions.NoSuchKey):
            yield key, project.bucket.get(key)


def places_of(text, project):
    """The kinds of folder in which a file has it, such as `changelog` or `state`."""
    found = [
        name.split("/")
        for name, content in files_of(project)
        if any(text.encode() in form for form in forms_of(content))
    ]
    return {parts[0] if parts[0] == "state" else parts[2] for parts in found}
