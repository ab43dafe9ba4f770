#pragma once

#include <cstddef>

namespace millrace::adaptive {

/// Whether the service is one that fails calls when it is full, as far as sizes have shown.
class overload_record {
 public:
  /// Tasks failed at this size, and did not at a smaller one.
  void record_failures_at(std::size_t size) {
    size_ = size;
    ++times_;
  }

  /// Once or twice may have been chance. After that, other callers may just have made room.
  void record_none_at(std::size_t size) {
    times_ = size >= (times_ < 3 ? size_ : 2 * size_) ? 0 : times_;
  }

  [[nodiscard]] bool is_failing_service() const { return times_ > 0; }

 private:
  std::size_t size_ = 0;
  std::size_t times_ = 0;
};

}  // namespace millrace::adaptive
