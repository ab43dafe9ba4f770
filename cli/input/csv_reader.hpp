#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "input/csv_columns.hpp"
#include "input/csv_layout.hpp"
#include "input/row_parser.hpp"

namespace millrace::cli {

/// Finds the table in CSV text, given in pieces of any size, and passes on the rows below its
/// header. It holds the first hundred lines or so until it has judged the layout, and then one row.
///
/// Throws as find_layout and row_parser do.
///
/// Thread safety: one thread at a time.
class csv_reader {
 public:
  using receiver = std::function<void(const csv_columns& header, const csv_row& row)>;

  csv_reader(csv_hints hints, std::size_t limit, receiver on_row);

  csv_reader(const csv_reader&) = delete;
  csv_reader& operator=(const csv_reader&) = delete;

  void feed(std::string_view bytes);

  /// No more input is coming for now, so it judges by what it has if that is enough.
  void pause();

  /// Marks the end of the input.
  void finish();

  /// The line that the next byte would be on.
  [[nodiscard]] std::uint64_t line() const { return line_; }

  /// Empty until it has been judged.
  [[nodiscard]] const std::optional<csv_layout>& layout() const { return layout_; }

 private:
  void feed_within_a_line(std::string_view text);
  [[nodiscard]] csv_layout judge() const;
  void begin_table(const csv_layout& layout);
  void take(const csv_row& row);

  csv_hints hints_;
  std::size_t limit_;
  receiver on_row_;

  std::uint64_t line_ = 1;
  bool after_carriage_return_ = false;

  std::string start_;  // The first few bytes, which tell of the encoding.
  std::string sample_;
  std::size_t sampled_lines_ = 0;  // Those that are not empty.

  std::optional<csv_layout> layout_;
  std::optional<row_parser> parser_;
  std::optional<csv_columns> header_;
};

}  // namespace millrace::cli
