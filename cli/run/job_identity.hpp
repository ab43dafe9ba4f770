#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::cli {

/// What makes two jobs the same one, from run to run. State files keep it, so it may never change.
class job_identity {
 public:
  job_identity() = default;

  /// By its unique value if it has one, and otherwise by its body and `number`, which is 0 unless
  /// the command uses it.
  job_identity(const message& job, std::uint64_t number);

  [[nodiscard]] std::string_view bytes() const { return {digest_.data(), digest_.size()}; }

 private:
  std::array<char, 16> digest_{};
};

}  // namespace millrace::cli
