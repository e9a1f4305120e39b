#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/flat_column.h"

namespace tailrace {

/// What the flat JSON records of a stream have in common: the text between their values, and the
/// kind and size of those values that keep them, as ids, times and codes do. All that is checked 16
/// bytes at a time, and only the values that vary in size are scanned for their end.
class JsonShape {
 public:
  /// A value within the record that is learned from.
  struct Field {
    /// Null if it is not wanted.
    const FlatColumn* column;
    FlatKind kind;
    /// With its quotes.
    std::string_view text;
  };

  /// Takes the shape of a valid record. If it has as many fields as the last one, each that has
  /// differed between them is taken to vary.
  void Learn(std::string_view record, std::span<const Field> fields);

  /// If `text` starts with a record of this shape, that is valid. Its wanted values are then set in
  /// `row`, and its end is returned. Otherwise the result is null, and `row` must be reset.
  const char* Read(std::string_view text, TupleWriter& row) const;

 private:
  /// What 16 bytes may be: from `least` to `least + range`.
  struct alignas(16) Chunk {
    std::array<uint8_t, 16> least;
    std::array<uint8_t, 16> range;
  };
  struct FixedValue {
    FlatColumn column;
    FlatKind kind;
    uint32_t offset;
    uint32_t size;
  };
  /// Bytes of a fixed size. A value that varies follows each run but the last.
  struct Run {
    uint32_t size = 0;
    bool is_last = false;
    const FlatColumn* next_column = nullptr;
    std::vector<Chunk> chunks;
    std::vector<FixedValue> values;

    void Add(char least, char most);
    void AddExactly(std::string_view bytes);
    void AddLike(const Field& field);
    bool IsAt(const char* at) const;
  };
  struct Seen {
    /// Equal for two values that one run could hold.
    std::string likeness;
    bool varies;
  };

  std::vector<Run> runs_;
  std::vector<Seen> seen_;
};

}  // namespace tailrace
