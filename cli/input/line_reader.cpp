#include "input/line_reader.hpp"

#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "input/record.hpp"

namespace millrace::cli {
namespace {

using namespace std::string_view_literals;

// More than the byte order mark and carriage returns that may yet be dropped from a line.
constexpr std::size_t room_for_trimming = 8;

// In UTF-16 without a byte order mark, every other byte of ASCII text is zero.
bool alternates_with_zeros(std::string_view text) {
  for (std::size_t i = 1; i < text.size(); ++i) {
    if ((text[i] == '\0') == (text[i - 1] == '\0')) {
      return false;
    }
  }
  return text.size() >= 6;
}

// The mark is dropped from every line, since lists are often joined with cat.
std::string_view trimmed(std::string_view line) {
  line = without_byte_order_mark(line);
  return line.substr(0, line.find_last_not_of('\r') + 1);
}

}  // namespace

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

void refuse_wide_text(std::string_view start) {
  std::string_view encoding;
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) {
    encoding = "UTF-32";
  } else if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    encoding = "UTF-16";
  } else if (alternates_with_zeros(start.substr(0, telling_bytes))) {
    encoding = start.starts_with('\0') ? "UTF-16BE" : "UTF-16LE";
  } else {
    return;
  }
  throw std::runtime_error(fmt::format(
      "the input is {0} text; give --encoding {0}, save it as UTF-8, or convert it with "
      "iconv -f {0} -t UTF-8",
      encoding));
}

std::string_view unit_of(framing division) {
  return division == framing::lines ? "line" : "record";
}

line_reader::line_reader(framing division, std::size_t limit, receiver on_body)
    : division_(division), limit_(limit), on_body_(std::move(on_body)) {}

void line_reader::feed(std::string_view bytes) {
  if (division_ == framing::whole) {
    unfinished_ += bytes;
  } else if (division_ == framing::null) {
    split(bytes, '\0');
  } else {
    if (at_start_) {
      const std::string start = unfinished_ + std::string(bytes.substr(0, telling_bytes));
      refuse_wide_text(start);
      at_start_ = start.size() < telling_bytes && start.find('\n') == std::string::npos;
    }
    split(bytes, '\n');
  }
  if (unfinished_.size() > limit_ + room_for_trimming) {
    refuse_as_too_long();
  }
}

void line_reader::finish() {
  if (division_ == framing::lines && line_ == 1) {
    // With no line feed at all, any carriage returns are the line endings.
    split(std::exchange(unfinished_, {}), '\r');
  }
  if (division_ == framing::whole || !unfinished_.empty()) {
    pass_on(unfinished_);
  }
}

void line_reader::split(std::string_view bytes, char delimiter) {
  for (std::size_t end = 0; (end = bytes.find(delimiter)) != std::string_view::npos;) {
    pass_on(unfinished_.empty() ? bytes.substr(0, end) : unfinished_.append(bytes, 0, end));
    unfinished_.clear();
    bytes.remove_prefix(end + 1);
    ++line_;
  }
  unfinished_ += bytes;
}

void line_reader::pass_on(std::string_view body) {
  if (division_ == framing::lines) {
    body = trimmed(body);
    if (is_blank(body)) {
      return;
    }
  }
  if (body.size() > limit_) {
    refuse_as_too_long();
  }
  on_body_(body, line_);
}

void line_reader::refuse_as_too_long() const {
  throw std::runtime_error(fmt::format(
      "{} is longer than the limit of {} bytes (see --max-message-size)",
      division_ == framing::whole ? "the input" : fmt::format("{} {}", unit_of(division_), line_),
      limit_));
}

}  // namespace millrace::cli
