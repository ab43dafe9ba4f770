#pragma once

// What map and for_each pass to their function, and what they get back.

#include <concepts>
#include <iterator>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace millrace::detail {

/// An element that stays valid while the input moves on, copied out if need be.
template <class Range>
struct held_element {
  using value = std::ranges::range_value_t<Range>;

  explicit held_element(std::ranges::iterator_t<Range>& position) : element(read(position)) {}

  static value read(std::ranges::iterator_t<Range>& position) {
    if constexpr (std::constructible_from<value, std::ranges::range_reference_t<Range>>) {
      return value(*position);
    } else {
      return std::ranges::iter_move(position);
    }
  }

  value&& get() noexcept { return std::move(element); }

  value element;
};

template <std::ranges::forward_range Range>
  requires std::is_reference_v<std::ranges::range_reference_t<Range>>
struct held_element<Range> {
  using reference = std::ranges::range_reference_t<Range>;

  explicit held_element(std::ranges::iterator_t<Range>& from)
      : position(from), element(*position) {}

  reference get() noexcept { return static_cast<reference>(element); }

  std::ranges::iterator_t<Range> position;  // Some, such as a regex_iterator, hold the element.
  reference element;
};

template <class Range>
using argument_from = decltype(std::declval<held_element<Range>&>().get());

template <class Function, class Range>
concept maps_with_token = std::invocable<const Function&, argument_from<Range>, std::stop_token>;

template <class Function, class Range>
concept mapping =
    std::ranges::input_range<Range> &&
    (maps_with_token<Function, Range> || std::invocable<const Function&, argument_from<Range>>);

/// As task_error.
template <class Function, std::ranges::input_range Range>
  requires(!mapping<Function, Range>)
using mapping_error =
    std::conditional_t<std::invocable<Function&, argument_from<Range>>,
                       struct the_function_must_be_callable_as_const,
                       struct the_function_must_take_an_element_and_optionally_a_stop_token>;

template <class Function, class Range>
using mapped = std::remove_cvref_t<typename std::conditional_t<
    maps_with_token<Function, Range>,
    std::invoke_result<const Function&, argument_from<Range>, std::stop_token>,
    std::invoke_result<const Function&, argument_from<Range>>>::type>;

}  // namespace millrace::detail
