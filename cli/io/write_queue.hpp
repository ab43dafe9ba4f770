#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "io/console.hpp"
#include "io/spill_file.hpp"
#include "io/waiting.hpp"

namespace millrace::cli {

/// Some of a temporary file, to which others may still be appending.
struct spilled_bytes {
  std::shared_ptr<const detail::spill_file> file{};
  std::size_t offset = 0;
  std::size_t size = 0;

  /// Shows `visit` all of them, a piece at a time.
  void read(const auto& visit) const {
    std::array<char, std::size_t{64} << 10U> buffer;
    for (std::size_t done = 0; done < size; done += buffer.size()) {
      visit(
          file->read_exactly(offset + done, {buffer.data(), std::min(buffer.size(), size - done)}));
    }
  }
};

/// Output of a job, to be written with nothing in between.
struct output_chunk {
  stream to = stream::out;
  spilled_bytes spill{};  ///< What comes before `bytes`.
  std::string bytes{};
  std::shared_ptr<const wake_event> on_finish{};

  /// The writer sets it after its last use of `bytes` and `error`, which are then the submitter's.
  std::atomic<bool> finished{false};
  std::exception_ptr error{};
};

/// What waits to be written to one file, pipe or terminal, and the thread that writes it.
///
/// A thread is the only way to keep others from waiting: O_NONBLOCK is shared with whoever else has
/// the stream, and poll does not say how much a write could take.
///
/// It holds a mebibyte of log lines, and beyond that drops the oldest and says how many. Chunks are
/// never dropped, and are for their submitters to bound.
///
/// Thread safety: every member may be called from any thread. Only wait_until_idle and the
/// destructor wait for the reader.
class write_queue {
 public:
  write_queue();

  /// A chunk that is destroyed before its turn is not written.
  void submit(std::weak_ptr<output_chunk> chunk);
  void log(std::string line);
  void set_live_line(std::string text);

  /// Whether everything has been written by the deadline or the stop.
  [[nodiscard]] bool wait_until_idle(std::chrono::steady_clock::time_point deadline,
                                     const std::stop_token& stop = {});

 private:
  /// What the command itself has to say.
  struct own_output {
    std::optional<std::string> live_line;
    std::deque<std::string> log;
    std::size_t log_bytes = 0;
    std::uint64_t dropped_lines = 0;
  };

  [[nodiscard]] bool has_work() const;
  void run(const std::stop_token& stop);
  static void write_own(const own_output& own);

  std::mutex mutex_;  // Guards the next three.
  std::deque<std::weak_ptr<output_chunk>> chunks_;
  own_output own_;
  bool writing_ = false;
  std::condition_variable_any changed_;

  std::jthread thread_;
};

}  // namespace millrace::cli
