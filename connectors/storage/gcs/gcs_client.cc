// GCC misjudges a variant that the SDK's listings sort. It reports that within the standard
// library's headers, so this must come before all of them.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "connectors/storage/gcs/gcs_client.h"

#include <map>

#include <google/cloud/credentials.h>
#include <google/cloud/storage/client.h>

#include "common/base/certificates.h"
#include "common/base/json.h"
#include "common/base/units.h"
#include "connectors/storage/objects/retrying.h"

namespace tailrace {
namespace {

namespace cloud = google::cloud;
namespace gcs = google::cloud::storage;
using cloud::StatusCode;

constexpr const char* kWriteIdKey = "tailrace-write";
constexpr std::chrono::seconds kLongestSilence(15);

// Without a token, credentials come from Google's usual chain.
std::shared_ptr<gcs::Client> MakeSdk(const std::string& token, std::string endpoint) {
  cloud::Options options;
  if (const std::string file = SystemCertificates(); !file.empty())
    options.set<cloud::CARootsFilePathOption>(file);
  // It is for the store to say that a token has expired.
  const auto far_ahead = std::chrono::system_clock::now() + std::chrono::years(10);
  options.set<cloud::UnifiedCredentialsOption>(
      token.empty() ? cloud::MakeGoogleDefaultCredentials(options)
                    : cloud::MakeAccessTokenCredentials(token, far_ahead, options));
  if (endpoint.empty()) endpoint = FirstVariable({"GOOGLE_STORAGE_ENDPOINT"});
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  if (!endpoint.empty()) options.set<gcs::RestEndpointOption>(endpoint);
  options.set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(0).clone())
      .set<gcs::TransferStallTimeoutOption>(kLongestSilence)
      .set<gcs::DownloadStallTimeoutOption>(kLongestSilence)
      .set<gcs::ConnectionPoolSizeOption>(64)
      // The least size, with which the SDK sends a part without copying it.
      .set<gcs::UploadBufferSizeOption>(256 * kKiB);
  return std::make_shared<gcs::Client>(std::move(options));
}

// A copy shares the connections, and is for one thread.
gcs::Client SdkFor(Lease* lease) {
  if (lease != nullptr) {
    return *lease->Client(
        [&lent = lease->Credentials()] { return MakeSdk(lent.token, lent.endpoint); });
  }
  // Never destroyed, since a thread may still use it at exit.
  static const auto* const kOwn =
      new std::shared_ptr(MakeSdk(SecretIn("GOOGLE_OAUTH_ACCESS_TOKEN"), ""));
  return **kOwn;
}

// The SDK starts a message with the fate of its own retries, and may end it with a reply's body.
std::string CauseIn(std::string message) {
  constexpr std::string_view kLead = "with a last message of ";
  if (const size_t at = message.rfind(kLead); at != std::string::npos)
    message.erase(0, at + kLead.size());
  message =
      CatchJsonErrors("", [&] {
        return Result<std::string>(ParseJson(message).at("error").at("message").get<std::string>());
      }).value_or(message);
  return message.erase(message.find_last_not_of(". \n") + 1);
}

// The SDK gives a throttled request the same code as a cut connection.
FailedAttempt Judge(std::string_view verb, const std::string& path, const cloud::Status& status,
                    bool has_lease) {
  const StatusCode code = status.code();
  const bool is_denied =
      code == StatusCode::kUnauthenticated || code == StatusCode::kPermissionDenied;
  ErrorKind kind = ErrorKind::kFailed;
  std::string_view remedy = "Check the network, the Google credentials and GOOGLE_STORAGE_ENDPOINT";
  if (code == StatusCode::kNotFound &&
      (verb == "list" || verb == "write" || status.message().contains("bucket does not exist"))) {
    kind = ErrorKind::kInvalid;
    remedy = "Create the bucket, or correct the path or GOOGLE_STORAGE_ENDPOINT";
  } else if (code == StatusCode::kNotFound) {
    kind = ErrorKind::kNotFound;
    remedy = "Correct the path";
  } else if (code == StatusCode::kFailedPrecondition) {
    kind = ErrorKind::kAlreadyExists;
    remedy = "Another writer has been there";
  } else if (is_denied) {
    remedy = has_lease ? kLeaseRemedy : "Check the Google credentials, and their rights";
  }
  const bool is_passing = code == StatusCode::kUnavailable || code == StatusCode::kInternal ||
                          code == StatusCode::kDeadlineExceeded || code == StatusCode::kAborted ||
                          code == StatusCode::kResourceExhausted;
  return {{kind, fmt::format("cannot {} {}: {}: {}. {}", verb, path, StatusCodeToString(code),
                             CauseIn(status.message()), remedy)},
          is_passing,
          verb == "write" && (is_passing || code == StatusCode::kUnknown),
          is_denied};
}

// `send` gets the SDK's client, the bucket and the key, and returns a StatusOr.
template <class Send>
auto Ask(std::string_view verb, const std::string& path, Send send) {
  const std::string bucket(ObjectPath(path).bucket);
  const std::string key(ObjectPath(path).key);
  using Answer = std::invoke_result_t<Send, gcs::Client&, std::string, std::string>::value_type;
  return Retrying(path, [&](Lease* lease) -> Attempt<Answer> {
    cloud::Status failure;
    try {
      gcs::Client sdk = SdkFor(lease);
      auto answer = send(sdk, bucket, key);
      if (answer) return *std::move(answer);
      failure = std::move(answer).status();
    } catch (const std::exception& error) {
      // The SDK's parser throws at a reply that is not Google's.
      failure = cloud::Status(StatusCode::kInternal, error.what());
    }
    return std::unexpected(Judge(verb, path, failure, lease != nullptr));
  });
}

ObjectInfo InfoOf(std::string path, const gcs::ObjectMetadata& found) {
  return {std::move(path), found.size(),
          std::chrono::system_clock::to_time_t(found.updated()) * kSecond};
}

gcs::WithObjectMetadata MetadataFor(const std::string& write_id) {
  gcs::ObjectMetadata metadata;
  metadata.set_content_type("application/octet-stream");
  if (!write_id.empty()) metadata.upsert_metadata(kWriteIdKey, write_id);
  return gcs::WithObjectMetadata{std::move(metadata)};
}

// An object that is labelled as gzip would be served unpacked and whole, unless we accept gzip.
cloud::StatusOr<std::string> ReadPart(gcs::Client& sdk, const std::string& bucket,
                                      const std::string& key, ObjectInfo& object, uint64_t offset,
                                      uint64_t size) {
  gcs::ObjectReadStream stream = sdk.ReadObject(
      bucket, key,
      gcs::ReadRange(static_cast<int64_t>(offset), static_cast<int64_t>(offset + size)),
      gcs::AcceptEncodingGzip());
  // An empty object has no first byte.
  if (offset == 0 && stream.status().code() == StatusCode::kOutOfRange) return std::string();
  if (!stream.status().ok()) return stream.status();
  const std::string generation = std::to_string(stream.generation().value_or(0));
  if (!object.etag.empty() && object.etag != generation)
    return cloud::Status(StatusCode::kFailedPrecondition, "it has another generation");
  const std::optional<uint64_t> whole = stream.size();
  if (!whole) return cloud::Status(StatusCode::kInternal, "the reply does not give its size");
  std::string bytes(std::min(size, *whole - std::min(offset, *whole)), '\0');
  if (!stream.read(bytes.data(), std::ssize(bytes)))
    return cloud::Status(StatusCode::kUnavailable, "the reply was cut short");
  // The connection is kept only if the reply is read to its end.
  stream.peek();
  object.size = *whole;
  object.etag = generation;
  return bytes;
}

// Keeps the replacements of each object kGcsReplaceInterval apart.
class ReplacePacer {
 public:
  void AwaitTurn(const std::string& path) {
    std::unique_lock lock(mutex_);
    const auto found = free_at_.find(path);
    const Micros wait = found == free_at_.end() ? 0 : found->second - SteadyNow();
    lock.unlock();
    if (wait > 0) Sleep(wait);
  }

  void NoteReplaced(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const Micros now = SteadyNow();
    std::erase_if(free_at_, [&](const auto& entry) { return entry.second < now; });
    free_at_[path] = now + kGcsReplaceInterval;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Micros> free_at_;
};

class GcsClient : public ObjectClient {
 public:
  Result<ObjectInfo> Head(const std::string& path) const override {
    const auto found = TRY(Ask("read", path, [](auto& sdk, const auto& bucket, const auto& key) {
      return sdk.GetObjectMetadata(bucket, key);
    }));
    ObjectInfo object = InfoOf(path, found);
    object.etag = std::to_string(found.generation());
    if (found.has_metadata(kWriteIdKey)) object.write_id = found.metadata(kWriteIdKey);
    return object;
  }

  Result<std::string> Get(ObjectInfo& object, uint64_t offset, uint64_t size) const override {
    auto got = Ask("read", object.path, [&](auto& sdk, const auto& bucket, const auto& key) {
      return ReadPart(sdk, bucket, key, object, offset, size);
    });
    if (!FailedWith(got, ErrorKind::kAlreadyExists)) return got;
    return Failed("{} was replaced while it was being read", object.path);
  }

  Status Delete(const std::string& path) const override {
    const auto deleted = Ask("delete", path, [](auto& sdk, const auto& bucket, const auto& key) {
      const cloud::Status status = sdk.DeleteObject(bucket, key);
      return status.ok() ? cloud::StatusOr<bool>(true) : status;
    });
    if (!FailedWith(deleted, ErrorKind::kNotFound)) TRY(deleted);
    return {};
  }

  Status Put(const std::string& path, std::string_view bytes,
             const std::string& write_id) const override {
    const bool replaces = write_id.empty();
    if (replaces) pacer_.AwaitTurn(path);
    // Only an absent object matches the generation 0.
    const auto condition = replaces ? gcs::IfGenerationMatch() : gcs::IfGenerationMatch(0);
    const auto put = Ask("write", path, [&](auto& sdk, const auto& bucket, const auto& key) {
      return sdk.InsertObject(bucket, key, bytes, condition, MetadataFor(write_id));
    });
    if (replaces) pacer_.NoteReplaced(path);
    return AcceptOwnWrite(put.transform([](const auto&) {}), path, write_id);
  }

  Result<std::unique_ptr<Upload>> BeginUpload(const std::string& path,
                                              const std::string& write_id) const override;

 private:
  class Resumable;

  Result<ObjectListing> ListAtLeast(const std::string& prefix, bool is_recursive,
                                    const std::string& after) const override {
    const std::string root = fmt::format("{}/", ObjectPath(prefix).root);
    const auto start =
        after.empty() ? gcs::StartOffset() : gcs::StartOffset(std::string(ObjectPath(after).key));
    const auto list = [&](gcs::Client& sdk, const std::string& bucket,
                          const std::string& key) -> cloud::StatusOr<ObjectListing> {
      ObjectListing listing;
      for (const auto& entry :
           sdk.ListObjectsAndPrefixes(bucket, gcs::Prefix(key), start,
                                      is_recursive ? gcs::Delimiter() : gcs::Delimiter("/"))) {
        if (!entry) return entry.status();
        if (const auto* object = std::get_if<gcs::ObjectMetadata>(&*entry)) {
          listing.objects.push_back(InfoOf(root + object->name(), *object));
        } else {
          listing.folders.push_back(root + std::get<std::string>(*entry));
        }
      }
      return listing;
    };
    return Ask("list", prefix, list);
  }

  mutable ReplacePacer pacer_;
};

// Google discards a session that is never finished after a week.
class GcsClient::Resumable : public Upload {
 public:
  // Without a stream, the path was taken when the upload began.
  Resumable(const GcsClient& client, std::string path, std::string write_id,
            std::optional<gcs::ObjectWriteStream> stream)
      : client_(client),
        path_(std::move(path)),
        write_id_(std::move(write_id)),
        stream_(std::move(stream)) {}

  Status AddPart(std::string_view bytes) override {
    if (!stream_ || *stream_ << bytes) return {};
    const Error error = Judge("upload", path_, stream_->last_status(), false).error;
    if (error.kind != ErrorKind::kAlreadyExists) return Failed("{}", error.message);
    stream_.reset();
    return {};
  }

  Status Finish() override {
    if (!stream_) return Fail(ErrorKind::kAlreadyExists, "{} exists already", path_);
    stream_->Close();
    if (stream_->metadata()) return {};
    Error error = Judge("upload", path_, stream_->metadata().status(), false).error;
    // The SDK's retries hide whether an earlier attempt was applied.
    if (error.kind == ErrorKind::kFailed) error.kind = ErrorKind::kOutcomeUnknown;
    return client_.AcceptOwnWrite(std::unexpected(std::move(error)), path_, write_id_);
  }

 private:
  const GcsClient& client_;
  std::string path_;
  std::string write_id_;
  std::optional<gcs::ObjectWriteStream> stream_;
};

// After a failed part, the store must be asked how much of it has arrived. The SDK does that, so
// the retries are left to it here.
Result<std::unique_ptr<Upload>> GcsClient::BeginUpload(const std::string& path,
                                                       const std::string& write_id) const {
  using std::chrono::microseconds;
  const auto retries = cloud::Options()
                           .set<gcs::RetryPolicyOption>(
                               gcs::LimitedTimeRetryPolicy(microseconds(kLongestRetrying)).clone())
                           .set<gcs::BackoffPolicyOption>(
                               gcs::ExponentialBackoffPolicy(microseconds(kFirstBackoff),
                                                             microseconds(kLongestBackoff), 2)
                                   .clone());
  const auto begin = [&](gcs::Client& sdk, const std::string& bucket,
                         const std::string& key) -> cloud::StatusOr<gcs::ObjectWriteStream> {
    // Otherwise a stream that is dropped would publish what it has so far.
    gcs::ObjectWriteStream stream =
        sdk.WriteObject(bucket, key, gcs::IfGenerationMatch(0), MetadataFor(write_id),
                        gcs::AutoFinalizeDisabled(), retries);
    if (!stream.IsOpen()) return stream.last_status();
    return stream;
  };
  Result<gcs::ObjectWriteStream> stream = Ask("upload", path, begin);
  if (FailedWith(stream, ErrorKind::kAlreadyExists))
    return std::make_unique<Resumable>(*this, path, write_id, std::nullopt);
  if (!stream) return std::unexpected(stream.error());
  return std::make_unique<Resumable>(*this, path, write_id, *std::move(stream));
}

}  // namespace

const ObjectClient& SharedGcsClient() {
  static const GcsClient* const kShared = new GcsClient();
  return *kShared;
}

}  // namespace tailrace
