#include "pool/capacity.hpp"

#include <algorithm>

namespace millrace::detail {

void capacity::set_limits(std::size_t places, std::size_t byte_budget) noexcept {
  places_.store(static_cast<std::uint32_t>(std::min<std::size_t>(places, most_places)));
  byte_budget_.store(byte_budget);
}

grant capacity::reserve(std::size_t weight) noexcept {
  if (is_too_heavy(weight)) {
    return {admission::too_heavy};
  }
  const auto take = [this] { return take_place(0, 0, no_claim); };
  if ((weight == 0 ? take() : take_with_bytes(weight, take)) != result::taken) {
    return {admission::full};
  }
  return {admission::accepted, reservation(*this, weight)};
}

admission capacity::grow(reservation& held, std::size_t weight) noexcept {
  if (is_too_heavy(weight)) {
    return admission::too_heavy;
  }
  // Even if it lacks nothing, a request with a weight does not fit a pool that is over its budget.
  if (weight != 0 &&
      take_with_bytes(weight - held.bytes_, [] { return result::taken; }) != result::taken) {
    return admission::full;
  }
  held.bytes_ = weight;
  return admission::accepted;
}

void capacity::transfer(std::size_t weight, reservation& heir, std::size_t wanted) noexcept {
  if (!heir && take_place(0, 1, no_claim) == result::taken) {
    heir = reservation(*this, 0);
  }
  const std::size_t passed_on = heir ? std::min(weight, wanted - heir.bytes_) : 0;
  heir.bytes_ += passed_on;
  release(weight - passed_on);
}

std::size_t capacity::bytes_held() const noexcept {
  const std::scoped_lock lock(bytes_mutex_);
  return bytes_taken_ - bytes_released_.load();
}

bool capacity::has_bytes_for(std::size_t weight) noexcept {
  const std::size_t budget = byte_budget_.load();
  const auto fits = [&] {
    return weight <= budget && bytes_taken_ - bytes_released_seen_ <= budget - weight;
  };
  if (!fits()) {
    bytes_released_seen_ = bytes_released_.load();
  }
  return fits();
}

void capacity::cancel(std::size_t bytes) noexcept {
  release_bytes(bytes);
  cursors_.tail.add_places(-1);
  if (is_watched()) {
    on_watched_cancel_();
  }
}

}  // namespace millrace::detail
