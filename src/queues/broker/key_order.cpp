#include "queues/broker/key_order.hpp"

#include <algorithm>

namespace millrace::detail {
namespace {

std::string turn_of(const received_message& any) {
  return any.key.empty() ? "id " + any.metadata.id : "key " + any.key;
}

}  // namespace

std::optional<held_message> key_order::take_next() {
  const auto found = std::ranges::find_if(
      waiting_, [&](const held_message& each) { return !must_wait(*each.original); });
  if (found == waiting_.end()) {
    return std::nullopt;
  }
  held_message next = std::move(*found);
  waiting_.erase(found);
  return next;
}

std::vector<held_message> key_order::take_all() {
  std::vector all(waiting_.begin(), waiting_.end());
  waiting_.clear();
  return all;
}

bool key_order::must_wait(const received_message& any) const {
  return !taken_.empty() && taken_.contains(turn_of(any));
}

void key_order::begin_turn(std::uint64_t receipt, const received_message& lent) {
  if (const auto [turn, is_new] = turns_.emplace(receipt, turn_of(lent)); is_new) {
    taken_.insert(turn->second);
  }
}

void key_order::end_turn(std::uint64_t receipt) {
  if (const auto turn = turns_.extract(receipt)) {
    taken_.erase(taken_.find(turn.mapped()));
  }
}

}  // namespace millrace::detail
