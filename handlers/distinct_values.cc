#include "handlers/distinct_values.h"

#include <format>
#include <numeric>

#include "handlers/state_names.h"

namespace tailrace::builtin {

DistinctValues::Admitted DistinctValues::Add(const std::string& aggregate,
                                             const sql::Syntax& syntax, sql::Scope& scope,
                                             const bool* filter) {
  sql::Expression value = scope.Bind(syntax);
  if (value.GetKind() == sql::Kind::kNested || value.GetKind() == sql::Kind::kNull)
    throw HandlerError(std::format("there is no DISTINCT of {}", value.type.Name()));
  // It does not depend on the aggregates' order or names, so those may change between runs.
  std::string variable = value.field && !value.name.empty()
                             ? NameWithWord(stem_, value.name)
                             : NameWithDigest(stem_, syntax.Spelling());
  const auto known = std::ranges::find(arguments_, variable, &Argument::variable);
  Argument& argument = known != arguments_.end()
                           ? *known
                           : arguments_.emplace_back(std::move(variable), std::move(value));
  argument.fields.push_back({aggregate, ColumnType("bool")});
  const auto read = [held = &argument.value](sql::Frame) { return *held; };
  return {{argument.expression.type, read, argument.expression.name},
          &argument.readers.emplace_back(std::make_unique<Reader>(filter))->is_new};
}

void DistinctValues::Declare(const Setup& setup) {
  for (Argument& argument : arguments_) {
    const Layout key = {{"group", ColumnType("timestamp")}, {"value", argument.expression.type}};
    argument.seen =
        std::make_unique<TupleMap<TupleView>>(setup.Map(argument.variable, key, argument.fields));
  }
}

TupleView DistinctValues::KeyOf(const Argument& argument, Timestamp group, sql::Datum value) {
  key_.Reset(2);
  key_.SetInt(0, group.time_since_epoch().count());
  value.Write(key_, 1, argument.expression.GetKind());
  return key_.View();
}

void DistinctValues::Evaluate(TupleView row) {
  for (Argument& argument : arguments_) {
    bool is_wanted = false;
    for (const auto& reader : argument.readers) {
      is_wanted |= reader->TakesRow();
      reader->is_new = false;
    }
    argument.value = is_wanted ? argument.expression(row) : sql::Datum();
  }
}

void DistinctValues::Admit(Timestamp group) {
  for (const Argument& argument : arguments_) {
    if (argument.value.IsNull()) continue;
    const TupleView key = KeyOf(argument, group, argument.value);
    const std::optional<TupleView> before = argument.seen->Find(key);
    const auto was_seen = [&](size_t field) { return before && !before->IsNull(field); };
    bool has_news = false;
    for (size_t field = 0; const auto& reader : argument.readers) {
      reader->is_new = !was_seen(field++) && reader->TakesRow();
      has_news |= reader->is_new;
    }
    if (!has_news) continue;
    mark_.Reset(argument.readers.size());
    for (size_t field = 0; field < argument.readers.size(); ++field) {
      if (argument.readers[field]->is_new || was_seen(field)) mark_.SetInt(field, 1);
    }
    argument.seen->Put(key, mark_.View());
  }
}

void DistinctValues::Collect(const Argument& argument, Timestamp first, Timestamp last) {
  keys_.Clear();
  marks_.Clear();
  // A null sorts before all values.
  argument.seen->ForEach(KeyOf(argument, first, {}), [&](TupleView key, TupleView mark) {
    if (key.Int(0) > last.time_since_epoch().count()) return false;
    keys_.Add(key);
    marks_.Add(mark);
    return true;
  });
}

void DistinctValues::AdmitNone() {
  for (const Argument& argument : arguments_) {
    for (const auto& reader : argument.readers) reader->is_new = false;
  }
}

void DistinctValues::Replay(Timestamp first, Timestamp last, const std::function<void()>& visit) {
  AdmitNone();
  for (Argument& argument : arguments_) {
    Collect(argument, first, last);
    const sql::Kind kind = argument.expression.GetKind();
    const auto value_at = [&](size_t i) { return sql::Datum::Read(keys_[i], 1, kind); };
    const auto is_less = [&](size_t a, size_t b) {
      return std::is_lt(sql::Compare(kind, value_at(a), value_at(b)));
    };
    std::vector<size_t> order(keys_.Size());
    std::ranges::iota(order, 0);
    std::ranges::sort(order, is_less);
    for (size_t i = 0; i < order.size(); ++i) {
      for (size_t field = 0; const auto& reader : argument.readers)
        reader->is_new |= !marks_[order[i]].IsNull(field++);
      if (i + 1 < order.size() && !is_less(order[i], order[i + 1])) continue;
      argument.value = value_at(order[i]);
      visit();
      AdmitNone();
    }
  }
}

void DistinctValues::Forget(Timestamp first, Timestamp last) {
  for (const Argument& argument : arguments_) {
    Collect(argument, first, last);
    for (size_t i = 0; i < keys_.Size(); ++i) argument.seen->Remove(keys_[i]);
  }
}

}  // namespace tailrace::builtin
