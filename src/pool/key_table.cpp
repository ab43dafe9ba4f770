#include "pool/key_table.hpp"

namespace millrace::detail {

bool key_table::set_limits(const key_limits& limits, port::time_point now) noexcept {
  const start_rate rate(limits.rate);
  const std::size_t concurrency = limits.concurrency.value_or(1);
  if (concurrency == concurrency_ && limits.places == places_ && rate == rate_) {
    return false;
  }
  for_each([&](key_state& key) { key.starts.change_rate(rate_, rate, now); });
  concurrency_ = concurrency;
  places_ = limits.places.value_or(places_);
  rate_ = rate;
  forget_recovered(now);
  return true;
}

key_state& key_table::find_or_add(const task_key& name) {
  if (!recovering_.empty()) {
    forget_recovered(port::now());
  }
  const std::size_t hash = key_access::hash(name);
  key_state* const found = find(name, hash);
  if (found == nullptr) {
    return keys_.add(hash, std::make_unique<key_state>(name));
  }
  if (found->is_linked()) {
    recovering_.erase(*found);
  }
  return *found;
}

// A key that has waiters is full, and so has places.
void key_table::forget_if_unused(key_state& key) noexcept {
  if (key.places != 0 || key.running != 0 || key.unanswered != 0 || !key.order.empty()) {
    return;
  }
  if (rate_ && !key.starts.is_full(port::now())) {
    recovering_.push_back(key);
  } else {
    keys_.erase(key);
  }
}

void key_table::forget_recovered(port::time_point now) noexcept {
  while (!recovering_.empty() && recovering_.first()->starts.is_full(now)) {
    key_state& recovered = *recovering_.first();
    recovering_.erase(recovered);
    keys_.erase(recovered);
  }
}

}  // namespace millrace::detail
