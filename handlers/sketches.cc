// Approximate aggregates. A library's sketches depend on the order of their input, or on chance,
// and would have to be deserialised for each row. These depend only on the values, so a replay
// gives the same result. Their bytes are stored, and must not change.

#include <algorithm>
#include <numbers>

#include <xxhash.h>

#include "handlers/sort_key.h"
#include "handlers/summaries.h"

namespace tailrace::builtin {
namespace {

using sql::Datum;

template <class Word>
void LoadWords(std::string_view bytes, std::vector<Word>& words) {
  words.resize(bytes.size() / sizeof(Word));
  std::memcpy(words.data(), bytes.data(), bytes.size());
}

template <class Word>
Datum StoreWords(std::span<const Word> words, TupleWriter& tuple) {
  tuple.Reset(1);
  tuple.SetText(0, {reinterpret_cast<const char*>(words.data()), words.size_bytes()});
  return Datum(tuple.View().Encoded());
}

// HyperLogLog, with Ertl's estimator (2017). It starts as a sorted list of marks: 26 bits of a
// value's hash, and then its rank in 6. Once that list would be as large, it has a byte for each
// register.
class DistinctCount : public Summary {
 public:
  explicit DistinctCount(sql::Expression value)
      : Summary(ColumnType("struct<registers:binary>"), ColumnType("int64")),
        value_(std::move(value)) {
    if (value_.GetKind() == sql::Kind::kNested)
      throw HandlerError(
          std::format("there is no approx_count_distinct of {}", value_.type.Name()));
  }

  Datum OfRow(TupleView row, Timestamp /*time*/) override {
    const Datum value = value_(row);
    if (value.IsNull()) return value;
    bytes_.clear();
    AppendSortable(value, value_.GetKind(), bytes_);
    const uint64_t hash = XXH3_64bits(bytes_.data(), bytes_.size());
    const uint32_t rank = std::min(std::countl_zero(hash << kIndexBits) + 1, kHighestRank);
    const uint32_t mark = (static_cast<uint32_t>(hash >> 32) & ~kRankMask) | rank;
    return StoreWords<uint32_t>({&mark, 1}, tuple_);
  }

  Datum Merge(TupleView earlier, TupleView later) override {
    if (IsList(earlier) && IsList(later)) {
      LoadWords(earlier.Text(0), marks_);
      LoadWords(later.Text(0), more_);
      auto at = marks_.begin();
      for (const uint32_t mark : more_) {
        at = std::lower_bound(at, marks_.end(), mark);
        if (at == marks_.end() || *at != mark) at = marks_.insert(at, mark);
      }
      if (marks_.size() * sizeof(uint32_t) < kRegisters)
        return StoreWords<uint32_t>(marks_, tuple_);
    }
    registers_.assign(kRegisters, 0);
    if (IsList(earlier)) {
      Raise(earlier);
    } else {
      LoadWords(earlier.Text(0), registers_);
    }
    return Raise(later) || IsList(earlier) ? StoreWords<uint8_t>(registers_, tuple_)
                                           : Datum(earlier.Encoded());
  }

  Datum ResultOf(TupleView partial) override {
    const std::string_view bytes = partial.Text(0);
    if (IsList(partial)) return Datum(static_cast<int64_t>(bytes.size() / sizeof(uint32_t)));
    std::array<int, kHighestRank + 1> counts{};
    for (const char rank : bytes) ++counts.at(rank);
    constexpr double kAll = kRegisters;
    double sum = 0;
    for (size_t rank = kHighestRank; rank > 0; --rank) sum = (sum + counts[rank]) / 2;
    // What the empty registers stand for. The series has ended long before its last term.
    double power = counts[0] / kAll;
    sum += kAll * power;
    for (int term = 0; term < 32; ++term) sum += kAll * std::ldexp(power *= power, term);
    return Datum(int64_t{std::llround(kAll * kAll / (2 * std::numbers::ln2 * sum))});
  }

  Datum ResultOfNoRows() const override { return Datum(int64_t{0}); }

 private:
  static constexpr int kIndexBits = 12;
  static constexpr size_t kRegisters = 1 << kIndexBits;
  static constexpr int kHighestRank = 64 - kIndexBits;
  static constexpr uint32_t kRankMask = 63;

  static bool IsList(TupleView partial) { return partial.Text(0).size() < kRegisters; }

  // Returns whether a register has changed.
  bool Raise(TupleView partial) {
    bool has_changed = false;
    const auto raise = [&](size_t index, uint8_t rank) {
      has_changed |= rank > registers_[index];
      registers_[index] = std::max(registers_[index], rank);
    };
    if (IsList(partial)) {
      LoadWords(partial.Text(0), more_);
      for (const uint32_t mark : more_) raise(mark >> (32 - kIndexBits), mark & kRankMask);
    } else {
      for (size_t index = 0; const char rank : partial.Text(0)) raise(index++, rank);
    }
    return has_changed;
  }

  sql::Expression value_;
  std::string bytes_;
  std::vector<uint32_t> marks_;
  std::vector<uint32_t> more_;
  std::vector<uint8_t> registers_;
  TupleWriter tuple_;
};

// DDSketch (Masson and others, 2019): it counts values in buckets whose ends are 2% apart. It is a
// sorted list of words, each with a bucket's number above its count.
class Percentile : public Summary {
 public:
  Percentile(sql::Expression value, double share)
      : Summary(ColumnType("struct<buckets:binary>"), ColumnType("double")),
        value_(std::move(value)),
        share_(share) {}

  Datum OfRow(TupleView row, Timestamp /*time*/) override {
    const Datum value = value_(row);
    if (value.IsNull()) return value;
    const int64_t word = (BucketOf(value.Real()) * kCounts) + 1;
    return StoreWords<int64_t>({&word, 1}, tuple_);
  }

  Datum Merge(TupleView earlier, TupleView later) override {
    LoadWords(earlier.Text(0), words_);
    LoadWords(later.Text(0), more_);
    auto at = words_.begin();
    for (const int64_t word : more_) {
      at = std::lower_bound(at, words_.end(), word - CountIn(word));
      if (at == words_.end() || BucketIn(*at) != BucketIn(word)) {
        at = words_.insert(at, word);
      } else {
        *at += CountIn(word);
      }
    }
    return StoreWords<int64_t>(words_, tuple_);
  }

  Datum ResultOf(TupleView partial) override {
    LoadWords(partial.Text(0), words_);
    int64_t count = 0;
    for (const int64_t word : words_) count += CountIn(word);
    // Without the factor, 7% of 100 values would be a little more than 7.
    const double wanted = share_ * static_cast<double>(count) * (1 - 1e-15);
    count = 0;
    const auto found = std::ranges::find_if(words_, [&](int64_t word) {
      return static_cast<double>(count += CountIn(word)) >= wanted;
    });
    return Datum(MiddleOf(BucketIn(*found)));
  }

 private:
  static constexpr double kError = 0.01;
  static constexpr int kCountBits = 44;
  static constexpr int64_t kCounts = int64_t{1} << kCountBits;
  /// A positive number's bucket is within this of kOne, and a negative one has the negated bucket.
  static constexpr int64_t kOne = 40'000;
  static constexpr int64_t kInfinity = 2 * kOne;

  static double LogOfWidth() { return std::log((1 + kError) / (1 - kError)); }
  static int64_t BucketIn(int64_t word) { return word >> kCountBits; }
  static int64_t CountIn(int64_t word) { return word & (kCounts - 1); }

  static int64_t BucketOf(double value) {
    if (std::isnan(value)) return kInfinity + 1;
    if (value <= 0) return value == 0 ? 0 : -BucketOf(-value);
    if (std::isinf(value)) return kInfinity;
    return kOne + static_cast<int64_t>(std::ceil(std::log(value) / LogOfWidth()));
  }

  static double MiddleOf(int64_t bucket) {
    if (bucket <= 0) return bucket == 0 ? 0 : -MiddleOf(-bucket);
    if (bucket >= kInfinity) return bucket == kInfinity ? INFINITY : NAN;
    const double log = (static_cast<double>(bucket - kOne) * LogOfWidth()) + std::log(1 - kError);
    return std::min(std::exp(log), std::numeric_limits<double>::max());
  }

  sql::Expression value_;
  double share_;
  std::vector<int64_t> words_;
  std::vector<int64_t> more_;
  TupleWriter tuple_;
};

}  // namespace

std::unique_ptr<Summary> MakeSketch(const std::string& function, sql::Expressions& arguments) {
  if (function == "approx_count_distinct") {
    RequireArguments(function, arguments, 1);
    return std::make_unique<DistinctCount>(std::move(arguments[0]));
  }
  if (function != "approx_percentile") return nullptr;
  RequireArguments(function, arguments, 2);
  for (sql::Expression& argument : arguments) {
    sql::RequireNumber(argument, function);
    argument = sql::CastTo(std::move(argument), ColumnType("double"));
  }
  const sql::Expression& share = arguments[1];
  const Datum given = share.is_literal ? share.evaluate(nullptr) : Datum();
  if (given.IsNull() || std::isnan(given.Real()) || given.Real() < 0 || given.Real() > 1)
    throw HandlerError("approx_percentile needs a number from 0 to 1 last, as in (ms, 0.95)");
  return std::make_unique<Percentile>(std::move(arguments[0]), given.Real());
}

}  // namespace tailrace::builtin
