#include "ui/actions.hpp"

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "command_line/values.hpp"
#include "io/log.hpp"
#include "queues/admin_rules.hpp"
#include "text.hpp"
#include "ui/queue_link.hpp"
#include "ui/selection.hpp"

namespace millrace::cli::ui {
namespace {

/// One action on the messages of a selection.
class bulk_action {
 public:
  using change = void (queue_admin::*)(const std::vector<std::string>&);

  bulk_action(const char* verb, const char* noun, change apply, const request& asked)
      : verb_(verb), noun_(noun), apply_(apply), chosen_(asked) {}

  /// `on_all` is the quicker way to every dead letter, and a broker's only one. Without it, the
  /// action takes only ids.
  json run(queue& target, std::uint64_t (queue::*on_all)() = nullptr) {
    if (on_all == nullptr && !chosen_.is_by_id()) {
      throw usage_error("no id is given");
    }
    if (on_all != nullptr && chosen_.is_every_dead_letter()) {
      changed_ = (target.*on_all)();
    } else {
      apply_to_chosen(target);
    }
    log::info(report());
    return {{verb_, changed_}};
  }

 private:
  void apply_to_chosen(queue& target) {
    try {
      chosen_.for_each_batch(target, [&](auto ids) { apply_where_possible(target.admin(), ids); });
    } catch (const queue_error& error) {
      if (changed_ == 0) {
        throw;
      }
      log::info(report());
      throw queue_error(report() + ", and then: " + error.what());
    }
    if (changed_ == 0 && refusal_ && chosen_.is_by_id()) {
      std::rethrow_exception(refusal_);
    }
  }

  /// Workers go on while the operator reads, so some may be finished, or in another state, by now.
  void apply_where_possible(queue_admin& admin, std::span<const std::string> ids) try {
    if (!ids.empty()) {
      const std::vector<std::string> all(ids.begin(), ids.end());
      (admin.*apply_)(all);
      changed_ += detail::parse_ids(all).size();
    }
  } catch (const detail::action_refused&) {
    refusal_ = std::current_exception();
    if (ids.size() > 1) {
      apply_where_possible(admin, ids.first(ids.size() / 2));
      apply_where_possible(admin, ids.subspan(ids.size() / 2));
    }
  }

  std::string report() const {
    return verb_ + (' ' + counted(changed_, noun_)) + " (" + chosen_.text() + ')';
  }

  const char* verb_;
  const char* noun_;
  change apply_;
  selection chosen_;
  std::uint64_t changed_ = 0;
  std::exception_ptr refusal_;
};

}  // namespace

json cancel(queue& target, const request& asked) {
  return bulk_action("cancelled", "message", &queue_admin::cancel, asked).run(target);
}

json promote(queue& target, const request& asked) {
  return bulk_action("promoted", "message", &queue_admin::promote, asked).run(target);
}

json retry(queue& target, const request& asked) {
  return bulk_action("retried", "dead letter", &queue_admin::retry_dead, asked)
      .run(target, &queue::retry_dead);
}

json purge(queue& target, const request& asked) {
  return bulk_action("purged", "dead letter", &queue_admin::purge_dead, asked)
      .run(target, &queue::purge_dead);
}

json pause(queue& target, const request& /*asked*/) {
  target.admin().pause();
  log::info("paused");
  return {{"paused", true}};
}

json resume(queue& target, const request& /*asked*/) {
  target.admin().resume();
  log::info("resumed");
  return {{"paused", false}};
}

json limit(queue& target, const request& asked) {
  queue_limits change;
  if (const auto rate = asked.parameter("rate")) {
    change.rate = parse_shared_rate({"rate", *rate});
  }
  if (const auto concurrency = asked.parameter("concurrency")) {
    change.concurrency = parse_shared_concurrency({"concurrency", *concurrency});
  }
  if (!change.rate.starts && !change.concurrency) {
    throw usage_error("give a rate or a concurrency");
  }
  target.admin().limit(change);
  const queue_limits now = statistics_of(target).activity().status.limits;
  log::info("limits set: " + limits_text(now));
  return object_for(now);
}

}  // namespace millrace::cli::ui
