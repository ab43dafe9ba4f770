#include "input/row_parser.hpp"

#include <algorithm>
#include <new>
#include <stdexcept>
#include <utility>

#include <csv.h>

#include <fmt/core.h>

#include "input/record.hpp"

namespace millrace::cli {
namespace {

constexpr std::size_t most_columns = 16'384;  // As in a spreadsheet.
constexpr std::size_t growth_of_a_cell = std::size_t{64} << 10U;

}  // namespace

std::size_t csv_row::extent() const {
  std::size_t count = cells.size();
  while (count > 0 && is_blank(cells[count - 1])) {
    --count;
  }
  return count;
}

void row_parser::closer::operator()(::csv_parser* parser) const {
  ::csv_free(parser);
  delete parser;
}

// Unless it is strict, one stray quote makes a single cell of many rows.
row_parser::row_parser(char separator, std::uint64_t line, std::size_t limit, receiver on_row)
    : parser_(new ::csv_parser{}),
      limit_(limit),
      on_row_(std::move(on_row)),
      row_{.line = line, .last_line = line} {
  ::csv_init(parser_.get(), CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  ::csv_set_delim(parser_.get(), static_cast<unsigned char>(separator));
  ::csv_set_space_func(parser_.get(), [](unsigned char /*byte*/) { return 0; });  // Trim nothing.
  ::csv_set_blk_size(parser_.get(), growth_of_a_cell);
}

void row_parser::feed(std::string_view text) {
  while (!text.empty()) {
    const std::string_view part = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
    feed_within_a_line(part);
    text.remove_prefix(part.size());
  }
}

void row_parser::feed_within_a_line(std::string_view text) {
  if (::csv_parse(parser_.get(), text.data(), text.size(), on_cell, on_end_of_row, this) <
      text.size()) {
    if (::csv_error(parser_.get()) != CSV_EPARSE) {
      throw std::bad_alloc();
    }
    refuse(
        "has a quote that is out of place or never closed; a cell with a quote in it goes in "
        "quotes, with its own doubled");
  }
  if (row_bytes_ += text.size(); row_bytes_ > limit_) {
    refuse(fmt::format(
        "begins a record longer than the limit of {} bytes (see --max-message-size){}", limit_,
        row_.last_line > row_.line ? ", or has a quote that is never closed" : ""));
  }
  if (row_.cells.size() > most_columns) {
    refuse(fmt::format("has more cells than the limit of {}", most_columns));
  }
  if (row_has_ended_) {
    pass_on();
  } else if (text.ends_with('\n')) {
    ++row_.last_line;
  }
}

void row_parser::finish() {
  if (::csv_fini(parser_.get(), on_cell, on_end_of_row, this) != 0) {
    refuse("has a quote that is never closed");
  }
  pass_on();
}

void row_parser::pass_on() {
  const std::uint64_t next = row_.last_line + 1;
  csv_row ended = std::exchange(row_, {.line = next, .last_line = next});
  row_bytes_ = 0;
  row_has_ended_ = false;
  if (ended.extent() > 0) {
    on_row_(std::move(ended));
  }
}

void row_parser::refuse(std::string_view cause) const {
  throw std::runtime_error(fmt::format("line {} {}", row_.line, cause));
}

void row_parser::on_cell(void* bytes, std::size_t size, void* self) noexcept {
  static_cast<row_parser*>(self)->row_.cells.emplace_back(static_cast<const char*>(bytes), size);
}

void row_parser::on_end_of_row(int /*ending*/, void* self) noexcept {
  static_cast<row_parser*>(self)->row_has_ended_ = true;
}

}  // namespace millrace::cli
