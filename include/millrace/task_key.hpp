#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <millrace/detail/block_cache.hpp>

namespace millrace {

namespace detail {
[[noreturn]] void throw_null_key();
}

/// What tasks that must keep their order have in common: an integer, a string, or by default
/// nothing. It keeps its own copy of a string.
///
/// Keys are equal only if their values are. So 7 is the same key whatever its type, "7" is another,
/// and 0 and "" are keys like any other.
class task_key {
 public:
  constexpr task_key() noexcept = default;

  // NOLINTBEGIN(google-explicit-constructor): `.key = customer` is the intended spelling.
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool> && sizeof(Integer) <= sizeof(std::uint64_t))
  constexpr task_key(Integer number) noexcept
      : kind_(std::cmp_less(+number, 0) ? kind::negative : kind::natural),
        number_(static_cast<std::uint64_t>(+number)) {}

  /// Throws std::invalid_argument for a null pointer.
  template <class Text>
    requires(std::convertible_to<const Text&, std::string_view> && !std::is_null_pointer_v<Text>)
  constexpr task_key(const Text& text) {
    if constexpr (std::is_pointer_v<Text>) {
      if (text == nullptr) {
        detail::throw_null_key();
      }
    }
    keep(text);
  }
  // NOLINTEND(google-explicit-constructor)

  constexpr task_key(const task_key& other)
      : kind_(other.kind_), number_(other.number_), text_(other.text_) {
    if (kind_ == kind::copied_text) {
      keep(other.text());
    }
  }

  constexpr task_key(task_key&& other) noexcept
      : kind_(std::exchange(other.kind_, kind::none)),
        number_(std::exchange(other.number_, 0)),
        text_(std::exchange(other.text_, nullptr)) {}

  constexpr task_key& operator=(task_key other) noexcept {
    std::swap(kind_, other.kind_);
    std::swap(number_, other.number_);
    std::swap(text_, other.text_);
    return *this;
  }

  constexpr ~task_key() {
    if (kind_ == kind::copied_text) {
      detail::free_block(const_cast<char*>(text_), text().size());
    }
  }

  /// False for no key.
  constexpr explicit operator bool() const noexcept { return kind_ != kind::none; }

  friend constexpr bool operator==(const task_key& a, const task_key& b) noexcept {
    return a.is_text() && b.is_text() ? a.text() == b.text()
                                      : a.kind_ == b.kind_ && a.number_ == b.number_;
  }

 private:
  friend std::hash<task_key>;

  enum class kind : std::uint8_t { none, natural, negative, constant_text, copied_text };

  [[nodiscard]] constexpr bool is_text() const noexcept { return kind_ >= kind::constant_text; }
  [[nodiscard]] constexpr std::string_view text() const noexcept {
    return {text_, static_cast<std::size_t>(number_)};
  }

  // A constant can't own memory, and needs none: the compiler sees to it that its text lasts.
  constexpr void keep(std::string_view given) {
    number_ = given.size();
    if (std::is_constant_evaluated() || given.empty()) {
      kind_ = kind::constant_text;
      text_ = given.empty() ? "" : given.data();
    } else {
      auto* const copy = static_cast<char*>(detail::allocate_block(given.size()));
      given.copy(copy, given.size());
      kind_ = kind::copied_text;
      text_ = copy;
    }
  }

  kind kind_ = kind::none;
  std::uint64_t number_ = 0;  // The integer, or the length of the text.
  const char* text_ = nullptr;
};

}  // namespace millrace

template <>
struct std::hash<millrace::task_key> {
  std::size_t operator()(const millrace::task_key& key) const noexcept {
    return key.is_text() ? hash<string_view>()(key.text()) : hash<uint64_t>()(key.number_);
  }
};
