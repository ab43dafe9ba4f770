#include "ui/actions.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "command_line/values.hpp"
#include "io/log.hpp"
#include "queues/admin_rules.hpp"
#include "text.hpp"
#include "ui/queue_link.hpp"

namespace millrace::cli::ui {
namespace {

using id_list = std::vector<std::string>;
using action_on_ids = void (queue_admin::*)(const id_list&);

json report(const char* verb, std::uint64_t count, const char* noun) {
  log::info(verb + (' ' + counted(count, noun)));
  return {{verb, count}};
}

std::uint64_t apply(queue& target, action_on_ids action, const id_list& ids) {
  if (ids.empty()) {
    throw usage_error("no id is given");
  }
  (target.admin().*action)(ids);
  return detail::parse_ids(ids).size();
}

/// Passes over those that are refused: they are no longer dead, or their unique value is taken.
std::uint64_t apply_where_possible(queue& target, action_on_ids action,
                                   std::span<const std::string> ids) try {
  return ids.empty() ? 0 : apply(target, action, {ids.begin(), ids.end()});
} catch (const detail::action_refused&) {
  if (ids.size() == 1) {
    return 0;
  }
  const std::uint64_t older = apply_where_possible(target, action, ids.first(ids.size() / 2));
  return older + apply_where_possible(target, action, ids.subspan(ids.size() / 2));
}

std::uint64_t apply_by_reason(queue& target, action_on_ids action, const std::string& reason) {
  constexpr std::size_t in_one_transaction = 256;
  std::uint64_t changed = 0;
  detail::search_step found;
  do {
    found = statistics_of(target).find_dead(reason, found.resume_after, in_one_transaction);
    changed += apply_where_possible(target, action, found.ids);
  } while (!found.resume_after.empty());
  return changed;
}

// All must be asked for by name, so that a list of ids that came out empty deletes nothing.
std::uint64_t apply_to_dead(queue& target, const request& asked, action_on_ids action,
                            std::uint64_t (queue::*action_on_all)()) {
  const id_list ids = asked.parameters("id");
  const auto reason = asked.parameter("reason");
  const bool all = asked.parameter("all") == "true";
  if (!ids.empty() + reason.has_value() + all != 1) {
    throw usage_error("give one of id, reason and all=true");
  }
  return all      ? (target.*action_on_all)()
         : reason ? apply_by_reason(target, action, *reason)
                  : apply(target, action, ids);
}

}  // namespace

json cancel(queue& target, const request& asked) {
  return report("cancelled", apply(target, &queue_admin::cancel, asked.parameters("id")),
                "message");
}

json promote(queue& target, const request& asked) {
  return report("promoted", apply(target, &queue_admin::promote, asked.parameters("id")),
                "message");
}

json retry(queue& target, const request& asked) {
  return report("retried",
                apply_to_dead(target, asked, &queue_admin::retry_dead, &queue::retry_dead),
                "dead letter");
}

json purge(queue& target, const request& asked) {
  return report("purged",
                apply_to_dead(target, asked, &queue_admin::purge_dead, &queue::purge_dead),
                "dead letter");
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
