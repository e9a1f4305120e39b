#include "daemon/status/http_server.h"

#include <charconv>
#include <ranges>
#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "common/base/log.h"

namespace tailrace {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr auto kRequestTimeout = std::chrono::seconds(10);
constexpr auto kRetryPause = std::chrono::milliseconds(100);
constexpr auto kReplyPollInterval = std::chrono::milliseconds(10);
constexpr long kMaxConnections = 256;

constexpr size_t kWaitingThreads = 2;

std::string UrlDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(i + 1, 2);
    uint8_t byte = text[i] == '+' ? ' ' : text[i];
    if (text[i] == '%' && digits.size() == 2 && std::ranges::all_of(digits, isxdigit)) {
      std::from_chars(digits.begin(), digits.end(), byte, 16);
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

HttpRequest RequestOf(const http::request<http::empty_body>& sent, bool is_on_loopback) {
  const std::string_view target = sent.target();
  const size_t path_end = std::min(target.find('?'), target.size());
  HttpRequest request{.method = sent.method() == http::verb::head ? "GET" : sent.method_string(),
                      .path = std::string(target.substr(0, path_end)),
                      .authorization = sent[http::field::authorization],
                      .host = sent[http::field::host],
                      .origin = sent[http::field::origin],
                      .is_on_loopback = is_on_loopback};
  for (const auto part :
       std::views::split(target.substr(std::min(path_end + 1, target.size())), '&')) {
    const std::string_view pair(part);
    if (const size_t equals = pair.find('='); equals != std::string_view::npos)
      request.query.emplace(UrlDecoded(pair.substr(0, equals)),
                            UrlDecoded(pair.substr(equals + 1)));
  }
  return request;
}

struct Service {
  HttpServer::Handler handler;
  asio::thread_pool::executor_type waiting_threads;
  bool is_on_loopback = false;
};

// One request and its reply. The parser bounds the header's size, and the timer a slow client.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Tcp::socket socket, std::shared_ptr<const Service> service)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), service_(std::move(service)) {}

  void Begin() {
    LimitTime();
    http::async_read(socket_, buffer_, request_,
                     [self = shared_from_this()](ErrorCode error, size_t) { self->Answer(error); });
  }

 private:
  void LimitTime() {
    timer_.expires_after(kRequestTimeout);
    timer_.async_wait([weak = weak_from_this()](ErrorCode cancelled) {
      if (const auto self = weak.lock(); self && !cancelled)
        std::ignore = self->socket_.close(cancelled);
    });
  }

  void Answer(ErrorCode error) {
    if (error == http::error::header_limit)
      return Send({431, "The request's head is over 8 KiB. Send less.\n"});
    if (error) return Send({400, "Send a request without a body.\n"});
    HttpReply reply = service_->handler(RequestOf(request_, service_->is_on_loopback));
    if (reply.poll) return Poll(std::move(reply.poll));
    if (!reply.later) return Send(std::move(reply));
    timer_.cancel();
    asio::post(service_->waiting_threads, [self = shared_from_this(),
                                           work = std::move(reply.later)] mutable {
      const auto executor = self->socket_.get_executor();
      asio::post(executor, [exchange = std::move(self), done = work()] { exchange->Send(done); });
    });
  }

  void Poll(std::function<std::optional<HttpReply>()> poll) {
    if (std::optional<HttpReply> reply = poll()) return Send(*std::move(reply));
    timer_.expires_after(kReplyPollInterval);
    timer_.async_wait([self = shared_from_this(), poll = std::move(poll)](ErrorCode) mutable {
      self->Poll(std::move(poll));
    });
  }

  void Send(HttpReply reply) {
    LimitTime();
    for (const auto& [name, value] : reply.headers) response_.set(name, value);
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set(http::field::cache_control, "no-store");
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.keep_alive(false);
    response_.content_length(reply.body.size());
    if (request_.method() != http::verb::head) response_.body() = std::move(reply.body);
    http::async_write(socket_, response_, [self = shared_from_this()](ErrorCode, size_t) {});
  }

  Tcp::socket socket_;
  asio::steady_timer timer_;
  std::shared_ptr<const Service> service_;
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
};

class BeastServer : public HttpServer {
 public:
  explicit BeastServer(Handler handler)
      : service_(std::make_shared<Service>(std::move(handler), waiting_threads_.get_executor())) {}
  ~BeastServer() override { context_.stop(); }

  ErrorCode Open(const HttpAddress& address, bool wait_for_port) {
    ErrorCode error;
    const auto found = Tcp::resolver(context_).resolve(address.host, std::to_string(address.port),
                                                       Tcp::resolver::passive, error);
    if (error) return error;
    endpoint_ = *found.begin();
    service_->is_on_loopback = endpoint_.address().is_loopback();
    error = Listen();
    if (error && (!wait_for_port || error != asio::error::address_in_use)) return error;
    Accept();
    thread_ = std::jthread([this] { context_.run(); });
    return {};
  }

 private:
  ErrorCode Listen() {
    try {
      acceptor_ = Tcp::acceptor(context_, endpoint_);
    } catch (const boost::system::system_error& error) {
      return error.code();
    }
    const std::string host = endpoint_.address().to_string();
    log::Info("serving the status page, and metrics at http://{}:{}/metrics",
              host.contains(':') ? "[" + host + "]" : host, acceptor_.local_endpoint().port());
    return {};
  }

  // Each exchange holds the service, so its owners count the connections.
  void Accept() {
    if ((!acceptor_.is_open() && Listen()) || service_.use_count() > kMaxConnections)
      return AcceptLater();
    acceptor_.async_accept([this](ErrorCode error, Tcp::socket socket) {
      if (error) return AcceptLater();
      std::make_shared<Exchange>(std::move(socket), service_)->Begin();
      Accept();
    });
  }

  void AcceptLater() {
    pause_.expires_after(kRetryPause);
    pause_.async_wait([this](ErrorCode) { Accept(); });
  }

  asio::io_context context_{1};
  asio::thread_pool waiting_threads_{kWaitingThreads};
  std::shared_ptr<Service> service_;
  Tcp::endpoint endpoint_;
  Tcp::acceptor acceptor_{context_};
  asio::steady_timer pause_{context_};
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Start(const HttpAddress& address,
                                                      bool wait_for_port, Handler handler) {
  auto server = std::make_unique<BeastServer>(std::move(handler));
  if (const ErrorCode error = server->Open(address, wait_for_port)) {
    return Invalid(
        "cannot listen on {}:{}: {}. Set `http` to a free port on this machine; port 0 picks one",
        address.host, address.port, error.message());
  }
  return server;
}

}  // namespace tailrace
