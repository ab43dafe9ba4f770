#pragma once

#include <mutex>
#include <string>
#include <string_view>

// Standard output and error, as shared by jobs, the log and the live line. Every function here may
// be called from any thread once open_console has returned. Those that write wait for as long
// as the reader takes; console_writer is for threads that must not.
namespace millrace::cli {

enum class stream { out, err };

/// Makes a write to a closed or broken stream an error, instead of a fatal signal or a write to
/// whichever file took the stream's number. Call it before any file is opened.
void open_console();

/// Whether the two streams lead to the same file, pipe or terminal.
[[nodiscard]] bool streams_are_joined();

/// Whether a stream leads to a pipe, a socket or a terminal, whose reader sets the pace.
[[nodiscard]] bool has_reader(stream which);

/// Whether a write to a stream would have to wait for its reader.
[[nodiscard]] bool is_blocked(stream which);

/// The sole use of a stream, so that what is written meanwhile stays in one piece.
///
/// Thread safety: it belongs to the thread that made it.
class stream_lock {
 public:
  explicit stream_lock(stream to);
  ~stream_lock();

  stream_lock(const stream_lock&) = delete;
  stream_lock& operator=(const stream_lock&) = delete;

  /// Throws std::system_error if standard output fails. A failure of standard error is ignored,
  /// since there is nowhere to report it.
  void write(std::string_view bytes);

  /// Ends the line, if the last write left one unfinished.
  void start_line();

 private:
  stream to_;
  std::unique_lock<std::mutex> lock_;
};

/// Writes to standard output.
void print(std::string_view text);

/// Writes to standard error, on a new line if the last write left one unfinished.
void print_log_line(std::string_view line);

/// Whether standard error is a terminal that can redraw a line.
[[nodiscard]] bool has_live_line();

/// Keeps `text`, which is ASCII, below all other output on the terminal. Empty text removes it.
void set_live_line(std::string text);

}  // namespace millrace::cli
