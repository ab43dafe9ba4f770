#include "input/csv_header.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <stdexcept>
#include <string_view>

#include <fmt/core.h>

#include "input/record.hpp"

namespace millrace::cli {
namespace {

using rows = std::span<const csv_row>;

// More lines than this, with no gap below them, are as likely to be records as a title.
constexpr std::size_t most_lines_of_a_title = 2;

// A number, a date, an amount or an address, none of which names a column.
bool is_value(std::string_view cell) {
  const auto has = [&](std::string_view part) { return cell.find(part) != std::string_view::npos; };
  const bool is_number = cell.find_first_of("0123456789") != std::string_view::npos &&
                         cell.find_first_not_of("0123456789+-.,:/$% ") == std::string_view::npos;
  return is_number || has("://") || (has("@") && !cell.starts_with('@') && !has(" "));
}

// Years do name the columns after the first.
bool looks_like_a_record(const csv_row& row) {
  const auto is_year = [](std::string_view cell) {
    return cell.size() == 4 && (cell.starts_with("19") || cell.starts_with("20"));
  };
  return is_value(row.cells.front()) || std::ranges::any_of(row.cells, [&](const auto& cell) {
           return is_value(cell) && !is_year(cell);
         });
}

// A spreadsheet pads a title with empty cells.
bool has_several_cells(const csv_row& row) {
  return std::ranges::count_if(row.cells, std::not_fn(is_blank)) > 1;
}

// The first column, of row labels, often has no name.
bool has_a_hole(const csv_row& row) {
  return std::ranges::any_of(std::span(row.cells).first(row.extent()).subspan(1), is_blank);
}

// "Sales, March", where the rows below have no such space.
bool is_a_phrase(const csv_row& row, const csv_row& below) {
  return !row.cells[0].ends_with(' ') && row.cells[1].starts_with(' ') &&
         !below.cells[1].starts_with(' ');
}

bool most_of(rows sample, auto holds) {
  return 2 * std::ranges::count_if(sample, holds) > std::ssize(sample);
}

// In a file that is double-spaced, a gap says nothing.
bool follows_a_gap(rows sample, std::size_t index) {
  const auto has_gap = [&](std::size_t i) { return sample[i].line > sample[i - 1].last_line + 1; };
  return has_gap(index) &&
         (sample.size() == 2 ||
          !std::ranges::all_of(std::views::iota(std::size_t{1}, sample.size()), has_gap));
}

// Whether it has a word above a column that is all values.
bool heads_values(rows sample, std::size_t index) {
  const csv_row& row = sample[index];
  const rows below = sample.subspan(index + 1);
  return !below.empty() && !looks_like_a_record(row) &&
         std::ranges::any_of(
             std::views::iota(std::size_t{0}, row.extent()), [&](std::size_t column) {
               return !is_blank(row.cells[column]) &&
                      std::ranges::all_of(below, [&](const csv_row& each) {
                        return column < each.cells.size() && is_value(each.cells[column]);
                      });
             });
}

[[noreturn]] void refuse_two_headers(const csv_row& one, const csv_row& other) {
  throw std::runtime_error(fmt::format(
      "can't tell whether the header is line {} or line {}; say which with --header-line", one.line,
      other.line));
}

// Each line is then a value, which only a gap could tell from a title.
std::size_t header_of_one_column(rows sample) {
  if (sample.size() > 2 && follows_a_gap(sample, 1) && !looks_like_a_record(sample[1])) {
    refuse_two_headers(sample[0], sample[1]);
  }
  return 0;
}

// `first` is the first row with several cells. It may yet be a title, as "Report:,Sales" is. Its
// rival is the first row that is wider, or else the next.
std::size_t first_or_its_rival(rows sample, std::size_t first) {
  const csv_row& top = sample[first];
  const auto is_wider = [&](const csv_row& row) { return row.extent() > top.extent(); };
  const auto wider = std::ranges::find_if(sample.subspan(first), is_wider);
  const std::size_t rival =
      wider != sample.end() ? static_cast<std::size_t>(wider - sample.begin()) : first + 1;
  if (rival + 1 >= sample.size() || !has_several_cells(sample[rival]) ||
      has_a_hole(sample[rival]) || looks_like_a_record(sample[rival]) ||
      sample[rival + 1].cells.size() < sample[rival].extent()) {
    return first;
  }
  const bool is_next = rival == first + 1;
  const bool is_set_off = follows_a_gap(sample, rival);
  const bool top_is_odd = most_of(sample.subspan(rival + 1), is_wider) ||
                          (is_next && (has_a_hole(top) || looks_like_a_record(top)));
  if (top_is_odd && (is_set_off || (is_next && heads_values(sample, rival)))) {
    return rival;
  }
  if (top_is_odd || (is_next && is_wider(sample[rival])) ||
      (is_next && (is_set_off || is_a_phrase(top, sample[rival])) && heads_values(sample, rival))) {
    refuse_two_headers(top, sample[rival]);
  }
  return first;
}

std::size_t likeliest_header(rows sample) {
  const auto first =
      static_cast<std::size_t>(std::ranges::find_if(sample, has_several_cells) - sample.begin());
  if (first == 0) {
    return first_or_its_rival(sample, first);
  }
  if (first == sample.size() ||
      most_of(sample.subspan(first + 1), std::not_fn(has_several_cells))) {
    return header_of_one_column(sample);
  }
  const bool is_set_off = follows_a_gap(sample, first);
  if (first == 1 && !is_set_off && sample[0].cells.size() == 2 && is_blank(sample[0].cells[0])) {
    return 0;  // Row labels, and one column.
  }
  if (first + 1 == sample.size() ||
      (first > most_lines_of_a_title && !is_set_off && !heads_values(sample, first))) {
    refuse_two_headers(sample[0], sample[first]);
  }
  return first_or_its_rival(sample, first);
}

}  // namespace

std::size_t find_header(std::span<const csv_row> sample) {
  const std::size_t found = likeliest_header(sample);
  if (looks_like_a_record(sample[found])) {
    throw std::runtime_error(fmt::format(
        "line {} looks like a record, not a header; add a line that names the columns, or say "
        "which does with --header-line",
        sample[found].line));
  }
  return found;
}

}  // namespace millrace::cli
