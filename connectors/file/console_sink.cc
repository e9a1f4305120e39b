#include "connectors/file/console_sink.h"

#include <mutex>
#include <system_error>

#include "common/base/descriptor.h"
#include "common/base/units.h"

namespace tailrace {
namespace {

constexpr size_t kPrintBytes = 64 * kKiB;

class ConsoleSink : public DirectSink {
 public:
  explicit ConsoleSink(Encoder encoder)
      : encoder_(std::move(encoder)), header_(encoder_.Header()) {}

  std::unique_ptr<SinkWriter> NewWriter() override { return std::make_unique<Writer>(*this); }

 private:
  class Writer : public SinkWriter {
   public:
    explicit Writer(ConsoleSink& sink) : sink_(sink) {}

    Status Write(SinkRow row) override {
      sink_.encoder_.Append(row, lines_);
      lines_.Append('\n');
      return lines_.Size() < kPrintBytes ? Status() : Flush();
    }

    Status Flush() override {
      if (lines_.Empty()) return {};
      TRY(sink_.Print(lines_.View()));
      lines_.Clear();
      return {};
    }

   private:
    ConsoleSink& sink_;
    ByteBuffer lines_;
  };

  Status Print(std::string_view lines) {
    // One lock for all console sinks, since they share the descriptor.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    if (WriteAll(STDOUT_FILENO, std::exchange(header_, {})) && WriteAll(STDOUT_FILENO, lines))
      return {};
    return Failed("cannot write to standard output: {}. The next run prints these rows again",
                  std::generic_category().message(errno));
  }

  Encoder encoder_;
  std::string header_;
};

class DiscardSink : public DirectSink {
 public:
  std::unique_ptr<SinkWriter> NewWriter() override { return std::make_unique<Writer>(); }

 private:
  class Writer : public SinkWriter {
   public:
    Status Write(SinkRow /*row*/) override { return {}; }
  };
};

}  // namespace

std::unique_ptr<DirectSink> MakeConsoleSink(Encoder encoder) {
  return std::make_unique<ConsoleSink>(std::move(encoder));
}

std::unique_ptr<DirectSink> MakeDiscardSink() { return std::make_unique<DiscardSink>(); }

}  // namespace tailrace
