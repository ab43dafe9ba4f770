#include <cstdint>
#include <map>
#include <sstream>

#include "soak/controls/audits.hpp"
#include "soak/controls/plan.hpp"

namespace millrace::test::soak {
namespace {

class account_audit {
 public:
  explicit account_audit(findings& found) : found_(found) {}

  void add(const record& next) {
    if (next.what == event::pushed) {
      messages_[next.number] = {};
    } else if (next.what == event::killed) {
      repeats_after_kill_[next.worker] = 0;
    } else if (next.number != 0 && next.what != event::refused && next.what != event::promoted) {
      const auto known = messages_.find(next.number);
      found_.require(known != messages_.end(), "came without being accepted", next.number);
      if (known != messages_.end()) {
        follow(known->second, next);
      }
    }
  }

  std::string finish() {
    std::map<event, std::int64_t> ends;
    for (const auto& [number, each] : messages_) {
      const bool was_cancelled = each.cancelled_by != moment::max();
      const event end = was_cancelled ? event::cancelled : each.latest;
      ++ends[end];
      found_.require(
          was_cancelled || end == event::done || end == event::purged || end == event::left_dead,
          "was lost", number);
      found_.require(each.latest != event::began, "never ended in a live worker", number);
    }
    std::ostringstream line;
    line << messages_.size() << " accepted = " << ends[event::done] << " done + "
         << ends[event::cancelled] << " cancelled + " << ends[event::purged] << " purged + "
         << ends[event::left_dead] << " dead; " << repeats_ << " repeated after "
         << repeats_after_kill_.size() << " kills";
    return line.str();
  }

 private:
  struct account {
    event latest = event::pushed;
    std::int64_t worker = 0;  ///< Of its latest run.
    moment cancelled_by = moment::max();
    bool has_had_last_run = false;
  };

  void follow(account& message, const record& next) {
    if (next.what == event::cancelled) {
      message.cancelled_by = next.until;
      return;
    }
    if (next.what == event::began) {
      begin(message, next);
    } else if (ends_a_run(next.what)) {
      // One start may follow a cancel, in a worker that held the message and has not heard yet.
      message.has_had_last_run = next.time > message.cancelled_by;
    } else if (next.what == event::revived || next.what == event::purged ||
               next.what == event::left_dead) {
      explain_death(message, next);
    }
    message.latest = next.what;
  }

  void begin(account& message, const record& next) {
    found_.require(!message.has_had_last_run, "was delivered after its cancel", next.number);

    const event latest = message.latest;
    found_.require(latest != event::began, "ran twice at once", next.number);
    found_.require(latest != event::purged, "ran after it was purged", next.number);
    if (latest == event::done || latest == event::gave_up || latest == event::cut_off) {
      ++repeats_;
      const auto kill = repeats_after_kill_.find(message.worker);
      found_.require(kill != repeats_after_kill_.end() && ++kill->second <= places,
                     "was repeated beyond what a killed worker held", next.number);
    }
    message.worker = next.worker;
  }

  // A kill makes a dead letter of the one message that its worker ran alone, at its last attempt.
  void explain_death(const account& message, const record& next) {
    found_.require(message.cancelled_by == moment::max(), "was dead after its cancel", next.number);
    found_.require(
        message.latest == event::gave_up ||
            (next.value >= max_attempts && ++deaths_by_kill_ <= std::ssize(repeats_after_kill_)),
        "was dead for no reason", next.number);
  }

  findings& found_;
  std::map<std::int64_t, account> messages_;
  std::map<std::int64_t, int> repeats_after_kill_;  ///< By worker.
  std::int64_t repeats_ = 0;
  std::int64_t deaths_by_kill_ = 0;
};

}  // namespace

std::string audit_accounts(std::span<const record> records, findings& found) {
  account_audit audit(found);
  for (const record& each : records) {
    audit.add(each);
  }
  return audit.finish();
}

}  // namespace millrace::test::soak
