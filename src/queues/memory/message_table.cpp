#include "queues/memory/message_table.hpp"

#include "queues/controls.hpp"
#include "queues/poison.hpp"

namespace millrace::detail::memory {

bool message_table::add(const message& content) {
  if (unique_holder(content.unique)) {
    return false;
  }
  const message_id id = ++last_id_;
  record fresh{.id = id,
               .content = {.body = content.body,
                           .headers = content.headers,
                           .id = std::to_string(id),
                           .key = content.key,
                           .priority = content.priority,
                           .unique = content.unique},
               .pushed = wall_clock::now()};
  record& entry = records_.emplace_hint(records_.end(), id, std::move(fresh))->second;
  hold_unique(entry);
  const interval delay = time_until_due(content);
  if (delay == interval()) {
    make_ready(entry);
  } else {
    entry.not_before = content.at;
    make_delayed(entry, delay);
  }
  return true;
}

void message_table::release_due() {
  const auto now = steady_clock::now();
  while (!delayed_.empty() && delayed_.begin()->first <= now) {
    record& entry = records_.at(delayed_.begin()->second);
    leave_state(entry);
    if (const interval rest = time_until(entry.not_before); rest != interval()) {
      make_delayed(entry, rest);  // The wall clock has been set back.
    } else {
      entry.first_ready = entry.first_ready.value_or(entry.due);
      make_ready(entry);
    }
  }
}

const record& message_table::claim(worker_id worker) {
  record& entry = records_.at(runnable_.begin()->second);
  leave_state(entry);
  entry.state = message_state::in_flight;
  ++in_flight_;
  entry.worker = worker;
  entry.started = wall_clock::now();
  entry.isolated = false;
  return entry;
}

void message_table::settle(message_id id, const settlement& how) {
  record& entry = records_.at(id);
  if (entry.cancelled || how.outcome == verdict::acknowledge) {
    return remove(entry);
  }
  leave_state(entry);
  if (how.outcome == verdict::give_back && !how.deferred) {
    return make_ready(entry);
  }
  entry.last_error = how.reason;
  entry.suspected = suspicion::none;  // A handler has ended on it, and the worker lived.
  if (how.outcome == verdict::dead_letter) {
    return make_dead(entry);
  }
  ++(how.outcome == verdict::retry ? entry.content.attempt : entry.deferrals);
  make_delayed(entry, how.delay);
}

void message_table::recover(message_id id) {
  record& entry = records_.at(id);
  if (entry.cancelled) {
    return remove(entry);
  }
  leave_state(entry);
  entry.last_error = worker_died_reason;
  if (entry.isolated || entry.suspected == suspicion::poison) {
    entry.suspected = suspicion::poison;  // It never runs again, so its attempt stays the last.
  } else {
    entry.suspected = suspicion::suspected;
    ++entry.content.attempt;
  }
  make_ready(entry);
}

void message_table::cancel(message_id id) {
  record& entry = records_.at(id);
  if (entry.state == message_state::in_flight) {
    entry.cancelled = true;
    free_unique(entry);
    entry.content.unique.clear();
  } else {
    remove(entry);
  }
}

void message_table::promote(message_id id) {
  if (record& entry = records_.at(id); entry.state == message_state::delayed) {
    leave_state(entry);
    make_ready(entry);
  }
}

void message_table::revive(message_id id) {
  record& entry = records_.at(id);
  leave_state(entry);
  entry.content.attempt = 1;
  entry.deferrals = 0;
  entry.last_error.clear();
  hold_unique(entry);
  make_ready(entry);
}

queue_counts message_table::counts() const {
  return {.ready = ready_.size(),
          .in_flight = in_flight_,
          .delayed = delayed_.size(),
          .dead = dead_.size()};
}

bool message_table::waits_for_key(const record& entry) const {
  return entry.state == message_state::ready && !runnable_.contains(rank_of(entry));
}

std::optional<message_id> message_table::unique_holder(const std::string& value) const {
  const auto found = unique_holders_.find(value);
  return found == unique_holders_.end() ? std::nullopt : std::optional(found->second);
}

void message_table::make_ready(record& entry) {
  entry.state = message_state::ready;
  entry.not_before.reset();
  if (!entry.first_ready) {
    entry.first_ready = steady_clock::now();
  }
  ready_.insert(entry.id);

  const std::string& key = entry.content.key;
  if (const std::optional<message_id> holder = turns_.holder(key); holder != entry.id) {
    if (holder && yields_turn(records_.at(*holder), entry.id)) {
      runnable_.erase(rank_of(records_.at(*holder)));
      turns_.take_over(key, entry.id);
    } else if (!key.empty() && !turns_.join(key, entry.id)) {
      return;
    }
  }
  runnable_.insert(rank_of(entry));
}

// One that comes late, from a delay or from the dead, goes before a younger one that has used no
// attempt. A holder that an older one is already waiting for has started, and keeps its turn.
bool message_table::yields_turn(const record& holder, message_id newcomer) const {
  return newcomer < holder.id && holder.state == message_state::ready &&
         holder.content.attempt == 1 && holder.suspected == suspicion::none &&
         turns_.holder_is_oldest(holder.content.key);
}

void message_table::make_delayed(record& entry, interval delay) {
  entry.state = message_state::delayed;
  entry.due = delay.after(steady_clock::now());
  delayed_.emplace(entry.due, entry.id);
}

void message_table::make_dead(record& entry) {
  entry.state = message_state::dead;
  dead_.insert(entry.id);
  leave_key(entry);
  free_unique(entry);
}

void message_table::leave_state(record& entry) {
  switch (entry.state) {
    case message_state::ready:
      ready_.erase(entry.id);
      runnable_.erase(rank_of(entry));
      break;
    case message_state::in_flight:
      --in_flight_;
      break;
    case message_state::delayed:
      delayed_.erase({entry.due, entry.id});
      break;
    case message_state::dead:
      dead_.erase(entry.id);
      break;
  }
}

void message_table::leave_key(const record& entry) {
  if (const std::optional<message_id> next = turns_.leave(entry.content.key, entry.id)) {
    runnable_.insert(rank_of(records_.at(*next)));
  }
}

void message_table::hold_unique(const record& entry) {
  if (!entry.content.unique.empty()) {
    unique_holders_.emplace(entry.content.unique, entry.id);
  }
}

// The value of a dead letter may have gone to another since.
void message_table::free_unique(const record& entry) {
  if (unique_holder(entry.content.unique) == entry.id) {
    unique_holders_.erase(entry.content.unique);
  }
}

void message_table::remove(record& entry) {
  const message_id id = entry.id;
  leave_state(entry);
  leave_key(entry);
  free_unique(entry);
  records_.erase(id);
}

}  // namespace millrace::detail::memory
