#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <ranges>
#include <stop_token>
#include <thread>
#include <type_traits>
#include <utility>

#include <millrace/detail/map/batch.hpp>
#include <millrace/detail/map/batch_sizer.hpp>
#include <millrace/detail/map/batch_timer.hpp>
#include <millrace/detail/map/handover.hpp>
#include <millrace/detail/map/mapping.hpp>
#include <millrace/detail/map/stream_control.hpp>
#include <millrace/detail/thread_exit.hpp>

namespace millrace::detail {

/// Makes the calls of one batch, in order. It ends early at a call that is doomed, and gives the
/// remainder back if the batch turns out too slow or too large. The first call is never given back.
template <class Input, class Function, class Result>
class batch_runner {
  using batch_type = batch<Input, Result>;

 public:
  /// A read that takes this long is blocked, and not merely waiting for a CPU.
  static constexpr std::chrono::milliseconds longest_read{500};

  batch_runner(const Function& function, stream_control& control, batch_type& work) noexcept
      : function_(function),
        control_(control),
        work_(work),
        stop_(takes_token ? control.stop_token() : std::stop_token()) {}

  /// `size` is the batch's when it was started. Only the end of the thread unwinds through this.
  void run(std::size_t size) {
    work_.thread = std::this_thread::get_id();
    try {
      if constexpr (!indexable<Input>) {
        if (work_.growth) {
          size = work_.growth->take(2 * batch_sizer::batch_time);
        }
      }
      run_laps(size);
    } catch (...) {
      const std::exception_ptr error = std::current_exception();
      control_.fail(work_.first + work_.done, error ? error : thread_exit_error());
      if (!error) {
        throw;
      }
    }
  }

 private:
  static constexpr bool takes_token = maps_with_token<Function, Input>;
  static constexpr bool has_one_signature =
      std::is_pointer_v<Function> || requires { &Function::operator(); };

  // A check between calls would keep the compiler from vectorising them. So the very cheapest, of
  // which a lap has hundreds, go in blocks.
  static constexpr bool has_blocks = !batch_type::has_slots && !takes_token;
  static constexpr std::size_t block = 16;
  static constexpr std::size_t least_lap_for_blocks = 256;

  void run_laps(std::size_t size) {
    batch_timer timer(batch_timer::clock::now());
    while (work_.done < size) {
      const std::uint32_t alerts = control_.alerts();
      if (control_.is_doomed(work_.first + work_.done)) {
        break;
      }
      if (work_.done > 0 && gives_back(timer)) {
        work_.has_remainder.store(true, std::memory_order_release);
        break;
      }
      // The watch may have ended since the last lap.
      const bool is_watched = has_blocks && control_.is_watched();
      const std::size_t longest = is_watched ? batch_timer::long_lap : batch_timer::short_lap;
      run_lap(std::min({timer.lap(), longest, size - work_.done}), alerts);
      timer.end_lap(batch_timer::clock::now(), longest);
    }
    work_.calling.time = timer.elapsed();
  }

  bool gives_back(const batch_timer& timer) {
    handover& remainders = control_.remainders();
    if (control_.stop_requested() || control_.has_rate()) {
      remainders.give_back();
      return true;
    }
    if (is_too_large()) {
      return remainders.try_give_back_for(longest_read);
    }
    return timer.is_overdue() && remainders.try_give_back();
  }

  bool is_too_large() const noexcept {
    return batch_type::has_results && work_.calling.bytes > 2 * batch_sizer::batch_bytes;
  }

  void run_lap(std::size_t calls, std::uint32_t alerts) {
    if constexpr (has_blocks) {
      if (calls >= least_lap_for_blocks) {
        run_blocks(calls / block, alerts);
        return;
      }
    }
    const std::size_t end = work_.done + calls;
    for (std::size_t index = work_.done; index < end;) {
      call(index);
      work_.done = ++index;
      if (control_.has_alert_since(alerts) || is_too_large()) {
        return;
      }
    }
  }

  // After an exception `done` falls short, which is harmless without results. The loop uses only
  // locals, since the compiler must assume that a call can overwrite any member.
  void run_blocks(std::size_t blocks, std::uint32_t alerts) {
    const Function& function = function_;
    const stream_control& control = control_;
    auto position = position_of(work_.done);
    std::size_t left = blocks;
    do {
#pragma GCC unroll 4
      for (std::size_t step = 0; step < block; ++step, ++position) {
        static_cast<void>(std::invoke(function, *position));
      }
    } while (--left > 0 && !control.has_alert_since(alerts));
    work_.done += (blocks - left) * block;
  }

  auto position_of(std::size_t index) const {
    return work_.position + static_cast<std::ranges::range_difference_t<Input>>(index);
  }

  void call(std::size_t index) {
    if constexpr (!batch_type::holds_elements) {
      call(index, *position_of(index));
    } else if constexpr (indexable<Input>) {
      auto position = position_of(index);
      call(index, work_[index].argument.emplace(position).get());
    } else {
      call(index, work_[index].argument->get());  // NOLINT(bugprone-unchecked-optional-access)
    }
  }

  void call(std::size_t index, argument_from<Input> argument) {
    if constexpr (batch_type::has_results) {
      const auto& result =
          work_[index].outcome.emplace(invoke(static_cast<argument_from<Input>>(argument)));
      work_.calling.bytes += detail::owned_bytes(result);
    } else {
      static_cast<void>(invoke(static_cast<argument_from<Input>>(argument)));
    }
  }

  // Copying a token writes to a count that all the threads share, so it is lent where it can be.
  // To ask that of a generic function would instantiate its body.
  decltype(auto) invoke(argument_from<Input> argument) const {
    using element = argument_from<Input>;
    if constexpr (!takes_token) {
      return std::invoke(function_, static_cast<element>(argument));
    } else if constexpr (requires {
                           requires has_one_signature && std::invocable<const Function&, element,
                                                                        const std::stop_token&>;
                         }) {
      return std::invoke(function_, static_cast<element>(argument), stop_);
    } else {
      return std::invoke(function_, static_cast<element>(argument), std::stop_token(stop_));
    }
  }

  const Function& function_;
  stream_control& control_;
  batch_type& work_;
  const std::stop_token stop_;
};

}  // namespace millrace::detail
