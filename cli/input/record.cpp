#include "input/record.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include <unicase.h>
#include <unictype.h>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <utf8.h>

#include "json.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

using json = nlohmann::json;

/// Takes the parser's events. A parsed document would turn 1.10 into 1.1, round a long id, and
/// need a stack as deep as its nesting to be written out again.
class field_collector final : public json::json_sax_t {
 public:
  explicit field_collector(std::vector<record::field>& to) : fields_(to) {}

  bool null() override { return add(depth_ == 1 ? "" : "null"); }
  bool boolean(bool value) override { return add(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override { return add(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return add(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return add(text); }
  bool string(std::string& value) override { return add(depth_ == 1 ? value : json(value).dump()); }
  bool binary(json::binary_t& /*value*/) override { return false; }

  bool start_object(std::size_t /*size*/) override { return depth_++ == 0 || add("{"); }
  bool end_object() override { return close('}'); }
  bool start_array(std::size_t /*size*/) override { return add("[") && ++depth_ > 0; }
  bool end_array() override { return close(']'); }

  bool key(std::string& name) override {
    if (depth_ > 1) {
      return add(json(name).dump() + ':');
    }
    fields_.push_back({.name = std::move(name), .value = {}});
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const json::exception& /*error*/) override {
    throw record_error(fmt::format("is not valid JSON, at byte {}", position));
  }

 private:
  bool add(std::string_view text) {
    if (depth_ == 0) {
      return false;
    }
    std::string& value = fields_.back().value;
    if (!value.empty() && std::string_view("{[:").find(value.back()) == std::string_view::npos) {
      value += ',';
    }
    value += text;
    return true;
  }

  bool close(char bracket) {
    if (--depth_ > 0) {
      fields_.back().value += bracket;
    }
    return true;
  }

  std::vector<record::field>& fields_;
  std::size_t depth_ = 0;
};

std::string list_of_names(const std::vector<record::field>& fields) {
  constexpr std::size_t most_names = 100;
  constexpr std::size_t most_of_a_name = 80;
  std::string list;
  for (const record::field& each : std::span(fields).first(std::min(fields.size(), most_names))) {
    list += (list.empty() ? "" : ", ") + excerpt(each.name, most_of_a_name);
  }
  return fields.empty() ? "none" : list + (fields.size() > most_names ? ", ..." : "");
}

}  // namespace

std::string normalized_name(std::string_view name) {
  std::u32string letters = utf8::utf8to32(utf8::replace_invalid(name));
  const auto is_space = [](char32_t letter) { return ::uc_is_property_white_space(letter); };
  while (!letters.empty() && is_space(letters.back())) {
    letters.pop_back();
  }
  letters.erase(letters.begin(), std::ranges::find_if_not(letters, is_space));
  const std::string trimmed = utf8::utf32to8(letters);

  std::size_t size = 0;
  const std::unique_ptr<std::uint8_t, decltype(&std::free)> lower(
      ::u8_tolower(reinterpret_cast<const std::uint8_t*>(trimmed.data()), trimmed.size(), nullptr,
                   UNINORM_NFC, nullptr, &size),
      &std::free);
  if (!lower) {
    throw std::bad_alloc();
  }
  return {lower.get(), lower.get() + size};
}

bool is_blank(std::string_view text) {
  return text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

record::record(std::string_view json_text) {
  if (!utf8::is_valid(json_text)) {
    throw record_error("is not UTF-8 text (see --encoding)");
  }
  // The parser would take a NUL for the end.
  field_collector collector(fields_);
  if (json_text.find('\0') != std::string_view::npos || !json::sax_parse(json_text, &collector)) {
    throw record_error("is not a JSON object");
  }
}

// Of a name that is repeated, the last counts, as it does for the parser that a job is likely to
// use.
const std::string* record::find(std::string_view name) const {
  const auto found = std::ranges::find(fields_.rbegin(), fields_.rend(), name, &field::name);
  return found != fields_.rend() ? &found->value : nullptr;
}

const std::string& record::at(std::string_view name) const {
  const std::string* found = find(name);
  if (found != nullptr) {
    return *found;
  }
  const std::string wanted = normalized_name(name);
  std::size_t matches = 0;
  for (const field& each : fields_) {
    if (normalized_name(each.name) == wanted) {
      found = &each.value;
      ++matches;
    }
  }
  if (matches != 1) {
    throw record_error(
        fmt::format("has no field {}; its fields are {}", in_quotes(name), list_of_names(fields_)));
  }
  return *found;
}

}  // namespace millrace::cli
