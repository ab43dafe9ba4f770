#include "queues/postgres/keeper.hpp"

#include <algorithm>
#include <condition_variable>
#include <utility>

#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "queues/backoff.hpp"
#include "queues/poison.hpp"
#include "queues/postgres/errors.hpp"
#include "queues/postgres/push_listener.hpp"
#include "queues/postgres/schema.hpp"
#include "queues/postgres/statistics.hpp"
#include "queues/settlement_tally.hpp"

namespace millrace::detail::postgres {
namespace {

using namespace std::chrono_literals;

/// Twice this, and the second that millrace.evict_absent allows, is how long a killed worker's
/// messages may wait.
constexpr auto look_period = 250ms;
constexpr auto upkeep_period = 10s;
constexpr int renewals_per_lease = 5;

// A worker that may still save its lease has to try several times within lease::reconnect_time.
constexpr backoff urgent_pauses{.first = 10ms, .longest = 100ms};
constexpr backoff usual_pauses{.first = 10ms, .longest = 500ms};

std::string host_name() {
  utsname machine{};
  ::uname(&machine);
  return machine.nodename;
}

void pause(const std::stop_token& stop, interval length) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, length.length(), [] { return false; });
}

}  // namespace

keeper::keeper(const address& server, const queue_options& options, std::function<void()> wake)
    : server_(server),
      options_(options),
      wake_(std::move(wake)),
      alarm_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {
  join({});
  look_around();  // So that every later change counts as one.
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

lease keeper::current_lease() const {
  const std::scoped_lock lock(mutex_);
  return lease_;
}

std::optional<keeper::news> keeper::take_news() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(news_, {});
}

std::optional<keeper::work_link> keeper::take_link() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(offered_, {});
}

bool keeper::is_current(std::int64_t session) const {
  const std::scoped_lock lock(mutex_);
  return session == session_ && lease_.holds(clock::now());
}

void keeper::replace(std::int64_t session, std::string cause) {
  const std::scoped_lock lock(mutex_);
  if (session == session_) {
    work_link_fault_ = std::move(cause);
    ring();
  }
}

void keeper::set_waiting(bool waiting) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(is_waiting_, waiting) && waiting) {
    ring();
  }
}

void keeper::add_settled(const settlement_totals& settled) {
  const std::scoped_lock lock(mutex_);
  unreported_ = unreported_ + settled;
}

settlement_totals keeper::take_unreported() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(unreported_, {});
}

void keeper::rethrow_failure() {
  const std::scoped_lock lock(mutex_);
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, {}));
  }
}

void keeper::stop() {
  thread_ = {};
  control_.reset();
}

void keeper::ring() const noexcept {
  ::eventfd_write(alarm_.get(), 1);
}

void keeper::run(const std::stop_token& stop) noexcept {
  const std::stop_callback on_stop(stop, [this] { ring(); });
  try {
    while (!stop.stop_requested()) {
      try {
        serve(stop);
      } catch (const server_error& error) {
        if (!error.may_pass()) {
          throw;
        }
        rejoin(stop, error.what());
      }
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    lease_.lose_session(clock::now());
  }
}

void keeper::join(const std::stop_token& stop) {
  worker_session fresh(server_, [stop, end = options_.lease.after(clock::now())] {
    return !stop.stop_requested() && clock::now() < end;
  });
  const clock::time_point asked = clock::now();
  const bool was_member = fresh.control
                              ->run("SELECT millrace.join_queue($1, $2, $3, $4, $5, $6)",
                                    {server_.queue, worker_, fresh.id, host_name(),
                                     std::int64_t{::getpid()}, options_.lease})[0]
                              .flag();
  control_ = std::move(fresh.control);
  joined_ = asked;
  next_renewal_ = asked + options_.lease.length() / renewals_per_lease;

  const std::scoped_lock lock(mutex_);
  if (!was_member) {
    lease_.forfeit();
  }
  lease_.renew(options_.lease.after(asked), clock::now());
  session_ = fresh.id;
  offered_ = {fresh.id, std::move(fresh.work)};
  work_link_fault_.clear();
}

void keeper::serve(const std::stop_token& stop) {
  push_listener pushes(*control_, server_.queue);
  clock::time_point next_report = clock::now() + totals_report_period;
  for (clock::time_point next_look, next_upkeep = clock::now() + 1s; !stop.stop_requested();) {
    // To close a silent connection any sooner could end a session that still shields its messages.
    control_->wait_only_while([this, stop, least = clock::now() + lease::reconnect_time] {
      return !stop.stop_requested() && clock::now() < std::max(current_lease().end(), least);
    });
    if (clock::now() >= next_renewal_) {
      renew();
    }
    if (clock::now() >= next_look) {
      next_look = clock::now() + look_period;
      pushes.set_workers(look_around());
    }
    if (clock::now() >= next_report) {
      next_report = clock::now() + totals_report_period;
      add_to_totals(*control_, server_.queue, take_unreported());
    }
    if (clock::now() >= next_upkeep) {
      next_upkeep = clock::now() + upkeep_period;
      control_->run("SELECT millrace.shrink_indexes($1)", {worker_});
    }
    eventfd_t rings = 0;
    ::eventfd_read(alarm_.get(), &rings);
    std::unique_lock lock(mutex_);
    if (!work_link_fault_.empty()) {
      throw server_error(work_link_fault_, sqlstate::connection_failure);
    }
    const bool is_waiting = is_waiting_;
    lock.unlock();
    if (!stop.stop_requested()) {
      pushes.wait(is_waiting, std::min({next_look, next_report, next_renewal_}), alarm_.get(),
                  wake_);
    }
  }
}

void keeper::rejoin(const std::stop_token& stop, const std::string& cause) {
  {
    const std::scoped_lock lock(mutex_);
    lease_.lose_session(clock::now());
    session_ = 0;
    offered_.reset();
  }
  const bool was_terminated = control_->hears_termination();
  control_.reset();
  std::string reported;
  const auto report = [&](const std::string& fault) {
    if (!stop.stop_requested() && std::exchange(reported, fault) != fault) {
      options_.log(fault + "; reconnecting");
    }
  };
  report(cause);
  // A fault such as a full disk lets it join, and then ends each session at once.
  brief_sessions_ = clock::now() < joined_ + 1s ? brief_sessions_ + 1 : 0;
  if (brief_sessions_ > 2) {
    pause(stop, backoff{.first = 100ms, .longest = 5s}.after(brief_sessions_ - 2));
  }
  for (unsigned failures = 1; !stop.stop_requested(); ++failures) {
    try {
      join(stop);
      options_.log("reconnected to PostgreSQL");
      return wake_();
    } catch (const server_error& error) {
      if (!error.may_pass()) {
        throw;
      }
      report(error.what());
    }
    const clock::time_point asked = clock::now();
    const bool is_urgent = current_lease().holds(asked);
    // Unless the server itself said goodbye, a proxy may be down or a shutdown may be waiting for
    // clients, while other workers go on.
    if (is_urgent && was_terminated && ping(server_) != PQPING_OK) {
      const std::scoped_lock lock(mutex_);
      lease_.excuse(asked, clock::now());
    }
    pause(stop, (is_urgent ? urgent_pauses : usual_pauses).after(failures));
  }
}

void keeper::renew() {
  const clock::time_point asked = clock::now();
  control_->run_prepared("SELECT millrace.renew_lease($1, $2)", {worker_, options_.lease});
  next_renewal_ = asked + options_.lease.length() / renewals_per_lease;
  const std::scoped_lock lock(mutex_);
  lease_.renew(options_.lease.after(asked), clock::now());
}

std::int64_t keeper::look_around() {
  const answer seen = control_->run_prepared(
      "SELECT version, recovered, members, last_revision, limited, cancelled_ids, is_doubted"
      " FROM millrace.look_around($1, $2)",
      {server_.queue, worker_});
  require_known_version(seen[0].integer());
  if (seen[6].flag()) {  // The server's clock was set forward, or this machine was asleep.
    renew();
  }
  news latest{
      .revision = seen[3].integer(), .limited = seen[4].flag(), .cancelled = seen[5].integers()};
  std::ranges::sort(latest.cancelled);
  {
    const std::scoped_lock lock(mutex_);
    news_ = std::move(latest);
  }
  if (const std::size_t recovered = seen[1].count(); recovered > 0) {
    options_.log(recovery_report(recovered));
    wake_();
  }
  return seen[2].integer();
}

}  // namespace millrace::detail::postgres
