#include "engine/inspect/key_lookup.h"

#include <fmt/ranges.h>

#include "common/base/hash.h"
#include "common/base/json.h"
#include "common/base/units.h"
#include "common/row/row_json.h"
#include "engine/inspect/state_rows.h"

namespace tailrace {
namespace {

// Limits for each variable, which keep a lookup short.
constexpr size_t kMaxEntriesScanned = 1000;
constexpr size_t kMaxBytesShown = kMiB;
constexpr size_t kReadAheadBytes = 16 * kMiB;
constexpr Micros kInUseAfterLookup = kMinute;

// The entries of one key in one variable, or its timers.
class KeyEntries {
 public:
  KeyEntries(StateRowDecoder decoder, std::string_view key) : decoder_(std::move(decoder)) {
    StoredPrefix{decoder_.Space(), GroupOf(Hash(key)), key}.AppendTo(prefix_);
  }

  void Seek(const Store& store) {
    cursor_.emplace(store.Seek(StoredPrefix::Split(prefix_.View()).first, {}));
  }

  // For the changes that the store lacks, in order.
  void Overlay(const LoggedChange& change) {
    if (!change.key.starts_with(prefix_.View())) return;
    const auto entry = newer_.try_emplace(std::string(change.key), change.is_new).first;
    entry->second.value = change.value;
    entry->second.is_put = change.kind == ChangeKind::kPut;
    if (entry->second.is_new && !entry->second.is_put) newer_.erase(entry);
  }

  // Returns a JSON array.
  Result<std::string> Rows(bool& is_truncated) {
    const RowJsonWriter json(decoder_.Columns());
    const Micros now = SystemNow();
    std::string rows;
    std::optional<Change> entry = Front();
    for (size_t entries = 0; entry && entries < kMaxEntriesScanned; ++entries) {
      const auto row = decoder_.Decode(*entry, kNoBatch, now);
      const std::string text = row ? (rows.empty() ? "" : ",") + json.ToString(*row) : "";
      if (rows.size() + text.size() > kMaxBytesShown) break;
      rows += text;
      Pop();
      entry = Front();
    }
    is_truncated |= entry.has_value();
    TRY(Cursor().Outcome());
    return "[" + rows + "]";
  }

 private:
  struct Newer {
    bool is_new;
    bool is_put = false;
    std::string value;
  };

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): Seek comes first
  StoreCursor& Cursor() { return *cursor_; }
  bool IsNewerFirst() {
    return !newer_.empty() && (!Cursor().Valid() || newer_.begin()->first <= Cursor().StoredKey());
  }

  std::optional<Change> Front() {
    while (IsNewerFirst() && !newer_.begin()->second.is_put) Pop();
    if (IsNewerFirst())
      return Change{ChangeKind::kPut, newer_.begin()->first, newer_.begin()->second.value};
    if (!Cursor().Valid()) return std::nullopt;
    return Change{ChangeKind::kPut, Cursor().StoredKey(), Cursor().Value()};
  }

  void Pop() {
    if (!IsNewerFirst()) return Cursor().Next();
    if (Cursor().Valid() && Cursor().StoredKey() == newer_.begin()->first) Cursor().Next();
    newer_.erase(newer_.begin());
  }

  StateRowDecoder decoder_;
  ByteBuffer prefix_;
  std::optional<StoreCursor> cursor_;
  /// By stored key.
  std::map<std::string, Newer> newer_;
};

}  // namespace

void KeyLookup::Open(Parts parts, BatchId batch) {
  const std::scoped_lock lock(open_mutex_);
  parts_.emplace(std::move(parts));
  Update(*this, batch).NoteStoreCurrent();
}

void KeyLookup::Close() {
  const std::scoped_lock lock(open_mutex_);
  parts_.reset();
}

Result<KeyLookup::Found> KeyLookup::Find(const std::string& op,
                                         const std::vector<std::string>& key) {
  const std::scoped_lock lock(open_mutex_);
  if (!parts_) return Failed("the pipeline is not running. Ask again once it is ready");
  const Parts& parts = *parts_;
  Result<Found> found = FindIn(parts, op, key);
  // A snapshot may have made the changelogs needless meanwhile, and clean-up removed them.
  return FailedWith(found, ErrorKind::kCorrupt) ? FindIn(parts, op, key) : found;
}

Result<KeyLookup::Found> KeyLookup::FindIn(const Parts& parts, const std::string& op,
                                           const std::vector<std::string>& key) {
  // By variable. The timers have the empty name.
  std::map<std::string, KeyEntries> all;
  const auto add = [&](const std::string& variable) -> Status {
    StateRowDecoder decoder = TRY(StateRowDecoder::For(parts.topology, op, variable, false));
    const std::string encoded = TRY(decoder.EncodeKey(key));
    all.try_emplace(variable, std::move(decoder), encoded);
    return {};
  };
  TRY(add(""));
  for (const auto& entry : parts.topology.operators.at(op).variables) TRY(add(entry.first));
  in_use_until_ = SteadyNow() + kInUseAfterLookup;

  std::unique_lock committed(committed_mutex_);
  const BatchId batch = batch_;
  const std::vector<FileRef> unstored = unstored_;
  for (auto& entry : all) entry.second.Seek(parts.store);
  committed.unlock();

  ReadAhead<Changelog> changelogs = parts.log.ReadChangelogs(unstored, kReadAheadBytes);
  for (size_t i = 0; i < unstored.size(); ++i) {
    ChangelogReader changes(TRY(changelogs.Next()));
    while (const LoggedChange* change = TRY(changes.Next())) {
      for (auto& entry : all) entry.second.Overlay(*change);
    }
  }

  bool is_truncated = false;
  bool has_any = false;
  std::string timers;
  std::vector<std::string> variables;
  for (auto& [name, entries] : all) {
    const std::string rows = TRY(entries.Rows(is_truncated));
    has_any |= rows != "[]";
    if (name.empty()) {
      timers = rows;
    } else {
      variables.push_back(Json(name).dump() + ":" + rows);
    }
  }
  return Found{fmt::format(R"("batch":{},"variables":{{{}}},"timers":{},"truncated":{})", batch,
                           fmt::join(variables, ","), timers, is_truncated),
               has_any || is_truncated};
}

}  // namespace tailrace
