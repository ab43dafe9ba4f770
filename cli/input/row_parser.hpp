#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;

namespace millrace::cli {

struct csv_row {
  std::vector<std::string> cells{};
  std::uint64_t line = 0;  ///< Where it begins.
  std::uint64_t last_line = 0;

  /// How many cells it has, up to the last that is not blank.
  [[nodiscard]] std::size_t extent() const;
};

/// Divides CSV text, given in pieces of any size, into rows, and leaves out the blank ones. Every
/// line of the text must end with a line feed alone.
///
/// Throws std::runtime_error, naming the line, for a quote that is out of place or a row that is
/// too large. Every row before that one has been passed on.
///
/// Thread safety: one thread at a time.
class row_parser {
 public:
  using receiver = std::function<void(csv_row&& row)>;

  /// `line` is the number of the text's first line, and `limit` the most bytes in a row.
  row_parser(char separator, std::uint64_t line, std::size_t limit, receiver on_row);

  void feed(std::string_view text);

  /// Marks the end of the text.
  void finish();

 private:
  struct closer {
    void operator()(::csv_parser* parser) const;
  };

  void feed_within_a_line(std::string_view text);
  void pass_on();
  [[noreturn]] void refuse(std::string_view cause) const;
  static void on_cell(void* bytes, std::size_t size, void* self) noexcept;
  static void on_end_of_row(int ending, void* self) noexcept;

  std::unique_ptr<::csv_parser, closer> parser_;
  std::size_t limit_;
  receiver on_row_;
  csv_row row_;
  std::size_t row_bytes_ = 0;
  bool row_has_ended_ = false;
};

}  // namespace millrace::cli
