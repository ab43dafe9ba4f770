#include "pool/key_table.hpp"

#include <algorithm>
#include <new>

namespace millrace::detail {

bool key_table::set_limits(const key_limits& limits, port::time_point now) noexcept {
  const start_rate rate(limits.rate);
  // No pool runs more, and sums of it can't overflow.
  const std::size_t concurrency = std::min<std::size_t>(limits.concurrency.value_or(1), 1U << 24U);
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
  if (const auto found = keys_.find(name); found != keys_.end()) {
    if (found->second.is_linked()) {
      recovering_.erase(found->second);
    }
    return found->second;
  }
  task_key copy = name;
  std::shared_ptr<const void> text = key_access::copy_text(copy);
  auto& [stored_name, key] = *keys_.try_emplace(copy).first;
  key.name = &stored_name;
  key.name_text = std::move(text);
  return key;
}

// A key that has waiters is full, and so has places.
void key_table::forget_if_unused(key_state& key) noexcept {
  if (key.places != 0 || key.running != 0 || !key.order.empty()) {
    return;
  }
  if (rate_ && !key.starts.is_full(port::now())) {
    recovering_.push_back(key);
  } else {
    erase(key);
  }
}

void key_table::forget_recovered(port::time_point now) noexcept {
  while (!recovering_.empty() && recovering_.first()->starts.is_full(now)) {
    key_state& recovered = *recovering_.first();
    recovering_.erase(recovered);
    erase(recovered);
  }
}

void key_table::erase(key_state& key) noexcept {
  constexpr std::size_t buckets_always_kept = 4096;
  keys_.erase(keys_.find(*key.name));
  if (keys_.bucket_count() > buckets_always_kept + (16 * keys_.size())) {
    try {
      keys_.rehash(2 * keys_.size());
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the old buckets still work.
    }
  }
}

}  // namespace millrace::detail
