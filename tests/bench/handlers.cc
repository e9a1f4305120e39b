// The handlers that the benchmark needs besides the examples.

#include <random>

#include <netinet/in.h>
#include <tailrace/tailrace.h>
#include <unistd.h>

namespace {

using tailrace::Context;
using tailrace::Row;
using tailrace::Setup;

/// Sets a timer at each row's `at`, and emits by how many microseconds it fires late.
class Lateness : public tailrace::Handler {
 public:
  explicit Lateness(Setup& setup)
      : at_(setup.Column<tailrace::Timestamp>("at")), out_(setup.Output<int64_t>()) {}
  void OnRow(const Row& row, Context& ctx) override { ctx.SetTimer(row[at_].value_or(ctx.Now())); }
  void OnTimer(const tailrace::Timer& timer, Context& ctx) override {
    out_.Emit((ctx.Now() - timer.time).count());
  }

 private:
  tailrace::Column<tailrace::Timestamp> at_;
  tailrace::Output<int64_t> out_;
};

/// Fills `bytes` with what no compression shrinks.
void FillWithNoise(uint64_t seed, std::string& bytes) {
  std::linear_congruential_engine<uint64_t, 6364136223846793005, 1442695040888963407, 0> random(
      seed);
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += sizeof(uint64_t)) {
    const uint64_t bits = random();
    std::memcpy(&bytes[at], &bits, sizeof bits);
  }
}

struct Hoarded {
  int64_t count = 0;
  tailrace::Binary bytes;
};
TAILRACE_FIELDS(Hoarded, count, bytes);

/// Keeps `size` bytes for each key that no compression shrinks, and writes new ones with each row.
/// Emits the key's count, or -1 if the bytes that it finds are not those that it left.
class Hoard : public tailrace::Handler {
 public:
  explicit Hoard(Setup& setup)
      : size_(setup.Param<size_t>("size")),
        key_(setup.Column<int64_t>("key")),
        hoard_(setup.Value<Hoarded>("hoard")),
        out_(setup.Output<int64_t>()) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    const int64_t key = row[key_].value_or(0);
    const Hoarded before = hoard_.Get().value_or(Hoarded{});
    const bool is_whole = before.count == 0 || before.bytes == Noise(key, before.count);
    hoard_.Set({before.count + 1, Noise(key, before.count + 1)});
    out_.Emit(is_whole ? before.count + 1 : -1);
  }

 private:
  tailrace::Binary Noise(int64_t key, int64_t count) const {
    tailrace::Binary noise{std::string(size_, '\0')};
    FillWithNoise((key << 8) + count, noise.bytes);
    return noise;
  }

  size_t size_;
  tailrace::Column<int64_t> key_;
  tailrace::ValueState<Hoarded> hoard_;
  tailrace::Output<int64_t> out_;
};

struct Total {
  int64_t count = 0;
  int64_t sum = 0;
};
TAILRACE_FIELDS(Total, count, sum);

struct HeavyTotal {
  int64_t count = 0;
  int64_t sum = 0;
  tailrace::Binary ballast;
};
TAILRACE_FIELDS(HeavyTotal, count, sum, ballast);

/// `totals`, with `ballast` more bytes in each key's state, which each row writes anew.
class HeavyTotals : public tailrace::Handler {
 public:
  explicit HeavyTotals(Setup& setup)
      : ballast_(setup.Param<size_t>("ballast")),
        amount_(setup.Column<int64_t>("amount")),
        total_(setup.Value<HeavyTotal>("total")),
        out_(setup.Output<Total>()) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    HeavyTotal total = total_.Get().value_or(HeavyTotal{});
    ++total.count;
    total.sum += row[amount_].value_or(0);
    total.ballast.bytes.resize(ballast_);
    FillWithNoise(++seed_, total.ballast.bytes);
    total_.Set(total);
    out_.Emit({total.count, total.sum});
  }

 private:
  size_t ballast_;
  uint64_t seed_ = std::random_device()();
  tailrace::Column<int64_t> amount_;
  tailrace::ValueState<HeavyTotal> total_;
  tailrace::Output<Total> out_;
};

/// Emits a key's `amount` unless the key was emitted within `ttl`.
class FirstSeen : public tailrace::Handler {
 public:
  explicit FirstSeen(Setup& setup)
      : amount_(setup.Column<int64_t>("amount")),
        seen_(setup.Value<bool>("seen", setup.Param<tailrace::Duration>("ttl"))),
        out_(setup.Output<int64_t>()) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (seen_.Exists()) return;
    seen_.Set(true);
    out_.Emit(row[amount_].value_or(0));
  }

 private:
  tailrace::Column<int64_t> amount_;
  tailrace::ValueState<bool> seen_;
  tailrace::Output<int64_t> out_;
};

/// Keeps each key's last `length` rows in a map, and the last tenth of a second in a list. It looks
/// at the head of both for each row, and emits the id that leaves the map.
class Queues : public tailrace::Handler {
 public:
  explicit Queues(Setup& setup)
      : length_(setup.Param<int64_t>("length")),
        id_(setup.Column<int64_t>("id")),
        last_(setup.Map<int64_t, bool>("last")),
        recent_(setup.List<int64_t>("recent", std::chrono::milliseconds(100))),
        out_(setup.Output<int64_t>()) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    const int64_t id = row[id_].value_or(0);
    last_.Set(id, true);
    recent_.Append(id);
    const int64_t oldest = last_.Entries(1)[0].first;
    if (!recent_.Exists() || id - oldest < length_) return;
    last_.Remove(oldest);
    out_.Emit(oldest);
  }

 private:
  int64_t length_;
  tailrace::Column<int64_t> id_;
  tailrace::MapState<int64_t, bool> last_;
  tailrace::ListState<int64_t> recent_;
  tailrace::Output<int64_t> out_;
};

struct Risk {
  double merchant_risk = 0;
};
TAILRACE_FIELDS(Risk, merchant_risk);

/// Asks the fraud example's service about each row's merchant, on one connection that it keeps.
class LookUp : public tailrace::Handler {
 public:
  explicit LookUp(Setup& setup)
      : merchant_(setup.Column<std::string>("merchant")),
        port_(setup.Param<uint16_t>("port")),
        out_(setup.Output<Risk>()) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (socket_ < 0) Connect();
    const std::string request =
        "GET /merchants/" + row[merchant_].value_or("") + " HTTP/1.1\r\n\r\n";
    std::string reply(256, '\0');
    // On loopback, so short a reply comes in one piece.
    if (write(socket_, request.data(), request.size()) < 0 ||
        read(socket_, reply.data(), reply.size()) <= 0)
      throw std::runtime_error("the service has hung up");
    out_.Emit({std::stod(reply.substr(reply.rfind(':') + 1))});
  }
  void Close() override { close(socket_); }

 private:
  void Connect() {
    const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    socket_ = socket(AF_INET, SOCK_STREAM, 0);
    if (socket_ < 0 ||
        connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw std::runtime_error("the service does not answer");
  }

  tailrace::Column<std::string> merchant_;
  uint16_t port_;
  tailrace::Output<Risk> out_;
  int socket_ = -1;
};

}  // namespace

TAILRACE_HANDLER("look_up", LookUp);
TAILRACE_HANDLER("queues", Queues);
TAILRACE_HANDLER("lateness", Lateness);
TAILRACE_HANDLER("hoard", Hoard);
TAILRACE_HANDLER("heavy_totals", HeavyTotals);
TAILRACE_HANDLER("first_seen", FirstSeen);
