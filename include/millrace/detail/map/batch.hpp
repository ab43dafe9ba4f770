#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <thread>
#include <type_traits>
#include <variant>

#include <millrace/detail/map/batch_sizer.hpp>
#include <millrace/detail/map/growing_count.hpp>
#include <millrace/detail/map/indexable.hpp>
#include <millrace/detail/map/mapping.hpp>
#include <millrace/future.hpp>

namespace millrace::detail {

/// The memory behind a string or a vector. That of other types shows only in the time they take.
template <class T>
std::size_t owned_bytes(const T& value) {
  if constexpr (requires {
                  requires std::ranges::contiguous_range<T>;
                  { value.capacity() } -> std::same_as<std::size_t>;
                }) {
    return value.capacity() * sizeof(std::ranges::range_value_t<T>);
  } else {
    return 0;
  }
}

/// Consecutive elements that one task calls the function on, and their results. `Result` may be
/// void.
template <class Input, class Result>
struct batch {
  static constexpr bool has_results = !std::is_void_v<Result>;
  // A result may refer to its element, so even a number from iota is kept as long.
  static constexpr bool holds_elements =
      !indexable<Input> ||
      (has_results && !std::is_reference_v<std::ranges::range_reference_t<Input>>);
  static constexpr bool has_slots = has_results || holds_elements;

  template <bool Wanted, class T>
  using only_if = std::conditional_t<Wanted, T, std::monostate>;
  using result = only_if<has_results, Result>;

  struct slot {
    void clear() noexcept {
      if constexpr (has_results) {
        outcome.reset();
      }
      if constexpr (holds_elements) {
        argument.reset();
      }
    }

    [[no_unique_address]] only_if<holds_elements, std::optional<held_element<Input>>> argument;
    [[no_unique_address]] only_if<has_results, std::optional<result>> outcome;
  };

  batch(std::uint64_t number, std::size_t count, std::size_t most)
      : first(number), size(count), room(most) {
    if constexpr (has_slots) {
      storage = std::make_shared_for_overwrite<slot[]>(room);
    }
  }

  /// Takes over the elements of `whole` from `kept` on.
  batch(batch& whole, std::size_t kept)
      : first(whole.first + kept),
        size(whole.size - kept),
        room(whole.room - kept),
        position(whole.position) {
    if constexpr (has_slots) {
      storage = {whole.storage, whole.storage.get() + kept};
    }
    if constexpr (indexable<Input>) {
      position += static_cast<std::ranges::range_difference_t<Input>>(kept);
    }
    whole.size = whole.room = kept;
  }

  slot& operator[](std::size_t index) const noexcept { return storage.get()[index]; }

  /// Requires that the task has ended.
  [[nodiscard]] batch_cost cost() const noexcept {
    return {.elements = done,
            .time = reading.time + calling.time,
            .bytes = reading.bytes + calling.bytes + (has_slots ? done * sizeof(slot) : 0)};
  }

  // The reader's own.
  std::uint64_t first;  // The number of its first element.
  std::size_t size;
  std::size_t room;  // The size that it could grow to.
  bool is_started = false;
  future<void> task;  // Not valid if it ran on the reader's stack.
  batch_cost reading;

  // Fixed once it is started.
  std::shared_ptr<slot[]> storage;  // Shared with the batches that it was split from.
  only_if<indexable<Input>, std::ranges::iterator_t<Input>> position{};
  only_if<!indexable<Input>, std::optional<growing_count>> growth;

  // The task's, until it ends.
  std::size_t done = 0;  // The calls that returned.
  batch_cost calling;
  std::thread::id thread;
  // Set by the task, which so releases `done` and the slots past it. The reader acquires them.
  std::atomic<bool> has_remainder{false};
};

}  // namespace millrace::detail
