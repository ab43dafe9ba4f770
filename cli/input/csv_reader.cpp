#include "input/csv_reader.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "input/line_reader.hpp"

namespace millrace::cli {
namespace {

constexpr std::size_t lines_in_a_sample = 100;
constexpr std::size_t most_sampled_bytes = std::size_t{1} << 20U;

void refuse_workbooks(std::string_view start) {
  if (start.starts_with("PK\3\4") || start.starts_with("\xD0\xCF\x11\xE0")) {
    throw std::runtime_error("the input is a workbook or an archive; save the sheet as CSV");
  }
}

}  // namespace

csv_reader::csv_reader(csv_hints hints, std::size_t limit, receiver on_row)
    : hints_(hints), limit_(limit), on_row_(std::move(on_row)) {}

// Every kind of line ending becomes a line feed, inside quotes too.
void csv_reader::feed(std::string_view bytes) {
  if (start_.size() < telling_bytes) {
    start_ += bytes.substr(0, telling_bytes);
    refuse_workbooks(start_);
    refuse_wide_text(start_);
  }
  while (!bytes.empty()) {
    const std::size_t end = std::min(bytes.find_first_of("\r\n"), bytes.size());
    const bool completes_crlf = after_carriage_return_ && bytes.front() == '\n';
    feed_within_a_line(bytes.substr(0, end));
    if (end < bytes.size() && !completes_crlf) {
      feed_within_a_line("\n");
      ++line_;
    }
    after_carriage_return_ = bytes.substr(end).starts_with('\r');
    bytes.remove_prefix(std::min(end + 1, bytes.size()));
  }
}

void csv_reader::feed_within_a_line(std::string_view text) {
  if (parser_) {
    parser_->feed(text);
  } else if (line_ >= hints_.header_line.value_or(1)) {
    sampled_lines_ += text == "\n" && !sample_.empty() && !sample_.ends_with('\n') ? 1U : 0U;
    sample_ += text;
    if (sampled_lines_ == lines_in_a_sample || sample_.size() > most_sampled_bytes) {
      begin_table(judge());
    }
  }
}

void csv_reader::pause() {
  if (parser_) {
    return;
  }
  csv_layout layout;
  try {
    layout = judge();
  } catch (const std::runtime_error&) {
    return;  // More lines may settle it.
  }
  if (layout.is_evident) {
    begin_table(layout);
  }
}

void csv_reader::finish() {
  if (!parser_) {
    if (hints_.header_line && sample_.empty()) {
      throw std::runtime_error(
          fmt::format("--header-line: the input has no line {}", *hints_.header_line));
    }
    sample_ += '\n';
    begin_table(judge());
  }
  if (parser_) {
    parser_->finish();
  }
}

csv_layout csv_reader::judge() const {
  return find_layout(without_byte_order_mark(sample_), hints_.header_line.value_or(1), hints_);
}

void csv_reader::begin_table(const csv_layout& layout) {
  layout_ = layout;
  const std::string sample = std::move(sample_);
  parser_
      .emplace(layout.separator, hints_.header_line.value_or(1), limit_,
               [this, header_line = layout.header_line](const csv_row& row) {
                 if (row.line >= header_line) {
                   take(row);
                 }
               })
      .feed(without_byte_order_mark(sample));
}

void csv_reader::take(const csv_row& row) {
  if (!header_) {
    header_.emplace(row);
  } else if (!header_->is_repeated_by(row)) {
    on_row_(*header_, row);
  }
}

}  // namespace millrace::cli
