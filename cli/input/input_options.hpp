#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <millrace/queue.hpp>

#include "input/csv_layout.hpp"
#include "input/line_reader.hpp"

namespace millrace::cli {

enum class record_format { none, csv, jsonl };

/// What to read, and how it becomes messages.
struct input_options {
  std::string file = "-";
  std::string encoding{};  ///< Unless empty, what to convert it from.
  framing division = framing::lines;
  record_format records = record_format::none;
  csv_hints csv{};
  std::uint64_t from_line = 1;
  std::optional<std::string> key_field{};
  std::optional<std::string> unique_field{};
  message model{};  ///< The headers and controls of each message.

  [[nodiscard]] bool has_records() const { return records != record_format::none; }

  /// One that has every control that any of the messages may have.
  [[nodiscard]] message most_demanding_message() const {
    message example = model;
    example.key += key_field ? "key" : "";
    example.unique += unique_field ? "unique" : "";
    return example;
  }
};

}  // namespace millrace::cli
