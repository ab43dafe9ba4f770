#include "queues/sqlite/file_subscription.hpp"

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>

#include "queues/poison.hpp"
#include "queues/sqlite/format.hpp"
#include "queues/sqlite/key_order.hpp"
#include "queues/sqlite/schedule.hpp"
#include "queues/sqlite/settings.hpp"
#include "queues/sqlite/states.hpp"
#include "queues/sqlite/supply.hpp"
#include "queues/sqlite/worker_records.hpp"

namespace millrace::detail::sqlite {
namespace {

using namespace std::chrono_literals;

/// How often a worker looks for dead workers and cancelled messages.
constexpr auto look_period = 250ms;

/// An exchange that can't have the write lock this soon leaves its work to the next, so that the
/// consumer stays able to stop.
constexpr auto exchange_timeout = 200ms;
constexpr auto delay_worth_reporting = 5s;

constexpr std::size_t orphans_at_once = 16384;

/// Retries lie scattered, and each can change several pages.
constexpr std::size_t retries_at_once = 256;

std::string messages(std::size_t count) {
  return std::to_string(count) + (count == 1 ? " message" : " messages");
}

}  // namespace

file_subscription::file_subscription(const std::filesystem::path& file, std::size_t window,
                                     std::function<void()> wake, queue_options options)
    : wake_(std::move(wake)),
      options_(std::move(options)),
      file_(open_queue_file(file, options_)),
      workers_(file_->file()),
      self_(workers_.register_worker()),
      window_(window) {
  try {
    const auto start = clock::now();
    file_->write(connection::purpose::work, exchange_timeout,
                 [this] { record_worker(file_->db(), workers_, self_, started_); });
    last_commits_.fill(clock::now() - start);
  } catch (const busy_error&) {
    needs_record_ = true;
  }
}

std::vector<delivery> file_subscription::exchange_within(std::span<const settlement> settled,
                                                         std::size_t room, std::size_t bytes) {
  for (const settlement& each : settled) {
    if (const auto loan = loans_.find(each.receipt); loan != loans_.end()) {
      pending_.push_back({loan->second, each});
      loans_.erase(loan);
    }
  }
  room = std::min(room, window_ - std::min(window_, loans_.size()));
  try {
    if (pending_.empty() || clock::now() >= next_look_) {
      file_->require_intact();  // A write checks for itself, but these reads come first.
    }
    look_around();
    // An idle worker only reads, and so is in no writer's way.
    const bool idle = pending_.empty() && dead_workers_.empty() && !needs_record_ &&
                      !needs_repair_ && !has_work(room);
    std::vector<delivery> batch =
        idle ? std::vector<delivery>() : commit_all(room, bytes, exchange_timeout);
    report_delay_at_.reset();
    totals_.report_if_quiet(*file_);
    return batch;
  } catch (const busy_error& delay) {
    report_if_lasting(delay);
    return {};
  }
}

bool file_subscription::isolate(std::uint64_t receipt) {
  const auto loan = loans_.find(receipt);
  // A message whose settlement is pending is still in flight, and would share the blame.
  if (loan == loans_.end() || !pending_.empty()) {
    return false;
  }
  try {
    std::int64_t marked = 0;
    file_->write(connection::purpose::work, exchange_timeout, [&] {
      marked = file_->db().run("UPDATE in_flight SET isolated = 1 WHERE id = ? AND worker = ?",
                               loan->second, self_);
    });
    return marked == 1;
  } catch (const busy_error&) {
    return false;
  }
}

// The joins spare the wait for a message that was deleted by hand.
bool file_subscription::drained() {
  return file_->db().number(R"(
SELECT EXISTS (SELECT 1 FROM ready) OR EXISTS (SELECT 1 FROM millrace_ranked)
  OR EXISTS (SELECT 1 FROM in_flight)
  OR EXISTS (SELECT 1 FROM millrace_blocked CROSS JOIN messages USING (id))
  OR EXISTS (SELECT 1 FROM delayed CROSS JOIN messages USING (id))
  OR EXISTS (SELECT 1 FROM millrace_scheduled CROSS JOIN messages USING (id)))") == 0;
}

shortage file_subscription::why_short() {
  try {
    return sqlite::why_short(file_->db());
  } catch (const queue_error&) {
    return shortage::unknown;  // The next exchange meets the fault too, and knows what to do.
  }
}

void file_subscription::close() {
  if (!pending_.empty()) {
    totals_.hasten();
    static_cast<void>(commit_all(0, 0, database::default_timeout));
  }
  totals_.report_alone(*file_, exchange_timeout);
}

void file_subscription::look_around() {
  const auto now = clock::now();
  if (now < next_look_) {
    return;
  }
  next_look_ = now + look_period;
  group_size_ = std::min(2 * group_size_, largest_group);  // The disk may have room again.
  database& db = file_->db();
  const rows snapshot = db.snapshot();
  dead_workers_ = finder_.look(db, workers_);
  if (std::cmp_greater(db.number("SELECT count(*) FROM in_flight WHERE worker = ?", self_),
                       loans_.size() + pending_.size())) {
    give_back_unknown_loans();
  }
  const settings rules = read_settings(db);  // A commit sees them too, but the file may be busy.
  watch_.saw(rules.revision, rules.is_limited());
  watch_.saw_cancelled(cancelled_loans(db, self_), loans_);
  needs_record_ = !is_recorded(db, self_);
  needs_repair_ = deleted_turn_holder(db).has_value();
}

// A backup that is restored brings back what this worker held when the backup was made.
void file_subscription::give_back_unknown_loans() {
  std::unordered_set<std::int64_t> known;
  for (const auto& [receipt, id] : loans_) {
    known.insert(id);
  }
  for (const loan_outcome& each : pending_) {
    known.insert(each.id);
  }
  for (rows own = file_->db().query("SELECT id FROM in_flight WHERE worker = ?", self_);
       own.next();) {
    if (!known.contains(own.integer(0))) {
      pending_.push_back({own.integer(0), {.outcome = verdict::give_back}});
    }
  }
}

bool file_subscription::has_work(std::size_t room) {
  database& db = file_->db();
  const rows snapshot = db.snapshot();
  const settings rules = read_settings(db);
  watch_.saw(rules.revision, rules.is_limited());
  if (allowance(db, rules, room, {}).messages() == 0) {
    return false;
  }
  const clock_reading now = read_clocks();
  return db.number(
             "SELECT EXISTS (SELECT 1 FROM ready) OR EXISTS (SELECT 1 FROM millrace_ranked)"
             " OR EXISTS (SELECT 1 FROM delayed WHERE due <= ?1)"
             " OR EXISTS (SELECT 1 FROM delayed WHERE since > ?1)",
             now.wall_time()) != 0 ||
         any_scheduled_may_be_due(db, now);
}

// Usually one group. Only the last may claim, since unsettled messages count against the window.
std::vector<delivery> file_subscription::commit_all(std::size_t room, std::size_t bytes,
                                                    std::chrono::milliseconds timeout) {
  while (true) {
    try {
      if (pending_.size() <= group_size_) {
        return commit_group(std::min(room, group_size_), bytes, timeout);
      }
      static_cast<void>(commit_group(0, 0, timeout));
    } catch (const space_error&) {
      if (group_size_ == 1) {
        throw;
      }
      const std::size_t tried = std::min(group_size_, std::max(window_, retries_at_once));
      group_size_ = std::max<std::size_t>(tried / 4, 1);
    }
  }
}

std::vector<delivery> file_subscription::commit_group(std::size_t room, std::size_t bytes,
                                                      std::chrono::milliseconds timeout) {
  const auto group = std::span(pending_).first(std::min(pending_.size(), group_size_));
  database& db = file_->db();
  std::size_t recovered = 0;
  claimed taken;
  clock::time_point start;
  file_->write(connection::purpose::work, timeout, [&] {
    if (needs_record_) {
      record_worker(db, workers_, self_, started_);
    }
    totals_.join_commit(db, settle(db, self_, group));
    recovered = 0;
    for (const std::int64_t worker : dead_workers_) {
      recovered += recover(db, worker, group_size_ - recovered);
    }
    if (needs_repair_) {
      remove_deleted_turn_holders(db, std::min(retries_at_once, group_size_));
    }
    start = clock::now();
    taken = claim_allowed(room, bytes);
  });

  last_commits_ = {clock::now() - start, last_commits_[0]};
  totals_.committed();
  needs_record_ = false;
  needs_repair_ = false;
  pending_.erase(pending_.begin(), pending_.begin() + std::ssize(group));
  if (recovered < group_size_) {
    dead_workers_.clear();
  }
  for (std::size_t i = 0; i < taken.batch.size(); ++i) {
    taken.batch[i].receipt = ++last_receipt_;
    loans_.emplace(last_receipt_, taken.ids[i]);
  }
  if (recovered > 0) {
    options_.log(recovery_report(recovered));
  }
  if (taken.orphans > 0) {
    options_.log("skipped " + messages(taken.orphans) + " that had been deleted from the file");
  }
  return std::move(taken.batch);
}

claimed file_subscription::claim_allowed(std::size_t room, std::size_t bytes) {
  database& db = file_->db();
  const settings rules = read_settings(db);
  watch_.saw(rules.revision, rules.is_limited());
  allowance allowed(db, rules, room, std::ranges::min(last_commits_));
  if (allowed.messages() == 0) {
    return {};
  }
  const std::size_t most_released = std::min(std::max(room, retries_at_once), group_size_);
  release_due_retries(db, most_released);
  // One that is due and not yet released may be more urgent than the rest, or first in its key.
  if (!release_due_scheduled(db, most_released)) {
    if (wake_) {
      wake_();
    }
    return {};
  }
  record_claim_time(db, self_);
  claimed taken = claim(db, self_,
                        {.messages = allowed.messages(),
                         .bytes = bytes,
                         .body_size = options_.max_message_size,
                         .orphans = std::min(orphans_at_once, group_size_)});
  allowed.book(taken.batch);
  return taken;
}

void file_subscription::report_if_lasting(const busy_error& delay) {
  const auto now = clock::now();
  if (!report_delay_at_) {
    report_delay_at_ = now + delay_worth_reporting;
  } else if (now >= *report_delay_at_) {
    report_delay_at_ = clock::time_point::max();
    options_.log(std::string(delay.what()) + "; still trying");
  }
}

}  // namespace millrace::detail::sqlite
