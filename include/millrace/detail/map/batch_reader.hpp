#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <millrace/detail/map/batch.hpp>
#include <millrace/detail/map/batch_sizer.hpp>
#include <millrace/detail/map/batch_timer.hpp>
#include <millrace/detail/map/indexable.hpp>
#include <millrace/detail/map/stream_control.hpp>
#include <millrace/detail/thread_exit.hpp>

namespace millrace::detail {

/// Reads an input into batches. An exception ends the input, and is kept for its turn.
template <class Input, class Result>
class batch_reader {
  using batch_type = batch<Input, Result>;

 public:
  batch_reader(Input input, stream_control& control)
      : input_(std::move(input)), control_(control) {}

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }
  /// The count after the last read that was slow.
  [[nodiscard]] std::uint64_t count_at_last_pause() const noexcept { return count_at_last_pause_; }
  [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }
  [[nodiscard]] std::exception_ptr take_error() noexcept { return std::exchange(error_, nullptr); }

  /// Appends a batch of up to `most` elements, or returns false. Unless the input is indexable it
  /// has only its first, and gets the others from `grow` once it is started.
  bool append_to(std::list<batch_type>& batches, std::size_t most) {
    std::list<batch_type> fresh;
    read_with([&] {
      if constexpr (indexable<Input>) {
        take_indices(fresh, most);
      } else {
        batch_timer timer(batch_timer::clock::now());
        if (advance()) {
          hold(fresh.emplace_back(count_, 0, most));
          end_lap(timer);
          fresh.back().reading.time = timer.elapsed();
        }
      }
    });
    if (fresh.empty() || fresh.back().size == 0) {
      return false;
    }
    batches.splice(batches.end(), fresh);
    return true;
  }

  /// Reads into a started batch until it has `most` elements, or has taken enough time or memory.
  /// False if its task went ahead without the last of them.
  [[nodiscard]] bool grow(batch_type& last, growing_count& growth, std::size_t most) {
    bool is_whole = true;
    read_with([&] {
      batch_timer timer(batch_timer::clock::now());
      const auto has_room = [&] {
        return is_whole && last.size < most && last.reading.bytes < batch_sizer::batch_bytes &&
               !has_ended_ && !control_.is_doomed(count_);
      };
      while (has_room() && timer.elapsed() < batch_sizer::batch_time) {
        for (std::size_t left = timer.lap(); left > 0 && has_room() && advance(); --left) {
          hold(last);
          is_whole = growth.grow();
        }
        end_lap(timer);
      }
      last.reading.time += timer.elapsed();
    });
    growth.finish();
    return is_whole;
  }

 private:
  // Does nothing while a remainder waits to be taken back.
  template <class Read>
  void read_with(Read read) {
    if (has_ended_ || !control_.remainders().try_begin_reading()) {
      return;
    }
    try {
      read();
    } catch (...) {
      has_ended_ = true;
      error_ = caught_exception();
    }
    control_.remainders().end_reading();
  }

  void take_indices(std::list<batch_type>& into, std::size_t most) {
    const auto total = static_cast<std::uint64_t>(std::ranges::size(input_));
    has_ended_ = count_ >= total;
    if (!has_ended_) {
      const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(most, total - count_));
      const auto position =
          std::ranges::begin(input_) + static_cast<std::ranges::range_difference_t<Input>>(count_);
      into.emplace_back(count_, size, size).position = position;
      count_ += size;
    }
  }

  bool advance() {
    if (position_) {
      ++*position_;
    } else {
      position_.emplace(std::ranges::begin(input_));
    }
    has_ended_ = *position_ == std::ranges::end(input_);
    return !has_ended_;
  }

  void hold(batch_type& into) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it follows advance.
    const auto& held = into[into.size].argument.emplace(*position_);
    if constexpr (!std::is_reference_v<decltype(held.element)>) {
      into.reading.bytes += detail::owned_bytes(held.element);
    }
    ++into.size;
    ++count_;
  }

  void end_lap(batch_timer& timer) noexcept {
    timer.end_lap(batch_timer::clock::now(), batch_timer::short_lap);
    if (timer.is_overdue()) {
      count_at_last_pause_ = count_;
    }
  }

  Input input_;
  stream_control& control_;
  std::optional<std::ranges::iterator_t<Input>> position_;  // At the last element read.
  std::uint64_t count_ = 0;
  std::uint64_t count_at_last_pause_ = 0;
  bool has_ended_ = false;
  std::exception_ptr error_;
};

}  // namespace millrace::detail
