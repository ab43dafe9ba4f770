#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include <millrace/detail/map/mapping.hpp>
#include <millrace/detail/map/stream.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace {

struct map_options {
  /// The most elements that may be read and not yet consumed. An element that is slower than this
  /// many others holds the rest up. 0 means four tasks' worth for each of the pool's max_threads.
  /// A window of at most four elements for each thread gives every element a task of its own.
  std::size_t window = 0;
};

namespace detail {

template <std::ranges::view Input, class Function>
class [[nodiscard]] map_view : public std::ranges::view_base {
  using calls = stream<Input, Function, mapped<Function, Input>>;

 public:
  class iterator {
   public:
    using value_type = typename calls::result;
    using difference_type = std::ptrdiff_t;

    /// The result is the reader's to move from, and lasts until the next increment.
    value_type& operator*() const { return source_->front(); }

    iterator& operator++() {
      source_->pop();
      return *this;
    }
    void operator++(int) { ++*this; }

    bool operator==(std::default_sentinel_t /*end*/) const { return !source_->await_front(); }

   private:
    friend map_view;

    explicit iterator(calls& source) noexcept : source_(&source) {}

    calls* source_;
  };

  map_view(thread_pool& pool, Input input, Function function, std::size_t window)
      : stream_(std::make_unique<calls>(pool, std::move(input), std::move(function), window,
                                        on_failure::stop_later_calls)) {}

  iterator begin() { return iterator(*stream_); }
  std::default_sentinel_t end() const noexcept { return {}; }

 private:
  std::unique_ptr<calls> stream_;  // Tasks point into it, so it stays put when the view moves.
};

}  // namespace detail

/// Calls `function(element)`, or `function(element, stop_token)`, on the pool for each element of
/// `input`, and returns the results, in order, as a view that can be read once. Reading it drives
/// the work. Memory stays flat, so the input may be endless.
///
/// The input is read up to a window ahead of the results, and on the thread that reads them if
/// reading could have side effects. The function is called from several threads at once. It gets a
/// container's elements by reference, and a copy of any that the input might overwrite. On a full
/// pool `map` waits, whatever the overflow policy; after a shutdown it throws `rejected`. The pool
/// must outlive the view.
///
/// A slow element is a task of its own. Cheap ones are batched, by the time and memory that they
/// are seen to take, unless the pool has a rate. The calls of a batch are made one after another,
/// so a call must not wait for a later one. A batch whose elements turn slow is split up again.
///
/// An exception, from the function or the input, is thrown to the reader in its turn, after the
/// results that precede it, and ends the range. Destroying the view cancels the calls that have not
/// started, asks the others to stop and waits for them.
///
/// Thread safety: the view is for one thread at a time, which may be one of the pool's own.
template <std::ranges::viewable_range Range, detail::mapping<Range> Function>
auto map(thread_pool& pool, Range&& input, Function function, map_options options = {}) {
  static_assert(!std::is_void_v<detail::mapped<Function, Range>>,
                "millrace::map needs a result; use millrace::for_each");
  return detail::map_view<std::views::all_t<Range>, Function>(
      pool, std::views::all(std::forward<Range>(input)), std::move(function), options.window);
}

/// As `map`, for calls without a result, and returns when all have ended. The first exception stops
/// the other calls, earlier ones too, and is rethrown once none is running. Calls that take mere
/// nanoseconds notice it between blocks of 16.
template <std::ranges::input_range Range, detail::mapping<Range> Function>
void for_each(thread_pool& pool, Range&& input, Function function, map_options options = {}) {
  using view = std::ranges::ref_view<std::remove_reference_t<Range>>;
  detail::stream<view, Function, void> calls(pool, view(input), std::move(function), options.window,
                                             detail::on_failure::stop_all_calls);
  calls.drain();
}

// A function of the wrong shape ends up here, for the sake of a short error.
template <class Range, class Function, class Error = detail::mapping_error<Function, Range>>
auto map(thread_pool&, Range&&, Function, map_options = {}) = delete;
template <class Range, class Function, class Error = detail::mapping_error<Function, Range>>
void for_each(thread_pool&, Range&&, Function, map_options = {}) = delete;

}  // namespace millrace
