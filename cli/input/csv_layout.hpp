#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Where the table is in a CSV file, and what divides its cells. Nothing in the file says either.
namespace millrace::cli {

/// What the user has said.
struct csv_hints {
  std::optional<char> separator{};
  std::optional<std::uint64_t> header_line{};
};

struct csv_layout {
  char separator = ',';
  std::uint64_t header_line = 1;
  bool has_title = false;  ///< Whether there is text above the header that no hint accounts for.
  /// Whether a header and a record that fits it were seen, so that a longer sample is unlikely to
  /// change the answer.
  bool is_evident = false;
};

/// Judges by `sample`, the first whole lines of a file from its line `first_line` on. Throws
/// std::runtime_error, naming the option that settles it, if they can be read in two ways.
[[nodiscard]] csv_layout find_layout(std::string_view sample, std::uint64_t first_line,
                                     const csv_hints& hints);

}  // namespace millrace::cli
