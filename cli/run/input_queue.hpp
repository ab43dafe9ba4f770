#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include <millrace/queue.hpp>

namespace millrace::cli {

/// A queue in memory that keeps the ids that it is given, and is not drained until the input ends.
///
/// Thread safety: as any queue, but it has one subscription at a time.
class input_queue final : public queue {
 public:
  explicit input_queue(std::size_t longest_body);

  /// As push_all, and spares a copy of the batch by changing it.
  void add(std::span<message> batch);

  /// Nothing more will be added.
  void end_input();

  void push_all(std::span<const message> batch) override;
  [[nodiscard]] queue_counts counts() override { return messages_->counts(); }
  void list_dead(const std::function<void(const dead_letter&)>& visit) override {
    messages_->list_dead(visit);
  }
  std::uint64_t retry_dead() override { return messages_->retry_dead(); }
  std::uint64_t purge_dead() override { return messages_->purge_dead(); }
  [[nodiscard]] std::unique_ptr<subscription> subscribe(std::size_t window,
                                                        std::function<void()> wake) override;

 private:
  class loans;

  const std::unique_ptr<queue> messages_;
  std::atomic<bool> has_ended_{false};  // Set after the last message is added, and orders that.
  std::mutex mutex_;
  std::function<void()> wake_;  // Guarded by mutex_.
};

}  // namespace millrace::cli
