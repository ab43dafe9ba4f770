#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <millrace/interval.hpp>

// Values in PostgreSQL's binary format, which needs no quoting and depends on no setting.
namespace millrace::detail::postgres {

using wall_time = std::chrono::system_clock::time_point;

/// A bytea, where a plain string is a text.
struct blob {
  std::string_view bytes;
};

/// A count as a bigint, which can't hold `unbounded`.
[[nodiscard]] inline std::int64_t as_bigint(std::size_t count) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(count, INT64_MAX / 2));
}

struct type_ids {
  std::uint32_t plain;
  std::uint32_t array;
};

// The built-in types have the same ids on every server.
template <class Value>
inline constexpr type_ids ids_of = Value::is_not_a_parameter;
template <>
inline constexpr type_ids ids_of<bool>{16, 1000};
template <>
inline constexpr type_ids ids_of<blob>{17, 1001};
template <>
inline constexpr type_ids ids_of<std::int64_t>{20, 1016};
template <>
inline constexpr type_ids ids_of<std::int32_t>{23, 1007};
template <>
inline constexpr type_ids ids_of<std::string_view>{25, 1009};
template <>
inline constexpr type_ids ids_of<wall_time>{1184, 1185};
template <>
inline constexpr type_ids ids_of<interval>{1186, 1187};

/// The values of $1, $2 and so on. Times are rounded up to a microsecond.
class parameters {
 public:
  struct entry {
    std::uint32_t type = 0;  ///< 0 leaves it to the server.
    std::optional<std::string> bytes{};
  };

  parameters() = default;

  template <class... Values>
  // NOLINTNEXTLINE(google-explicit-constructor): `{queue, id}` is the intended spelling.
  parameters(Values&&... values)
    requires(sizeof...(Values) > 0 && !(std::same_as<std::decay_t<Values>, parameters> || ...))
  {
    entries_.reserve(sizeof...(values));
    (entries_.push_back(encode(std::forward<Values>(values))), ...);
  }

  /// An array of what `project` makes of each item.
  template <std::ranges::sized_range Items, class Project = std::identity>
  [[nodiscard]] static entry array(const Items& items, Project project = {}) {
    using element = std::decay_t<std::invoke_result_t<Project, std::ranges::range_value_t<Items>&>>;
    std::string out = array_header(ids_of<element>.plain, std::ranges::size(items));
    for (const auto& each : items) {
      const std::size_t start = begin_element(out);
      append(out, std::invoke(project, each));
      end_element(out, start);
    }
    return {ids_of<element>.array, std::move(out)};
  }

  [[nodiscard]] const std::vector<entry>& entries() const { return entries_; }

 private:
  static entry encode(entry ready) { return ready; }
  static entry encode(const std::string& text) { return encode(std::string_view(text)); }

  template <class Value>
  static entry encode(const std::optional<Value>& value) {
    return value ? encode(*value) : entry{ids_of<Value>.plain};
  }

  template <class Value>
  static entry encode(const Value& value) {
    std::string out;
    append(out, value);
    return {ids_of<Value>.plain, std::move(out)};
  }

  static void append(std::string& out, bool value);
  static void append(std::string& out, std::int32_t value);
  static void append(std::string& out, std::int64_t value);
  static void append(std::string& out, std::string_view text);
  static void append(std::string& out, blob value);
  static void append(std::string& out, wall_time moment);
  static void append(std::string& out, interval length);

  static std::string array_header(std::uint32_t element_type, std::size_t count);
  static std::size_t begin_element(std::string& out);
  static void end_element(std::string& out, std::size_t start);

  std::vector<entry> entries_;
};

/// A value in an answer, which must outlive it. NULL reads as empty, zero or false.
class field {
 public:
  field() = default;
  explicit field(std::string_view bytes) : bytes_(bytes), is_null_(false) {}

  [[nodiscard]] bool is_null() const { return is_null_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::string text() const { return std::string(bytes_); }
  [[nodiscard]] bool flag() const { return integer() != 0; }
  /// Of any width.
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] std::size_t count() const { return static_cast<std::size_t>(integer()); }
  [[nodiscard]] std::optional<wall_time> time() const;

  /// Of an array with one dimension.
  [[nodiscard]] std::vector<field> elements() const;
  [[nodiscard]] std::vector<std::int64_t> integers() const;
  /// Of a composite.
  [[nodiscard]] std::vector<field> members() const;

 private:
  std::string_view bytes_;
  bool is_null_ = true;
};

}  // namespace millrace::detail::postgres
