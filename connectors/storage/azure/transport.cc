#include "connectors/storage/azure/transport.h"

#include <mutex>
#include <vector>

#include <azure/core/io/body_stream.hpp>
#include <curl/curl.h>
#include <fmt/format.h>

#include "common/base/certificates.h"

namespace tailrace {
namespace {

namespace http = Azure::Core::Http;
using CurlHandle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

class ReceivedBody : public Azure::Core::IO::BodyStream {
 public:
  explicit ReceivedBody(std::string bytes) : bytes_(std::move(bytes)) {}
  int64_t Length() const override { return std::ssize(bytes_); }

 private:
  size_t OnRead(uint8_t* to, size_t count, const Azure::Core::Context& /*context*/) override {
    const size_t copied = bytes_.copy(reinterpret_cast<char*>(to), count, taken_);
    taken_ += copied;
    return copied;
  }

  std::string bytes_;
  size_t taken_ = 0;
};

std::unique_ptr<http::RawResponse> Exchange(CURL* curl, http::Request& request,
                                            const Azure::Core::Context& context) {
  curl_slist* list = curl_slist_append(curl_slist_append(nullptr, "Expect:"), "Content-Type:");
  for (const auto& [name, value] : request.GetHeaders())
    list = curl_slist_append(list, fmt::format("{}: {}", name, value).c_str());
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(list,
                                                                            curl_slist_free_all);
  const std::vector<uint8_t> sent = request.GetBodyStream()->ReadToEnd(context);
  std::string received;
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, request.GetUrl().GetAbsoluteUrl().c_str());
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.GetMethod().ToString().c_str());
  curl_easy_setopt(curl, CURLOPT_NOBODY, request.GetMethod() == http::HttpMethod::Head ? 1L : 0L);
  if (!sent.empty()) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(sent.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, sent.data());
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (const std::string file = SystemCertificates(); !file.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 5L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 15L);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &received);
  curl_easy_setopt(
      curl, CURLOPT_WRITEFUNCTION, +[](char* bytes, size_t, size_t size, void* to) {
        static_cast<std::string*>(to)->append(bytes, size);
        return size;
      });
  if (const CURLcode outcome = curl_easy_perform(curl); outcome != CURLE_OK)
    throw http::TransportException(curl_easy_strerror(outcome));

  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  auto response =
      std::make_unique<http::RawResponse>(1, 1, static_cast<http::HttpStatusCode>(status), "");
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;)
    response->SetHeader(header->name, header->value);
  response->SetBodyStream(std::make_unique<ReceivedBody>(std::move(received)));
  return response;
}

class PooledTransport : public http::HttpTransport {
 public:
  std::unique_ptr<http::RawResponse> Send(http::Request& request,
                                          const Azure::Core::Context& context) override {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.emplace_back(curl_easy_init(), curl_easy_cleanup);
    CurlHandle curl = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    if (!curl) throw http::TransportException("libcurl cannot start");
    std::unique_ptr<http::RawResponse> response = Exchange(curl.get(), request, context);
    lock.lock();
    idle_.push_back(std::move(curl));
    return response;
  }

 private:
  std::mutex mutex_;
  /// Each keeps its connection open.
  std::vector<CurlHandle> idle_;
};

}  // namespace

std::shared_ptr<http::HttpTransport> MakeAzureTransport() {
  return std::make_shared<PooledTransport>();
}

}  // namespace tailrace
