// A queue applies its limits as it lends a message, and the trace has only the start, which may be
// any time later. So each check allows for as many starts as there can be messages on loan.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <sstream>

#include "soak/controls/audits.hpp"
#include "soak/controls/plan.hpp"

namespace millrace::test::soak {
namespace {

constexpr std::int64_t all_places = std::int64_t{workers} * places;

/// The most messages that live workers can have on loan, under a concurrency that changes.
class loan_bound {
 public:
  [[nodiscard]] std::int64_t value() const { return bound_; }

  void set(const record& change) {
    limit_ = change.value == 0 ? all_places : change.value;
    bound_ = std::max(bound_, limit_);
    changed_by_ = change.until;
    starts_ = 0;
  }

  /// A lower limit recalls nothing that runs. But after more starts than there were loans, one loan
  /// has been made under it, and so all of them are within it.
  void count_start(moment time) {
    if (time > changed_by_ && ++starts_ > bound_) {
      bound_ = limit_;
    }
  }

 private:
  std::int64_t limit_ = all_places;
  std::int64_t bound_ = all_places;
  moment changed_by_{};
  std::int64_t starts_ = 0;
};

/// Whether any span T has more starts than `burst + T * rate`, and those let through before it.
class rate_meter {
 public:
  rate_meter(std::int64_t rate, int burst, moment from = {})
      : rate_(static_cast<double>(rate)), burst_(burst), latest_(from) {}

  /// `under_way` is how many may have been let through by `time` and not have started.
  [[nodiscard]] bool admits(moment time, std::int64_t under_way) {
    if (time < latest_) {
      return true;
    }
    const double earned = rate_ * std::chrono::duration<double>(time - latest_).count();
    latest_ = time;
    excess_ = std::max(excess_ - earned, -static_cast<double>(under_way)) + 1;
    return excess_ <= burst_;
  }

 private:
  double rate_;
  double burst_;
  moment latest_;
  double excess_ = -all_places;  ///< Of the worst span that ends at the latest start.
};

class limit_audit {
 public:
  explicit limit_audit(findings& found) : found_(found) {}

  void add(const record& next) {
    if (next.what == event::began) {
      begin(next);
    } else if (ends_a_run(next.what)) {
      --running_;
    } else if (next.what == event::concurrency_set) {
      loans_.set(next);
    } else if (next.what == event::rate_set && next.value != 0) {
      shared_rate_.emplace(next.value, shared_burst, next.until);
    } else if (next.what == event::rate_set) {
      shared_rate_.reset();
    } else if (next.what == event::paused && paused_by_ == moment::max()) {
      paused_by_ = next.until;
      starts_left_in_pause_ = loans_.value();
    } else if (next.what == event::resumed) {
      paused_by_ = moment::max();
    }
  }

  [[nodiscard]] std::string figures() const {
    std::ostringstream line;
    line << starts_ << " starts, " << under_rate_ << " under a shared rate and " << at_limit_
         << " that filled the shared concurrency";
    return line.str();
  }

 private:
  void begin(const record& next) {
    ++starts_;
    loans_.count_start(next.time);
    found_.require(++running_ <= loans_.value(), "exceeded the shared concurrency", next.number);
    at_limit_ += running_ == loans_.value() ? 1 : 0;
    if (shared_rate_) {
      ++under_rate_;
      found_.require(shared_rate_->admits(next.time, loans_.value()), "exceeded the shared rate",
                     next.number);
    }
    found_.require(next.time < paused_by_ || --starts_left_in_pause_ >= 0, "was lent in a pause",
                   next.number);
    // A pool counts a start as a thread takes the task.
    rate_meter& own = own_rates_.try_emplace(next.worker, own_rate, 1).first->second;
    found_.require(own.admits(next.time, threads), "exceeded its worker's rate", next.number);
  }

  findings& found_;
  loan_bound loans_;
  std::optional<rate_meter> shared_rate_;
  std::map<std::int64_t, rate_meter> own_rates_;
  moment paused_by_ = moment::max();
  std::int64_t starts_left_in_pause_ = 0;
  std::int64_t running_ = 0;
  std::int64_t starts_ = 0;
  std::int64_t under_rate_ = 0;
  std::int64_t at_limit_ = 0;
};

}  // namespace

std::string audit_limits(std::span<const record> records, findings& found) {
  limit_audit audit(found);
  for (const record& each : records) {
    audit.add(each);
  }
  return audit.figures();
}

}  // namespace millrace::test::soak
