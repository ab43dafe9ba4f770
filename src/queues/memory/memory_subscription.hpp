#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/memory/shared_state.hpp"

namespace millrace::detail::memory {

class memory_subscription final : public subscription {
 public:
  memory_subscription(shared_state& state, std::size_t window, std::function<void()> wake,
                      std::function<void(std::string_view)> log);
  ~memory_subscription() override;

  memory_subscription(const memory_subscription&) = delete;
  memory_subscription& operator=(const memory_subscription&) = delete;

  std::vector<delivery> exchange(std::span<const settlement> settled, std::size_t room) override {
    return exchange_within(settled, room, unbounded);
  }
  std::vector<delivery> exchange_within(std::span<const settlement> settled, std::size_t room,
                                        std::size_t bytes) override;
  void set_window(std::size_t window) override { window_ = window; }
  bool isolate(std::uint64_t receipt) override;
  bool drained() override;
  void close() override {}
  bool can_defer() const override { return true; }
  operator_notice take_notice() override;
  shortage why_short() override;

 private:
  // These require the queue's lock.
  void settle(const settlement& how);
  void collect_notice();
  [[nodiscard]] bool may_claim() const;
  std::vector<delivery> claim(std::size_t room, std::size_t bytes);
  delivery lend(const record& entry);

  shared_state& state_;
  const std::function<void(std::string_view)> log_;
  worker_id id_ = 0;
  worker_record* self_ = nullptr;  // In state_, whose lock guards it.
  std::size_t window_;
  std::unordered_map<std::uint64_t, message_id> loans_;
  std::uint64_t last_receipt_ = 0;
  operator_notice notice_;
};

}  // namespace millrace::detail::memory
