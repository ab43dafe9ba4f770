#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "soak/controls/dice.hpp"
#include "soak/controls/plan.hpp"
#include "soak/controls/trace.hpp"

namespace millrace::test::soak {

/// Steers a queue at random, and records each call that succeeds.
class queue_operator {
 public:
  queue_operator(queue_admin& admin, const trace& log, dice& random)
      : admin_(admin), log_(log), random_(random) {}

  void pause() {
    traced({.what = event::paused}, [&] { admin_.pause(); });
    is_paused_ = true;
  }

  void resume() {
    if (is_paused_) {
      traced({.what = event::resumed}, [&] { admin_.resume(); });
      is_paused_ = false;
    }
  }

  void set_rate(std::int64_t starts) {
    traced({.what = event::rate_set, .value = starts},
           [&] { admin_.limit({.rate = {.starts = limit_of(starts), .burst = shared_burst}}); });
  }

  void set_concurrency(std::int64_t most) {
    traced({.what = event::concurrency_set, .value = most},
           [&] { admin_.limit({.concurrency = limit_of(most)}); });
  }

  void cancel_one() {
    const auto state = random_.one_in(2)   ? message_state::in_flight
                       : random_.one_in(2) ? message_state::ready
                                           : message_state::delayed;
    steer_one(state, event::cancelled, &queue_admin::cancel);
  }

  void promote_one() { steer_one(message_state::delayed, event::promoted, &queue_admin::promote); }

  void clear_dead_letters() {
    for (const message& each : list(message_state::dead)) {
      if (random_.one_in(2)) {
        steer(each, event::revived, &queue_admin::retry_dead);
      } else {
        steer(each, event::purged, &queue_admin::purge_dead);
      }
    }
  }

  void record_dead_letters() {
    for (const message& each : list(message_state::dead)) {
      log_.add({.what = event::left_dead, .number = std::stoll(each.body), .value = each.attempt});
    }
  }

 private:
  using action = void (queue_admin::*)(const std::vector<std::string>&);

  static std::size_t limit_of(std::int64_t value) {
    return value == 0 ? unbounded : static_cast<std::size_t>(value);
  }

  void traced(record entry, const std::function<void()>& call) {
    call();
    entry.until = now();
    log_.add(entry);
  }

  std::vector<message> list(message_state state) {
    std::vector<message> found;
    admin_.list({.state = state}, [&](const message_info& each) {
      if (!each.cancelled) {
        found.push_back(each.content);
      }
    });
    return found;
  }

  void steer_one(message_state state, event what, action act) {
    if (const std::vector<message> found = list(state); !found.empty()) {
      steer(found[static_cast<std::size_t>(random_.between(1, std::ssize(found)) - 1)], what, act);
    }
  }

  // A message may have moved on since it was listed, and the error then names it. Nobody else
  // touches a dead letter, so only its unique value can stand in the way.
  void steer(const message& target, event what, action act) try {
    traced({.what = what, .number = std::stoll(target.body), .value = target.attempt},
           [&] { (admin_.*act)({target.id}); });
  } catch (const queue_error& error) {
    const bool was_dead = what == event::revived || what == event::purged;
    const std::string expected = "message " + target.id + (was_dead ? " stays dead" : "");
    if (std::string_view(error.what()).find(expected) == std::string_view::npos) {
      throw;
    }
  }

  queue_admin& admin_;
  const trace& log_;
  dice& random_;
  bool is_paused_ = false;
};

}  // namespace millrace::test::soak
