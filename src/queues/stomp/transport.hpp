#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "queues/broker/endpoint.hpp"

namespace millrace::detail::stomp {

using steady = std::chrono::steady_clock;

/// A stream of bytes to a broker, over TCP or TLS. It reads and writes at once, so that neither end
/// can block the other, but only during `transfer`.
///
/// A failure throws connection_lost, except for a certificate that is not trusted: queue_error.
/// So does any wait, once `abandoned` has fired.
///
/// Thread safety: one thread at a time, except for interrupt.
class transport {
 public:
  transport(const endpoint& target, steady::time_point deadline, const std::stop_token& abandoned);
  ~transport();

  void write(std::string_view bytes);
  [[nodiscard]] std::size_t unwritten() const;

  /// Waits until some bytes have gone or come, for interrupt or for `deadline`. Returns those that
  /// came, which are valid until the next call. It may return early with none.
  [[nodiscard]] std::string_view transfer(steady::time_point deadline);

  /// Ends the transfer in progress, or else the next one.
  void interrupt();

  /// Whether a transfer has met an interrupt since this was last asked.
  [[nodiscard]] bool take_interrupt();

  /// Throws connection_lost, naming the broker and `cause`.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  class stream;
  std::unique_ptr<stream> stream_;
};

}  // namespace millrace::detail::stomp
