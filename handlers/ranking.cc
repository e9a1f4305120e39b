#include "handlers/ranking.h"

#include <ranges>

#include "handlers/params.h"
#include "handlers/state_names.h"

namespace tailrace::builtin {

Ranking::Ranking(Setup& setup, const Windows& windows)
    : count_(setup.Param<int64_t>("n")),
      keeps_ties_(windows.keep_ties),
      emits_changes_(windows.size.count() == 0),
      scope_(setup),
      order_(ReadParam(setup, "order_by", "",
                       [&](std::string text) { return SortKey(std::move(text), scope_); })),
      columns_(ColumnsParam(setup, scope_)),
      layout_(columns_.GetLayout()),
      orders_(setup.Map<Timestamp>(VariableName("orders", windows),
                                   {{"places", ColumnType("list<binary>")}})),
      rows_(setup.Map<RankedRow>(VariableName("rows", windows), layout_)),
      window_(windows.columns),
      out_(setup.Output(OutputLayout())) {
  constexpr int64_t kMostRanks = 10'000;
  if (count_ < 1 || count_ > kMostRanks)
    throw HandlerError(std::format("params.n: give a number from 1 to {}", kMostRanks));
}

std::string Ranking::VariableName(std::string_view stem, const Windows& windows) const {
  return NameWithDigest(stem, std::format("{} {} {} {}", order_.Spelling(), windows.size.count(),
                                          windows.offset.count(), windows.keep_ties));
}

Layout Ranking::OutputLayout() const {
  Layout layout = layout_;
  layout.insert(layout.begin(), {"rank", ColumnType("int64")});
  return window_.InFrontOf(std::move(layout));
}

std::string_view Ranking::OrderOf(std::string_view stored) {
  return stored.substr(0, stored.size() - sizeof(Place));
}

Ranking::Place Ranking::PlaceOf(std::string_view stored) {
  return LoadBytes<Place>(OrderOf(stored).end());
}

// Of equal rows, the first to arrive is in front, unless they share a place.
size_t Ranking::FindPlace(TupleView places) const {
  const auto is_ahead = [&](size_t place) {
    const int order = OrderOf(places.Text(place)).compare(key_);
    return order < 0 || (order == 0 && !keeps_ties_);
  };
  const size_t count = places.Count();
  if (count == 0 || is_ahead(count - 1)) return count;
  return *std::ranges::partition_point(std::views::iota(size_t{0}, count), is_ahead);
}

std::optional<size_t> Ranking::Add(Timestamp group, TupleView row) {
  key_.clear();
  order_.Append(row, key_);
  const std::optional<TupleView> stored = orders_.Find(group);
  if (!stored) tuple_.Reset(0);
  const TupleView before = stored ? stored->Nested(0) : tuple_.View();
  const size_t at = FindPlace(before);
  int64_t ranked = std::min(static_cast<int64_t>(at), count_);
  for (size_t i = 0; keeps_ties_ && i < at; ++i) ranked += PlaceOf(before.Text(i)).rows - 1;
  if (ranked >= count_) return std::nullopt;

  const bool is_tie = at < before.Count() && OrderOf(before.Text(at)) == key_;
  Place own = is_tie ? PlaceOf(before.Text(at)) : Place{0, 0};
  ranked += ++own.rows;
  const size_t behind = at + (is_tie ? 1 : 0);
  size_t kept = behind;
  for (; kept < before.Count() && ranked < count_; ++kept)
    ranked += PlaceOf(before.Text(kept)).rows;
  places_.clear();
  for (size_t i = kept; i < before.Count(); ++i) places_.push_back(PlaceOf(before.Text(i)));
  // Writing over a row that leaves costs less than removing it.
  if (!is_tie) own.id = places_.empty() ? ids_.Next() : places_[0].id;

  const auto ranks_before = static_cast<int64_t>(before.Count());
  key_.append(reinterpret_cast<const char*>(&own), sizeof own);
  list_.Reset(at + 1 + kept - behind);
  for (size_t i = 0; i < at; ++i) list_.SetText(i, before.Text(i));
  list_.SetText(at, key_);
  for (size_t i = behind; i < kept; ++i) list_.SetText(at + 1 + i - behind, before.Text(i));
  tuple_.Reset(1);
  tuple_.SetNested(0, list_.View());
  orders_.Put(group, tuple_.View());
  for (const auto& [id, rows] : places_) {
    for (int64_t tie = id == own.id ? 1 : 0; tie < rows; ++tie) rows_.Remove({id, tie});
  }
  rows_.Put({own.id, own.rows - 1}, columns_(row));
  // `n` has shrunk since they were emitted.
  for (int64_t rank = count_ + 1; emits_changes_ && rank <= ranks_before; ++rank) Withdraw(rank);
  return at;
}

void Ranking::LoadPlaces(Timestamp group, size_t first) {
  places_.clear();
  const std::optional<TupleView> stored = orders_.Find(group);
  for (size_t i = first; stored && i < stored->Nested(0).Count(); ++i)
    places_.push_back(PlaceOf(stored->Nested(0).Text(i)));
}

void Ranking::StartRow(int64_t rank) {
  tuple_.Reset(window_.Count() + 1 + layout_.size());
  tuple_.SetInt(window_.Count(), rank);
}

void Ranking::Withdraw(int64_t rank) {
  StartRow(rank);
  out_.EmitTuple(tuple_.View(), true);
}

void Ranking::Emit(Timestamp group, size_t first, Timestamp start, Timestamp end) {
  LoadPlaces(group, first);
  auto rank = static_cast<int64_t>(first) + 1;
  for (const auto& [id, rows] : places_) {
    // `n` may have shrunk since they were ranked.
    for (int64_t tie = 0; tie < rows && rank <= count_; ++tie) {
      const TupleView row = rows_.Find({id, tie}).value_or(TupleView());
      StartRow(rank);
      window_.Write(start, end, tuple_);
      for (size_t i = 0; i < layout_.size(); ++i) {
        const sql::Kind kind = layout_[i].type.GetKind();
        sql::Datum::Read(row, i, kind).Write(tuple_, window_.Count() + 1 + i, kind);
      }
      out_.EmitTuple(tuple_.View());
    }
    rank += rows;
  }
}

void Ranking::Remove(Timestamp group) {
  LoadPlaces(group, 0);
  orders_.Remove(group);
  int64_t rank = 0;
  for (const auto& [id, rows] : places_) {
    for (int64_t tie = 0; tie < rows; ++tie) rows_.Remove({id, tie});
    if (emits_changes_) Withdraw(++rank);
  }
}

}  // namespace tailrace::builtin
