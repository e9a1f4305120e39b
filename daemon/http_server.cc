#include "daemon/http_server.h"

#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "common/log.h"

namespace tailrace {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr auto kRequestTime = std::chrono::seconds(10);
constexpr auto kRetryPause = std::chrono::milliseconds(100);
constexpr long kMostConnections = 256;

// One request and its reply. The parser bounds the header's size, and the timer a slow client.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Tcp::socket socket, std::shared_ptr<const HttpServer::Handler> handler)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor(), kRequestTime),
        handler_(std::move(handler)) {}

  void Begin() {
    timer_.async_wait([weak = weak_from_this()](ErrorCode cancelled) {
      if (const auto self = weak.lock(); self && !cancelled)
        std::ignore = self->socket_.close(cancelled);
    });
    http::async_read(socket_, buffer_, request_,
                     [self = shared_from_this()](ErrorCode error, size_t) { self->Reply(error); });
  }

 private:
  void Reply(ErrorCode error) {
    HttpServer::Reply reply{400, "Send a GET request without a body.\n"};
    if (error == http::error::header_limit)
      reply = {431, "The request's head is over 8 KiB. Send less.\n"};
    const bool is_head = request_.method() == http::verb::head;
    if (!error && (is_head || request_.method() == http::verb::get)) {
      const std::string_view target = request_.target();
      reply = (*handler_)(target.substr(0, target.find('?')));
    } else if (!error) {
      reply.status = 405;
      response_.set(http::field::allow, "GET, HEAD");
    }
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.keep_alive(false);
    response_.content_length(reply.body.size());
    if (!is_head) response_.body() = std::move(reply.body);
    http::async_write(socket_, response_, [self = shared_from_this()](ErrorCode, size_t) {});
  }

  Tcp::socket socket_;
  asio::steady_timer timer_;
  std::shared_ptr<const HttpServer::Handler> handler_;
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
};

class BeastServer : public HttpServer {
 public:
  explicit BeastServer(Handler handler)
      : handler_(std::make_shared<const Handler>(std::move(handler))) {}
  ~BeastServer() override { context_.stop(); }

  ErrorCode Open(const HttpAddress& address, bool wait_for_port) {
    ErrorCode error;
    const auto found = Tcp::resolver(context_).resolve(address.host, std::to_string(address.port),
                                                       Tcp::resolver::passive, error);
    if (error) return error;
    endpoint_ = *found.begin();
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
    log::Info("serving metrics at http://{}:{}/metrics",
              host.contains(':') ? "[" + host + "]" : host, acceptor_.local_endpoint().port());
    return {};
  }

  // Each exchange holds the handler, so its owners count the connections.
  void Accept() {
    if ((!acceptor_.is_open() && Listen()) || handler_.use_count() > kMostConnections)
      return AcceptLater();
    acceptor_.async_accept([this](ErrorCode error, Tcp::socket socket) {
      if (error) return AcceptLater();
      std::make_shared<Exchange>(std::move(socket), handler_)->Begin();
      Accept();
    });
  }

  void AcceptLater() {
    pause_.expires_after(kRetryPause);
    pause_.async_wait([this](ErrorCode) { Accept(); });
  }

  std::shared_ptr<const Handler> handler_;
  asio::io_context context_{1};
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
