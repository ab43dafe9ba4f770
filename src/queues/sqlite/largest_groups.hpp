#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "queues/statistics.hpp"

namespace millrace::detail::sqlite {

/// Keeps the largest of the groups that it is offered, in the order that queue_statistics gives.
class largest_groups {
 public:
  explicit largest_groups(std::size_t most) : most_(most) {}

  [[nodiscard]] bool would_keep(std::string_view name, std::uint64_t messages) const {
    if (messages == 0 || most_ == 0) {
      return false;
    }
    return heap_.size() < most_ || ranks_before(name, messages, heap_.front());
  }

  void offer(std::string_view name, std::uint64_t messages, std::int64_t first_id) {
    if (!would_keep(name, messages)) {
      return;
    }
    if (heap_.size() == most_) {
      std::ranges::pop_heap(heap_, in_order);
      heap_.pop_back();
    }
    heap_.push_back({std::string(name), messages, std::to_string(first_id)});
    std::ranges::push_heap(heap_, in_order);
  }

  [[nodiscard]] std::vector<message_group> take() && {
    std::ranges::sort_heap(heap_, in_order);
    return std::move(heap_);
  }

 private:
  static bool ranks_before(std::string_view name, std::uint64_t messages,
                           const message_group& other) {
    return messages != other.messages ? messages > other.messages : name < other.name;
  }

  static bool in_order(const message_group& one, const message_group& other) {
    return ranks_before(one.name, one.messages, other);
  }

  std::size_t most_;
  std::vector<message_group> heap_;  // Its front is the one to drop next.
};

}  // namespace millrace::detail::sqlite
