#include "input/csv_layout.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "input/csv_header.hpp"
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

// Excel reads such a first line, so some programs write one.
std::optional<char> declared_separator(std::string_view sample) {
  constexpr std::string_view prefix = "sep=";
  return sample.starts_with(prefix) && sample.find('\n') == prefix.size() + 1
             ? std::optional(sample[prefix.size()])
             : std::nullopt;
}

}  // namespace

csv_layout find_layout(std::string_view sample, std::uint64_t first_line, const csv_hints& hints) {
  if (const std::optional<char> declared = declared_separator(sample)) {
    return find_layout(sample.substr(sample.find('\n') + 1), first_line + 1,
                       {hints.separator.value_or(*declared), hints.header_line});
  }
  const char separator = hints.separator ? *hints.separator : find_separator(sample, first_line);
  const std::vector<csv_row> found = rows_before_any_fault(sample, first_line, separator);
  if (found.empty()) {
    return {.separator = separator, .header_line = first_line};
  }
  const std::size_t index = hints.header_line ? 0 : find_header(found);
  const csv_row& header = found[index];
  const std::size_t width = header.cells.size();
  const bool has_record = index + 1 < found.size() && found[index + 1].cells.size() == width;
  const bool is_full = width > 1 && std::ranges::none_of(header.cells, is_blank);
  // With one column, whatever looked like a separator is a part of some value.
  return {.separator = width > 1 || hints.separator ? separator : '\0',
          .header_line = header.line,
          .has_title = index > 0,
          .is_evident = has_record && (is_full || hints.header_line)};
}

}  // namespace millrace::cli
