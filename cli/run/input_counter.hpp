#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <thread>

#include "input/input_file.hpp"
#include "input/input_options.hpp"

namespace millrace::cli {

/// Reads a regular file a second time, on a thread of its own, to count its messages while most
/// of them have yet to be taken. What it is given must outlive it.
///
/// Thread safety: every member may be called from any thread.
class input_counter {
 public:
  input_counter(const input_file& input, const input_options& options, std::size_t longest_body);

  /// Up to the end or the first fault. Empty until it has got there.
  [[nodiscard]] std::optional<std::uint64_t> count() const;

 private:
  static constexpr std::uint64_t unknown = UINT64_MAX;

  void run(const std::stop_token& stop);

  const input_file& input_;
  const input_options& options_;
  std::size_t longest_body_;
  std::atomic<std::uint64_t> count_{unknown};  // Orders nothing.
  std::jthread thread_;
};

}  // namespace millrace::cli
