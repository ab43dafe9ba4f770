#include "queues/postgres/postgres_admin.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "queues/postgres/inspection.hpp"
#include "queues/postgres/statistics.hpp"
#include "queues/shared_rate.hpp"

namespace millrace::detail::postgres {
namespace {

std::vector<std::string_view> states_for(admin_action action) {
  using enum message_state;
  std::vector<std::string_view> names;
  for (const message_state each : {ready, in_flight, delayed, dead}) {
    if (objection_to(action, each).empty()) {
      names.push_back(name_of(each));
    }
  }
  return names;
}

/// As millrace.set_limits takes it: nothing to leave a limit, and 0 to lift it.
std::optional<std::int64_t> as_change(const std::optional<std::size_t>& limit) {
  if (!limit) {
    return std::nullopt;
  }
  return limit == unbounded ? 0 : as_bigint(*limit);
}

}  // namespace

// No connection is held during a visit, which may use the queue.
void postgres_admin::list(const message_filter& filter,
                          const std::function<void(const message_info&)>& visit) {
  require_valid(filter);
  std::int64_t after = filter.after.empty() ? 0 : parse_id(filter.after);
  const std::int64_t last = last_id(pool_);
  std::vector<std::int64_t> ids;
  for (message_filter rest = filter; rest.limit > 0;) {
    if (ids.empty()) {
      ids = list_ids(pool_, rest, after, last);
    }
    if (ids.empty()) {
      return;
    }
    const std::vector<message_info> page = describe(pool_, ids, filter.max_body_size);
    after = page.empty() ? ids.back() : parse_id(page.back().content.id);
    ids.erase(ids.begin(), std::ranges::upper_bound(ids, after));
    for (const message_info& each : page) {
      if (!filter.state || filter.state == each.state) {
        --rest.limit;
        visit(each);
      }
    }
  }
}

message_info postgres_admin::show(const std::string& id) {
  const std::int64_t number = parse_id(id);
  std::vector<message_info> found = describe(pool_, {&number, 1}, unbounded);
  if (found.empty()) {
    throw unknown_message(id);
  }
  return std::move(found.front());
}

void postgres_admin::steer(admin_action action, std::string_view name,
                           const std::vector<std::string>& ids) {
  const answer refusal =
      pool_.run("SELECT refused, shown, holder FROM millrace.steer($1, $2, $3, $4)",
                {pool_.queue(), name, parameters::array(parse_ids(ids)),
                 parameters::array(states_for(action))});
  if (refusal[0].is_null()) {
    return;
  }
  const std::int64_t id = refusal[0].integer();
  if (refusal[1].is_null()) {
    throw unknown_message(std::to_string(id));
  }
  require_state(action, id, state_named(refusal[1].bytes()));
  if (const std::int64_t holder = refusal[2].integer(); holder != 0) {
    throw unique_value_taken(id, holder);
  }
  throw action_refused("message " + std::to_string(id) +
                       " stays dead: an open transaction has pushed its unique value");
}

void postgres_admin::cancel(const std::vector<std::string>& ids) {
  steer(admin_action::cancel, "cancel", ids);
}

void postgres_admin::promote(const std::vector<std::string>& ids) {
  steer(admin_action::promote, "promote", ids);
}

void postgres_admin::retry_dead(const std::vector<std::string>& ids) {
  steer(admin_action::retry_dead, "retry_dead", ids);
}

void postgres_admin::purge_dead(const std::vector<std::string>& ids) {
  steer(admin_action::purge_dead, "purge_dead", ids);
}

// It goes once through the ids that were there at the start, so it ends even while workers make
// more dead letters.
postgres_admin::clearance postgres_admin::clear_dead(admin_action action) {
  const std::int64_t last = last_id(pool_);
  clearance total;
  for (std::int64_t after = 0; after < last;) {
    const answer batch =
        pool_.run("SELECT reached, seen, cleared FROM millrace.clear_dead($1, $2, $3, $4)",
                  {pool_.queue(), action == admin_action::retry_dead, after, last});
    after = batch[0].is_null() ? last : batch[0].integer();
    total.seen += batch[1].count();
    total.cleared += batch[2].count();
  }
  return total;
}

void postgres_admin::pause() {
  pool_.run("SELECT millrace.set_paused($1, true)", {pool_.queue()});
}

void postgres_admin::resume() {
  pool_.run("SELECT millrace.set_paused($1, false)", {pool_.queue()});
}

void postgres_admin::limit(const queue_limits& limits) {
  const rate_limit rate = changed({}, limits).rate;
  const start_rate booked = rate.starts ? shared_rate::widened(rate) : start_rate();
  pool_.run("SELECT millrace.set_limits($1, $2, $3, $4, $5, $6, $7)",
            {pool_.queue(), as_change(limits.concurrency), as_change(limits.rate.starts),
             rate.per.length().count(), as_bigint(rate.burst), booked.spacing.count(),
             booked.tolerance.count()});
}

queue_status postgres_admin::status() {
  queue_status found = read_status(pool_);
  found.counts = read_counts(pool_);
  return found;
}

queue_activity postgres_admin::activity() {
  return {.status = read_status(pool_), .totals = read_totals(pool_)};
}

std::vector<message_group> postgres_admin::longest_keys(std::size_t most) {
  return postgres::longest_keys(pool_, most);
}

std::vector<message_group> postgres_admin::commonest_reasons(std::size_t most) {
  return postgres::commonest_reasons(pool_, most);
}

search_step postgres_admin::find_dead(std::string_view summary, const std::string& after,
                                      std::size_t most) {
  return postgres::find_dead(pool_, summary, after.empty() ? 0 : parse_id(after), most);
}

}  // namespace millrace::detail::postgres
