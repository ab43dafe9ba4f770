#include "queues/postgres/postgres_subscription.hpp"

#include <algorithm>
#include <string>
#include <thread>
#include <utility>

#include "queues/postgres/errors.hpp"
#include "queues/postgres/statistics.hpp"

namespace millrace::detail::postgres {

using namespace std::chrono_literals;

postgres_subscription::postgres_subscription(const address& server, std::size_t window,
                                             std::function<void()> wake,
                                             const queue_options& options)
    : server_(server),
      options_(options),
      wake_(wake ? std::move(wake) : [] {}),
      window_(window),
      keeper_(server, options, wake_) {
  take_news();
}

// It spares the other workers their wait. If it fails, they find the session gone.
postgres_subscription::~postgres_subscription() {
  keeper_.stop();
  try {
    if_connected([this](connection& link) {
      link.wait_only_while([end = clock::now() + 1s] { return clock::now() < end; });
      link.run("SELECT millrace.leave_queue($1, $2)", {server_.queue, keeper_.worker()});
      add_to_totals(link, server_.queue, keeper_.take_unreported());
    });
  } catch (const std::exception& error) {
    options_.log(error.what());
  }
}

void postgres_subscription::if_connected(const std::function<void(connection&)>& action) {
  try {
    if (auto fresh = keeper_.take_link()) {
      adopt(std::move(*fresh));
    }
    if (work_.link && keeper_.is_current(work_.session)) {
      action(*work_.link);
    }
  } catch (const std::exception& error) {
    // Whatever it was, only a new session can tell what the server has down as this worker's.
    keeper_.replace(work_.session, error.what());
    exchanger_.reset();
    work_ = {};
    if (const auto* const fault = dynamic_cast<const server_error*>(&error);
        fault == nullptr || !fault->may_pass()) {
      throw;
    }
  }
}

void postgres_subscription::adopt(keeper::work_link fresh) {
  work_ = std::move(fresh);
  exchanger_.emplace(*work_.link, server_.queue, keeper_.worker(), work_.session);
  work_.link->wait_only_while([this] { return keeper_.is_current(work_.session); });
  if (last_sent_ == 0) {
    return;
  }
  revision_ = 0;  // A failover may have set it back.
  const answer found =
      work_.link->run("SELECT message_id, exchange_number <= $3 FROM millrace.loans_of($1, $2)",
                      {server_.queue, keeper_.worker(), last_answered_});
  std::vector<loan_ledger::server_loan> held;
  held.reserve(static_cast<std::size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) {
    held.push_back({found.at(row, 0).integer(), found.at(row, 1).flag()});
  }
  ledger_.reconcile(held);
}

std::vector<delivery> postgres_subscription::exchange_within(std::span<const settlement> settled,
                                                             std::size_t room, std::size_t bytes) {
  ledger_.settle(settled);
  if (unreported_ > 0) {
    options_.log("this worker has been out of touch with PostgreSQL for too long, and gives up " +
                 std::to_string(std::exchange(unreported_, 0)) + " of its messages");
  }
  keeper_.rethrow_failure();
  // Read first, so that a lapse at any later moment revokes what this exchange brings.
  const std::uint64_t term = keeper_.current_lease().term();
  exchange_result result;
  if_connected([&](connection&) {
    room = bytes == 0 ? 0 : std::min(room, window_ - std::min(window_, ledger_.size()));
    if (room == 0 && ledger_.unconfirmed().empty()) {
      return;
    }
    result = exchanger_->exchange({.number = ++last_sent_,
                                   .settled = ledger_.unconfirmed(),
                                   .room = room,
                                   .bytes = bytes,
                                   .body_limit = options_.max_message_size});
    keeper_.add_settled(ledger_.confirm());
    for (delivery& each : result.batch) {
      each.receipt =
          ledger_.add(static_cast<std::int64_t>(each.receipt), !each.content.key.empty(), term);
    }
    last_answered_ = last_sent_;
    saw_rules(result.revision, result.limited);
    keeper_.set_waiting(result.batch.size() < room);
  });
  if (result.has_more) {
    wake_();
  }
  return std::move(result.batch);
}

bool postgres_subscription::isolate(std::uint64_t receipt) {
  bool is_marked = false;
  if_connected([&](connection& link) {
    // A message whose settlement is unconfirmed is still in flight, and would share the blame.
    if (const auto id = ledger_.id_of(receipt); id && ledger_.unconfirmed().empty()) {
      is_marked = link.run(
                          "UPDATE millrace.messages SET isolated = true"
                          " WHERE id = $1 AND worker = $2 RETURNING id",
                          {*id, keeper_.worker()})
                      .rows() == 1;
    }
  });
  return is_marked;
}

bool postgres_subscription::drained() {
  bool is_drained = false;
  if_connected([&](connection& link) {
    is_drained = link.run_prepared("SELECT millrace.is_drained($1)", {server_.queue})[0].flag();
  });
  return is_drained;
}

shortage postgres_subscription::why_short() {
  shortage why = shortage::unknown;
  if_connected([&](connection& link) { why = supply_.why_short(link, server_.queue); });
  return why;
}

void postgres_subscription::close() {
  const clock::time_point deadline = clock::now() + 5s;
  for (static_cast<void>(exchange({}, 0)); !ledger_.unconfirmed().empty();
       static_cast<void>(exchange({}, 0))) {
    if (clock::now() >= deadline) {
      return options_.log("PostgreSQL is out of reach, so " +
                          std::to_string(ledger_.unconfirmed().size()) +
                          " of this worker's messages may run again");
    }
    std::this_thread::sleep_for(10ms);
  }
}

void postgres_subscription::take_news() {
  if (auto news = keeper_.take_news()) {
    saw_rules(news->revision, news->limited);
    watch_.saw_cancelled(std::move(news->cancelled), ledger_.ids());
  }
}

operator_notice postgres_subscription::take_notice() {
  take_news();
  const lease now = keeper_.current_lease();
  ledger_.revoke_before(now.term() + (now.holds(clock::now()) ? 0 : 1));
  operator_notice notice = watch_.take_notice();
  notice.revoked = ledger_.take_revoked();
  notice.start_by = now.end();
  unreported_ += notice.revoked.size();
  return notice;
}

// The keeper's news may be older than the latest exchange.
void postgres_subscription::saw_rules(std::int64_t revision, bool limited) {
  if (revision >= revision_) {
    revision_ = revision;
    watch_.saw(revision, limited);
  }
}

}  // namespace millrace::detail::postgres
