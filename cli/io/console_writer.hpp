#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>

#include "io/console.hpp"
#include "io/write_queue.hpp"

namespace millrace::cli {

/// The console for threads that must never wait for a reader. While it lives, the log goes through
/// it too. If the two streams lead to different places, neither holds up the other.
///
/// Thread safety: every member may be called from any thread. The destructor waits for the readers,
/// unless flush has returned true.
class console_writer {
 public:
  console_writer();
  ~console_writer();

  console_writer(const console_writer&) = delete;
  console_writer& operator=(const console_writer&) = delete;

  /// Writes each chunk in its turn, unless the caller has let go of it by then. No other caller's
  /// comes between them.
  void submit(std::span<const std::shared_ptr<output_chunk>> chunks);

  void set_live_line(std::string text);

  /// Waits until all is written, and says whether it was. After a stop, readers get only a moment.
  [[nodiscard]] bool flush(const std::stop_token& stop);

 private:
  [[nodiscard]] write_queue& queue_for(stream which);

  std::mutex submitting_;
  write_queue errors_;
  write_queue separate_output_;
};

}  // namespace millrace::cli
