#include "input/message_reader.hpp"

#include <chrono>
#include <stdexcept>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "input/record.hpp"
#include "io/log.hpp"
#include "json.hpp"

namespace millrace::cli {
namespace {

constexpr std::chrono::milliseconds length_of_a_pause{200};

std::string control_from(const record& fields, const std::string& name) {
  const std::string& value = fields.at(name);
  if (value.size() > max_key_size) {
    throw record_error(fmt::format("has {} bytes in {}, and a key or a unique value may have {}",
                                   value.size(), in_quotes(name), max_key_size));
  }
  return value;
}

}  // namespace

message_reader::message_reader(const input_options& options, std::size_t limit, receiver on_message)
    : options_(options),
      limit_(limit),
      on_message_(std::move(on_message)),
      splitter_(std::in_place_type<line_reader>, options.division, limit,
                [this](std::string_view body, std::uint64_t line) {
                  if (is_wanted(line)) {
                    make_message(std::string(body), line, line);
                  }
                }) {
  if (!options.encoding.empty()) {
    decoder_.emplace(options.encoding);
  }
  if (options.records == record_format::csv) {
    splitter_.emplace<csv_reader>(options.csv, limit,
                                  [this](const csv_columns& header, const csv_row& row) {
                                    if (is_wanted(row.line)) {
                                      make_message(header.json_for(row), row.line, row.last_line);
                                    }
                                  });
  }
}

void message_reader::feed(std::string_view bytes) {
  if (decoder_) {
    refuse_marked_utf8(bytes);
    decode(bytes);
  } else {
    split(bytes);
  }
}

bool message_reader::is_looking_ahead() const {
  const auto* const table = std::get_if<csv_reader>(&splitter_);
  return table != nullptr && !table->layout();
}

void message_reader::pause() {
  if (auto* const table = std::get_if<csv_reader>(&splitter_)) {
    table->pause();
  }
}

void message_reader::finish() {
  decode({});
  if (decoder_ && decoder_->is_inside_a_character()) {
    refuse_encoding();
  }
  std::visit([](auto& splitter) { splitter.finish(); }, splitter_);
  if (only_) {
    on_message_(std::move(only_->first), only_->second);
  }
}

bool message_reader::read(const input_file& input, const signal_watcher& signals,
                          const std::function<void()>& after_piece, const std::stop_token& stop) {
  if (input.is_terminal()) {
    log::info("reading messages from the terminal; end with Ctrl-D");
  }
  std::vector<char> buffer(piece_size);
  for (bool has_paused = false; !stop.stop_requested(); after_piece()) {
    const bool may_pause = is_looking_ahead() && !std::exchange(has_paused, false);
    if (!input.wait(may_pause ? length_of_a_pause : interval::forever(), stop)) {
      pause();
      has_paused = true;
    } else if (const std::string_view piece = input.read(buffer); !piece.empty()) {
      feed(piece);
    } else if (signals.has_seen_any()) {
      break;
    } else {
      finish();
      log_title();
      if (options_.records == record_format::csv && count_ == 0) {
        log::warn("the input has no record below a header");
      }
      return true;
    }
    log_title();
  }
  return false;
}

// Most encodings would take any bytes, and make nonsense of these.
void message_reader::refuse_marked_utf8(std::string_view bytes) {
  if (!std::exchange(has_begun_, true) && without_byte_order_mark(bytes).size() < bytes.size() &&
      !normalized_name(options_.encoding).starts_with("utf")) {
    throw std::runtime_error("the input is marked as UTF-8; leave out --encoding");
  }
}

void message_reader::decode(std::string_view bytes) {
  if (decoder_ && !decoder_->convert(bytes, [this](std::string_view text) { split(text); })) {
    refuse_encoding();
  }
}

void message_reader::split(std::string_view text) {
  std::visit([&](auto& splitter) { splitter.feed(text); }, splitter_);
}

void message_reader::refuse_encoding() {
  pause();
  throw std::runtime_error(
      fmt::format("{} {} is not {} text (see --encoding)", unit_of(options_.division),
                  std::visit([](const auto& splitter) { return splitter.line(); }, splitter_),
                  options_.encoding));
}

bool message_reader::is_wanted(std::uint64_t line) {
  ++count_;
  return line >= options_.from_line;
}

void message_reader::make_message(std::string body, std::uint64_t line, std::uint64_t last_line) {
  message made = options_.model;
  made.body = std::move(body);
  try {
    read_fields(made);
  } catch (const record_error& error) {
    const bool is_a_document = count_ == 1 && (made.body.starts_with('[') || made.body == "{");
    throw std::runtime_error(
        fmt::format("line {} {}{}", line, error.what(),
                    is_a_document ? "; jq -c puts each object on a line of its own" : ""));
  }
  const input_place place{.number = count_, .line = line, .last_line = last_line};
  if (options_.model.unique.empty()) {
    return on_message_(std::move(made), place);
  }
  // Messages with one unique value would all be duplicates of the first. So nothing is passed on
  // until the input has ended without a second.
  if (only_) {
    throw std::runtime_error(fmt::format(
        "--unique: it names one message, and {} {} is a second, which would be dropped as a "
        "duplicate; {}",
        unit_of(options_.division), line,
        options_.has_records()
            ? "see --unique-field"
            : "push each with a value of its own, or all as one message with --whole"));
  }
  only_.emplace(std::move(made), place);
}

void message_reader::read_fields(message& made) const {
  if (made.body.size() > limit_) {
    throw record_error(fmt::format(
        "makes a record longer than the limit of {} bytes (see --max-message-size)", limit_));
  }
  if (options_.records == record_format::jsonl || options_.key_field || options_.unique_field) {
    const record fields(made.body);
    if (options_.key_field) {
      made.key = control_from(fields, *options_.key_field);
    }
    if (options_.unique_field) {
      made.unique = control_from(fields, *options_.unique_field);
    }
  }
}

void message_reader::log_title() {
  const auto* const table = std::get_if<csv_reader>(&splitter_);
  const csv_layout layout =
      table != nullptr ? table->layout().value_or(csv_layout()) : csv_layout();
  if (layout.has_title && !std::exchange(logged_title_, true)) {
    log::info(fmt::format("took line {} for the header, and what is above it for a title",
                          layout.header_line));
  }
}

}  // namespace millrace::cli
