#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include "io/spill_file.hpp"
#include "io/whole_output.hpp"

namespace millrace::cli {

/// Keeps the output of any number of jobs in bounded memory and a few files. What does not fit in
/// memory is gathered in temporary files, each of which goes with the last chunk that it holds.
///
/// Thread safety: every member may be called from any thread.
class output_store {
 public:
  /// Throws std::system_error if TMPDIR can't take it.
  void keep(const whole_output& output);

  /// For what was kept, once it has been written.
  void release(const whole_output& output);

  /// Whether keep would leave all of it where it is.
  [[nodiscard]] bool has_memory_for(const whole_output& output) const;

 private:
  void move_to_file(output_chunk& chunk);

  std::atomic<std::size_t> bytes_in_memory_{0};  // Orders nothing.
  std::mutex mutex_;                             // Held to use newest_file_, and to append to it.
  std::weak_ptr<detail::spill_file> newest_file_;
};

}  // namespace millrace::cli
