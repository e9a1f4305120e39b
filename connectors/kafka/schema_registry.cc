#include "connectors/kafka/schema_registry.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <fmt/ranges.h>

#include "common/base/log.h"
#include "common/base/outage.h"
#include "common/base/units.h"
#include "common/base/waker.h"
#include "connectors/formats/avro_decoder.h"
#include "connectors/kafka/registry_client.h"
#include "connectors/protobuf/proto_file.h"
#include "connectors/storage/local_storage.h"

namespace tailrace {
namespace {

constexpr Micros kFirstRegistryPause = 250 * kMillisecond;
constexpr Micros kLongestRegistryPause = 10 * kSecond;
constexpr Micros kRefusalLifetime = 10 * kSecond;

// Every record is of one message, whatever schema it names.
class OneMessage : public WriterSchemas {
 public:
  explicit OneMessage(protobuf::MessageType type) : schema_(WriterSchemaOf(std::move(type))) {}
  std::optional<Answer> Find(const SchemaName& /*name*/) override { return schema_; }

 private:
  std::shared_ptr<const WriterSchema> schema_;
};

class RegistrySchemas : public WriterSchemas {
 public:
  struct Parts {
    RegistryOptions options;
    RecordFormat format;
    bool are_of_keys;
    std::string owner;
    std::function<void()> on_answer;
    /// Null unless it is in a file.
    std::shared_ptr<const avro::Definition> reader;
  };

  explicit RegistrySchemas(Parts parts) : parts_(std::move(parts)) {}

  std::optional<Answer> Find(const SchemaName& name) override {
    if (!name.id && name.guid.empty()) {
      return Invalid(
          "the record does not start with a zero and a schema's id, as Confluent's {} does, and no "
          "header names its schema",
          parts_.format == RecordFormat::kAvro ? "Avro" : "Protobuf");
    }
    const std::string key = fmt::format("{} {}", Describe(name), name.message);
    const std::scoped_lock lock(mutex_);
    const auto known = known_.find(key);
    if (known != known_.end() && SteadyNow() < known->second.until) return known->second.answer;
    wanted_.emplace(key, name);
    if (!thread_.joinable())
      thread_ = std::jthread([this](const std::stop_token& stop) { Serve(stop); });
    asked_.notify_one();
    return std::nullopt;
  }

 private:
  struct Known {
    Answer answer;
    /// When the answer expires. An error does, since a missing schema may be registered later.
    Micros until;
  };

  static std::string Describe(const SchemaName& name) {
    return name.id ? std::to_string(*name.id) : name.guid;
  }

  void Serve(const std::stop_token& stop) {
    RegistryClient client(parts_.options, parts_.format, stop);
    std::unique_lock lock(mutex_);
    while (asked_.wait(lock, stop, [this] { return !wanted_.empty(); })) {
      const auto [key, name] = *wanted_.begin();
      lock.unlock();
      const std::optional<Answer> answer = LoadUntilAnswered(client, name, stop);
      lock.lock();
      if (!answer) return;
      const Micros now = SteadyNow();
      std::erase_if(known_, [&](const auto& entry) { return entry.second.until <= now; });
      known_.insert_or_assign(key, Known{*answer, *answer ? kNever : now + kRefusalLifetime});
      wanted_.erase(key);
      parts_.on_answer();
    }
  }

  // Empty if it was stopped.
  std::optional<Answer> LoadUntilAnswered(RegistryClient& client, const SchemaName& name,
                                          const std::stop_token& stop) {
    // One server of a registry may not have heard of a new schema yet, so "not found" counts only
    // the second time. That try names the subject, by which the registry finds its context.
    bool was_missing = false;
    Outage outage(parts_.owner + ", registry");
    for (Micros pause = kFirstRegistryPause;; pause = std::min(2 * pause, kLongestRegistryPause)) {
      Answer answer = Load(client, name, was_missing);
      if (stop.stop_requested()) return std::nullopt;
      if (FailedWith(answer, ErrorKind::kFailed)) {
        outage.Warn(fmt::format("{}: records wait for the schema {}: {}. Trying again in {}",
                                parts_.owner, Describe(name), answer.error().message,
                                FormatDuration(pause)));
      } else if (!FailedWith(answer, ErrorKind::kNotFound) || std::exchange(was_missing, true)) {
        return At(fmt::format("the record names the schema {}", Describe(name)), std::move(answer));
      }
      Waker waker;
      const std::stop_callback wake_on_stop(stop, [&] { waker.Wake(); });
      waker.Wait(pause);
    }
  }

  Answer Load(RegistryClient& client, const SchemaName& name, bool names_subject) const {
    const RegistryOptions& options = parts_.options;
    const std::string subject = options.subject.empty()
                                    ? name.topic + (parts_.are_of_keys ? "-key" : "-value")
                                    : options.subject;
    const RegisteredSchema schema = TRY(client.Fetch(name, names_subject ? subject : ""));
    if (parts_.format == RecordFormat::kProtobuf) {
      const auto file = TRY(protobuf::ProtoFile::Compile(schema.files));
      const auto* message = TRY(file->MessageAt(name.message));
      return protobuf::WriterSchemaOf({file, message});
    }
    const auto writer = TRY(avro::Definition::Parse(schema.Texts()));
    if (!options.uses_latest) return avro::WriterSchemaOf(writer, parts_.reader);
    const Result<RegisteredSchema> latest = client.FetchLatest(subject);
    // That is no fault of the record.
    if (!latest) return Failed("{}", latest.error().message);
    return avro::WriterSchemaOf(writer, TRY(avro::Definition::Parse(latest->Texts())));
  }

  Parts parts_;
  std::mutex mutex_;
  std::condition_variable_any asked_;
  std::map<std::string, SchemaName> wanted_;
  std::map<std::string, Known> known_;
  std::jthread thread_;
};

}  // namespace

Result<std::shared_ptr<WriterSchemas>> MakeWriterSchemas(const RegistryOptions& options,
                                                         RecordFormat format, bool are_of_keys,
                                                         std::string owner,
                                                         std::function<void()> on_answer) {
  if (format != RecordFormat::kAvro && format != RecordFormat::kProtobuf) return nullptr;
  RegistrySchemas::Parts parts{options, format, are_of_keys, std::move(owner),
                               std::move(on_answer)};
  if (options.file.empty()) return std::make_shared<RegistrySchemas>(std::move(parts));
  if (format == RecordFormat::kProtobuf) {
    const auto file = TRY(protobuf::ProtoFile::Load(options.file, options.import_folders));
    const auto* message = TRY(file->MessageNamed(options.name));
    return std::make_shared<OneMessage>(protobuf::MessageType{file, message});
  }
  const Result<std::string> text = LocalStorage().Read(options.file);
  if (!text) return Invalid("avro.schema: {}", text.error().message);
  parts.reader = TRY(At(options.file, avro::Definition::Parse({*text})));
  return std::make_shared<RegistrySchemas>(std::move(parts));
}

Status CheckRegistry(const RegistryOptions& options) {
  return RegistryClient(options, RecordFormat::kAvro).Check();
}

}  // namespace tailrace
