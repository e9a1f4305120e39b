#include "connectors/storage/azure/azure_client.h"

#include <azure/core/base64.hpp>
#include <azure/core/cryptography/hash.hpp>

#include "connectors/storage/azure/containers.h"
#include "connectors/storage/objects/retrying.h"

namespace tailrace {
namespace {

namespace blobs = Azure::Storage::Blobs;

// A name of metadata must be a C# identifier.
constexpr const char* kWriteIdName = "tailrace_write";

FailedAttempt Judge(const Azure::Core::RequestFailedException& refusal, bool has_lease) {
  const int status = static_cast<int>(refusal.StatusCode);
  const std::string& code = refusal.ErrorCode;
  const bool is_denied = status == 401 || status == 403;
  ErrorKind kind = ErrorKind::kFailed;
  std::string_view remedy = "Check the account, the network and AZURE_STORAGE_ENDPOINT";
  if (code == "ContainerNotFound") {
    kind = ErrorKind::kInvalid;
    remedy = "Create the container, or correct the path";
  } else if (status == 404 || code == "InvalidBlockList") {
    // A commit of the blob, by this writer or another, discards its other blocks.
    kind = ErrorKind::kNotFound;
    remedy =
        code == "BlobNotFound" ? "Correct the path" : "Correct the path, or AZURE_STORAGE_ENDPOINT";
  } else if (status == 412 || code == "BlobAlreadyExists") {
    kind = ErrorKind::kAlreadyExists;
    remedy = "Another writer has been there";
  } else if (is_denied) {
    remedy = has_lease ? kLeaseRemedy : "Check the Azure credentials, and their rights";
  }
  const std::string text = status == 0 ? refusal.what() : fmt::format("{} {}", status, code);
  const bool is_unsettled = status == 0 || status >= 500;
  return {{kind, fmt::format("{}. {}", text.substr(0, text.find_last_not_of(". \n") + 1), remedy)},
          is_unsettled || status == 408 || status == 429 || code == "Md5Mismatch",
          is_unsettled,
          is_denied};
}

// `send` gets the path's container. The SDK reports by exceptions.
template <class Send>
auto Ask(std::string_view verb, const std::string& path, Send send) {
  using Answer = std::invoke_result_t<Send, blobs::BlobContainerClient>;
  return Retrying(path, [&](Lease* lease) -> Attempt<Answer> {
    FailedAttempt failed;
    try {
      return send(AzureContainer(ObjectPath(path).bucket, lease));
    } catch (const Azure::Core::RequestFailedException& refusal) {
      failed = Judge(refusal, lease != nullptr);
    } catch (const Azure::Core::Credentials::AuthenticationException& error) {
      failed = {Failed("{} Check the Azure credentials", error.what()).error(), true};
    } catch (const std::exception& error) {
      failed = {Failed("{}. Check the path, and the AZURE_STORAGE variables", error.what()).error(),
                false, true};
    }
    failed.error.message = fmt::format("cannot {} {}: {}", verb, path, failed.error.message);
    failed.may_have_been_applied &= verb == "write";
    return std::unexpected(std::move(failed));
  });
}

template <class Send>
auto AskBlob(std::string_view verb, const std::string& path, Send send) {
  return Ask(verb, path, [&](const blobs::BlobContainerClient& container) {
    return send(container.GetBlockBlobClient(std::string(ObjectPath(path).key)));
  });
}

const uint8_t* OctetsOf(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.begin());
}

Azure::Storage::ContentHash Md5Of(std::string_view bytes) {
  return {Azure::Core::Cryptography::Md5Hash().Final(OctetsOf(bytes), bytes.size()),
          Azure::Storage::HashAlgorithm::Md5};
}

template <class Options>
Options OnlyIfAbsent(const std::string& write_id) {
  Options options;
  if (write_id.empty()) return options;
  options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
  options.Metadata[kWriteIdName] = write_id;
  return options;
}

Micros MicrosOf(const Azure::DateTime& time) {
  return std::chrono::system_clock::to_time_t(
             static_cast<std::chrono::system_clock::time_point>(time)) *
         kSecond;
}

// In a hierarchical namespace, each folder is an empty blob too.
bool IsFolder(const Azure::Storage::Metadata& metadata) {
  const auto mark = metadata.find("hdi_isfolder");
  return mark != metadata.end() && mark->second == "true";
}

class AzureClient : public ObjectClient {
 public:
  Result<ObjectInfo> Head(const std::string& path) const override {
    auto found =
        TRY(AskBlob("read", path, [](const auto& blob) { return blob.GetProperties().Value; }));
    if (IsFolder(found.Metadata))
      return Fail(ErrorKind::kNotFound, "{} is a folder. Name a file", path);
    return ObjectInfo{path, static_cast<uint64_t>(found.BlobSize), MicrosOf(found.LastModified),
                      found.ETag.ToString(), found.Metadata[kWriteIdName]};
  }

  Result<std::string> Get(ObjectInfo& object, uint64_t offset, uint64_t size) const override {
    blobs::DownloadBlobOptions options;
    options.Range = {static_cast<int64_t>(offset), static_cast<int64_t>(size)};
    if (!object.etag.empty()) options.AccessConditions.IfMatch = Azure::ETag(object.etag);
    auto got = AskBlob("read", object.path, [&](const auto& blob) {
      try {
        const auto found = blob.Download(options).Value;
        std::string bytes(found.BodyStream->Length(), '\0');
        found.BodyStream->ReadToCount(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size());
        object.size = found.BlobSize;
        object.etag = found.Details.ETag.ToString();
        return bytes;
      } catch (const Azure::Storage::StorageException& refusal) {
        // An empty blob has no first byte.
        if (offset > 0 ||
            refusal.StatusCode != Azure::Core::Http::HttpStatusCode::RangeNotSatisfiable)
          throw;
        return std::string();
      }
    });
    if (!FailedWith(got, ErrorKind::kAlreadyExists)) return got;
    return Failed("{} was replaced while it was being read", object.path);
  }

  Status Delete(const std::string& path) const override {
    const auto deleted =
        AskBlob("delete", path, [](const auto& blob) { return blob.Delete().Value; });
    if (!FailedWith(deleted, ErrorKind::kNotFound)) TRY(deleted);
    return {};
  }

  Status Put(const std::string& path, std::string_view bytes,
             const std::string& write_id) const override {
    auto options = OnlyIfAbsent<blobs::UploadBlockBlobOptions>(write_id);
    options.TransactionalContentHash = Md5Of(bytes);
    const auto put = AskBlob("write", path, [&](const auto& blob) {
      Azure::Core::IO::MemoryBodyStream body(OctetsOf(bytes), bytes.size());
      return blob.Upload(body, options).Value;
    });
    return AcceptOwnWrite(put.transform([](const auto&) {}), path, write_id);
  }

  Result<std::unique_ptr<Upload>> BeginUpload(const std::string& path,
                                              const std::string& write_id) const override {
    return std::make_unique<Blocks>(*this, path, write_id);
  }

 private:
  // Blocks that are never committed expire after a week.
  class Blocks : public Upload {
   public:
    Blocks(const AzureClient& client, std::string path, std::string write_id)
        : client_(client), path_(std::move(path)), write_id_(std::move(write_id)) {}

    Status AddPart(std::string_view bytes) override {
      // All writers of a blob share its blocks, whose ids must have one length.
      const std::string id = fmt::format("{}{:06}", write_id_, ids_.size());
      ids_.push_back(Azure::Core::Convert::Base64Encode({id.begin(), id.end()}));
      blobs::StageBlockOptions options;
      options.TransactionalContentHash = Md5Of(bytes);
      TRY(AskBlob("upload", path_, [&](const auto& blob) {
        Azure::Core::IO::MemoryBodyStream body(OctetsOf(bytes), bytes.size());
        return blob.StageBlock(ids_.back(), body, options).Value;
      }));
      return {};
    }

    Status Finish() override {
      const auto options = OnlyIfAbsent<blobs::CommitBlockListOptions>(write_id_);
      const auto committed = AskBlob("write", path_, [&](const auto& blob) {
        return blob.CommitBlockList(ids_, options).Value;
      });
      return client_.AcceptOwnWrite(committed.transform([](const auto&) {}), path_, write_id_);
    }

   private:
    const AzureClient& client_;
    std::string path_;
    std::string write_id_;
    std::vector<std::string> ids_;
  };

  Result<ObjectListing> ListAtLeast(const std::string& prefix, bool is_recursive,
                                    const std::string& /*after*/) const override {
    const std::string root = fmt::format("{}/", ObjectPath(prefix).root);
    blobs::ListBlobsOptions options{.Prefix = std::string(ObjectPath(prefix).key),
                                    .Include = blobs::Models::ListBlobsIncludeFlags::Metadata};
    ObjectListing listing;
    const auto take = [&](const auto& page) {
      for (const blobs::Models::BlobItem& blob : page.Blobs) {
        if (IsFolder(blob.Details.Metadata)) continue;
        listing.objects.push_back({root + blob.Name, static_cast<uint64_t>(blob.BlobSize),
                                   MicrosOf(blob.Details.LastModified)});
      }
      return page.NextPageToken.ValueOr(std::string());
    };
    do {
      options.ContinuationToken = TRY(Ask("list", prefix, [&](const auto& container) {
        if (is_recursive) return take(container.ListBlobs(options));
        const auto page = container.ListBlobsByHierarchy("/", options);
        for (const std::string& folder : page.BlobPrefixes)
          listing.folders.push_back(root + folder);
        return take(page);
      }));
    } while (!options.ContinuationToken.Value().empty());
    return listing;
  }
};

}  // namespace

const ObjectClient& SharedAzureClient() {
  static const AzureClient* const kShared = new AzureClient();
  return *kShared;
}

}  // namespace tailrace
