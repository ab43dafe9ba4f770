#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <poll.h>

#include "io/system_calls.hpp"

namespace millrace::cli {

/// The pipes to a handler's standard input and from its standard output.
///
/// Thread safety: one thread at a time. No member waits.
class handler_channel {
 public:
  static constexpr std::size_t longest_line = std::size_t{1} << 20U;

  handler_channel();

  // For the handler. Its output is open until close_far_output is called.
  [[nodiscard]] int far_input() const { return requests_.read.get(); }
  [[nodiscard]] int far_output() const { return answers_.write.get(); }
  void close_far_output() { answers_.write = {}; }

  /// Begins to send `bytes`, which must last until they have gone or the handler is given up.
  void send(std::string_view bytes);
  void send_more();
  [[nodiscard]] pollfd room_to_send() const;

  /// How many bytes of the latest send the handler has yet to read.
  [[nodiscard]] std::size_t unread() const;

  /// Ends the handler's input, and takes back what it has not read. Returns how many bytes that is.
  std::size_t close();

  void receive();
  [[nodiscard]] pollfd something_to_receive() const;

  /// The next line that is not blank, or the start of one that is longer than longest_line.
  [[nodiscard]] std::optional<std::string> take_line();

  /// What has been received and not taken.
  [[nodiscard]] std::string_view pending() const { return received_; }

  /// Whether the handler has closed its output.
  [[nodiscard]] bool has_ended() const { return !answers_.read; }

 private:
  pipe_ends requests_ = make_pipe();
  pipe_ends answers_ = make_pipe();
  std::string_view unsent_;
  std::string received_;  // It never begins with white space.
};

}  // namespace millrace::cli
