#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace millrace::cli {

/// How an input divides into messages.
enum class framing {
  lines,  ///< Text as people save it: line endings, byte order marks and blank lines are dropped.
  null,   ///< Each ends with a NUL byte, and is kept exactly.
  whole,  ///< All of it is one message.
};

/// Less that of UTF-8, if it begins with one.
[[nodiscard]] std::string_view without_byte_order_mark(std::string_view text);

/// How much of the start of an input tells its encoding.
inline constexpr std::size_t telling_bytes = 16;

/// Throws std::runtime_error if an input that starts so is in UTF-16 or UTF-32.
void refuse_wide_text(std::string_view start);

/// What the place of a body is counted in: "line" or "record".
[[nodiscard]] std::string_view unit_of(framing division);

/// Divides input, given in pieces of any size, into message bodies. It holds one body at most.
///
/// Throws std::runtime_error, naming the place, as soon as a body is longer than the limit or
/// lines turn out to be in UTF-16 or UTF-32. Every body before that place has been passed on.
///
/// Thread safety: one thread at a time.
class line_reader {
 public:
  /// `on_body` gets each body with the number of its line, from 1.
  using receiver = std::function<void(std::string_view body, std::uint64_t line)>;

  line_reader(framing division, std::size_t limit, receiver on_body);

  void feed(std::string_view bytes);

  /// Marks the end of the input.
  void finish();

  /// The line that the next byte would be on.
  [[nodiscard]] std::uint64_t line() const { return line_; }

 private:
  void split(std::string_view bytes, char delimiter);
  void pass_on(std::string_view body);
  [[noreturn]] void refuse_as_too_long() const;

  framing division_;
  std::size_t limit_;
  receiver on_body_;
  std::string unfinished_;
  std::uint64_t line_ = 1;
  bool at_start_ = true;
};

}  // namespace millrace::cli
