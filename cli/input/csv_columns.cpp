#include "input/csv_columns.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include <fmt/core.h>
#include <utf8.h>

#include "input/line_reader.hpp"
#include "input/record.hpp"
#include "json.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

void require_utf8(const csv_row& row) {
  if (!std::ranges::all_of(row.cells, [](const auto& cell) { return utf8::is_valid(cell); })) {
    throw std::runtime_error(fmt::format(
        "line {} is not UTF-8 text; name the file's encoding, as in --encoding windows-1252",
        row.line));
  }
}

}  // namespace

csv_columns::csv_columns(const csv_row& header) : header_(header) {
  require_utf8(header);
  std::map<std::string, std::size_t> numbers;
  for (const std::string& cell : header.cells) {
    const std::size_t number = columns_.size() + 1;
    const std::string name = normalized_name(cell);
    const std::string key = in_quotes(name.empty() ? fmt::format("column_{}", number) : name);
    if (const auto [earlier, is_new] = numbers.emplace(key, number); !is_new) {
      throw std::runtime_error(
          fmt::format("line {} names both column {} and column {} {}; rename one, or if that line "
                      "is not the header, say which is with --header-line",
                      header_.line, earlier->second, number, key));
    }
    columns_.push_back({.key = key, .is_named = !name.empty()});
  }
}

// In one column, the name may well be a value too.
bool csv_columns::is_repeated_by(const csv_row& row) const {
  return header_.extent() > 1 &&
         std::ranges::equal(row.cells, header_.cells, {}, without_byte_order_mark);
}

std::string csv_columns::json_for(const csv_row& row) const {
  require_utf8(row);
  if (row.cells.size() < header_.extent() || row.extent() > columns_.size()) {
    throw std::runtime_error(fmt::format(
        "line {} has {}, and the header on line {} has {} (see --separator and --header-line)",
        row.line, counted(row.cells.size(), "cell"), header_.line, header_.extent()));
  }
  std::string members;
  for (std::size_t i = 0; i < std::min(row.cells.size(), columns_.size()); ++i) {
    if (columns_[i].is_named || !is_blank(row.cells[i])) {
      members += (members.empty() ? "" : ",") + columns_[i].key + ':' + in_quotes(row.cells[i]);
    }
  }
  return '{' + members + '}';
}

}  // namespace millrace::cli
