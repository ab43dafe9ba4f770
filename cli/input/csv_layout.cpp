#include "input/csv_layout.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "input/record.hpp"
#include "input/row_parser.hpp"

namespace millrace::cli {
namespace {

using rows = std::span<const csv_row>;

struct separator_kind {
  char byte;
  std::string_view name;
};

constexpr separator_kind separators[] = {
    {',', "commas"}, {';', "semicolons"}, {'\t', "tabs"}, {'|', "bars"}};

// A fault is left for the reader to report, once it has passed on the records before it.
std::vector<csv_row> rows_before_any_fault(std::string_view sample, std::uint64_t first_line,
                                           char separator) {
  std::vector<csv_row> found;
  try {
    row_parser(separator, first_line, SIZE_MAX, [&](csv_row&& row) {
      found.push_back(std::move(row));
    }).feed(sample);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
  }
  return found;
}

// How much the rows look like a table: those that have one width, and the longest run of them.
std::size_t regularity(rows sample) {
  struct tally {
    std::size_t count = 0;
    std::size_t longest_run = 0;
  };
  std::map<std::size_t, tally> by_width;
  std::size_t best = 0;
  std::size_t run = 0;
  std::size_t previous = 0;
  for (const csv_row& row : sample) {
    const std::size_t width = row.cells.size();
    run = std::exchange(previous, width) == width ? run + 1 : 1;
    if (width > 1) {
      tally& seen = by_width[width];
      seen = {.count = seen.count + 1, .longest_run = std::max(seen.longest_run, run)};
      best = std::max(best, seen.count + seen.longest_run);
    }
  }
  return best;
}

char find_separator(std::string_view sample, std::uint64_t first_line) {
  std::multimap<std::size_t, separator_kind, std::greater<>> ranked;
  for (const separator_kind& each : separators) {
    ranked.emplace(regularity(rows_before_any_fault(sample, first_line, each.byte)), each);
  }
  const auto& [score, best] = *ranked.begin();
  if (const auto& [next_score, next] = *std::next(ranked.begin());
      score > 0 && next_score == score) {
    throw std::runtime_error(
        fmt::format("can't tell whether {} or {} divide the cells; say which with --separator",
                    best.name, next.name));
  }
  return best.byte;
}

// Or a date, a time or an amount.
bool is_number(std::string_view cell) {
  return cell.find_first_of("0123456789") != std::string_view::npos &&
         cell.find_first_not_of("0123456789+-.,:/$% ") == std::string_view::npos;
}

bool has_number(const csv_row& row) {
  return std::ranges::any_of(row.cells, is_number);
}

// A spreadsheet pads a title with empty cells.
bool has_several_values(const csv_row& row) {
  return std::ranges::count_if(row.cells, std::not_fn(is_blank)) > 1;
}

bool follows_a_gap(rows sample, std::size_t index) {
  return index > 0 && sample[index].line > sample[index - 1].last_line + 1;
}

// Words with a number beneath them.
bool heads_numbers(rows sample, std::size_t index) {
  return !has_number(sample[index]) && index + 1 < sample.size() && has_number(sample[index + 1]);
}

bool most_of(rows sample, auto holds) {
  return 2 * std::ranges::count_if(sample, holds) > std::ssize(sample);
}

[[noreturn]] void refuse_two_headers(const csv_row& one, const csv_row& other) {
  throw std::runtime_error(fmt::format(
      "can't tell whether the header is line {} or line {}; say which with --header-line", one.line,
      other.line));
}

// Each line is then a value, which only a gap could tell from a title.
std::size_t header_of_one_column(rows sample) {
  if (sample.size() > 2 && follows_a_gap(sample, 1)) {
    refuse_two_headers(sample[0], sample[1]);
  }
  return 0;
}

// `first` is the first row with several values. It may yet be a title, as "Sales, March" is.
std::size_t header_from(rows sample, std::size_t first) {
  const auto is_wider = [&](const csv_row& row) { return row.extent() > sample[first].extent(); };
  const rows rest = sample.subspan(first + 1);
  const auto wider = std::ranges::find_if(rest, is_wider);
  const std::size_t next = first + 1 + static_cast<std::size_t>(wider - rest.begin());
  if (next + 1 < sample.size() && most_of(sample.subspan(next + 1), is_wider)) {
    if (heads_numbers(sample, next) || (follows_a_gap(sample, next) && !has_number(*wider))) {
      return header_from(sample, next);
    }
    if (!has_number(*wider)) {
      refuse_two_headers(sample[first], *wider);
    }
  }
  if (!rest.empty() && follows_a_gap(sample, first + 1) && heads_numbers(sample, first + 1) &&
      has_several_values(rest.front())) {
    refuse_two_headers(sample[first], rest.front());
  }
  return first;
}

std::size_t find_header(rows sample) {
  const auto first =
      static_cast<std::size_t>(std::ranges::find_if(sample, has_several_values) - sample.begin());
  if (first == sample.size()) {
    return header_of_one_column(sample);
  }
  if (first > 0) {
    const rows rest = sample.subspan(first + 1);
    if (most_of(rest, [](const csv_row& row) { return row.cells.size() == 1; })) {
      return header_of_one_column(sample);
    }
    if (rest.empty() && !follows_a_gap(sample, first) && sample[0].cells.size() == 1) {
      refuse_two_headers(sample[0], sample[first]);
    }
  }
  return header_from(sample, first);
}

}  // namespace

csv_layout find_layout(std::string_view sample, std::uint64_t first_line, const csv_hints& hints) {
  const char separator = hints.separator ? *hints.separator : find_separator(sample, first_line);
  const std::vector<csv_row> found = rows_before_any_fault(sample, first_line, separator);
  if (found.empty()) {
    return {.separator = separator, .header_line = first_line};
  }
  const std::size_t index = hints.header_line ? 0 : find_header(found);
  const csv_row& header = found[index];
  // To take a record for the header would lose it.
  if (!hints.header_line && is_number(header.cells.front())) {
    throw std::runtime_error(fmt::format(
        "line {} looks like a record, and no header comes before it; add a line that names the "
        "columns, or say which does with --header-line",
        header.line));
  }
  const bool has_record =
      index + 1 < found.size() && found[index + 1].cells.size() == header.cells.size();
  const bool is_full = has_several_values(header) && header.extent() == header.cells.size();
  return {.separator = separator,
          .header_line = header.line,
          .has_title = index > 0,
          .is_evident = has_record && (is_full || hints.header_line)};
}

}  // namespace millrace::cli
