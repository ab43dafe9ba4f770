#include "queues/broker/subscription.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <iterator>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_set>
#include <utility>

#include "queues/broker/session.hpp"

namespace millrace::detail {
namespace {

/// Carries requests from the consumer's thread to the I/O thread, and deliveries back.
class broker_subscription final : public subscription {
 public:
  broker_subscription(const broker_client& client, std::size_t window, std::function<void()> wake)
      : client_(client), wake_(std::move(wake)) {
    asked_.window = window;
    session_ = connect();
    thread_ = std::thread([this] { run(); });
  }

  ~broker_subscription() override {
    abandon_.request_stop();
    ask([] {});
    thread_.join();
  }

  std::vector<delivery> exchange(std::span<const settlement> settled, std::size_t room) override {
    const std::scoped_lock lock(mutex_);
    rethrow_failure();
    if (!settled.empty()) {
      asked_.settled.insert(asked_.settled.end(), settled.begin(), settled.end());
      for (const settlement& each : settled) {
        lent_.erase(each.receipt);
        stale_.erase(each.receipt);
      }
      alert();
    }
    const auto end = buffer_.begin() + static_cast<std::ptrdiff_t>(std::min(room, buffer_.size()));
    std::vector<delivery> taken(std::make_move_iterator(buffer_.begin()),
                                std::make_move_iterator(end));
    buffer_.erase(buffer_.begin(), end);
    for (const delivery& each : taken) {
      lent_.insert(each.receipt);
    }
    return taken;
  }

  bool can_defer() const override { return true; }

  void set_window(std::size_t window) override {
    ask([&] { asked_.window = window; });
  }

  bool isolate(std::uint64_t receipt) override {
    std::unique_lock lock(mutex_);
    if (session_) {
      asked_.isolate = receipt;
      isolated_.reset();
      alert();
      changed_.wait(lock, [&] { return isolated_.has_value(); });
    }
    rethrow_failure();
    if (stale_.erase(receipt) != 0) {
      alert();
      return false;
    }
    return session_ && isolated_.value_or(false);
  }

  // Asking the broker takes round trips, so this starts a check and a later call gets the
  // answer.
  bool drained() override {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(drained_, false)) {
      return true;
    }
    if (steady::now() >= next_drain_check_) {
      next_drain_check_ = steady::now() + client_.timeouts.drain_check;
      asked_.drained = true;
      alert();
    }
    return false;
  }

  // As in drained, a later call gets the answer.
  shortage why_short() override {
    const std::scoped_lock lock(mutex_);
    if (!buffer_.empty() || lent_.size() >= asked_.window) {
      return shortage::none;
    }
    if (steady::now() >= next_supply_check_) {
      next_supply_check_ = steady::now() + client_.timeouts.supply_check;
      asked_.why_short = true;
      alert();
    }
    return session_ ? shortage_ : shortage::unknown;
  }

  void close() override {
    std::unique_lock lock(mutex_);
    asked_.window = 0;
    asked_.close = true;
    alert();
    if (!session_) {
      abandon_.request_stop();  // Every receipt is stale, so a new connection has nothing to do.
    }
    changed_.wait(lock, [&] { return !session_; });
    rethrow_failure();
  }

 private:
  struct requests {
    std::size_t window = 0;
    bool close = false;
    // These are cleared when the I/O thread collects them.
    std::vector<settlement> settled{};
    std::optional<std::uint64_t> isolate{};
    bool drained = false;
    bool why_short = false;
  };

  void ask(const auto& change) {
    const std::scoped_lock lock(mutex_);
    change();
    alert();
  }

  /// Requires mutex_.
  void alert() {
    if (session_ && !std::exchange(alerted_, true)) {
      session_->interrupt();
    }
  }

  /// Requires mutex_.
  void rethrow_failure() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

  std::unique_ptr<session> connect() {
    return std::make_unique<session>(client_, history_, abandon_.get_token());
  }

  void log(const std::string& line) const { client_.target.options.log(line); }

  // The rest runs on the I/O thread.

  void run() {
    while (!abandon_.stop_requested()) {
      try {
        if (!session_) {
          reconnect();
        }
        serve(*session_);
        break;
      } catch (const connection_lost& loss) {
        if (session_) {
          session_->record_loss(loss);
        }
        end_session();
        outlast(loss, next_pause());
      } catch (...) {
        publish([&] { failure_ = std::current_exception(); });
        break;
      }
    }
    end_session();
  }

  /// A connection that is lost again at once does not start the series afresh.
  std::chrono::milliseconds next_pause() {
    const backoff& pauses = client_.timeouts.reconnect;
    const auto now = steady::now();
    losses_ = now - std::exchange(last_loss_, now) > 4 * pauses.longest.length() ? 1 : losses_ + 1;
    return std::chrono::ceil<std::chrono::milliseconds>(pauses.after(losses_).length());
  }

  void reconnect() {
    auto fresh = connect();
    log("reconnected to " + client_.target.name());
    const std::scoped_lock lock(mutex_);
    session_ = std::move(fresh);
  }

  void outlast(const connection_lost& loss, std::chrono::milliseconds pause) {
    std::unique_lock lock(mutex_);
    const bool closing = asked_.close;
    lock.unlock();
    if (abandon_.stop_requested()) {
      return;
    }
    if (closing) {
      log(std::string(loss.what()) + "; what was not yet acknowledged will run again");
      abandon_.request_stop();
      return;
    }
    log(std::string(loss.what()) + "; reconnecting in " + std::to_string(pause.count()) + " ms");
    lock.lock();
    changed_.wait_for(lock, abandon_.get_token(), pause, [] { return false; });
  }

  void serve(session& current) {
    std::size_t window = 0;
    while (!abandon_.stop_requested()) {
      const requests asked = collect(window);
      if (asked.window != window) {
        window = asked.window;
        current.set_window(window);
      }
      if (!asked.settled.empty()) {
        current.settle(asked.settled);
      }
      if (asked.isolate) {
        const bool held = current.isolate(*asked.isolate);
        publish([&] { isolated_ = held; });
      }
      if (asked.close) {
        current.close();
        return;
      }
      if (asked.drained && current.drained()) {
        publish([&] { drained_ = buffer_.empty(); });
      }
      if (asked.why_short) {
        const shortage found = current.why_short();
        const std::scoped_lock lock(mutex_);
        shortage_ = found;
      }
      if (auto arrived = current.wait(); !arrived.empty()) {
        publish([&] {
          std::ranges::move(arrived, std::back_inserter(buffer_));
          drained_ = false;
        });
      }
    }
  }

  requests collect(std::size_t window) {
    const std::scoped_lock lock(mutex_);
    alerted_ = false;
    requests asked = std::exchange(asked_, {.window = asked_.window, .close = asked_.close});
    asked.window -= std::min(asked.window, stale_.size());
    // Only as the window shrinks: later, a broker might replace each message that it got back.
    if (asked.window < window || asked.window == 0 || asked.isolate) {
      const std::size_t spare =
          asked.isolate ? 0 : asked.window - std::min(asked.window, lent_.size());
      while (buffer_.size() > spare) {
        const auto unseen = buffer_.begin() + static_cast<std::ptrdiff_t>(spare);
        asked.settled.push_back({.receipt = unseen->receipt, .outcome = verdict::give_back});
        buffer_.erase(unseen);
      }
    }
    return asked;
  }

  /// The broker takes back all that the connection held, so what is buffered must not run.
  void end_session() {
    std::unique_ptr<session> ended;
    publish([&] {
      ended = std::move(session_);
      for (const delivery& unseen : std::exchange(buffer_, {})) {
        asked_.settled.push_back({.receipt = unseen.receipt});  // It is stale, and frees its key.
      }
      stale_.merge(lent_);
      asked_.isolate.reset();
      isolated_ = false;
      drained_ = false;
    });
  }

  void publish(const auto& change) {
    {
      const std::scoped_lock lock(mutex_);
      change();
    }
    changed_.notify_all();
    wake_();
  }

  const broker_client& client_;
  const std::function<void()> wake_;
  std::stop_source abandon_;

  // The I/O thread's own.
  session_history history_;
  unsigned losses_ = 0;
  steady::time_point last_loss_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  // Guarded by mutex_. Only the I/O thread changes session_, so it reads that without the lock.
  std::unique_ptr<session> session_;
  requests asked_;
  bool alerted_ = false;  // The session was interrupted since the last collect.
  std::deque<delivery> buffer_;
  std::unordered_set<std::uint64_t> lent_;
  // Loans of lost connections. Their jobs still fill places, so they count against the window.
  std::unordered_set<std::uint64_t> stale_;
  std::optional<bool> isolated_;
  bool drained_ = false;
  steady::time_point next_drain_check_;
  shortage shortage_ = shortage::unknown;
  steady::time_point next_supply_check_ = steady::now() + client_.timeouts.supply_check;
  std::exception_ptr failure_;

  std::thread thread_;
};

}  // namespace

std::unique_ptr<subscription> subscribe_to_broker(const broker_client& client, std::size_t window,
                                                  std::function<void()> wake) {
  return std::make_unique<broker_subscription>(client, window, std::move(wake));
}

}  // namespace millrace::detail
