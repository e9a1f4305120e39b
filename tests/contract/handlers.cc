// The handlers of the contract's scenarios. Params and times are in milliseconds where they are
// bare.

#include <sstream>

#include <tailrace/tailrace.h>

namespace {

using std::chrono::milliseconds;
using tailrace::Context;
using tailrace::Duration;
using tailrace::Row;
using tailrace::Setup;
using tailrace::Timer;
using tailrace::Timestamp;

std::string Millis(Timestamp time) {
  if (time == Timestamp::min()) return "none";
  return std::to_string(std::chrono::floor<milliseconds>(time).time_since_epoch().count());
}

/// What most of them need: a count, the column `n`, and an output of one text.
class Base : public tailrace::Handler {
 protected:
  explicit Base(Setup& setup)
      : ttl_(setup.Param("ttl", Duration::zero())),
        n_(setup.Column<int64_t>("n")),
        count_(setup.Value<int64_t>("count", ttl_)),
        out_(setup.Output<std::string>()) {}

  int64_t Add(int64_t more) {
    const int64_t count = count_.Get().value_or(0) + more;
    count_.Set(count);
    return count;
  }
  void Say(const std::string& text) { out_.Emit(text); }
  void Say(std::integral auto number) { Say(std::to_string(number)); }

  Duration ttl_;
  tailrace::Column<int64_t> n_;
  tailrace::ValueState<int64_t> count_;
  tailrace::Output<std::string> out_;
};

/// A row whose `n` is negative fails, in the input and in the initial state.
class Count : public Base {
 public:
  explicit Count(Setup& setup)
      : Base(setup),
        seed_timer_(setup.OptionalParam<Duration>("seed_timer")),
        seed_timer_at_(setup.OptionalParam<Duration>("seed_timer_at")),
        seed_emits_(setup.Param("seed_emits", false)) {
    if (const auto initial = setup.InitialState())
      seed_.push_back(setup.Column<int64_t>(*initial, "n"));
  }

  void OnRow(const Row& row, Context& ctx) override { OnRows({&row, 1}, ctx); }
  void OnRows(std::span<const Row> rows, Context& /*ctx*/) override {
    Say(Add(std::ssize(rows)));
    for (const Row& row : rows) Check(row[n_].value_or(0));
  }
  void OnInitialState(const Row& row, Context& ctx) override {
    Add(Check(row[seed_[0]].value_or(0)));
    if (seed_timer_) ctx.SetTimer(ctx.Now() + *seed_timer_);
    if (seed_timer_at_) ctx.SetTimer(Timestamp(*seed_timer_at_));
    if (seed_emits_) Say(0);
  }
  void OnTimer(const Timer& timer, Context& /*ctx*/) override { Say(Millis(timer.time)); }

 private:
  static int64_t Check(int64_t n) { return n >= 0 ? n : throw std::runtime_error("n is negative"); }

  std::optional<Duration> seed_timer_;
  std::optional<Duration> seed_timer_at_;
  bool seed_emits_;
  std::vector<tailrace::Column<int64_t>> seed_;
};

/// Counts in a map, and emits only even counts.
class Even : public Base {
 public:
  explicit Even(Setup& setup) : Base(setup), counts_(setup.Map<std::string, int64_t>("counts")) {}
  void OnRow(const Row& /*row*/, Context& /*ctx*/) override {
    const int64_t count = counts_.Get("rows").value_or(0) + 1;
    counts_.Set("rows", count);
    if (count % 2 == 0) Say(count);
  }

 private:
  tailrace::MapState<std::string, int64_t> counts_;
};

/// Counts in a value, a list and a map at once, `each` at a time.
class Kinds : public Base {
 public:
  explicit Kinds(Setup& setup)
      : Base(setup),
        each_(setup.Param("each", 1)),
        list_(setup.List<int64_t>("list", ttl_)),
        map_(setup.Map<int64_t, int64_t>("map", ttl_)) {}

  void OnRow(const Row& /*row*/, Context& /*ctx*/) override {
    int64_t count = 0;
    for (int i = 0; i < each_; ++i) {
      count = Add(1);
      list_.Append(count);
      map_.Set(count, count);
    }
    const bool agree = std::ssize(list_.Get()) == count && map_.Keys() == list_.Get() &&
                       map_.Values() == list_.Get();
    Say(agree ? count : -1);
  }

 private:
  int each_;
  tailrace::ListState<int64_t> list_;
  tailrace::MapState<int64_t, int64_t> map_;
};

class Where : public Base {
 public:
  explicit Where(Setup& setup) : Base(setup) {}
  void OnRow(const Row& /*row*/, Context& ctx) override {
    const tailrace::RunInfo info = ctx.Info();
    Say(info.pipeline + "." + info.operator_name + ",run" + std::to_string(info.run) + ",batch" +
        std::to_string(info.batch) + ",worker" + std::to_string(info.worker) + "of" +
        std::to_string(info.workers));
  }
};

class Dedupe : public tailrace::Handler {
 public:
  explicit Dedupe(Setup& setup)
      : seen_(setup.Value<bool>("seen")), out_(setup.OutputLike(setup.Input())) {}
  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (!seen_.Exists()) out_.Emit(row);
    seen_.Set(true);
  }

 private:
  tailrace::ValueState<bool> seen_;
  tailrace::RowOutput out_;
};

/// Sets a timer at a key's first row.
class Once : public Base {
 public:
  explicit Once(Setup& setup)
      : Base(setup),
        after_(setup.Param<Duration>("after")),
        shows_clock_(setup.Param("shows_clock", false)) {}
  void OnRow(const Row& /*row*/, Context& ctx) override {
    if (Add(1) == 1) ctx.SetTimer(ctx.Now() + after_);
    Say("row" + Clock(ctx));
  }
  void OnTimer(const Timer& /*timer*/, Context& ctx) override { Say("timer" + Clock(ctx)); }

 private:
  std::string Clock(const Context& ctx) const {
    return shows_clock_ ? "," + Millis(ctx.Now()) : "";
  }

  Duration after_;
  bool shows_clock_;
};

/// Counts, and sets timers that clear the count when it finds none. A row whose `n` is 0 sets none.
class Reset : public Base {
 public:
  explicit Reset(Setup& setup)
      : Base(setup),
        after_(setup.Param<Duration>("after")),
        again_(setup.OptionalParam<Duration>("again")) {}
  void OnRow(const Row& row, Context& ctx) override {
    if (!count_.Exists() && row[n_] != 0) {
      ctx.SetTimer(ctx.Now() + after_);
      if (again_) ctx.SetTimer(ctx.Now() + *again_);
    }
    Say(Add(1));
  }
  void OnTimer(const Timer& /*timer*/, Context& /*ctx*/) override {
    count_.Clear();
    Say(-1);
  }

 private:
  Duration after_;
  std::optional<Duration> again_;
};

/// Sets a timer at each row's event time.
class Echo : public Base {
 public:
  explicit Echo(Setup& setup) : Base(setup) {}
  void OnRow(const Row& row, Context& ctx) override {
    ctx.SetTimer(row.EventTime());
    Say("row," + Millis(ctx.Watermark()));
  }
  void OnTimer(const Timer& timer, Context& ctx) override {
    Say("T" + Millis(timer.time) + "," + Millis(ctx.Watermark()));
  }
};

/// Counts in a map entry, and sets a timer `n` ahead.
class Delays : public Base {
 public:
  explicit Delays(Setup& setup)
      : Base(setup), counts_(setup.Map<std::string, int64_t>("counts", ttl_)) {}
  void OnRow(const Row& row, Context& ctx) override {
    const int64_t count = counts_.Get("rows").value_or(0) + 1;
    counts_.Set("rows", count);
    ctx.SetTimer(ctx.Now() + milliseconds(row[n_].value_or(0)));
    Say(count);
  }
  void OnTimer(const Timer& timer, Context& /*ctx*/) override { Say("T" + Millis(timer.time)); }

 private:
  tailrace::MapState<std::string, int64_t> counts_;
};

/// A row's script, and the param `first` in a key's first timer callback, are timer calls: `+5`
/// sets a timer, `-5` deletes one, `?` lists them. With `forever`, each timer sets itself again.
class TimerCalls : public Base {
 public:
  explicit TimerCalls(Setup& setup)
      : Base(setup),
        script_(setup.Column<std::string>("script")),
        first_(setup.Param<std::string>("first", "")),
        forever_(setup.Param("forever", false)) {}
  void OnRow(const Row& row, Context& ctx) override { Run(row[script_].value_or(""), ctx); }
  void OnTimer(const Timer& timer, Context& ctx) override {
    if (forever_) return ctx.SetTimer(timer.time);
    Say("T" + Millis(timer.time));
    if (Add(1) == 1) Run(first_, ctx);
  }

 private:
  void Run(const std::string& script, Context& ctx) {
    std::istringstream words(script);
    for (std::string word; words >> word;) {
      if (word[0] == '+') ctx.SetTimer(Timestamp(milliseconds(std::stoll(word.substr(1)))));
      if (word[0] == '-') ctx.DeleteTimer(Timestamp(milliseconds(std::stoll(word.substr(1)))));
      if (word[0] != '?') continue;
      std::string listed = "timers";
      for (const Timer& timer : ctx.Timers()) listed += "," + Millis(timer.time);
      Say(listed);
    }
  }

  tailrace::Column<std::string> script_;
  std::string first_;
  bool forever_;
};

struct Stamped {
  Timestamp time;
  int64_t n = 0;
};
TAILRACE_FIELDS(Stamped, time, n);

/// Emits the count with the row's time, or always with the time `at`.
class Stamp : public tailrace::Handler {
 public:
  explicit Stamp(Setup& setup)
      : at_(setup.OptionalParam<Duration>("at")),
        count_(setup.Value<int64_t>("count")),
        out_(setup.Output<Stamped>()) {}
  void OnRow(const Row& row, Context& /*ctx*/) override {
    const int64_t count = count_.Get().value_or(0) + 1;
    count_.Set(count);
    out_.Emit({at_ ? Timestamp(*at_) : row.EventTime(), count});
  }

 private:
  std::optional<Duration> at_;
  tailrace::ValueState<int64_t> count_;
  tailrace::Output<Stamped> out_;
};

/// Counts rows in tumbling windows, and emits each one's start and count once.
class Window : public Base {
 public:
  explicit Window(Setup& setup)
      : Base(setup),
        size_(setup.Param<Duration>("size")),
        open_(setup.Map<Timestamp, int64_t>("open")) {}
  void OnRow(const Row& row, Context& ctx) override {
    const Timestamp start = row.EventTime() - (row.EventTime().time_since_epoch() % size_);
    open_.Set(start, open_.Get(start).value_or(0) + 1);
    ctx.SetTimer(start + size_);
  }
  void OnTimer(const Timer& timer, Context& /*ctx*/) override {
    Say(Millis(timer.time - size_) + "," +
        std::to_string(open_.Get(timer.time - size_).value_or(0)));
    open_.Remove(timer.time - size_);
  }

 private:
  Duration size_;
  tailrace::MapState<Timestamp, int64_t> open_;
};

/// Declares the one variable `name`, as a value or a list. A row with `n` stores it; each emits it.
class Declare : public tailrace::Handler {
 public:
  explicit Declare(Setup& setup)
      : n_(setup.Column<int64_t>("n")), out_(setup.Output<std::optional<int64_t>>()) {
    const auto name = setup.Param<std::string>("name");
    if (setup.Param("list", false)) {
      setup.List<int64_t>(name);
    } else {
      value_.push_back(setup.Value<int64_t>(name, setup.Param("ttl", Duration::zero())));
    }
  }
  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (const auto n = row[n_]) value_.at(0).Set(*n);
    out_.Emit(value_.at(0).Get());
  }

 private:
  tailrace::Column<int64_t> n_;
  tailrace::Output<std::optional<int64_t>> out_;
  std::vector<tailrace::ValueState<int64_t>> value_;
};

struct Narrow {
  int32_t n = 5;
  std::string tag = "a";
};
TAILRACE_FIELDS(Narrow, n, tag);
struct Wide {
  std::string tag = "b";
  int64_t n = 6;
  int64_t hits = 7;
};
TAILRACE_FIELDS(Wide, tag, n, hits);
struct Untagged {
  int64_t n = 0;
};
TAILRACE_FIELDS(Untagged, n);
struct Renamed {
  int32_t m = 0;
  std::string tag;
};
TAILRACE_FIELDS(Renamed, m, tag);
struct Retagged {
  int64_t n = 0;
  int32_t tag = 0;
};
TAILRACE_FIELDS(Retagged, n, tag);

template <class T>
struct Shapes {
  std::optional<T> v;
  std::vector<T> list;
  std::vector<T> map;
};
template <class T>
constexpr auto TailraceFields(const Shapes<T>* /*type*/) {
  using tailrace::detail::MemberOf;
  return std::tuple{MemberOf("v", &Shapes<T>::v), MemberOf("list", &Shapes<T>::list),
                    MemberOf("map", &Shapes<T>::map)};
}

/// A row with `n` stores a default T as a value; with `all`, also in a list and, nested, in a map.
/// Each row emits what is stored.
template <class T>
class Shape : public tailrace::Handler {
 public:
  explicit Shape(Setup& setup) : n_(setup.Column<int64_t>("n")), value_(setup.Value<T>("v")) {
    if (!setup.Param("all", false)) {
      out_.push_back(setup.Output<T>());
      return;
    }
    list_.push_back(setup.List<T>("list"));
    map_.push_back(setup.Map<int64_t, std::vector<T>>("map"));
    all_out_.push_back(setup.Output<Shapes<T>>());
  }

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (row[n_]) value_.Set({});
    if (list_.empty()) return out_[0].Emit(value_.Get().value_or(T{}));
    if (row[n_]) {
      list_[0].Append({});
      map_[0].Set(0, {T{}});
    }
    all_out_[0].Emit({value_.Get(), list_[0].Get(), map_[0].Get(0).value_or(std::vector<T>())});
  }

 private:
  tailrace::Column<int64_t> n_;
  tailrace::ValueState<T> value_;
  std::vector<tailrace::ListState<T>> list_;
  std::vector<tailrace::MapState<int64_t, std::vector<T>>> map_;
  std::vector<tailrace::Output<T>> out_;
  std::vector<tailrace::Output<Shapes<T>>> all_out_;
};

}  // namespace

TAILRACE_HANDLER("count", Count);
TAILRACE_HANDLER("even", Even);
TAILRACE_HANDLER("kinds", Kinds);
TAILRACE_HANDLER("where", Where);
TAILRACE_HANDLER("dedupe", Dedupe);
TAILRACE_HANDLER("once", Once);
TAILRACE_HANDLER("reset", Reset);
TAILRACE_HANDLER("echo", Echo);
TAILRACE_HANDLER("delays", Delays);
TAILRACE_HANDLER("timer-calls", TimerCalls);
TAILRACE_HANDLER("stamp", Stamp);
TAILRACE_HANDLER("window", Window);
TAILRACE_HANDLER("declare", Declare);
TAILRACE_HANDLER("narrow", Shape<Narrow>);
TAILRACE_HANDLER("wide", Shape<Wide>);
TAILRACE_HANDLER("untagged", Shape<Untagged>);
TAILRACE_HANDLER("renamed", Shape<Renamed>);
TAILRACE_HANDLER("retagged", Shape<Retagged>);
