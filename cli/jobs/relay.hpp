#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/console_writer.hpp"
#include "io/spill_file.hpp"
#include "io/system_calls.hpp"
#include "io/waiting.hpp"

namespace millrace::cli {

/// What is never mixed with another job's output.
enum class grouping { lines, jobs };

/// Carries one output of one job from a pipe to the console, unchanged and in whole lines.
///
/// An unfinished line waits in memory while it is short, and in a nameless temporary file after
/// that. Holding the stream until the line ended would let one job stall all the others. While the
/// console has yet to write what it was last given, the pipe is not read. Under grouping::jobs, all
/// of the output waits as an unfinished line does, until it is taken.
///
/// Thread safety: one thread at a time. No member waits.
class relay {
 public:
  /// `on_written` is set whenever the console has finished a write.
  relay(console_writer& console, stream to, grouping unit,
        std::shared_ptr<const wake_event> on_written);

  /// For the job. Open until mark_end is called.
  [[nodiscard]] int write_end() const { return pipe_.write.get(); }

  /// What to poll for input; negative while none is wanted.
  [[nodiscard]] int source() const { return writing_ ? -1 : pipe_.read.get(); }

  /// Does what can be done now. Throws std::system_error if the console has failed.
  void advance(bool source_is_readable);

  /// Marks what the pipe holds now as the end of the job's output, even in the middle of a line.
  /// What a daemon writes later is passed on too, but is not waited for.
  void mark_end();

  /// What grouping::jobs has held back, or null. From then on, it passes on lines.
  [[nodiscard]] std::shared_ptr<output_chunk> take_held();

  /// Whether all up to that end is held or has been written.
  [[nodiscard]] bool is_delivered() const { return !remaining_ && !writing_; }

  /// Whether the console has yet to write what it was last given.
  [[nodiscard]] bool is_writing() const { return writing_ != nullptr; }

  /// Whether that keeps the job from writing.
  [[nodiscard]] bool holds_up_the_job() const;

  /// The pipe, unless it has ended.
  [[nodiscard]] const descriptor& read_end() const { return pipe_.read; }

  [[nodiscard]] stream destination() const { return to_; }

  /// Unless empty, why a line could not be held. That line and all after it are dropped.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  /// The last two kibibytes or so that went through.
  [[nodiscard]] std::string_view tail() const;
  void forget_tail() { tail_.clear(); }

 private:
  void read_once();
  void hold(std::string_view unfinished);
  void release(std::string_view ending);
  [[nodiscard]] std::shared_ptr<output_chunk> chunk_ending_with(std::string_view ending);

  console_writer& console_;
  stream to_;
  grouping unit_;
  std::shared_ptr<const wake_event> on_written_;
  pipe_ends pipe_ = make_pipe();
  std::shared_ptr<detail::spill_file> spill_;  // The start of the unfinished line, if that is long.
  std::string held_;                           // The rest of it.
  std::shared_ptr<output_chunk> writing_;
  std::string buffer_;  // Lent to each chunk in turn, so that a flood needs no more memory.
  std::optional<std::size_t> remaining_;  // Unread before the end, until all that is released.
  std::string failure_;
  std::string tail_;
};

}  // namespace millrace::cli
