#include "queues/stomp/receiver.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "queues/stomp/address.hpp"
#include "queues/stomp/connection.hpp"
#include "queues/stomp/groups.hpp"
#include "queues/stomp/stomp_message.hpp"
#include "queues/stomp/transaction.hpp"

namespace millrace::detail::stomp {
namespace {

using namespace std::chrono_literals;

/// How often to look for what other workers have put aside.
constexpr auto poll_interval = 1s;
/// Our own short delays get a look each, at most one in every tick.
constexpr auto short_delay = 1min;
using tick = std::chrono::duration<std::int64_t, std::centi>;

constexpr std::size_t due_at_once = 16;
/// How long the broker may take to hand over a message that it has.
constexpr auto dispatch_timeout = 2s;

/// Delayed and isolated messages wait in queues of their own, each marked with its time, and every
/// worker subscribes to those whose time has come. ActiveMQ's scheduler is not used: it is off by
/// default, and what it holds is in no queue's count and is not safe when a transaction commits.
class stomp_receiver final : public receiver {
 public:
  stomp_receiver(const endpoint& target, const std::stop_token& abandoned)
      : target_(target),
        link_(target, {.heartbeats = true,
                       .body_in_memory = target.options.max_message_size,
                       .abandoned = abandoned}) {}

  std::string subscribe(std::size_t prefetch) override {
    const std::string queue = destination_of(target_.queue);
    if (prefetch == 1) {
      return link_.subscribe(queue, 1);
    }
    return *bulk_.insert(link_.subscribe(queue, prefetch, {{"selector", ungrouped}})).first;
  }

  void unsubscribe(const std::string& id) override {
    link_.unsubscribe(id);
    bulk_.erase(id);
  }

  std::unordered_set<message_ptr> find_grouped(std::span<const message_ptr> held,
                                               unsigned most_deliveries) override {
    if (held.empty()) {
      return {};
    }
    std::vector<message_ptr> in_doubt;
    std::ranges::copy_if(held, std::back_inserter(in_doubt), [&](const message_ptr& each) {
      return !each->key.empty() || !bulk_.contains(each->subscription);
    });
    return stomp::find_grouped(link_, target_.queue, in_doubt, most_deliveries);
  }

  // An exclusive subscription with no room holds up all delivery from the queue.
  void pause() override {
    pausing_subscription_ =
        link_.subscribe(destination_of(target_.queue), 0, {{"activemq.exclusive", "true"}});
    await_dispatched();
  }

  void resume() override {
    link_.unsubscribe(pausing_subscription_);
    link_.flush();
  }

  void acknowledge(std::span<const message_ptr> finished) override {
    for (const message_ptr& each : finished) {
      const std::string& ack = stomp_message::of(each).ack();
      // After a NACK the broker moves the message to its own dead-letter queue.
      link_.send(each->why_incomplete.empty() ? acknowledgement(ack)
                                              : frame{"NACK", {{"id", ack}}});
      if (each->source != queue_role::main) {
        end_side_loan(each->subscription);
      }
    }
  }

  void sync() override { link_.sync(); }

  // A selector can't mention the present, so the subscriptions are replaced as time passes.
  steady::time_point poll_side_queues() override {
    const auto now = steady::now();
    if (now >= next_isolated_poll_ && renew(queue_role::isolated, due_isolated_)) {
      next_isolated_poll_ = now + poll_interval;
    }
    if (now >= next_page_) {
      load_more_delayed();
      next_page_ = steady::now() + poll_interval;
    }
    if (now >= *delayed_polls_.begin() && renew(queue_role::delayed, due_delayed_)) {
      delayed_polls_.erase(delayed_polls_.begin(), delayed_polls_.upper_bound(now));
      if (delayed_polls_.empty() || *delayed_polls_.begin() > now + poll_interval) {
        delayed_polls_.insert(now + poll_interval);
      }
    }
    return std::max(std::min(next_isolated_poll_, *delayed_polls_.begin()), now + tick(1));
  }

  void expect_retry(steady::time_point due) override {
    if (due < steady::now() + short_delay) {
      delayed_polls_.insert(std::chrono::ceil<tick>(due + 2ms));
    }
  }

  void fetch_isolated(const std::string& claim) override {
    const std::string id =
        subscribe_aside(queue_role::isolated, std::string(claim_header) + " = '" + claim + "'");
    if (!link_.await_message(id, dispatch_timeout) && is_idle(id)) {
      end_side_subscription(id);
    }
  }

  // A browse shows the messages that are in flight too.
  bool looks_empty() override {
    return !link_.finds_message(target_.queue_name(queue_role::delayed)) &&
           !link_.finds_message(target_.queue_name(queue_role::isolated), any_due) &&
           !link_.finds_message(target_.queue);
  }

  void wait(steady::time_point deadline) override { link_.wait(deadline); }
  void interrupt() override { link_.interrupt(); }

  std::vector<message_ptr> take() override {
    std::vector<message_ptr> taken;
    for (frame& arrived : link_.take_all()) {
      queue_role source = queue_role::main;
      if (const auto side = sides_.find(arrived.header("subscription")); side != sides_.end()) {
        source = side->second.role;
        ++side->second.loans;
      }
      taken.push_back(std::make_shared<stomp_message>(std::move(arrived), source));
    }
    return taken;
  }

  void close() override { link_.disconnect(); }

 private:
  struct side_subscription {
    queue_role role = queue_role::delayed;
    std::size_t loans = 0;
  };

  /// The end of a browse, even one that matches nothing, comes behind whatever was on its way.
  void await_dispatched() {
    static_cast<void>(link_.finds_message(target_.queue_name(queue_role::isolated), "1 = 0"));
  }

  /// A selector sees only what the broker has loaded, and it stops loading at a page of messages
  /// that nobody takes. So those that are due later would hide the rest. A browse loads another.
  void load_more_delayed() {
    static_cast<void>(link_.finds_message(target_.queue_name(queue_role::delayed), "1 = 0"));
  }

  /// Whether a side subscription can end. On a slow link, its message may be half way here.
  bool is_idle(const std::string& id) {
    if (sides_.at(id).loans > 0) {
      return false;
    }
    if (link_.inside_frame()) {
      await_dispatched();
    }
    return !link_.has_message(id);
  }

  std::string subscribe_aside(queue_role role, std::string selector) {
    std::string id = link_.subscribe(destination_of(target_.queue_name(role)), due_at_once,
                                     {{"selector", std::move(selector)}});
    sides_[id] = {.role = role};
    return id;
  }

  void end_side_subscription(const std::string& id) {
    link_.unsubscribe(id);
    sides_.erase(id);
  }

  void end_side_loan(const std::string& id) {
    if (--sides_.at(id).loans == 0 && id != due_delayed_ && id != due_isolated_) {
      end_side_subscription(id);
    }
  }

  /// False if the subscription has loans, and so can't be replaced yet.
  bool renew(queue_role role, std::string& id) {
    if (!id.empty()) {
      if (!is_idle(id)) {
        return false;
      }
      end_side_subscription(id);
    }
    id = subscribe_aside(role, std::string(due_header) + " < " + jms_time());
    return true;
  }

  const endpoint& target_;
  connection link_;
  std::string pausing_subscription_;
  std::set<std::string> bulk_;  // The main subscriptions that get no group.

  std::map<std::string, side_subscription, std::less<>> sides_;
  std::string due_delayed_;
  std::string due_isolated_;
  std::set<steady::time_point> delayed_polls_{steady::now()};  // Never empty.
  steady::time_point next_isolated_poll_;
  steady::time_point next_page_ = steady::now() + poll_interval;
};

}  // namespace

std::unique_ptr<receiver> open_receiver(const endpoint& target, const std::stop_token& abandoned) {
  return std::make_unique<stomp_receiver>(target, abandoned);
}

}  // namespace millrace::detail::stomp
