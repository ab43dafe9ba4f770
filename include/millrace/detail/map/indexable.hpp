#pragma once

#include <concepts>
#include <deque>
#include <ranges>
#include <type_traits>

namespace millrace::detail {

// Random access is not enough: reading a transform view runs the user's code, which may have side
// effects and is promised the reader's thread. So these are the ranges known to run none.
template <class Range>
inline constexpr bool is_plain_to_read = std::ranges::contiguous_range<Range>;

template <class T, class Allocator>
inline constexpr bool is_plain_to_read<std::deque<T, Allocator>> = true;
template <std::integral T, class Bound>
inline constexpr bool is_plain_to_read<std::ranges::iota_view<T, Bound>> = true;

template <class Range>
inline constexpr bool is_plain_to_read<std::ranges::ref_view<Range>> =
    is_plain_to_read<std::remove_const_t<Range>>;
template <class Range>
inline constexpr bool is_plain_to_read<std::ranges::owning_view<Range>> = is_plain_to_read<Range>;
template <class View>
inline constexpr bool is_plain_to_read<std::ranges::reverse_view<View>> = is_plain_to_read<View>;
template <class View>
inline constexpr bool is_plain_to_read<std::ranges::take_view<View>> = is_plain_to_read<View>;
template <class View>
inline constexpr bool is_plain_to_read<std::ranges::drop_view<View>> = is_plain_to_read<View>;

/// An input that tasks may read for themselves, so that a batch is just a range of indices.
template <class Range>
concept indexable = std::ranges::random_access_range<Range> && std::ranges::sized_range<Range> &&
                    is_plain_to_read<Range>;

}  // namespace millrace::detail
