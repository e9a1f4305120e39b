#pragma once

// How the fields of an Avro schema become columns.

#include "connectors/formats/avro_schema.h"
#include "connectors/formats/members.h"

namespace tailrace::avro {

/// The member that reads a field by its name, or by an alias that either schema gives. `reader` is
/// the same record in the reader's schema, or null.
const Member* MemberOfField(const Node& record, size_t field, const Node* reader,
                            const Member& parent);
/// Where the reader's record has the writer's field. Empty if it lacks it.
std::optional<size_t> FieldOfReader(const Node& record, size_t field, const Node* reader);
/// `reader` itself, or that branch of it which is of the writer's kind. Null if there is none.
const Node* BranchLike(const Node* reader, const Node& writer);

/// As WriterSchema::Fields. The branches of a union are joined. A value that no other type holds,
/// such as a record within itself, is text.
Schema FieldsOf(const Node& record, const Node* reader, const Member& root);

}  // namespace tailrace::avro
