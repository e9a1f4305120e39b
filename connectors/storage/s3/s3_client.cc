#include "connectors/storage/s3/s3_client.h"

#include <aws/core/Aws.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>
#include <boost/interprocess/streams/bufferstream.hpp>

#include "common/base/certificates.h"
#include "common/base/log.h"
#include "common/base/outage.h"
#include "common/base/random.h"
#include "common/base/redaction.h"
#include "common/base/waker.h"

namespace tailrace {
namespace {

namespace model = Aws::S3::Model;
using Code = Aws::Http::HttpResponseCode;

constexpr std::string_view kScheme = "s3://";
constexpr const char* kWriteIdHeader = "tailrace-write";
// Retries must end well within the 80 seconds that an orderly stop may take.
constexpr Micros kLongestRetrying = 45 * kSecond;
constexpr Micros kFirstBackoff = 20 * kMillisecond;
constexpr Micros kLongestBackoff = 4 * kSecond;
constexpr long kRequestTimeoutMillis = 15'000;

std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

Aws::S3::S3ClientConfiguration Configuration() {
  Aws::S3::S3ClientConfiguration config;
  config.endpointOverride = FirstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  // Other stores seldom have a host name for each bucket.
  config.useVirtualAddressing = config.endpointOverride.empty();
  config.caFile = FirstVariable({"AWS_CA_BUNDLE"});
  if (config.caFile.empty()) config.caFile = SystemCertificates();
  config.allowSystemProxy = true;
  config.maxConnections = 256;
  config.connectTimeoutMs = 5000;
  config.requestTimeoutMs = kRequestTimeoutMillis;
  config.disableExpectHeader = true;
  // Not every store takes the newer checksums. Each upload has its MD5, and each file its own.
  config.checksumConfig = {Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED,
                           Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED};
  // The SDK's retries are off, because Retry must know whether an earlier attempt may have been
  // applied.
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  return config;
}

std::string BucketOf(std::string_view path) {
  path.remove_prefix(kScheme.size());
  return std::string(path.substr(0, path.find('/')));
}

std::string KeyOf(std::string_view path) {
  const size_t slash = path.find('/', kScheme.size());
  return slash == std::string_view::npos ? "" : std::string(path.substr(slash + 1));
}

template <class Request>
Request RequestFor(const std::string& path) {
  Request request;
  request.SetBucket(BucketOf(path));
  request.SetKey(KeyOf(path));
  return request;
}

// S3 Express One Zone. Such a bucket takes no Content-MD5, lists its keys in any order, and lists
// only whole folders, from their start.
bool IsDirectoryBucket(std::string_view bucket) { return bucket.ends_with("--x-s3"); }

// The names are those that delta-rs and other users of Rust's object_store read.
template <class Request>
Request RequestToCreate(const std::string& path) {
  auto request = RequestFor<Request>(path);
  if (const std::string kind = FirstVariable({"AWS_SERVER_SIDE_ENCRYPTION"}); !kind.empty())
    request.SetAdditionalCustomHeaderValue("x-amz-server-side-encryption", kind);
  if (const std::string key = FirstVariable({"AWS_SSE_KMS_KEY_ID"}); !key.empty())
    request.SetSSEKMSKeyId(key);
  return request;
}

// Gives the request a new stream over `bytes`, without copying them. Each attempt needs its own.
template <class Request>
const Request& WithBody(Request& request, std::string_view bytes) {
  const auto body = std::make_shared<boost::interprocess::bufferstream>(
      const_cast<char*>(bytes.empty() ? "" : bytes.begin()), bytes.size());
  if (!request.ContentMD5HasBeenSet() && !IsDirectoryBucket(request.GetBucket())) {
    using Aws::Utils::HashingUtils;
    request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(*body)));
  }
  request.SetContentType("application/octet-stream");
  request.SetContentLength(std::ssize(bytes));
  request.SetBody(body);
  return request;
}

int StatusOf(const Aws::S3::S3Error& error) { return static_cast<int>(error.GetResponseCode()); }

// Without a reply, the status is negative. An error may also come in the body of a 200.
bool MayHaveBeenApplied(const Aws::S3::S3Error& error) {
  return StatusOf(error) < 300 || StatusOf(error) >= 500;
}

// Two conditional writes raced.
bool IsConflict(const Aws::S3::S3Error& error) { return error.GetResponseCode() == Code::CONFLICT; }

// The SDK flags other retryable errors, such as clock skew.
bool IsRetryable(const Aws::S3::S3Error& error) {
  const int status = StatusOf(error);
  return (MayHaveBeenApplied(error) && status != 501) || status == 408 || IsConflict(error) ||
         status == 429 || error.ShouldRetry() || error.GetExceptionName() == "IncompleteBody";
}

Error ErrorOf(std::string_view verb, const std::string& path, const Aws::S3::S3Error& error) {
  ErrorKind kind = ErrorKind::kFailed;
  std::string_view remedy = "Check the store, the network and AWS_ENDPOINT_URL";
  if (error.GetErrorType() == Aws::S3::S3Errors::NO_SUCH_BUCKET) {
    kind = ErrorKind::kInvalid;
    remedy = "Create the bucket, or correct the path";
  } else if (error.GetResponseCode() == Code::NOT_FOUND) {
    kind = ErrorKind::kNotFound;
    remedy = "Correct the path";
  } else if (error.GetResponseCode() == Code::PRECONDITION_FAILED) {
    kind = ErrorKind::kAlreadyExists;
    remedy = "Another writer has been there";
  } else if (error.GetResponseCode() == Code::NOT_IMPLEMENTED) {
    kind = ErrorKind::kInvalid;
    remedy = "Use a store that has conditional writes";
  } else if (StatusOf(error) >= 300 && StatusOf(error) <= 403) {
    remedy = "Check the AWS credentials, their rights, and AWS_REGION";
  }
  const std::string status =
      StatusOf(error) > 0 ? fmt::format("{} {}: ", StatusOf(error), error.GetExceptionName()) : "";
  std::string message = error.GetMessage();
  if (message.ends_with('.')) message.pop_back();
  return {kind, fmt::format("cannot {} {}: {}{}. {}", verb, path, status, message, remedy)};
}

// If an attempt at a write may have been applied, and no later attempt settles that, the error is
// kOutcomeUnknown.
template <class Send>
auto Retry(std::string_view verb, const std::string& path, Send send,
           bool (*is_retryable)(const Aws::S3::S3Error&) = IsRetryable)
    -> Result<std::remove_cvref_t<decltype(send().GetResult())>> {
  const Micros deadline = SteadyNow() + kLongestRetrying;
  bool may_have_been_applied = false;
  Outage outage("object store");
  for (Micros backoff = kFirstBackoff;; backoff = std::min(2 * backoff, kLongestBackoff)) {
    auto outcome = send();
    if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
    Error error = ErrorOf(verb, path, outcome.GetError());
    may_have_been_applied |= verb == "write" && MayHaveBeenApplied(outcome.GetError());
    if (!is_retryable(outcome.GetError()) || SteadyNow() > deadline) {
      if (may_have_been_applied && error.kind == ErrorKind::kFailed)
        error.kind = ErrorKind::kOutcomeUnknown;
      return std::unexpected(std::move(error));
    }
    if (backoff > kSecond && backoff < 2 * kSecond)
      outage.Warn(fmt::format("{}. Still trying", error.message));
    // The pause has jitter, so that throttled writers do not all retry together.
    Sleep((backoff + static_cast<Micros>(RandomBits() % backoff)) / 2);
  }
}

Micros WholeSecondsOf(const Aws::Utils::DateTime& time) { return time.Seconds() * kSecond; }

}  // namespace

struct S3Client::Sdk : Aws::S3::S3Client {
  Sdk() : Aws::S3::S3Client(Configuration()) {}
};

S3Client::S3Client() {
  Aws::SDKOptions options;
  options.httpOptions.installSigPipeHandler = true;
  // Otherwise a request for the key `a//b` asks for `a/b`.
  options.httpOptions.preservePathSeparators = true;
  Aws::InitAPI(options);
  for (const char* name : {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"})
    RegisterSecret(FirstVariable({name}), fmt::format("${{{}}}", name));
  sdk_ = std::make_shared<Sdk>();
}

const S3Client& S3Client::Shared() {
  // Never destroyed: the SDK cannot be shut down while any thread may still use it.
  static const S3Client* const kShared = new S3Client();
  return *kShared;
}

Result<ObjectInfo> S3Client::Head(const std::string& path) const {
  const auto request = RequestFor<model::HeadObjectRequest>(path);
  const auto found = TRY(Retry("read", path, [&] { return sdk_->HeadObject(request); }));
  const auto write_id = found.GetMetadata().find(kWriteIdHeader);
  return ObjectInfo{path, static_cast<uint64_t>(found.GetContentLength()),
                    WholeSecondsOf(found.GetLastModified()), found.GetETag(),
                    write_id == found.GetMetadata().end() ? "" : write_id->second};
}

Result<std::string> S3Client::Get(ObjectInfo& object, uint64_t offset, uint64_t size) const {
  auto request = RequestFor<model::GetObjectRequest>(object.path);
  request.SetRange(fmt::format("bytes={}-{}", offset, offset + size - 1));
  if (!object.etag.empty()) request.SetIfMatch(object.etag);
  bool is_empty = false;
  auto got = Retry("read", object.path, [&] {
    model::GetObjectOutcome outcome = sdk_->GetObject(request);
    is_empty = !outcome.IsSuccess() &&
               outcome.GetError().GetResponseCode() == Code::REQUESTED_RANGE_NOT_SATISFIABLE;
    return outcome;
  });
  if (is_empty && offset == 0) return "";
  if (FailedWith(got, ErrorKind::kAlreadyExists))
    return Failed("{} was replaced while it was being read", object.path);
  if (!got) return std::unexpected(got.error());

  std::string bytes(got->GetContentLength(), '\0');
  if (!got->GetBody().read(bytes.data(), std::ssize(bytes)))
    return Failed("cannot read {}: the reply was cut short. Check the network", object.path);
  const std::string& range = got->GetContentRange();
  object.size =
      range.empty() ? bytes.size() : std::strtoull(&range[range.rfind('/') + 1], nullptr, 10);
  object.etag = got->GetETag();
  return bytes;
}

Result<ObjectListing> S3Client::List(const std::string& prefix, bool is_recursive,
                                     const std::string& after) const {
  model::ListObjectsV2Request request;
  request.SetBucket(BucketOf(prefix));
  const bool is_directory_bucket = IsDirectoryBucket(BucketOf(prefix));
  request.SetPrefix(KeyOf(is_directory_bucket ? prefix.substr(0, prefix.rfind('/') + 1) : prefix));
  if (!is_recursive) request.SetDelimiter("/");
  if (!after.empty() && !is_directory_bucket) request.SetStartAfter(KeyOf(after));
  const std::string bucket = fmt::format("{}{}/", kScheme, BucketOf(prefix));
  ObjectListing listing;
  while (true) {
    const auto page = TRY(Retry("list", prefix, [&] { return sdk_->ListObjectsV2(request); }));
    for (const model::Object& object : page.GetContents()) {
      // Consoles make such objects to show empty folders.
      if (object.GetKey().ends_with('/')) continue;
      listing.objects.push_back({bucket + object.GetKey(), static_cast<uint64_t>(object.GetSize()),
                                 WholeSecondsOf(object.GetLastModified())});
    }
    for (const model::CommonPrefix& folder : page.GetCommonPrefixes())
      listing.folders.push_back(bucket + folder.GetPrefix());
    if (!page.GetIsTruncated()) break;
    if (page.GetNextContinuationToken().empty())
      return Failed("cannot list {}: the store does not say where its next page is", prefix);
    request.SetContinuationToken(page.GetNextContinuationToken());
  }
  const auto is_unasked = [&](const std::string& path) {
    return !path.starts_with(prefix) || path <= after;
  };
  std::erase_if(listing.objects, [&](const ObjectInfo& object) { return is_unasked(object.path); });
  std::erase_if(listing.folders, is_unasked);
  std::ranges::sort(listing.objects, {}, &ObjectInfo::path);
  return listing;
}

Status S3Client::Delete(const std::string& path) const {
  const auto request = RequestFor<model::DeleteObjectRequest>(path);
  const auto deleted = Retry("delete", path, [&] { return sdk_->DeleteObject(request); });
  if (!FailedWith(deleted, ErrorKind::kNotFound)) TRY(deleted);
  return {};
}

// A retry of a write that had succeeded fails with "exists", or with "not found" for a multipart
// upload. The stored write id shows whether the object is this write's own.
Status S3Client::AcceptOwnWrite(Status written, const std::string& path,
                                const std::string& write_id) const {
  if (!FailedWith(written, ErrorKind::kAlreadyExists) && !FailedWith(written, ErrorKind::kNotFound))
    return written;
  const Result<ObjectInfo> found = Head(path);
  if (!found) return Fail(ErrorKind::kOutcomeUnknown, "{}", found.error().message);
  return found->write_id == write_id ? Status()
                                     : Fail(ErrorKind::kAlreadyExists, "{} exists already", path);
}

Status S3Client::Put(const std::string& path, std::string_view bytes,
                     const std::string& write_id) const {
  auto request = RequestToCreate<model::PutObjectRequest>(path);
  if (!write_id.empty()) {
    request.SetIfNoneMatch("*");
    request.AddMetadata(kWriteIdHeader, write_id);
  }
  const auto put = Retry("write", path, [&] { return sdk_->PutObject(WithBody(request, bytes)); });
  return AcceptOwnWrite(put.transform([](const auto&) {}), path, write_id);
}

Result<S3Client::Upload> S3Client::BeginUpload(const std::string& path,
                                               const std::string& write_id) const {
  auto request = RequestToCreate<model::CreateMultipartUploadRequest>(path);
  request.AddMetadata(kWriteIdHeader, write_id);
  const auto begun =
      TRY(Retry("upload", path, [&] { return sdk_->CreateMultipartUpload(request); }));
  return Upload{path, begun.GetUploadId()};
}

Status S3Client::AddPart(Upload& upload, std::string_view bytes) const {
  auto request = RequestFor<model::UploadPartRequest>(upload.path);
  request.SetUploadId(upload.id);
  request.SetPartNumber(static_cast<int>(upload.etags.size() + 1));
  const auto added =
      TRY(Retry("upload", upload.path, [&] { return sdk_->UploadPart(WithBody(request, bytes)); }));
  upload.etags.push_back(added.GetETag());
  return {};
}

Status S3Client::FinishUpload(const Upload& upload, const std::string& write_id) const {
  model::CompletedMultipartUpload parts;
  int number = 0;
  for (const std::string& etag : upload.etags)
    parts.AddParts(model::CompletedPart().WithPartNumber(++number).WithETag(etag));
  auto request = RequestFor<model::CompleteMultipartUploadRequest>(upload.path);
  request.SetUploadId(upload.id);
  request.SetMultipartUpload(std::move(parts));
  request.SetIfNoneMatch("*");
  // A conflict ends the whole upload, so it is for the caller to write the file again.
  bool has_conflict = false;
  auto finished = Retry(
      "write", upload.path,
      [&] {
        model::CompleteMultipartUploadOutcome outcome = sdk_->CompleteMultipartUpload(request);
        has_conflict = !outcome.IsSuccess() && IsConflict(outcome.GetError());
        return outcome;
      },
      [](const Aws::S3::S3Error& error) { return IsRetryable(error) && !IsConflict(error); });
  if (has_conflict) finished.error().kind = ErrorKind::kOutcomeUnknown;
  return AcceptOwnWrite(finished.transform([](const auto&) {}), upload.path, write_id);
}

void S3Client::AbortUpload(const Upload& upload) const {
  auto request = RequestFor<model::AbortMultipartUploadRequest>(upload.path);
  request.SetUploadId(upload.id);
  sdk_->AbortMultipartUpload(request);
}

}  // namespace tailrace
