#include "queues/stomp/transport.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <optional>
#include <utility>

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/ssl/stream.hpp>

#include "queues/broker/errors.hpp"
#include "queues/broker/tls.hpp"

namespace millrace::detail::stomp {

using asio::ip::tcp;

class transport::stream {
 public:
  stream(const endpoint& target, steady::time_point deadline, const std::stop_token& abandoned)
      : broker_(target.name()),
        abandoned_(abandoned),
        on_abandon_(abandoned, [this] { interrupt(); }) {
    const broker_address& address = target.address;
    if (address.tls) {
      tls_context_.emplace(asio::ssl::context::tls_client);
      require_verified_peer(tls_context_->native_handle(), address.host, target.options.ca_file);
      tls_.emplace(socket_, *tls_context_);
    }
    connect(address, deadline);
    if (tls_) {
      handshake(*tls_, address.host, deadline);
    }
    connected_ = true;
  }

  void write(std::string_view bytes) { queued_ += bytes; }
  std::size_t unwritten() const { return queued_.size() + going_.size() - gone_; }

  std::string_view transfer(steady::time_point deadline) {
    // What came before a failure is handed over first: it may be the broker's explanation.
    if (failure_) {
      const bool closed = failure_ == asio::error::eof ||  //
                          failure_ == asio::ssl::error::stream_truncated;
      fail(closed ? "the other end closed it" : failure_.message());
    }
    tls_ ? start_transfers(*tls_) : start_transfers(socket_);
    run(std::min(deadline, send_quick_ack()));
    if (came_ != 0) {
      acknowledge_at_ = std::min(acknowledge_at_, steady::now() + std::chrono::milliseconds(1));
    }
    return {incoming_.data(), std::exchange(came_, 0)};
  }

  void interrupt() {
    asio::post(io_, [this] { interrupted_ = true; });
  }

  bool take_interrupt() { return std::exchange(interrupted_, false); }

  [[noreturn]] void fail(std::string_view cause) const {
    throw connection_lost(connected_ ? connection_lost::in_use(broker_, cause)
                                     : connection_lost::connecting(broker_, cause));
  }

 private:
  /// ActiveMQ leaves Nagle's algorithm on, so its next frame waits until TCP has acknowledged the
  /// last, which Linux puts off for 40 ms unless we write. Returns when to call this again.
  steady::time_point send_quick_ack() {
    if (writing_) {
      acknowledge_at_ = never;
    } else if (steady::now() >= acknowledge_at_) {
      acknowledge_at_ = never;
      const int on = 1;
      ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
    }
    return acknowledge_at_;
  }

  void run(steady::time_point deadline) {
    if (abandoned_.stop_requested()) {
      fail("it is no longer needed");
    }
    io_.restart();
    io_.run_one_until(deadline);
    io_.poll();  // After a long pause of this process, what came meanwhile must be seen at once.
  }

  /// Runs the one operation that `start` begins. If time runs out, it fails with `if_late`.
  asio::error_code complete(steady::time_point deadline, std::string_view if_late,
                            const auto& start) {
    outcome_.reset();
    start([this](const asio::error_code& error) { outcome_ = error; });
    while (!outcome_) {
      if (steady::now() >= deadline) {
        fail(if_late);
      }
      run(deadline);
    }
    return *outcome_;
  }

  void connect(const broker_address& address, steady::time_point deadline) {
    asio::error_code error;
    const auto candidates = tcp::resolver(io_).resolve(address.host, std::to_string(address.port),
                                                       tcp::resolver::numeric_service, error);
    for (const auto& candidate : candidates) {
      const tcp::endpoint peer = candidate.endpoint();
      // Asio's own sockets pass to child processes, which would keep a dead worker's messages held.
      const int descriptor = ::socket(peer.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
      if (descriptor < 0) {
        error.assign(errno, asio::system_category());
        continue;
      }
      socket_ = tcp::socket(io_, peer.protocol(), descriptor);
      socket_.set_option(tcp::no_delay(true));
      error = complete(deadline, "it did not answer in time",
                       [&](auto done) { socket_.async_connect(peer, done); });
      if (!error) {
        return;
      }
    }
    fail(error.message());
  }

  void handshake(asio::ssl::stream<tcp::socket&>& tls, std::string host,
                 steady::time_point deadline) {
    SSL* const session = tls.native_handle();
    asio::error_code error;
    if (asio::ip::make_address(host, error); error) {  // Server name indication is for names only.
      SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
    }
    error = complete(deadline, "the TLS handshake got no answer; is this the broker's TLS port?",
                     [&](auto done) { tls.async_handshake(asio::ssl::stream_base::client, done); });
    require_trusted(SSL_get_verify_result(session), broker_);
    if (error) {
      fail("the TLS handshake failed: " + error.message());
    }
  }

  void start_transfers(auto& link) {
    if (!writing_ && unwritten() != 0) {
      if (gone_ == going_.size()) {
        going_ = std::exchange(queued_, {});
        gone_ = 0;
      }
      writing_ = true;
      link.async_write_some(asio::buffer(going_) + gone_, ends(writing_, gone_));
    }
    if (!std::exchange(reading_, true)) {
      link.async_read_some(asio::buffer(incoming_), ends(reading_, came_));
    }
  }

  /// The completion of a read or a write.
  struct ending {
    void operator()(const asio::error_code& error, std::size_t bytes) const {
      under_way = false;
      total += bytes;
      failure = failure ? failure : error;
    }

    bool& under_way;
    std::size_t& total;
    asio::error_code& failure;
  };

  ending ends(bool& under_way, std::size_t& total) { return {under_way, total, failure_}; }

  static constexpr steady::time_point never = steady::time_point::max();

  const std::string broker_;
  const std::stop_token abandoned_;
  bool connected_ = false;
  bool interrupted_ = false;
  std::optional<asio::error_code> outcome_;
  asio::error_code failure_;

  std::string queued_;
  std::string going_;  // Must not change while writing_.
  std::size_t gone_ = 0;
  bool writing_ = false;

  std::array<char, 65536> incoming_{};
  std::size_t came_ = 0;
  bool reading_ = false;
  steady::time_point acknowledge_at_ = never;

  asio::io_context io_{1};
  tcp::socket socket_{io_};
  std::optional<asio::ssl::context> tls_context_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  std::stop_callback<std::function<void()>> on_abandon_;
};

transport::transport(const endpoint& target, steady::time_point deadline,
                     const std::stop_token& abandoned)
    : stream_(std::make_unique<stream>(target, deadline, abandoned)) {}

transport::~transport() = default;

void transport::write(std::string_view bytes) {
  stream_->write(bytes);
}

std::size_t transport::unwritten() const {
  return stream_->unwritten();
}

std::string_view transport::transfer(steady::time_point deadline) {
  return stream_->transfer(deadline);
}

void transport::interrupt() {
  stream_->interrupt();
}

bool transport::take_interrupt() {
  return stream_->take_interrupt();
}

void transport::fail(std::string_view cause) const {
  stream_->fail(cause);
}

}  // namespace millrace::detail::stomp
