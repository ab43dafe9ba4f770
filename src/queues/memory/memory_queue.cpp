#include <cstddef>
#include <set>
#include <string>
#include <utility>

#include <millrace/memory_queue.hpp>

#include "queues/controls.hpp"
#include "queues/memory/memory_admin.hpp"
#include "queues/memory/memory_subscription.hpp"
#include "queues/memory/shared_state.hpp"
#include "queues/message_bytes.hpp"
#include "queues/size_limit.hpp"

namespace millrace {
namespace detail::memory {
namespace {

/// Memory needs no such limit, but a test should meet the one that a queue file has.
void require_small_headers(std::span<const message> batch) {
  constexpr std::size_t limit = std::size_t{1} << 20U;
  for (const message& each : batch) {
    if (const std::size_t size = message_bytes(each) - each.body.size(); size > limit) {
      throw queue_error("the message's headers are too large: " + std::to_string(size) +
                        " bytes, and the limit is " + std::to_string(limit));
    }
  }
}

class memory_queue final : public queue {
 public:
  explicit memory_queue(queue_options options) : options_(std::move(options)) {}

  void push_all(std::span<const message> batch) override { push_controlled(batch); }

  std::size_t push_controlled(std::span<const message> batch) override {
    require_controls(batch, every_control, "a queue in memory");
    require_within_limit(batch, options_.max_message_size);
    require_small_headers(batch);
    std::size_t added = 0;
    {
      const auto lock = state_.lock();
      for (const message& each : batch) {
        added += state_.messages.add(each) ? 1U : 0U;
      }
    }
    state_.wakes.wake_all();
    return added;
  }

  queue_counts counts() override {
    const auto lock = state_.lock();
    return state_.messages.counts();
  }

  void list_dead(const std::function<void(const dead_letter&)>& visit) override {
    const auto lock = state_.lock();
    for (const message_id id : state_.messages.dead()) {
      const record& entry = state_.messages.records().at(id);
      visit({.content = entry.content, .reason = entry.last_error});
    }
  }

  std::uint64_t retry_dead() override {
    std::uint64_t revived = 0;
    {
      const auto lock = state_.lock();
      message_table& messages = state_.messages;
      for (const message_id id : std::set(messages.dead())) {
        if (!messages.unique_holder(messages.records().at(id).content.unique)) {
          messages.revive(id);
          ++revived;
        }
      }
    }
    state_.wakes.wake_all();
    return revived;
  }

  std::uint64_t purge_dead() override {
    const auto lock = state_.lock();
    const std::set<message_id> letters = state_.messages.dead();
    for (const message_id id : letters) {
      state_.messages.purge(id);
    }
    return letters.size();
  }

  std::unique_ptr<subscription> subscribe(std::size_t window, std::function<void()> wake) override {
    return std::make_unique<memory_subscription>(state_, window, std::move(wake), options_.log);
  }

  queue_admin& admin() override { return admin_; }

 private:
  const queue_options options_;
  shared_state state_;
  memory_admin admin_{state_};
};

}  // namespace
}  // namespace detail::memory

std::unique_ptr<queue> open_memory_queue(const queue_options& options) {
  if (!options.create) {
    throw queue_error("a queue in memory is always new, so it can't be opened without `create`");
  }
  return std::make_unique<detail::memory::memory_queue>(options);
}

}  // namespace millrace
