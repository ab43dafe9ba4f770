#include "brokers/fake/fake_broker.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

#include <gtest/gtest.h>

#include "queues/broker/errors.hpp"
#include "queues/broker/subscription.hpp"

namespace millrace::test {

using detail::message_copy;
using detail::message_ptr;
using detail::redelivery;
using detail::steady;

class fake_broker::receiver final : public detail::receiver {
 public:
  explicit receiver(fake_broker& broker) : broker_(broker) {
    const std::scoped_lock lock(broker_.mutex_);
    self_ = broker_.connections_.emplace(broker_.connections_.end());
  }

  ~receiver() override {
    const std::scoped_lock lock(broker_.mutex_);
    broker_.take_back(*self_);
    broker_.connections_.erase(self_);
    broker_.dispatch();
  }

  std::string subscribe(std::size_t prefetch) override {
    std::string id;
    request([&] { self_->prefetch[id = std::to_string(++broker_.last_name_)] = prefetch; });
    return id;
  }

  void unsubscribe(const std::string& id) override {
    request([&] {
      EXPECT_EQ(self_->prefetch.erase(id), 1);
      if (!broker_.client_.target.traits.loans_outlive_subscription) {
        broker_.take_back(*self_, id);
      }
    });
  }

  void pause() override {
    request([&] { self_->paused = true; });
  }

  void resume() override {
    request([&] { self_->paused = false; });
  }

  // It does not count deliveries.
  std::unordered_set<message_ptr> find_grouped(std::span<const message_ptr> held,
                                               unsigned /*most_deliveries*/) override {
    std::unordered_set<message_ptr> found(held.begin(), held.end());
    std::erase_if(found, [](const message_ptr& each) { return each->key.empty(); });
    return found;
  }

  void acknowledge(std::span<const message_ptr> finished) override {
    for (const message_ptr& each : finished) {
      request([&] { EXPECT_EQ(self_->loans.remove(each), 1) << "it is not on loan"; });
    }
  }

  void sync() override {
    request([] {});
  }

  steady::time_point poll_side_queues() override {
    steady::time_point next = steady::now() + std::chrono::milliseconds(5);
    request([&] {
      fetch_all_isolated();
      const auto now = steady::now();
      for (stored_message& each : std::exchange(broker_.queues_[queue_role::delayed], {})) {
        const queue_role to = each.due <= now ? queue_role::main : queue_role::delayed;
        broker_.queues_[to].push_back(std::move(each));
      }
    });
    return next;
  }

  void fetch_isolated(const std::string& /*claim*/) override {
    request([&] { fetch_all_isolated(); });
  }

  bool looks_empty() override {
    bool empty = false;
    request([&] {
      empty = std::ranges::all_of(broker_.queues_, [](const auto& each) {
        return each.first == queue_role::dead || each.second.empty();
      });
    });
    return empty;
  }

  void wait(steady::time_point deadline) override {
    std::unique_lock lock(broker_.mutex_);
    broker_.changed_.wait_until(lock, deadline, [&] {
      return std::exchange(self_->interrupted, false) || !self_->unread.empty() ||
             self_->throw_loss;
    });
    require_connection();
  }

  void interrupt() override {
    const std::scoped_lock lock(broker_.mutex_);
    self_->interrupted = true;
    broker_.changed_.notify_all();
  }

  std::vector<message_ptr> take() override {
    const std::scoped_lock lock(broker_.mutex_);
    return std::exchange(self_->unread, {});
  }

  void close() override { sync(); }

 private:
  void request(const auto& change) {
    const std::scoped_lock lock(broker_.mutex_);
    require_connection();
    change();
    broker_.dispatch();
  }

  void require_connection() const {
    if (self_->throw_loss) {
      self_->throw_loss();
    }
  }

  void fetch_all_isolated() {
    while (!broker_.queues_[queue_role::isolated].empty()) {
      broker_.lend(*self_, queue_role::isolated, "");
    }
  }

  fake_broker& broker_;
  std::list<connection>::iterator self_;
};

class fake_broker::publisher final : public detail::publisher {
 public:
  publisher(fake_broker& broker, std::stop_token abandoned)
      : broker_(broker), abandoned_(std::move(abandoned)) {}

  std::vector<bool> publish(std::span<const message_copy> batch) override {
    std::unique_lock lock(broker_.mutex_);
    publishing_faults& faults = broker_.faults_;
    if (!broker_.changed_.wait(lock, abandoned_, [&] { return !faults.blocked; })) {
      throw detail::connection_lost("abandoned");
    }
    if (faults.denied) {
      throw queue_error("access denied");
    }
    if (faults.hang_ups > 0) {
      --faults.hang_ups;
      throw detail::connection_lost("it hung up");
    }
    if (std::ranges::any_of(batch,
                            [&](const auto& each) { return size_of(each) > faults.size_limit; })) {
      faults.hangs_up_on_size ? throw detail::connection_lost("it hung up")
                              : throw detail::message_too_large("too large");
    }
    std::vector<bool> stored;
    for (const message_copy& copy : batch) {
      const std::size_t length = broker_.queues_[copy.to].size();
      stored.push_back((copy.to != queue_role::main || length < faults.main_capacity) &&
                       (copy.to != queue_role::dead || length < faults.dead_capacity));
      if (stored.back()) {
        broker_.store(copy);
      }
    }
    broker_.dispatch();
    return stored;
  }

  void keep_alive() override {}
  std::chrono::milliseconds heartbeat_interval() const override { return std::chrono::hours(1); }
  void hang_up() noexcept override {}

 private:
  static std::size_t size_of(const message_copy& copy) {
    std::size_t size = copy.size();
    for (const auto& [name, value] : copy.metadata.as_headers()) {
      size += value.size();
    }
    return size;
  }

  fake_broker& broker_;
  const std::stop_token abandoned_;
};

fake_broker::fake_broker(detail::broker_traits traits, queue_options options,
                         detail::broker_timeouts timeouts)
    : client_{.target = {.traits = traits,
                         .address = {.heartbeat = std::chrono::seconds(1)},
                         .options = std::move(options),
                         .queue = "jobs"},
              .open_receiver =
                  [this](const std::stop_token&) { return std::make_unique<receiver>(*this); },
              .open_publisher =
                  [this](const std::stop_token& abandoned) {
                    return std::make_unique<publisher>(*this, abandoned);
                  },
              .timeouts = timeouts} {}

void fake_broker::push_all(std::span<const message> batch) {
  push_controlled(batch);
}

std::size_t fake_broker::push_controlled(std::span<const message> batch) {
  const std::scoped_lock lock(mutex_);
  for (const message& each : batch) {
    store({.metadata = {.id = std::to_string(++last_name_)}, .body = each.body});
    queues_[queue_role::main].back().key = each.key;
  }
  dispatch();
  return batch.size();
}

queue_counts fake_broker::counts() {
  const std::scoped_lock lock(mutex_);
  return {.ready = queues_[queue_role::main].size() + queues_[queue_role::isolated].size(),
          .in_flight = on_loan(),
          .delayed = queues_[queue_role::delayed].size(),
          .dead = queues_[queue_role::dead].size()};
}

void fake_broker::list_dead(const std::function<void(const dead_letter&)>& visit) {
  detail::list_dead_letters(std::bind_front(&fake_broker::pass_over_dead, this), visit);
}

std::uint64_t fake_broker::retry_dead() {
  return detail::retry_dead_letters(std::bind_front(&fake_broker::pass_over_dead, this), client_);
}

std::uint64_t fake_broker::purge_dead() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(queues_[queue_role::dead], {}).size();
}

std::unique_ptr<subscription> fake_broker::subscribe(std::size_t window,
                                                     std::function<void()> wake) {
  return detail::subscribe_to_broker(client_, window, std::move(wake));
}

void fake_broker::lend_as_due(const message& due) {
  const std::scoped_lock lock(mutex_);
  store({.metadata = {.id = std::to_string(++last_name_)},
         .to = queue_role::delayed,
         .body = due.body});
  queues_[queue_role::delayed].back().key = due.key;
  lend(connections_.front(), queue_role::delayed, "due");
  dispatch();
}

void fake_broker::set_faults(publishing_faults faults) {
  const std::scoped_lock lock(mutex_);
  faults_ = faults;
  changed_.notify_all();
}

void fake_broker::cut_receivers() {
  lose_receivers([] { throw detail::connection_lost("the link was cut"); });
}

void fake_broker::time_out_receivers() {
  lose_receivers([] { throw detail::delivery_timeout("a delivery timed out"); });
}

void fake_broker::flag_backlog() {
  const std::scoped_lock lock(mutex_);
  for (stored_message& each : queues_[queue_role::main]) {
    each.redelivered = redelivery::unexplained;
  }
}

std::size_t fake_broker::taken_back() const {
  const std::scoped_lock lock(mutex_);
  return taken_back_;
}

std::size_t fake_broker::deliveries() const {
  const std::scoped_lock lock(mutex_);
  return deliveries_;
}

std::size_t fake_broker::take_peak() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(peak_, on_loan());
}

void fake_broker::pass_over_dead(const detail::dead_letter_pass& pass) {
  std::unique_lock lock(mutex_);
  auto& dead = queues_[queue_role::dead];
  for (std::size_t left = dead.size(); left > 0; --left) {
    const auto letter = std::make_shared<stored_message>(std::move(dead.front()));
    dead.pop_front();
    if (const auto copy = pass.replace(letter)) {
      store(*copy);
    }
    lock.unlock();
    pass.replaced(letter);
    lock.lock();
  }
  dispatch();
}

void fake_broker::lose_receivers(const std::function<void()>& throw_loss) {
  const std::scoped_lock lock(mutex_);
  for (connection& each : connections_) {
    each.throw_loss = throw_loss;
    each.prefetch.clear();
    take_back(each);
  }
  dispatch();
}

void fake_broker::store(const message_copy& copy) {
  stored_message& added = queues_[copy.to].emplace_back();
  added.text = copy.body ? *copy.body : copy.original->body();
  added.key = copy.original ? copy.original->key : "";
  added.size = added.text.size();
  header_map headers = copy.metadata.as_headers();
  added.metadata = detail::retry_metadata::take_from(headers);
  added.due = copy.delay.after(steady::now());
}

void fake_broker::dispatch() {
  for (connection& each : connections_) {
    for (const auto& [id, prefetch] : each.prefetch) {
      const auto its = [&](const message_ptr& loan) { return loan->subscription == id; };
      while (!each.paused && !queues_[queue_role::main].empty() &&
             std::cmp_less(std::ranges::count_if(each.loans, its), prefetch)) {
        lend(each, queue_role::main, id);
        ++deliveries_;
        peak_ = std::max(peak_, on_loan());
      }
    }
  }
  changed_.notify_all();
}

void fake_broker::lend(connection& borrower, queue_role source, const std::string& subscription) {
  const auto lent = std::make_shared<stored_message>(std::move(queues_[source].front()));
  queues_[source].pop_front();
  lent->source = source;
  lent->subscription = subscription;
  borrower.loans.push_back(lent);
  borrower.unread.push_back(lent);
}

void fake_broker::take_back(connection& borrower, const std::optional<std::string>& subscription) {
  const auto ends = [&](const message_ptr& loan) {
    return !subscription || loan->subscription == *subscription;
  };
  for (const message_ptr& loan : std::views::reverse(borrower.loans)) {
    if (ends(loan)) {
      queues_[loan->source].emplace_front(dynamic_cast<const stored_message&>(*loan)).redelivered =
          redelivery::holder_lost;
      ++taken_back_;
    }
  }
  borrower.loans.remove_if(ends);
  std::erase_if(borrower.unread, ends);
}

std::size_t fake_broker::on_loan() const {
  std::size_t count = 0;
  for (const connection& each : connections_) {
    count += each.loans.size();
  }
  return count;
}

}  // namespace millrace::test
