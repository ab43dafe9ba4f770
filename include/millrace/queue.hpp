#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <millrace/interval.hpp>
#include <millrace/shortage.hpp>

namespace millrace {

/// A queue can't do what was asked. The text names the cause and never holds a password.
class queue_error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// This kind of queue has no such control. The text says which kinds have.
class unsupported_control : public queue_error {
 public:
  using queue_error::queue_error;
};

class queue_admin;

/// The longest key, and the longest unique value, in bytes.
inline constexpr std::size_t max_key_size = 1024;

using header_map = std::map<std::string, std::string, std::less<>>;

struct message {
  std::string body{};  ///< Any bytes.
  header_map headers{};
  /// Given by the queue, and the same on every attempt. A push ignores it.
  std::string id{};
  /// 1, plus the earlier attempts that failed or whose worker died. A push ignores it.
  unsigned attempt = 1;

  // The controls. A queue that can't honour one refuses the push. A handler sees the first two.

  /// Unless empty, messages with this key run one at a time, oldest first, across all workers.
  std::string key{};
  /// Higher first, then oldest first. It never reorders a key.
  int priority = 0;
  /// It does not start until this long after the push, and until then holds up no key.
  interval delay{};
  /// Unless empty, the push adds nothing while a message with this value is unfinished.
  std::string unique{};
  /// As `delay`, but until this time. If both are set, both must have passed.
  std::optional<std::chrono::system_clock::time_point> at{};
};

/// A message that will not be tried again unless somebody asks. Its attempt is the last one made.
struct dead_letter {
  message content{};
  std::string reason{};
};

/// A count is empty where the queue can't tell.
struct queue_counts {
  std::optional<std::uint64_t> ready{};
  std::optional<std::uint64_t> in_flight{};
  std::optional<std::uint64_t> delayed{};
  std::optional<std::uint64_t> dead{};

  friend bool operator==(const queue_counts&, const queue_counts&) = default;
};

/// A message on loan to a subscription.
struct delivery {
  message content{};
  /// Names this loan. A subscription never uses a receipt twice, even across reconnections.
  std::uint64_t receipt = 0;
  /// A worker died while it held this message, so the message may be what killed it.
  bool suspect = false;
  /// Unless empty, why no handler may see this message: it is too large, say, or it killed a worker
  /// in isolation. The body may then be left out, but the dead letter must keep the original.
  std::string defect{};
  /// How often it has been deferred, since its push or its return from the dead.
  unsigned deferrals = 0;
  /// Its turn under a rate that workers share. It starts then, or is given back.
  std::optional<std::chrono::steady_clock::time_point> start_at{};
  /// How late it may be for that turn, if more than 20 ms.
  interval start_within{};
};

/// How a loan ends.
enum class verdict {
  acknowledge,  ///< Done: remove it.
  retry,        ///< Deliver it again after the delay, as the next attempt.
  dead_letter,  ///< Keep it aside, with the reason.
  give_back,    ///< Deliver it again as the same attempt: at once, unless it is deferred.
};

struct settlement {
  std::uint64_t receipt = 0;
  verdict outcome = verdict::acknowledge;
  interval delay{};      ///< For a retry or a deferral.
  std::string reason{};  ///< For a retry, a deferral or a dead letter.
  /// Makes a give_back a deferral: the handler was busy, and the message is to wait for the delay.
  bool deferred = false;
};

/// What an operator has done, or a lease demands, that a consumer must act on.
struct operator_notice {
  /// Loans whose handlers are to be interrupted. Each is still to be settled, in any way.
  std::vector<std::uint64_t> cancelled{};
  /// The queue was paused or its limits changed. What was lent before the latest exchange and has
  /// not started is to be given back.
  bool recall = false;
  /// A shared limit is in force, so the consumer should take only what it has threads to start.
  bool limited = false;
  /// Loans that may soon go to another worker, since this one is out of touch. Their handlers are
  /// to be interrupted, and each is still to be settled.
  std::vector<std::uint64_t> revoked{};
  /// No loan may start after this, unless a later notice allows it. A frozen consumer needs it.
  std::optional<std::chrono::steady_clock::time_point> start_by{};
};

/// One worker's hold on a queue. Only `consumer` and those who implement a queue need this class.
///
/// What a subscription holds goes to nobody else while it lives and stays connected. What it holds
/// when it is destroyed, or its process dies, is delivered again as a suspect. A receipt that is
/// settled already, or was lost with a connection, is stale, and using it changes nothing.
///
/// Faults that may pass, such as a lost connection, are the subscription's to log and outlast.
/// It throws queue_error for the others.
///
/// Thread safety: one thread at a time. It must not outlive its queue.
class subscription {
 public:
  virtual ~subscription() = default;

  /// Applies `settled`, then returns up to `room` messages without waiting for any. The settlements
  /// may take effect later, but until they do, their messages count against the window, unless a
  /// broker is too full to store them and can only be relieved by taking more.
  ///
  /// A consumer with room calls this when it is woken, and otherwise every 50 ms, so it should be
  /// cheap when there is nothing to do.
  [[nodiscard]] virtual std::vector<delivery> exchange(std::span<const settlement> settled,
                                                       std::size_t room) = 0;

  /// Changes the most messages it may hold, returned by exchange or not, as soon as that can be
  /// done without disturbing a loan. Zero means that the consumer will take no more.
  virtual void set_window(std::size_t window) = 0;

  /// Records that this message is about to run with no other beside it. If the worker dies before
  /// settling it, its next delivery has a defect. False if the receipt is stale or the queue busy.
  [[nodiscard]] virtual bool isolate(std::uint64_t receipt) = 0;

  /// Whether nothing is ready, delayed or in flight, as far as the queue can tell. It is asked
  /// only while every delivery is settled, and as often as exchange is called.
  [[nodiscard]] virtual bool drained() = 0;

  /// Waits for every settlement to take effect, and gives back what exchange has not returned.
  /// This is the last call.
  virtual void close() = 0;

  /// As exchange, but the message that brings the batch to `bytes` or more is its last. Bodies and
  /// the names and values of headers count. A consumer with a byte budget calls this instead.
  ///
  /// The default returns one message at a time. Override it if an exchange is costly.
  [[nodiscard]] virtual std::vector<delivery> exchange_within(std::span<const settlement> settled,
                                                              std::size_t room,
                                                              std::size_t /*bytes*/) {
    return exchange(settled, room == 0 ? 0 : 1);
  }

  /// Whether a deferred message stays away for its delay, and has the deferral counted. If not,
  /// the consumer waits the delay out itself.
  [[nodiscard]] virtual bool can_defer() const { return false; }

  /// What has come up since the last call. It is asked after each exchange, so it should be cheap.
  [[nodiscard]] virtual operator_notice take_notice() { return {}; }

  /// What would keep one more message from coming, were there room for it. It serves a diagnosis,
  /// and is asked after an exchange while the pool has a load_monitor or an adaptive_threads, so it
  /// should be cheap. `empty` counts only if that exchange fell short.
  [[nodiscard]] virtual shortage why_short() { return shortage::empty; }
};

/// A durable queue. Get one from open_queue, or implement this class and `subscription`.
///
/// Thread safety: every member may be called from any thread at any time, by handlers too.
class queue {
 public:
  virtual ~queue() = default;

  /// Adds one message, which is durable on return.
  // g++ 12 can take {.body = a, .key = b} for a string. As a template, this loses that tie.
  template <class = void>
  void push(std::string body, header_map headers = {}) {
    const message one{.body = std::move(body), .headers = std::move(headers)};
    push_all({&one, 1});
  }

  /// The same, with controls. False if it added nothing, because of its unique value.
  bool push(const message& one) { return push_controlled({&one, 1}) == 1; }

  /// Adds messages in order, at about the cost of one. All are durable on return. If one is over a
  /// limit or has a control that the queue can't honour, none is added; after any other
  /// queue_error, a broker may have taken some, and PostgreSQL all or none.
  virtual void push_all(std::span<const message> batch) = 0;

  /// Keeps a container's controls from an override that knows nothing of them. A span, or a call on
  /// the subclass itself, goes straight to that override; push and push_controlled never do.
  template <std::convertible_to<std::span<const message>> Batch>
  void push_all(Batch&& batch) {
    push_controlled(std::forward<Batch>(batch));
  }

  /// As push_all, and returns how many it added. A queue that honours any control overrides this.
  /// The default throws unsupported_control for a message that has one.
  virtual std::size_t push_controlled(std::span<const message> batch);

  [[nodiscard]] virtual queue_counts counts() = 0;

  /// Shows each dead letter to `visit`, without holding them all in memory. `visit` must not use
  /// this queue.
  virtual void list_dead(const std::function<void(const dead_letter&)>& visit) = 0;

  /// Makes the dead letters ready again, at attempt 1. Returns how many. One stays dead if an
  /// unfinished message has its unique value.
  virtual std::uint64_t retry_dead() = 0;

  /// Deletes the dead letters. Returns how many.
  virtual std::uint64_t purge_dead() = 0;

  /// Starts to take messages, holding at most `window` at a time. Until it is destroyed, the
  /// subscription may call `wake`, from any thread, to have exchange called soon.
  [[nodiscard]] virtual std::unique_ptr<subscription> subscribe(std::size_t window,
                                                                std::function<void()> wake) = 0;

  /// The means to see and steer single messages, which last as long as the queue; see
  /// <millrace/queue_admin.hpp>. A broker, like the default, throws unsupported_control.
  [[nodiscard]] virtual queue_admin& admin();
};

struct queue_options {
  /// The longest body, in bytes. A longer one is refused by a push, and one that is found in the
  /// queue becomes a dead letter.
  std::size_t max_message_size = std::size_t{16} << 20U;
  /// Whether to create a queue that does not exist. If not, opening one is an error.
  bool create = true;
  /// A file: whether each commit waits for the disk. If not, a killed process still loses nothing,
  /// but a power cut can undo the latest pushes.
  bool sync = true;
  /// Servers: unless empty, this replaces the password in the address.
  std::string password{};
  /// Servers: a PEM file of the authorities to trust for TLS, in place of the system's.
  std::string ca_file{};
  /// Gets a line for each event that an operator should know of, such as a lost connection or a
  /// dead worker. It is called from any thread, and must not throw or use the queue.
  std::function<void(std::string_view)> log{};
  /// PostgreSQL: how long a worker that is frozen or cut off keeps its messages. From a second to
  /// a day.
  interval lease = std::chrono::seconds(15);
};

/// Opens the queue at `address`, or throws queue_error.
///
///     jobs.db                                              a file: the embedded queue
///     postgresql://user:password@host/db?queue=orders      PostgreSQL; the rest is libpq's
///     stomp://user:password@host:61613/orders              ActiveMQ; stomp+ssl:// for TLS
///     amqp://user:password@host:5672/vhost?queue=orders    RabbitMQ; amqps:// for TLS
[[nodiscard]] std::unique_ptr<queue> open_queue(std::string_view address,
                                                const queue_options& options = {});

}  // namespace millrace
