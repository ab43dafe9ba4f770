#pragma once

// The frames of STOMP 1.2: https://stomp.github.io/stomp-specification-1.2.html

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <millrace/queue.hpp>

#include "io/spill_file.hpp"

namespace millrace::detail::stomp {

struct frame {
  std::string command{};
  header_map headers{};  ///< All but content-length.
  std::string body{};
  /// Whether it has a content-length. If not, its body can't be sent with a NUL in it.
  bool sized = false;

  // Only the parser sets the rest.
  std::uint64_t body_size = 0;          ///< As it arrived, whether or not it was kept.
  std::optional<spill_file> spilled{};  ///< Stands in for a body that is too large for memory.
  std::string flaw{};                   ///< Unless empty, why a part of the frame is missing.

  /// Empty if there is no such header.
  [[nodiscard]] std::string_view header(std::string_view name) const;

  /// Throws queue_error if the body is in a file that can't be read.
  [[nodiscard]] std::string whole_body() const;
};

/// Throws std::invalid_argument for a frame that would not be read back as it is.
[[nodiscard]] std::string encode(const frame& source);

struct frame_limits {
  std::size_t headers = std::size_t{1} << 20U;  ///< Bytes of all the header lines together.
  std::size_t body = std::size_t{1} << 20U;     ///< Bytes of a body that is kept in memory.
  std::size_t spilled_body = 0;                 ///< Bytes of one that is kept in a file instead.
};

/// The stream is not STOMP, or the next frame can't be found in it.
class protocol_error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Finds the frames in a stream of bytes, however it is cut up, in bounded memory.
///
/// A frame that is over a limit, or has a malformed header, comes out with a flaw and with the
/// headers needed to refuse it. The specification would have the connection closed, but the broker
/// would deliver the same message on the next one, for ever.
///
/// Thread safety: one thread at a time.
class frame_parser {
 public:
  explicit frame_parser(const frame_limits& limits) : limits_(limits) {}

  /// Returns the frames that `bytes` completes. After a protocol_error the parser is of no use.
  [[nodiscard]] std::vector<frame> parse(std::string_view bytes);

  /// Whether some of a frame's headers or body has come, and the rest has not.
  [[nodiscard]] bool inside_frame() const { return state_ != state::command; }

  /// From now on a NUL ends a body of unstated size only if a line feed follows. ActiveMQ sends one
  /// after each frame, and leaves bare NULs in a text message that its producer compressed.
  void expect_line_feed_after_frames() { line_feed_follows_ = true; }

 private:
  enum class state { command, header, counted_body, terminator, open_body, after_nul, complete };

  // Each consumes some of `bytes`, which is not empty, or moves to another state.
  void read_command(std::string_view& bytes);
  void read_header(std::string_view& bytes);
  void read_counted_body(std::string_view& bytes);
  void read_terminator(std::string_view& bytes);
  void read_open_body(std::string_view& bytes);
  void read_after_nul(std::string_view& bytes);

  void add_header(std::string_view line);
  void end_headers();
  void add_to_body(std::string_view bytes);
  void note_flaw(std::string_view flaw);

  frame_limits limits_;
  bool line_feed_follows_ = false;
  state state_ = state::command;
  frame frame_;
  std::string line_;
  std::uint64_t line_size_ = 0;     // More than line_ holds, if the line is too long to keep.
  std::uint64_t headers_size_ = 0;  // Of the lines before this one.
  std::uint64_t body_left_ = 0;
  bool body_dropped_ = false;
};

}  // namespace millrace::detail::stomp
