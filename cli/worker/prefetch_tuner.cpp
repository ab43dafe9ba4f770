#include "worker/prefetch_tuner.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace millrace::cli {

std::optional<std::size_t> prefetch_tuner::update(clock::duration length, clock::time_point now) {
  ++jobs_in_sample_;
  length_of_sample_ += length;
  if (now < sample_ends_) {
    return std::nullopt;
  }
  sample_ends_ = now + work_to_hold;
  const auto mean = std::max(std::exchange(length_of_sample_, {}) /
                                 static_cast<clock::rep>(std::exchange(jobs_in_sample_, 0)),
                             clock::duration(1));
  // A power of two, so that it seldom changes: a broker's window is costly to.
  const std::size_t each = std::bit_floor(static_cast<std::size_t>(work_to_hold / mean));
  const std::size_t wanted = std::min(threads_() * each, most_messages);
  return std::exchange(messages_, wanted) != wanted ? std::optional(wanted) : std::nullopt;
}

}  // namespace millrace::cli
