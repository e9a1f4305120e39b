#include "state/changelog.h"

#include <algorithm>

#include "common/base/hash.h"
#include "common/ports/frames.h"
#include "state/key_codec.h"

namespace tailrace {
namespace {

// The fastest level that still entropy-codes. Keys in hexadecimal and small numbers need that.
constexpr int kCompressionLevel = 1;

}  // namespace

ChangelogWriter::ChangelogWriter(const StateLayout& layout, size_t expected_bytes) {
  frame_.Reserve(expected_bytes);
  std::vector<SpaceId> lists;
  for (const VariableLayout& variable : layout.variables) {
    if (variable.kind == VariableKind::kList) lists.push_back(variable.space);
  }
  AppendNumber(layout.TimerSpace());
  AppendSpaces(lists);
  AppendSpaces({});
  header_size_ = frame_.Size();
}

ByteBuffer ChangelogWriter::ForDrops(std::string_view drops) {
  std::vector<SpaceId> dropped;
  while (!drops.empty()) dropped.push_back(StoredPrefix::Split(TakeChange(drops).key).first.space);
  ChangelogWriter writer;
  writer.AppendNumber(0);
  writer.AppendSpaces({});
  writer.AppendSpaces(dropped);
  return writer.Finish();
}

void ChangelogWriter::AppendSpaces(std::span<const SpaceId> spaces) {
  AppendNumber(spaces.size());
  for (const SpaceId space : spaces) AppendNumber(space);
}

Result<ByteBuffer> CompressFrame(std::string_view frame) {
  ByteBuffer body;
  TRY(AppendFrame(frame, kCompressionLevel, body));
  return body;
}

uint64_t ChangelogReader::TakeNumber() {
  uint64_t number = 0;
  for (int shift = 0; !unread_.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(TakeBytes(1).front());
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return number;
}

std::string_view ChangelogReader::TakeBytes(size_t size) {
  const std::string_view bytes = unread_.substr(0, size);
  unread_.remove_prefix(bytes.size());
  return bytes;
}

std::vector<SpaceId> ChangelogReader::TakeSpaces() {
  std::vector<SpaceId> spaces(std::min<size_t>(TakeNumber(), frame_.Size()));
  for (SpaceId& space : spaces) space = TakeNumber();
  return spaces;
}

Status ChangelogReader::OpenFrame() {
  std::string_view rest = std::string_view(changelog_.body).substr(read_bytes_);
  if (!TRY(TakeFrame(rest, frame_))) return Fail(ErrorKind::kCorrupt, "a changelog is cut short");
  read_bytes_ = changelog_.body.size() - rest.size();
  unread_ = frame_.View();
  change_.base = TakeNumber();
  lists_ = TakeSpaces();
  dropped_ = TakeSpaces();
  return {};
}

const LoggedChange* ChangelogReader::Found(ChangeKind kind, const StoredPrefix& prefix,
                                           std::string_view subkey) {
  stored_key_.Clear();
  prefix.AppendTo(stored_key_);
  stored_key_.Append(subkey);
  change_.kind = kind;
  change_.key = stored_key_.View();
  change_.value = kind == ChangeKind::kPut ? TakeBytes(TakeNumber()) : std::string_view();
  change_.is_list_header = subkey.empty() && std::ranges::contains(lists_, prefix.space);
  return &change_;
}

// Returns whether the open frame has such a key.
bool ChangelogReader::CopyFrameWithout(const KeyTest& is_erased, ByteBuffer& copy) {
  copy.Append({frame_.View().begin(), unread_.begin()});
  bool has_key = false;
  for (bool is_left_out = false; !unread_.empty();) {
    const char* start = unread_.begin();
    const uint64_t record = TakeNumber();
    if (record % 4 == ChangelogWriter::kKey) {
      is_left_out = is_erased(change_.base, TakeBytes(record / 4));
      has_key |= is_left_out;
    } else {
      TakeBytes(TakeNumber());
      if (record % 4 != ChangelogWriter::kDelete) TakeBytes(TakeNumber());
    }
    if (!is_left_out) copy.Append({start, unread_.begin()});
  }
  return has_key;
}

Result<std::optional<std::string>> ChangelogReader::BodyWithout(const KeyTest& is_erased) {
  std::string body;
  bool has_changed = false;
  while (read_bytes_ < changelog_.body.size()) {
    const size_t start = read_bytes_;
    TRY(OpenFrame());
    if (ByteBuffer copy; CopyFrameWithout(is_erased, copy)) {
      body += TRY(CompressFrame(copy.View())).View();
      has_changed = true;
    } else {
      body.append(changelog_.body, start, read_bytes_ - start);
    }
  }
  return has_changed ? std::optional(std::move(body)) : std::nullopt;
}

Result<const LoggedChange*> ChangelogReader::Next() {
  while (unread_.empty() && dropped_.empty()) {
    if (read_bytes_ == changelog_.body.size()) return nullptr;
    if (changelog_.version == 1) {
      unread_ = changelog_.body;
      read_bytes_ = unread_.size();
    } else {
      TRY(OpenFrame());
    }
  }
  if (changelog_.version == 1) {
    change_ = {TakeChange(unread_)};
    return &change_;
  }
  if (!dropped_.empty()) {
    const StoredPrefix dropped{.space = dropped_.back()};
    dropped_.pop_back();
    return Found(ChangeKind::kDropSpace, dropped, {});
  }
  uint64_t record = TakeNumber();
  if (record % 4 == ChangelogWriter::kKey) {
    prefix_.key = TakeBytes(record / 4);
    prefix_.group = GroupOf(Hash(prefix_.key));
    record = TakeNumber();
  }
  prefix_.space = record / 4;
  change_.is_new = record % 4 == ChangelogWriter::kInsert;
  return Found(record % 4 == ChangelogWriter::kDelete ? ChangeKind::kDelete : ChangeKind::kPut,
               prefix_, TakeBytes(TakeNumber()));
}

}  // namespace tailrace
