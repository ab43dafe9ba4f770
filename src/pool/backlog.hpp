#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include <millrace/detail/block_cache.hpp>
#include <millrace/work_queue.hpp>

#include "pool/entry.hpp"

namespace millrace::detail {

/// Queued tasks in memory that grows as needed, in order of arrival or in a work_queue's order.
///
/// Invariant: its size is at most about twice the most live tasks that it has held at once, however
/// many are cancelled.
///
/// Thread safety: one thread at a time.
class backlog {
 public:
  /// `order` is null for first in, first out.
  explicit backlog(std::unique_ptr<work_queue> order) : order_(std::move(order)) {}

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  /// Tasks are numbered from 0 as they come. The second requires a backlog that is not empty.
  [[nodiscard]] std::uint64_t arrivals() const noexcept { return arrivals_; }
  [[nodiscard]] std::uint64_t oldest() const noexcept { return records_.front().sequence; }

  /// Now and then this also moves the cancelled tasks to `tombstones`. If it throws, nothing has
  /// changed.
  void push(task& work, const task_metadata& metadata, int priority, std::vector<task>& tombstones);

  /// Both require a backlog that is not empty.
  void pop_next(entry& into) noexcept;
  void pop_oldest(entry& into) noexcept;

 private:
  static constexpr std::size_t least_to_purge = 32;

  struct record {
    record(const task_metadata& metadata, std::uint64_t serial, int urgency) noexcept
        : sequence(serial), priority(urgency) {
      queued.metadata = metadata;
    }

    entry queued;  // With an empty task once it has been taken: a hole.
    std::uint64_t sequence;
    int priority;

    [[nodiscard]] work_queue::ticket ticket() const noexcept {
      return {.sequence = sequence, .priority = priority, .weight = queued.metadata.weight};
    }
  };

  record& find(std::uint64_t sequence) noexcept;
  void take(record& held, entry& into) noexcept;
  void purge(std::vector<task>& tombstones) noexcept;
  void close_holes() noexcept;

  const std::unique_ptr<work_queue> order_;
  // In order of arrival. The first is never a hole.
  std::deque<record, block_allocator<record>> records_;
  std::size_t size_ = 0;  // The records that are not holes.
  std::uint64_t arrivals_ = 0;
  std::size_t purge_at_ = least_to_purge;
};

}  // namespace millrace::detail
