#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <millrace/queue.hpp>

#include "support/signals.hpp"

namespace millrace::test {

/// A queue such as a user might write, that keeps a record of what a consumer asks of it. It fills
/// all the room that it is given, so only the consumer keeps to the window. Retries and deferrals
/// have no delay.
class memory_queue final : public queue {
 public:
  struct state {
    std::deque<delivery> ready;
    std::map<std::uint64_t, delivery> lent;
    std::vector<settlement> settled;
    std::vector<std::size_t> windows;
    std::vector<std::size_t> rooms;
    std::vector<std::uint64_t> isolated;
    std::set<std::uint64_t> cancelled;
    std::size_t most_lent = 0;
    std::size_t lent_bytes = 0;  ///< Of bodies.
    std::size_t most_lent_bytes = 0;
    std::size_t exchanges = 0;
    bool closed = false;
    // For tests to set.
    bool failing = false;
    bool refuses_isolation = false;
    bool defers = false;
    operator_notice notice;  ///< `limited` stays set, and the rest is told once.
    std::function<void(state&, delivery&)> on_loan;
  };

  /// Calls `use` on the state, under the lock.
  template <class Use>
  auto with(Use use) {
    const std::scoped_lock lock(mutex_);
    return use(state_);
  }

  state snapshot() {
    return with([](const state& now) { return now; });
  }

  /// Waits for this many more calls of exchange.
  [[nodiscard]] bool sees_exchanges(std::size_t count) {
    const auto so_far = [this] { return with([](const state& now) { return now.exchanges; }); };
    return eventually([&, wanted = so_far() + count] { return so_far() >= wanted; });
  }

  /// Has the next notice cancel the loan with this body.
  void cancel(const std::string& body) {
    with([&](state& now) {
      for (const auto& [receipt, loan] : now.lent) {
        if (loan.content.body == body) {
          now.notice.cancelled.push_back(receipt);
          now.cancelled.insert(receipt);
        }
      }
    });
  }

  void add(delivery loan) {
    with([&](state& now) { now.ready.push_back(std::move(loan)); });
  }

  void push_all(std::span<const message> batch) override {
    with([&](state& now) {
      for (const message& each : batch) {
        now.ready.push_back({.content = each});
      }
    });
  }

  queue_counts counts() override { return {}; }
  void list_dead(const std::function<void(const dead_letter&)>&) override {}
  std::uint64_t retry_dead() override { return 0; }
  std::uint64_t purge_dead() override { return 0; }

  std::unique_ptr<subscription> subscribe(std::size_t window, std::function<void()>) override {
    auto loans = std::make_unique<memory_subscription>(*this);
    loans->set_window(window);
    return loans;
  }

 private:
  class memory_subscription final : public subscription {
   public:
    explicit memory_subscription(memory_queue& source) : source_(source) {}

    std::vector<delivery> exchange(std::span<const settlement> settled, std::size_t room) override {
      return source_.with([&](state& now) {
        if (now.failing) {
          throw queue_error("out of order");
        }
        for (const settlement& each : settled) {
          settle(now, each);
        }
        std::vector<delivery> batch;
        for (; batch.size() < room && !now.ready.empty(); now.ready.pop_front()) {
          now.ready.front().receipt = ++last_receipt_;
          if (now.on_loan) {
            now.on_loan(now, now.ready.front());
          }
          batch.push_back(now.lent[last_receipt_] = now.ready.front());
          now.lent_bytes += batch.back().content.body.size();
        }
        now.most_lent = std::max(now.most_lent, now.lent.size());
        now.most_lent_bytes = std::max(now.most_lent_bytes, now.lent_bytes);
        now.rooms.push_back(room);
        ++now.exchanges;
        return batch;
      });
    }

    void set_window(std::size_t window) override {
      source_.with([&](state& now) { now.windows.push_back(window); });
    }

    bool isolate(std::uint64_t receipt) override {
      return source_.with([&](state& now) {
        if (std::exchange(now.refuses_isolation, false)) {
          return false;
        }
        now.isolated.push_back(receipt);
        return true;
      });
    }

    bool drained() override {
      return source_.with([](state& now) { return now.ready.empty() && now.lent.empty(); });
    }

    void close() override {
      source_.with([](state& now) { now.closed = true; });
    }

    bool can_defer() const override {
      return source_.with([](const state& now) { return now.defers; });
    }

    operator_notice take_notice() override {
      return source_.with(
          [](state& now) { return std::exchange(now.notice, {.limited = now.notice.limited}); });
    }

   private:
    static void settle(state& now, const settlement& result) {
      delivery loan = now.lent.at(result.receipt);
      now.lent.erase(result.receipt);
      now.lent_bytes -= loan.content.body.size();
      now.settled.push_back(result);
      if (now.cancelled.contains(result.receipt)) {
        return;
      }
      if (now.defers && result.deferred) {
        ++loan.deferrals;
      }
      if (result.outcome == verdict::retry) {
        ++loan.content.attempt;
      }
      if (result.outcome == verdict::retry || result.outcome == verdict::give_back) {
        now.ready.push_back(std::move(loan));
      }
    }

    memory_queue& source_;
    std::uint64_t last_receipt_ = 0;
  };

  std::mutex mutex_;
  state state_;
};

}  // namespace millrace::test
