#pragma once

// The encoding of a batch's changes in the checkpoint.
//
// Version 1 is a sequence of stored changes (changes.h), with the indexes' own.
//
// Version 2 is a sequence of zstd frames. Each holds the changes of one operator on one worker, and
// leaves out the indexes, which follow from the timers and values. Numbers are LEB128.
//
//   frame    timers' space | n | n spaces of lists | n | n dropped spaces | records
//   record   size * 4 + 0 | key                        starts the changes of a key
//            space * 4 + 1 | size | subkey | size | value    puts an entry that was absent
//            space * 4 + 2 | size | subkey | size | value    puts one that may have been there
//            space * 4 + 3 | size | subkey                   deletes one

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "state/layout.h"

namespace tailrace {

/// Writes one frame, before its compression.
class ChangelogWriter {
 public:
  /// `expected_bytes` only saves growing the buffer.
  ChangelogWriter(const StateLayout& layout, size_t expected_bytes);

  /// The frame that drops the spaces of these stored changes.
  static ByteBuffer ForDrops(std::string_view drops);

  /// The key of the changes that follow. It must last until the next one.
  void SetKey(std::string_view key) { unwritten_key_ = key; }
  void Put(SpaceId space, std::string_view subkey, std::string_view value, bool is_new) {
    Start(space, is_new ? kInsert : kUpdate, subkey);
    AppendNumber(value.size());
    frame_.Append(value);
  }
  void Delete(SpaceId space, std::string_view subkey) { Start(space, kDelete, subkey); }

  /// Empty if there was no change.
  ByteBuffer Finish() { return frame_.Size() > header_size_ ? std::move(frame_) : ByteBuffer(); }

 private:
  friend class ChangelogReader;
  enum Record : uint8_t { kKey, kInsert, kUpdate, kDelete };

  ChangelogWriter() = default;

  void AppendNumber(uint64_t number) {
    for (; number >= 0x80; number >>= 7) frame_.Append(static_cast<char>(number | 0x80));
    frame_.Append(static_cast<char>(number));
  }
  void AppendSpaces(std::span<const SpaceId> spaces);
  void Start(SpaceId space, Record record, std::string_view subkey) {
    if (!unwritten_key_.empty()) {
      AppendNumber((unwritten_key_.size() * 4) + kKey);
      frame_.Append(std::exchange(unwritten_key_, {}));
    }
    AppendNumber((uint64_t{space} * 4) + record);
    AppendNumber(subkey.size());
    frame_.Append(subkey);
  }

  ByteBuffer frame_;
  size_t header_size_ = 0;
  std::string_view unwritten_key_;
};

Result<ByteBuffer> CompressFrame(std::string_view frame);

/// The body of one batch's changelog.
struct Changelog {
  int version = 0;
  std::string body;
};

struct LoggedChange : Change {
  /// The entry was absent before the batch. False if that is not known.
  bool is_new = false;
  /// The first of its operator's own spaces. Zero in version 1.
  SpaceId base = 0;
  /// The entry is a list's header, and no value.
  bool is_list_header = false;
};

/// Reads a changelog of either version, whose checksum has been verified.
class ChangelogReader {
 public:
  ChangelogReader() = default;
  explicit ChangelogReader(Changelog changelog) : changelog_(std::move(changelog)) {}

  /// Null at the end. The change lasts until the next call. Errors: kCorrupt.
  Result<const LoggedChange*> Next();
  /// In place of Next, for version 2: the body without the changes of the keys that `is_erased`
  /// names. That gets an operator's first space too. The result is empty if it names none.
  using KeyTest = std::function<bool(SpaceId base, std::string_view key)>;
  Result<std::optional<std::string>> BodyWithout(const KeyTest& is_erased);

 private:
  Status OpenFrame();
  bool CopyFrameWithout(const KeyTest& is_erased, ByteBuffer& copy);
  uint64_t TakeNumber();
  std::string_view TakeBytes(size_t size);
  std::vector<SpaceId> TakeSpaces();
  const LoggedChange* Found(ChangeKind kind, const StoredPrefix& prefix, std::string_view subkey);

  Changelog changelog_;
  size_t read_bytes_ = 0;
  ByteBuffer frame_;
  std::string_view unread_;
  std::vector<SpaceId> lists_;
  std::vector<SpaceId> dropped_;
  StoredPrefix prefix_{};
  ByteBuffer stored_key_;
  LoggedChange change_{{ChangeKind::kPut}};
};

}  // namespace tailrace
