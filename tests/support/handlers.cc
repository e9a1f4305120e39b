// Handlers that let the end-to-end tests reach every part of the SDK.

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include <tailrace/tailrace.h>

namespace {

using tailrace::Clock;
using tailrace::Context;
using tailrace::Row;
using tailrace::Setup;
using tailrace::Timestamp;

struct Seen {
  std::string cause;
  std::optional<int64_t> value;
  std::vector<int64_t> list;
  std::vector<std::string> map;
  std::vector<std::string> timers;
};
TAILRACE_FIELDS(Seen, cause, value, list, map, timers);

/// Does what the column `script` says, word by word, and emits what the key's state then holds.
/// A timer's tag is run as a script too.
class Script : public tailrace::Handler {
 public:
  explicit Script(Setup& setup)
      : script_(setup.Column<std::string>("script")),
        ttl_(setup.Param("ttl", tailrace::Duration::zero())),
        value_(setup.Value<int64_t>("value", ttl_)),
        list_(setup.List<int64_t>("list", ttl_)),
        map_(setup.Map<std::string, int64_t>("map", ttl_)),
        out_(setup.Output<Seen>()),
        side_(setup.Output<std::string>("side")) {
    if (setup.Param("text", false)) text_.emplace(setup.Value<std::string>("text"));
  }

  void OnRow(const Row& row, Context& ctx) override { Run(row[script_].value_or(""), "row", ctx); }
  void OnTimer(const tailrace::Timer& timer, Context& ctx) override {
    Run(timer.tag, "timer", ctx);
  }

 private:
  void Run(const std::string& script, const std::string& cause, Context& ctx) {
    std::istringstream words(script);
    for (std::string word; words >> word;) Do(word, words, ctx);
    Seen seen{.cause = cause, .value = value_.Get(), .list = list_.Get()};
    for (const auto& [key, value] : map_.Entries())
      seen.map.push_back(key + "=" + std::to_string(value));
    for (const tailrace::Timer& timer : ctx.Timers()) seen.timers.push_back(timer.tag);
    out_.Emit(seen);
  }

  void Do(const std::string& word, std::istream& words, Context& ctx) {
    std::string name;
    int64_t number = 0;
    if (word == "set" && words >> number) value_.Set(number);
    if (word == "append" && words >> number) list_.Append(number);
    if (word == "put" && words >> name >> number) map_.Set(name, number);
    if (word == "remove" && words >> name) map_.Remove(name);
    if (word == "side" && words >> name) side_.Emit(name);
    if (word == "bad-text") side_.Emit("\xFF");
    if (word == "cancel" && words >> name) ctx.DeleteTimer(name);
    if (word == "timer" && words >> name >> number) {
      ctx.SetTimer(ctx.Now() + std::chrono::milliseconds(number), Clock::kProcessing, name);
    }
    if (word == "clear") {
      value_.Clear();
      list_.Clear();
      map_.Clear();
    }
    Misbehave(word, words, ctx);
  }

  void Misbehave(const std::string& word, std::istream& words, Context& ctx) {
    size_t number = 0;
    if (word == "throw") throw std::runtime_error("told to");
    if (word == "crash" && words >> number) std::ignore = std::raise(static_cast<int>(number));
    if (word == "sleep" && words >> number)
      std::this_thread::sleep_for(std::chrono::milliseconds(number));
    if (word == "long-key" && words >> number) map_.Set(std::string(number, 'k'), 0);
    if (word == "long-tag" && words >> number)
      ctx.SetTimer(ctx.Now() + std::chrono::hours(1), Clock::kProcessing, std::string(number, 't'));
    if (word == "long-row" && words >> number) side_.Emit(std::string(number, 'r'));
    if (word == "long-value" && text_ && words >> number) text_->Set(std::string(number, 'v'));
  }

  tailrace::Column<std::string> script_;
  tailrace::Duration ttl_;
  tailrace::ValueState<int64_t> value_;
  tailrace::ListState<int64_t> list_;
  tailrace::MapState<std::string, int64_t> map_;
  std::optional<tailrace::ValueState<std::string>> text_;
  tailrace::Output<Seen> out_;
  tailrace::Output<std::string> side_;
};

/// Passes rows on whole, `copies` times.
class Echo : public tailrace::Handler {
 public:
  explicit Echo(Setup& setup)
      : copies_(setup.Param("copies", int64_t{1})), out_(setup.OutputLike(setup.Input())) {}
  void OnRow(const Row& row, Context& /*ctx*/) override {
    for (int64_t copy = 0; copy < copies_; ++copy) out_.Emit(row);
  }

 private:
  int64_t copies_;
  tailrace::RowOutput out_;
};

struct Tally {
  int64_t count = 0;
  int64_t sum = 0;
};
TAILRACE_FIELDS(Tally, count, sum);

struct Entry {
  int64_t amount;
  int64_t count;
  int64_t sum;
};
TAILRACE_FIELDS(Entry, amount, count, sum);

/// Emits each amount with its key's totals. On a negative one it does all that, and then throws.
/// With `ballast`, each key also keeps that many bytes from its first row on.
class Ledger : public tailrace::Handler {
 public:
  explicit Ledger(Setup& setup)
      : amount_(setup.Column<int64_t>("amount")),
        total_(setup.Value<Tally>("total")),
        ballast_(setup.Value<std::string>("ballast")),
        filling_(setup.Param<size_t>("ballast", 0), 'b'),
        out_(setup.Output<Entry>()) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    const int64_t amount = row[amount_].value_or(0);
    const Tally before = total_.Get().value_or(Tally());
    if (!filling_.empty() && before.count == 0) ballast_.Set(filling_);
    if (ballast_.Get().value_or("") != filling_) throw std::runtime_error("the ballast is lost");
    total_.Set({before.count + 1, before.sum + amount});
    out_.Emit({amount, before.count + 1, before.sum + amount});
    if (amount < 0) throw std::runtime_error("a negative amount");
  }

 private:
  tailrace::Column<int64_t> amount_;
  tailrace::ValueState<Tally> total_;
  tailrace::ValueState<std::string> ballast_;
  std::string filling_;
  tailrace::Output<Entry> out_;
};

/// Passes on the payments that exceed their card's limit. A careless one reads each row as a limit.
class Limits : public tailrace::Handler {
 public:
  explicit Limits(Setup& setup)
      : is_careless_(setup.Param("careless", false)),
        payments_(setup.Input("payments")),
        amount_(setup.Column<int64_t>(payments_, "amount")),
        new_limit_(setup.Column<int64_t>(setup.Input("limits"), "limit")),
        limit_(setup.Value<int64_t>("limit")),
        out_(setup.OutputLike(payments_)) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (row.Input() == payments_ && !is_careless_) {
      if (row[amount_] > limit_.Get().value_or(INT64_MAX)) out_.Emit(row);
    } else if (row.IsTombstone()) {
      limit_.Clear();
    } else {
      limit_.Set(row[new_limit_].value_or(0));
    }
  }

 private:
  bool is_careless_;
  tailrace::Input payments_;
  tailrace::Column<int64_t> amount_;
  tailrace::Column<int64_t> new_limit_;
  tailrace::ValueState<int64_t> limit_;
  tailrace::RowOutput out_;
};

struct Tick {
  Timestamp time;
  std::string key_again;
};
TAILRACE_FIELDS(Tick, time, key_again);

/// Sets an event-time timer at each row's time, and emits it when it fires. With `every`, the
/// timer renews itself for ever.
class Alarm : public tailrace::Handler {
 public:
  explicit Alarm(Setup& setup)
      : every_(setup.OptionalParam<tailrace::Duration>("every")),
        key_(setup.Key<std::string>()),
        out_(setup.Output<Tick>()) {}

  void OnRow(const Row& row, Context& ctx) override { ctx.SetTimer(row.EventTime()); }
  void OnTimer(const tailrace::Timer& timer, Context& ctx) override {
    out_.Emit({timer.time, ctx.Key(key_).value_or("")});
    if (every_) ctx.SetTimer(timer.time + *every_);
  }

 private:
  std::optional<tailrace::Duration> every_;
  tailrace::KeyColumn<std::string> key_;
  tailrace::Output<Tick> out_;
};

struct Place {
  std::optional<double> lat;
  std::optional<std::string> name;
};
TAILRACE_FIELDS(Place, lat, name);

struct Everything {
  std::optional<bool> flag;
  std::optional<int32_t> small;
  std::optional<int64_t> big;
  std::optional<float> single;
  std::optional<double> real;
  std::optional<tailrace::FixedDecimal<19, 2>> price;
  std::optional<std::string> text;
  std::optional<tailrace::Binary> blob;
  std::optional<tailrace::Date> day;
  std::optional<Timestamp> time;
  std::optional<std::vector<std::optional<int64_t>>> numbers;
  std::optional<std::map<std::string, std::vector<std::string>>> tags;
  std::optional<Place> place;
};
TAILRACE_FIELDS(Everything, flag, small, big, single, real, price, text, blob, day, time, numbers,
                tags, place);

/// Keeps a row with a column of each type as typed state, and emits it with the key's next row.
class Remember : public tailrace::Handler {
 public:
  explicit Remember(Setup& setup)
      : last_(setup.Value<Everything>("last")), out_(setup.Output<Everything>()) {
    tailrace::detail::Whole<Everything>::ForEach([&]<class Member>(size_t, Member member) {
      const auto column = setup.Column<typename Member::Type::value_type>(member.name);
      copiers_.emplace_back(
          [=](const Row& row, Everything& to) { to.*member.pointer = row[column]; });
    });
  }

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (const std::optional<Everything> last = last_.Get()) out_.Emit(*last);
    Everything read;
    for (const auto& copy : copiers_) copy(row, read);
    last_.Set(read);
  }

 private:
  std::vector<std::function<void(const Row&, Everything&)>> copiers_;
  tailrace::ValueState<Everything> last_;
  tailrace::Output<Everything> out_;
};

struct Amount {
  int64_t amount = 0;
};
TAILRACE_FIELDS(Amount, amount);

/// Passes a positive amount on. Zero deletes the key, and a negative amount deletes with its row.
class Deleter : public tailrace::Handler {
 public:
  explicit Deleter(Setup& setup)
      : amount_(setup.Column<int64_t>("amount")),
        out_(setup.Output<Amount>()),
        rows_(setup.OutputLike(setup.Input(), "rows")) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    const int64_t amount = row[amount_].value_or(0);
    if (amount > 0) {
      out_.Emit({amount});
      rows_.Emit(row);
    } else if (amount == 0) {
      out_.Delete();
      rows_.Delete();
    } else {
      out_.Delete({amount});
      rows_.Delete(row);
    }
  }

 private:
  tailrace::Column<int64_t> amount_;
  tailrace::Output<Amount> out_;
  tailrace::RowOutput rows_;
};

}  // namespace

struct Verdict {
  int64_t amount = 0;
  std::optional<int64_t> limit;
  int64_t rules = 0;
};
TAILRACE_FIELDS(Verdict, amount, limit, rules);

/// Looks up each row's limit among broadcast rules. test_broadcast.py has its twin.
class Ruled : public tailrace::Handler {
 public:
  explicit Ruled(Setup& setup)
      : amount_(setup.Column<int64_t>("amount")),
        name_(setup.Column<std::string>(setup.Input("rules"), "name")),
        limit_(setup.Column<int64_t>(setup.Input("rules"), "limit")),
        limits_(setup.BroadcastMap<std::string, int64_t>("limits")),
        out_(setup.Output<Verdict>()) {}

  void OnBroadcast(const Row& row, Context& /*ctx*/) override {
    const std::optional<std::string> name = row[name_];
    const std::optional<int64_t> limit = row[limit_];
    if (!name) return limits_.Clear();
    limit ? limits_.Set(*name, *limit) : limits_.Remove(*name);
    if (limit && *limit < 0) throw std::runtime_error("a negative limit");
  }

  void OnRow(const Row& row, Context& /*ctx*/) override {
    const int64_t amount = row[amount_].value_or(0);
    out_.Emit({amount, limits_.Get("r" + std::to_string(amount)),
               std::ssize(limits_.EntriesAfter("r", 5))});
  }

 private:
  tailrace::Column<int64_t> amount_;
  tailrace::Column<std::string> name_;
  tailrace::Column<int64_t> limit_;
  tailrace::MapState<std::string, int64_t> limits_;
  tailrace::Output<Verdict> out_;
};

/// Sleeps for `amount` milliseconds, or fails if that is negative. It emits how many calls were
/// running when it began.
class Sleeper : public tailrace::Handler {
 public:
  explicit Sleeper(Setup& setup)
      : amount_(setup.Column<int64_t>("amount")),
        rows_(setup.OutputLike(setup.Input())),
        running_(setup.Output<int64_t>("running")) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    static std::atomic<int64_t> running = 0;
    const int64_t amount = row[amount_].value_or(0);
    rows_.Emit(row);
    if (amount < 0) throw std::runtime_error("a negative amount");
    running_.Emit(++running);
    std::this_thread::sleep_for(std::chrono::milliseconds(amount));
    --running;
  }

 private:
  tailrace::Column<int64_t> amount_;
  tailrace::RowOutput rows_;
  tailrace::Output<int64_t> running_;
};

struct Doubled {
  std::string key;
  int64_t amount = 0;
  int64_t block = 0;
};
TAILRACE_FIELDS(Doubled, key, amount, block);

/// Doubles each `amount`, and fails for a block that has a negative one.
class Doubler : public tailrace::BlockHandler {
 public:
  explicit Doubler(Setup& setup)
      : key_(setup.Column<std::string>("key")),
        amount_(setup.Column<int64_t>("amount")),
        out_(setup.Output<Doubled>()) {}

  void OnBlock(std::span<const Row> rows, Context& ctx) override {
    for (size_t i = 0; i < rows.size(); ++i) {
      const int64_t amount = rows[i][amount_].value_or(0);
      if (amount < 0) throw std::runtime_error("a negative amount");
      ctx.ForRow(i);
      out_.Emit({rows[i][key_].value_or(""), 2 * amount, std::ssize(rows)});
    }
  }

 private:
  tailrace::Column<std::string> key_;
  tailrace::Column<int64_t> amount_;
  tailrace::Output<Doubled> out_;
};

TAILRACE_HANDLER("sleeper", Sleeper);
TAILRACE_HANDLER("doubler", Doubler);
TAILRACE_HANDLER("ruled", Ruled);
TAILRACE_HANDLER("script", Script);
TAILRACE_HANDLER("echo", Echo);
TAILRACE_HANDLER("ledger", Ledger);
TAILRACE_HANDLER("limits", Limits);
TAILRACE_HANDLER("alarm", Alarm);
TAILRACE_HANDLER("remember", Remember);
TAILRACE_HANDLER("deleter", Deleter);
