#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>

#include <millrace/queue.hpp>

#include "input/csv_reader.hpp"
#include "input/decoder.hpp"
#include "input/input_file.hpp"
#include "input/input_options.hpp"
#include "input/line_reader.hpp"
#include "io/signals.hpp"

namespace millrace::cli {

/// Where a message came from. All count from 1.
struct input_place {
  std::uint64_t number = 0;  ///< Among the messages, those before --from-line included.
  std::uint64_t line = 0;
  std::uint64_t last_line = 0;
};

/// Makes messages of input that is given in pieces of any size, as its options say.
///
/// Throws std::runtime_error, naming the place, for input that it can't take. Every message before
/// that place has been passed on.
///
/// Thread safety: one thread at a time.
class message_reader {
 public:
  using receiver = std::function<void(message&& made, input_place place)>;

  /// How much is worth reading at once.
  static constexpr std::size_t piece_size = std::size_t{64} << 10U;

  /// `options` must outlive it. `limit` is the longest body.
  message_reader(const input_options& options, std::size_t limit, receiver on_message);

  message_reader(const message_reader&) = delete;
  message_reader& operator=(const message_reader&) = delete;

  void feed(std::string_view bytes);

  /// Marks the end of the input.
  void finish();

  /// Feeds it all of `input`, and calls `after_piece` before each wait. False if it was stopped, or
  /// if a signal came before the end, which may have cut the producer off in the middle of a line.
  [[nodiscard]] bool read(const input_file& input, const signal_watcher& signals,
                          const std::function<void()>& after_piece,
                          const std::stop_token& stop = {});

 private:
  // Whether it holds whole messages that it might pass on if it were told of a pause.
  [[nodiscard]] bool is_looking_ahead() const;
  void pause();

  void refuse_marked_utf8(std::string_view bytes);
  void decode(std::string_view bytes);
  void split(std::string_view text);
  [[noreturn]] void refuse_encoding();
  [[nodiscard]] bool is_wanted(std::uint64_t line);
  void make_message(std::string body, std::uint64_t line, std::uint64_t last_line);
  void read_fields(message& made) const;
  void log_title();

  const input_options& options_;
  std::size_t limit_;
  receiver on_message_;
  std::optional<decoder> decoder_;
  std::variant<line_reader, csv_reader> splitter_;
  std::uint64_t count_ = 0;
  std::optional<std::pair<message, input_place>> only_;  // Under --unique.
  bool has_begun_ = false;
  bool logged_title_ = false;
};

}  // namespace millrace::cli
