#include "queues/sqlite/transitions.hpp"

#include <algorithm>
#include <chrono>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "queues/poison.hpp"
#include "queues/settlement_tally.hpp"
#include "queues/sqlite/clocks.hpp"
#include "queues/sqlite/format.hpp"
#include "queues/sqlite/id_runs.hpp"
#include "queues/sqlite/key_order.hpp"
#include "queues/sqlite/push_times.hpp"
#include "queues/sqlite/ready.hpp"
#include "queues/sqlite/states.hpp"

namespace millrace::detail::sqlite {
namespace {

void make_ready_again(database& db, std::int64_t id, std::int64_t attempt, std::int64_t suspicion) {
  make_ready(
      db, {.id = id, .priority = priority_of(db, id), .attempt = attempt, .suspicion = suspicion});
}

void record_error(database& db, std::int64_t id, std::string_view reason, bool deferred) {
  db.run(
      "INSERT INTO millrace_details (id, deferrals, error) VALUES (?1, ?2, ?3)"
      " ON CONFLICT (id) DO UPDATE SET deferrals = deferrals + ?2, error = ?3",
      id, deferred ? 1 : 0, reason);
}

void delay(database& db, std::int64_t id, std::int64_t attempt, interval length) {
  const std::int64_t now = wall_time();
  const std::int64_t wait = std::chrono::ceil<std::chrono::milliseconds>(length.length()).count();
  // The clock was rounded down, and a retry must not come early.
  db.run("REPLACE INTO delayed VALUES (?, ?, ?, ?)", id, attempt, now,
         wait == 0 ? now : now + 1 + wait);
}

/// Gives a message that is not finished the row of its next state.
void enter_next_state(database& db, std::int64_t id, const settlement& how) {
  rows held = db.query("SELECT attempt, suspicion FROM in_flight WHERE id = ?", id);
  held.next();
  const std::int64_t attempt = held.integer(0);
  if (how.outcome == verdict::dead_letter) {
    db.run("REPLACE INTO dead VALUES (?, ?, ?)", id, attempt, how.reason);
    deactivate(db, id);
  } else if (how.outcome == verdict::give_back && !how.deferred) {
    make_ready_again(db, id, attempt, held.integer(1));
  } else {
    const bool deferred = how.outcome == verdict::give_back;
    delay(db, id, deferred ? attempt : attempt + 1, how.delay);
    record_error(db, id, how.reason, deferred);
  }
}

/// Deletes messages that have no state.
void finish(database& db, std::vector<std::int64_t> ids) {
  std::vector<ended_turn> turns;
  for_each_run(ids, [&](std::int64_t first, std::int64_t last) {
    db.run("DELETE FROM messages WHERE id BETWEEN ? AND ?", first, last);
    bool has_details = false;
    for (rows each = db.query("SELECT key, next FROM millrace_details WHERE id BETWEEN ? AND ?",
                              first, last);
         each.next(); has_details = true) {
      if (const std::string_view key = each.bytes(0); !key.empty()) {
        turns.push_back({std::string(key), each.integer(1)});
      }
    }
    if (has_details) {
      db.run("DELETE FROM millrace_details WHERE id BETWEEN ? AND ?", first, last);
    }
  });
  pass_turns(db, turns);
  forget_push_times(db, ids);
}

/// The ids of these loans, in order, without those that have passed from `worker` to another.
std::vector<std::int64_t> still_held(database& db, std::int64_t worker,
                                     std::span<const loan_outcome> outcomes) {
  std::vector<std::int64_t> ids(outcomes.size());
  std::ranges::transform(outcomes, ids.begin(), &loan_outcome::id);
  std::set<std::int64_t> lost;
  for_each_run(ids, [&](std::int64_t first, std::int64_t last) {
    if (db.number("SELECT count(*) FROM in_flight WHERE id BETWEEN ? AND ? AND worker = ?", first,
                  last, worker) > last - first) {
      return;
    }
    for (std::int64_t id = first; id <= last; ++id) {
      if (db.first("SELECT worker FROM in_flight WHERE id = ?", id) != worker) {
        lost.insert(id);
      }
    }
  });
  std::erase_if(ids, [&](std::int64_t id) { return lost.contains(id); });
  return ids;
}

// A poison message never runs again, so it keeps the number of its last attempt.
void recover_one(database& db, std::int64_t id) {
  {
    rows held = db.query("SELECT attempt, isolated OR suspicion = ? FROM in_flight WHERE id = ?",
                         suspicion::poison, id);
    held.next();
    if (held.integer(1) != 0) {
      make_ready_again(db, id, held.integer(0), suspicion::poison);
    } else {
      make_ready_again(db, id, held.integer(0) + 1, suspicion::suspected);
    }
  }
  record_error(db, id, worker_died_reason, false);
  db.run("DELETE FROM in_flight WHERE id = ?", id);
  db.run("DELETE FROM millrace_claims WHERE id = ?", id);
}

}  // namespace

std::vector<std::int64_t> cancelled_loans(database& db, std::int64_t worker) {
  return db.numbers(
      "SELECT id FROM millrace_cancelled CROSS JOIN in_flight USING (id) WHERE worker = ?"
      " ORDER BY id",
      worker);
}

settlement_totals settle(database& db, std::int64_t worker,
                         std::span<const loan_outcome> outcomes) {
  settlement_totals ended;
  if (outcomes.empty()) {
    return ended;
  }
  std::vector<std::int64_t> held = still_held(db, worker, outcomes);
  const std::vector<std::int64_t> cancelled = cancelled_loans(db, worker);
  std::vector<std::int64_t> finished;
  for (const auto& [id, how] : outcomes) {
    if (held.size() < outcomes.size() && !std::ranges::binary_search(held, id)) {
      continue;
    }
    tally(ended, how.outcome);
    if (std::ranges::binary_search(cancelled, id)) {
      remove_message(db, id);
    } else if (how.outcome == verdict::acknowledge) {
      finished.push_back(id);
    } else {
      enter_next_state(db, id, how);
    }
  }
  finish(db, std::move(finished));
  const bool timed = db.first("SELECT id FROM millrace_claims").has_value();
  for_each_run(held, [&](std::int64_t first, std::int64_t last) {
    db.run("DELETE FROM in_flight WHERE id BETWEEN ? AND ?", first, last);
    if (timed) {
      db.run("DELETE FROM millrace_claims WHERE id BETWEEN ? AND ?", first, last);
    }
  });
  return ended;
}

std::size_t recover(database& db, std::int64_t worker, std::size_t most) {
  const std::vector<std::int64_t> cancelled = cancelled_loans(db, worker);
  const std::vector<std::int64_t> ids =
      db.numbers("SELECT id FROM in_flight WHERE CAST(worker AS INTEGER) = ? ORDER BY id LIMIT ?",
                 worker, as_integer(most));
  for (const std::int64_t id : ids) {
    if (std::ranges::binary_search(cancelled, id)) {
      remove_message(db, id);
    } else {
      recover_one(db, id);
    }
  }
  return ids.size();
}

void release_retry(database& db, std::int64_t id) {
  if (const auto attempt = db.first("SELECT attempt FROM delayed WHERE id = ?", id)) {
    make_ready_again(db, id, *attempt, suspicion::none);
    db.run("DELETE FROM delayed WHERE id = ?", id);
  }
}

// A delay that began in the future means that the clock was set back, by who knows how much. It
// ends now, since a retry that comes early does less harm than one that comes a year late.
void release_due_retries(database& db, std::size_t most) {
  for (const std::int64_t id :
       db.numbers("SELECT id FROM delayed WHERE due <= ?1"
                  " UNION ALL SELECT id FROM delayed WHERE since > ?1 LIMIT ?2",
                  wall_time(), as_integer(most))) {
    release_retry(db, id);
  }
}

}  // namespace millrace::detail::sqlite
