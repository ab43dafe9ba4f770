#include "queues/broker/copy_writer.hpp"

#include <algorithm>
#include <string>

#include "queues/broker/errors.hpp"

namespace millrace::detail {
namespace {

/// A broker keeps a batch in memory until it has all of it.
constexpr std::size_t bytes_in_batch = std::size_t{8} << 20U;

/// This many hang-ups in a row, on a body of more than this size, are taken for a refusal.
constexpr unsigned hang_ups_for_size = 3;
constexpr std::size_t lowest_likely_limit = std::size_t{64} << 10U;

std::string too_large_reason(const message_copy& whole, const endpoint& target) {
  return "a copy of its " + std::to_string(whole.size()) + " bytes is too large for the broker's " +
         std::string(target.traits.size_setting);
}

}  // namespace

copy_writer::copy_writer(const broker_client& client, const std::stop_token& abandoned)
    : target_(client.target),
      link_([&client, abandoned] { return client.open_publisher(abandoned); }) {}

std::vector<copy_outcome> copy_writer::store_some(std::span<const message_copy> copies) {
  auto batch = copies.first(batch_length(copies));
  while (true) {
    try {
      std::vector<copy_outcome> outcomes;
      for (const bool stored : publish(batch)) {
        outcomes.push_back(stored ? copy_outcome::stored : copy_outcome::refused);
      }
      return outcomes;
    } catch (const message_too_large&) {
      if (batch.size() == 1) {
        return {set_aside(batch.front())};
      }
      largest_stored_ = 0;  // The limit was lowered, or it is the headers that pass it.
      batch = batch.first(1);
    }
  }
}

bool copy_writer::store_whole(const message_copy& copy) try {
  if (!publish({&copy, 1}).front()) {
    throw target_.not_stored(copy.to);
  }
  return true;
} catch (const message_too_large&) {
  target_.options.log("message " + copy.metadata.id +
                      " stays a dead letter: " + too_large_reason(copy, target_));
  return false;
}

std::size_t copy_writer::batch_length(std::span<const message_copy> copies) const {
  std::size_t length = 0;
  for (std::size_t bytes = 0; length < copies.size() && bytes < bytes_in_batch &&
                              copies[length].size() <= largest_stored_;) {
    bytes += copies[length++].size();
  }
  return last_failed_ ? 1 : std::max<std::size_t>(length, 1);
}

std::vector<bool> copy_writer::publish(std::span<const message_copy> batch) {
  const std::size_t largest = std::ranges::max(batch, {}, &message_copy::size).size();
  std::vector<bool> stored;
  last_failed_ = true;
  link_.use([&](publisher& link) {
    try {
      stored = link.publish(batch);
    } catch (const request_failed&) {
      throw;
    } catch (const connection_lost& loss) {
      if (target_.traits.hangs_up_on_size &&
          largest > std::max(largest_stored_, lowest_likely_limit) &&
          ++hang_ups_ >= hang_ups_for_size) {
        throw message_too_large(loss.what());
      }
      throw;
    }
  });
  last_failed_ = false;
  if (largest > largest_stored_) {
    largest_stored_ = largest;
    hang_ups_ = 0;
  }
  return stored;
}

copy_outcome copy_writer::set_aside(const message_copy& whole) {
  const std::string why = too_large_reason(whole, target_);
  const std::string subject = "message " + whole.metadata.id;
  largest_stored_ = std::min(largest_stored_, smallest_part);
  for (std::size_t count = 2; !whole.metadata.part && whole.size() / count >= smallest_part;
       count *= 2) {
    try {
      if (!store_parts(whole, count)) {
        return copy_outcome::refused;
      }
      const std::string kept = " is kept as a dead letter in " + std::to_string(count) + " parts: ";
      target_.options.log((subject + kept).append(why));
      return copy_outcome::set_aside;
    } catch (const message_too_large&) {
      continue;
    }
  }
  throw queue_error(target_.name() + " can't store " + subject + ": " + why + "; raise that");
}

// The first part is the longest, so a refusal for size leaves nothing behind.
bool copy_writer::store_parts(const message_copy& whole, std::size_t count) {
  const std::string body = whole.body ? *whole.body : whole.original->body();
  const std::size_t length = (body.size() + count - 1) / count;
  const std::string& earlier = whole.metadata.reason;
  const std::string why = too_large_reason(whole, target_);
  const retry_metadata dead = whole.metadata.after(
      {.outcome = verdict::dead_letter, .reason = earlier.empty() ? why : earlier + "; " + why});
  const std::string group_id = unique_id();
  for (std::size_t index = 0; index < count; ++index) {
    message_copy part{.original = whole.original,
                      .metadata = dead,
                      .to = queue_role::dead,
                      .body = body.substr(std::min(index * length, body.size()), length)};
    part.metadata.attempt = whole.original->metadata.attempt;
    part.metadata.part = {.group_id = group_id, .index = index, .count = count};
    if (!publish({&part, 1}).front()) {
      return false;
    }
  }
  return true;
}

}  // namespace millrace::detail
