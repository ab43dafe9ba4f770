#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

namespace millrace {

namespace detail {
struct key_access;
[[noreturn]] void throw_null_key();
}  // namespace detail

/// What tasks that must keep their order have in common: an integer, a string, or by default
/// nothing.
///
/// Keys are equal only if their values are. So 7 is the same key whatever its type, "7" is another,
/// and 0 and "" are keys like any other.
///
/// It holds a string of up to 40 bytes itself. To a longer one it refers, as a std::string_view
/// does. Every call that takes a key makes its own copy before it returns.
class task_key {
 public:
  constexpr task_key() noexcept = default;

  // NOLINTBEGIN(google-explicit-constructor): `.key = customer` is the intended spelling.
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool> && sizeof(Integer) <= sizeof(std::uint64_t))
  constexpr task_key(Integer number) noexcept {
    const auto bytes = std::bit_cast<std::array<char, 8>>(static_cast<std::uint64_t>(+number));
    hold(std::cmp_less(+number, 0) ? kind::negative : kind::natural, {bytes.data(), bytes.size()});
  }

  /// Throws std::invalid_argument for a null pointer.
  template <class Text>
    requires(std::convertible_to<const Text&, std::string_view> && !std::is_null_pointer_v<Text>)
  constexpr task_key(const Text& text) {
    if constexpr (std::is_pointer_v<Text>) {
      if (text == nullptr) {
        detail::throw_null_key();
      }
    }
    const std::string_view view = text;
    view.size() <= bytes_.size() ? hold(kind::short_text, view) : refer_to(view);
  }
  // NOLINTEND(google-explicit-constructor)

  /// False for no key.
  constexpr explicit operator bool() const noexcept { return kind_ != kind::none; }

  friend constexpr bool operator==(const task_key& a, const task_key& b) noexcept {
    return a.kind_ == b.kind_ && a.value() == b.value();
  }

 private:
  friend detail::key_access;

  enum class kind : std::uint8_t { none, natural, negative, short_text, long_text };

  constexpr void hold(kind what, std::string_view value) noexcept {
    std::ranges::copy(value, bytes_.begin());
    size_ = static_cast<std::uint8_t>(value.size());
    kind_ = what;
  }

  void refer_to(std::string_view text) noexcept {
    std::memcpy(bytes_.data(), &text, sizeof(std::string_view));
    kind_ = kind::long_text;
  }

  [[nodiscard]] constexpr std::string_view value() const noexcept {
    std::string_view view(bytes_.data(), size_);
    if (kind_ == kind::long_text) {
      std::memcpy(&view, bytes_.data(), sizeof(std::string_view));
    }
    return view;
  }

  std::array<char, 40> bytes_{};  // The value, or a std::string_view of a long text.
  std::uint8_t size_ = 0;
  kind kind_ = kind::none;
};

/// What the library may do with a key beyond its public interface.
struct detail::key_access {
  static std::size_t hash(const task_key& key) noexcept;

  /// Has a key that refers to a text refer to a copy, and returns the owner of that. Otherwise
  /// null.
  static std::shared_ptr<const void> copy_text(task_key& key) {
    return key.kind_ == task_key::kind::long_text ? copy_long_text(key) : nullptr;
  }

 private:
  static std::shared_ptr<const void> copy_long_text(task_key& key);
};

}  // namespace millrace
