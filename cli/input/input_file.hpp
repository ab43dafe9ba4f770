#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include <sys/types.h>

#include <millrace/interval.hpp>

#include "io/system_calls.hpp"

namespace millrace::cli {

/// The file, pipe or terminal that messages come from. Failures throw std::system_error.
///
/// Thread safety: one thread may read and wait, while another calls read_at.
class input_file {
 public:
  /// "-" is standard input.
  explicit input_file(const std::string& path);

  /// Whether read would return at once. It waits for that until the limit or a stop.
  [[nodiscard]] bool wait(interval limit, const std::stop_token& stop = {}) const;

  /// Waits for at least one byte. The result lies in `buffer`, and is empty at the end.
  [[nodiscard]] std::string_view read(std::span<char> buffer) const;

  /// Whether it can be read a second time, through read_at.
  [[nodiscard]] bool is_regular() const { return start_.has_value(); }

  /// As read, from this far after where the input began.
  [[nodiscard]] std::string_view read_at(std::size_t offset, std::span<char> buffer) const;

  [[nodiscard]] bool is_terminal() const { return ::isatty(file_.get()) == 1; }

 private:
  std::string failure_;
  descriptor file_;
  std::optional<off_t> start_;
};

}  // namespace millrace::cli
