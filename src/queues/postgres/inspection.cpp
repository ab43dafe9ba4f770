#include "queues/postgres/inspection.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "queues/stored_headers.hpp"

namespace millrace::detail::postgres {
namespace {

using std::chrono::nanoseconds;

/// In the order of message_state.
constexpr std::array<std::string_view, 4> state_names{"ready", "in_flight", "delayed", "dead"};

struct known_worker {
  std::int64_t id = 0;
  worker_info info;
};

std::vector<known_worker> read_workers(connection_pool& pool) {
  const answer found =
      pool.run("SELECT id, host, process, started, in_flight FROM millrace.list_workers($1)",
               {pool.queue()});
  std::vector<known_worker> workers;
  workers.reserve(static_cast<std::size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) {
    workers.push_back({.id = found.at(row, 0).integer(),
                       .info = {.host = found.at(row, 1).text(),
                                .process = found.at(row, 2).integer(),
                                .started = found.at(row, 3).time().value_or(wall_time()),
                                .held = found.at(row, 4).count()}});
  }
  return workers;
}

/// Of millrace.description.
namespace column {
enum : int {
  id,
  state,
  attempt,
  key,
  priority,
  unique,
  headers,
  body,
  waits_for_key,
  cancelled,
  pushed,
  started,
  due,
  error,
  worker,
  body_size
};
}

message_info read_description(const answer& found, int row) {
  const auto cell = [&](int index) { return found.at(row, index); };
  return {
      .content = {.body = cell(column::body).text(),
                  .headers = decode_headers(cell(column::headers).bytes()).value_or(header_map{}),
                  .id = std::to_string(cell(column::id).integer()),
                  .attempt = static_cast<unsigned>(cell(column::attempt).integer()),
                  .key = cell(column::key).text(),
                  .priority = static_cast<int>(cell(column::priority).integer()),
                  .unique = cell(column::unique).text()},
      .state = state_named(cell(column::state).bytes()),
      .waits_for_key = cell(column::waits_for_key).flag(),
      .cancelled = cell(column::cancelled).flag(),
      .pushed = cell(column::pushed).time(),
      .started = cell(column::started).time(),
      .due = cell(column::due).time(),
      .last_error = cell(column::error).text(),
      .body_size = cell(column::body_size).count()};
}

}  // namespace

std::string_view name_of(message_state state) {
  return state_names.at(static_cast<std::size_t>(state));
}

message_state state_named(std::string_view name) {
  return static_cast<message_state>(std::ranges::find(state_names, name) - state_names.begin());
}

queue_counts read_counts(connection_pool& pool) {
  const answer found =
      pool.run("SELECT ready, in_flight, delayed, dead FROM millrace.counts($1)", {pool.queue()});
  return {.ready = found[0].count(),
          .in_flight = found[1].count(),
          .delayed = found[2].count(),
          .dead = found[3].count()};
}

queue_status read_status(connection_pool& pool) {
  const answer found = pool.run(
      "SELECT age, paused, concurrency, rate_starts, rate_per, rate_burst"
      " FROM millrace.oldest_ready_age($1) AS age LEFT JOIN millrace.queues ON name = $1",
      {pool.queue()});
  queue_status status{.paused = found[1].flag()};
  if (!found[0].is_null()) {
    status.oldest_ready_age = nanoseconds(found[0].integer());
  }
  if (!found[2].is_null()) {
    status.limits.concurrency = found[2].count();
  }
  if (!found[3].is_null()) {
    status.limits.rate = {.starts = found[3].count(),
                          .per = nanoseconds(found[4].integer()),
                          .burst = found[5].count()};
  }
  for (known_worker& each : read_workers(pool)) {
    status.workers.push_back(std::move(each.info));
  }
  return status;
}

std::int64_t last_id(connection_pool& pool) {
  return pool.run("SELECT max(id) FROM millrace.messages")[0].integer();
}

std::vector<std::int64_t> list_ids(connection_pool& pool, const message_filter& filter,
                                   std::int64_t after, std::int64_t last) {
  constexpr std::size_t page_size = 512;
  const auto state = filter.state ? std::optional(name_of(*filter.state)) : std::nullopt;
  const auto key = filter.key ? std::optional(blob{*filter.key}) : std::nullopt;
  const answer page = pool.run(
      "SELECT millrace.list_ids($1, $2, $3, $4, $5, $6)",
      {pool.queue(), state, key, after, last, as_bigint(std::min(filter.limit, page_size))});
  return page[0].integers();
}

std::vector<message_info> describe(connection_pool& pool, std::span<const std::int64_t> ids,
                                   std::size_t max_body_size) {
  constexpr std::int64_t most_bytes = std::int64_t{1} << 20;
  const answer found =
      pool.run("SELECT * FROM millrace.describe($1, $2, $3, $4)",
               {pool.queue(), parameters::array(ids), as_bigint(max_body_size), most_bytes});
  std::vector<message_info> page;
  std::vector<known_worker> workers;
  for (int row = 0; row < found.rows(); ++row) {
    message_info& info = page.emplace_back(read_description(found, row));
    if (info.state != message_state::in_flight) {
      continue;
    }
    if (workers.empty()) {
      workers = read_workers(pool);
    }
    const auto holder =
        std::ranges::find(workers, found.at(row, column::worker).integer(), &known_worker::id);
    if (holder != workers.end()) {
      info.worker = holder->info;
    }
  }
  return page;
}

}  // namespace millrace::detail::postgres
