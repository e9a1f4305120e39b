#pragma once

#include "handlers/arrival.h"
#include "handlers/sort_key.h"
#include "handlers/sql/projection.h"
#include "handlers/tuple_state.h"
#include "handlers/window_columns.h"

namespace tailrace::builtin {

/// `tie` counts the rows that share a place.
struct RankedRow {
  int64_t place_id = 0;
  int64_t tie = 0;

  bool operator==(const RankedRow&) const = default;
};
TAILRACE_FIELDS(RankedRow, place_id, tie);

/// The best `n` rows of each group of a key, such as a window. No row ever leaves but for a better
/// one, so the others need not be kept. A group's order is one small value, apart from its rows, so
/// that a row that has no place costs one read.
class Ranking {
 public:
  /// Without a `size`, there is one group, whose ranks are emitted as they change.
  struct Windows {
    Duration size{};
    Duration offset{};
    WindowColumns columns;
    bool keep_ties = false;
  };

  Ranking(Setup& setup, const Windows& windows);

  /// Returns the row's place from 0, if it has one.
  std::optional<size_t> Add(Timestamp group, TupleView row);
  /// From the place `first` on. The times are those of its window.
  void Emit(Timestamp group, size_t first, Timestamp start = {}, Timestamp end = {});
  /// Without windows, it emits a tombstone for each rank.
  void Remove(Timestamp group);

 private:
  /// Stored after the bytes of a place's SortKey.
  struct Place {
    int64_t id;
    int64_t rows;
  };

  static std::string_view OrderOf(std::string_view stored);
  static Place PlaceOf(std::string_view stored);

  Layout OutputLayout() const;
  size_t FindPlace(TupleView places) const;
  /// Fills `places_` from `first` on.
  void LoadPlaces(Timestamp group, size_t first);
  void StartRow(int64_t rank);
  void Withdraw(int64_t rank);
  std::string VariableName(std::string_view stem, const Windows& windows) const;

  int64_t count_;
  bool keeps_ties_;
  bool emits_changes_;
  sql::Scope scope_;
  SortKey order_;
  sql::Projection columns_;
  Layout layout_;
  TupleMap<Timestamp> orders_;
  TupleMap<RankedRow> rows_;
  WindowColumns window_;
  Output<Values> out_;
  ArrivalCounter ids_;

  // These only keep their memory between calls.
  std::string key_;
  std::vector<Place> places_;
  TupleWriter list_;
  TupleWriter tuple_;
};

}  // namespace tailrace::builtin
