#include "queues/memory/memory_admin.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <map>

#include <unistd.h>

#include "queues/shared_rate.hpp"

namespace millrace::detail::memory {
namespace {

worker_info describe_worker(const worker_record& worker) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size());
  return {.host = host.data(),
          .process = ::getpid(),
          .started = worker.started,
          .held = worker.receipts.size()};
}

wall_clock::time_point due_by_wall_clock(const record& entry) {
  // A delay may be for ever, which no time_point can be ahead of now.
  const auto rest =
      std::min<steady_clock::duration>(entry.due - steady_clock::now(), std::chrono::years(100));
  const auto due = wall_clock::now() + std::chrono::ceil<wall_clock::duration>(rest);
  return std::max(due, entry.not_before.value_or(due));
}

message with_body_cut(const message& whole, std::size_t max_body_size) {
  return {.body = whole.body.substr(0, max_body_size),
          .headers = whole.headers,
          .id = whole.id,
          .attempt = whole.attempt,
          .key = whole.key,
          .priority = whole.priority,
          .delay = whole.delay,
          .unique = whole.unique,
          .at = whole.at};
}

}  // namespace

void memory_admin::list(const message_filter& filter,
                        const std::function<void(const message_info&)>& visit) {
  require_valid(filter);
  message_id after = filter.after.empty() ? 0 : parse_id(filter.after);
  const message_id last = [&] {
    const auto lock = state_.lock();
    return state_.messages.last_id();
  }();
  for (std::size_t shown = 0; shown < filter.limit; ++shown) {
    const std::optional<message_info> next = next_match(filter, after, last);
    if (!next) {
      break;
    }
    visit(*next);
  }
}

message_info memory_admin::show(const std::string& id) {
  const auto lock = state_.lock();
  return describe(find(parse_id(id)), unbounded);
}

void memory_admin::cancel(const std::vector<std::string>& ids) {
  change([&] {
    for (const message_id id : checked(ids, admin_action::cancel)) {
      if (const record& entry = find(id);
          entry.state == message_state::in_flight && !entry.cancelled) {
        state_.workers.at(entry.worker).newly_cancelled.insert(id);
      }
      state_.messages.cancel(id);
    }
  });
}

void memory_admin::promote(const std::vector<std::string>& ids) {
  change([&] {
    for (const message_id id : checked(ids, admin_action::promote)) {
      state_.messages.promote(id);
    }
  });
}

void memory_admin::retry_dead(const std::vector<std::string>& ids) {
  change([&] {
    const std::set<message_id> letters = checked(ids, admin_action::retry_dead);
    std::map<std::string, message_id> to_be_held;
    for (const message_id id : letters) {
      if (const std::string& value = find(id).content.unique; !value.empty()) {
        const message_id first = to_be_held.try_emplace(value, id).first->second;
        if (const message_id holder = state_.messages.unique_holder(value).value_or(first);
            holder != id) {
          throw unique_value_taken(id, holder);
        }
      }
    }
    for (const message_id id : letters) {
      state_.messages.revive(id);
    }
  });
}

void memory_admin::purge_dead(const std::vector<std::string>& ids) {
  const auto lock = state_.lock();
  for (const message_id id : checked(ids, admin_action::purge_dead)) {
    state_.messages.purge(id);
  }
}

void memory_admin::pause() {
  change([&] {
    state_.paused = true;
    recall();
  });
}

void memory_admin::resume() {
  change([&] { state_.paused = false; });
}

void memory_admin::limit(const queue_limits& limits) {
  change([&] {
    const queue_limits before = std::exchange(state_.limits, changed(state_.limits, limits));
    const auto now = std::chrono::steady_clock::now();
    state_.rate_earned_at =
        now + shared_rate::converted(state_.rate_earned_at - now, before.rate, state_.limits.rate);
    recall();
  });
}

queue_status memory_admin::status() {
  const auto lock = state_.lock();
  queue_status status{
      .counts = state_.messages.counts(), .paused = state_.paused, .limits = state_.limits};
  if (const auto& ready = state_.messages.ready(); !ready.empty()) {
    const auto now = steady_clock::now();
    status.oldest_ready_age = now - find(*ready.begin()).first_ready.value_or(now);
  }
  for (const auto& [id, worker] : state_.workers) {
    status.workers.push_back(describe_worker(worker));
  }
  return status;
}

void memory_admin::change(const std::function<void()>& apply) {
  {
    const auto lock = state_.lock();
    apply();
  }
  state_.wakes.wake_all();
}

std::optional<message_info> memory_admin::next_match(const message_filter& filter,
                                                     message_id& after, message_id last) {
  const auto lock = state_.lock();
  const auto& records = state_.messages.records();
  for (auto at = records.upper_bound(after); at != records.end() && at->first <= last; ++at) {
    const record& entry = at->second;
    if ((!filter.state || filter.state == entry.state) &&
        (!filter.key || filter.key == entry.content.key)) {
      after = entry.id;
      return describe(entry, filter.max_body_size);
    }
  }
  return std::nullopt;
}

const record& memory_admin::find(message_id id) const {
  const auto found = state_.messages.records().find(id);
  if (found == state_.messages.records().end()) {
    throw unknown_message(std::to_string(id));
  }
  return found->second;
}

std::set<message_id> memory_admin::checked(const std::vector<std::string>& ids,
                                           admin_action action) const {
  std::set<message_id> numbers = parse_ids(ids);
  for (const message_id id : numbers) {
    require_state(action, id, find(id).state);
  }
  return numbers;
}

message_info memory_admin::describe(const record& entry, std::size_t max_body_size) const {
  message_info info{.content = with_body_cut(entry.content, max_body_size),
                    .state = entry.state,
                    .waits_for_key = state_.messages.waits_for_key(entry),
                    .cancelled = entry.cancelled,
                    .pushed = entry.pushed,
                    .last_error = entry.last_error,
                    .body_size = entry.content.body.size()};
  if (entry.state == message_state::in_flight) {
    info.started = entry.started;
    info.worker = describe_worker(state_.workers.at(entry.worker));
  } else if (entry.state == message_state::delayed) {
    info.due = due_by_wall_clock(entry);
  }
  return info;
}

void memory_admin::recall() {
  for (auto& [id, worker] : state_.workers) {
    worker.recalled = true;
  }
}

}  // namespace millrace::detail::memory
