#pragma once

#include <cstddef>

namespace millrace::detail::sqlite {

/// Ends one read of a long scan after some milliseconds' worth of rows. The log can't start over
/// while a read is open.
class read_budget {
 public:
  explicit read_budget(std::size_t most_rows = 16384) : most_rows_(most_rows) {}

  /// Counts a row of this size.
  void spend(std::size_t bytes) {
    ++rows_;
    bytes_ += bytes;
  }

  [[nodiscard]] bool is_spent() const { return rows_ >= most_rows_ || bytes_ >= most_bytes; }

 private:
  static constexpr std::size_t most_bytes = std::size_t{4} << 20U;

  std::size_t most_rows_;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace millrace::detail::sqlite
