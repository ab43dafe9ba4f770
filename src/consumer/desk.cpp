#include "consumer/desk.hpp"

#include <iterator>
#include <new>
#include <utility>

namespace millrace::detail {
namespace {

void record_failure(settlement& terms, verdict outcome, const char* reason) {
  terms.outcome = outcome;
  try {
    terms.reason = reason;
  } catch (const std::bad_alloc&) {
    terms.reason = "out of memory";  // Short enough to need none.
  }
}

}  // namespace

void desk::offer(std::vector<delivery> batch) {
  std::list<report> offered;
  for (delivery& each : batch) {
    offered.push_back({{.receipt = each.receipt}, std::move(each.content)});
  }
  const std::scoped_lock lock(mutex_);
  waiting_.splice(waiting_.end(), offered);
  if (news_.stopped_at) {
    give_back_all();
  }
}

void desk::run_next() {
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) {
    return;
  }
  std::list<report> next;
  next.splice(next.end(), waiting_, waiting_.begin());
  ++running_;
  lock.unlock();

  handle(next.front());

  lock.lock();
  --running_;
  news_.reports.splice(news_.reports.end(), next);
  const bool rouse = worth_collecting();
  lock.unlock();
  if (rouse) {
    changed_.notify_one();
  }
}

void desk::handle(report& next) {
  auto& [terms, content] = next;
  const auto* const interruptible = std::get_if<consumer::handler>(handle_);
  try {
    if (interruptible != nullptr) {
      (*interruptible)(content, interrupt_.get_token());
    } else {
      std::get<plain_handler> (*handle_)(content);
    }
    terms.outcome = verdict::acknowledge;
  } catch (const worker_broken&) {
    stop(std::current_exception());
    terms.outcome = verdict::give_back;
  } catch (const give_up& error) {
    record_failure(terms, verdict::dead_letter, error.what());
  } catch (const std::exception& error) {
    record_failure(terms, verdict::retry, error.what());
  } catch (...) {
    record_failure(terms, verdict::retry,
                   "the handler threw something that is not a std::exception");
  }
  // An interrupted handler may have cut its work short, so what it says counts for nothing.
  if (interruptible != nullptr && interrupt_.stop_requested()) {
    terms = {.receipt = terms.receipt, .outcome = verdict::give_back};
  }
  if (!is_failure(terms.outcome)) {
    const message freed = std::move(content);
  }
}

void desk::withdraw_one() {
  const std::scoped_lock lock(mutex_);
  if (!waiting_.empty()) {
    give_back(std::prev(waiting_.end()));
    changed_.notify_one();
  }
}

void desk::leave_place(permit place) {
  const std::scoped_lock lock(mutex_);
  news_.place.emplace(std::move(place));
  woken_ = true;
  changed_.notify_one();
}

void desk::wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void desk::stop(std::exception_ptr cause) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) {
    failure_ = std::move(cause);
  }
  if (news_.stopped_at) {
    return;
  }
  news_.stopped_at = clock::now();
  give_back_all();
  woken_ = true;
  changed_.notify_one();
}

void desk::interrupt() {
  stop();
  interrupt_.request_stop();
}

desk::news desk::collect(clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return worth_collecting(); });
  woken_ = false;
  return {std::exchange(news_.reports, {}), std::exchange(news_.place, std::nullopt),
          news_.stopped_at};
}

std::size_t desk::running() const {
  const std::scoped_lock lock(mutex_);
  return running_;
}

std::exception_ptr desk::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void desk::give_back(std::list<report>::iterator unstarted) {
  unstarted->terms.outcome = verdict::give_back;
  news_.reports.splice(news_.reports.end(), waiting_, unstarted);
}

void desk::give_back_all() {
  while (!waiting_.empty()) {
    give_back(waiting_.begin());
  }
}

// An exchange costs much the same for one report as for hundreds. So while more deliveries wait
// than have finished, reports gather: the pool has that much to get on with during the exchange.
bool desk::worth_collecting() const {
  return woken_ || (!news_.reports.empty() && news_.reports.size() >= waiting_.size());
}

}  // namespace millrace::detail
