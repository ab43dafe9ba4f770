#include "ui/selection.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "command_line/values.hpp"
#include "json_values.hpp"
#include "queues/admin_rules.hpp"
#include "text.hpp"
#include "ui/queue_link.hpp"

namespace millrace::cli::ui {
namespace {

detail::search_step find_any_dead(queue_admin& admin, const std::string& after, std::size_t most) {
  detail::search_step found;
  admin.list({.state = message_state::dead, .after = after, .limit = most, .max_body_size = 0},
             [&](const message_info& each) { found.ids.push_back(each.content.id); });
  if (!found.ids.empty()) {
    found.resume_after = found.ids.back();
  }
  return found;
}

}  // namespace

std::optional<message_info> find_message(queue_admin& admin, const std::string& id,
                                         std::size_t max_body_size) {
  const std::int64_t before = std::max<std::int64_t>(detail::parse_id(id), 1) - 1;
  std::optional<message_info> found;
  admin.list({.after = std::to_string(before), .limit = 1, .max_body_size = max_body_size},
             [&](const message_info& next) { found = next; });
  return found && found->content.id == id ? found : std::nullopt;
}

selection::selection(const request& asked)
    : ids_(asked.parameters("id")),
      push_times_(asked.parameters("pushed")),
      reason_(asked.parameter("reason")) {
  if (is_by_id() + reason_.has_value() + (asked.parameter("all") == "true") != 1) {
    throw usage_error("give one of id, reason and all=true");
  }
  if (!push_times_.empty() && push_times_.size() != ids_.size()) {
    throw usage_error("give pushed for every id, or for none");
  }
  if (const auto most = asked.parameter("most")) {
    most_ = parse_number({"most", *most}, 1, std::numeric_limits<unsigned>::max());
  }
}

std::string selection::text() const {
  return is_by_id() ? printable(fmt::format("id {}", fmt::join(ids_, ", ")))
         : reason_  ? "reason " + excerpt(*reason_, detail::reason_summary_size)
                    : "any reason";
}

void selection::for_each_batch(queue& source, const visitor& visit) const {
  if (is_by_id()) {
    require_same_messages(source.admin());
    return visit(ids_);
  }
  constexpr std::size_t in_one_transaction = 256;
  std::size_t left = most_.value_or(unbounded);
  detail::search_step found;
  do {
    const std::size_t size = std::min(left, in_one_transaction);
    found = reason_ ? statistics_of(source).find_dead(*reason_, found.resume_after, size)
                    : find_any_dead(source.admin(), found.resume_after, size);
    visit(found.ids);
    left -= found.ids.size();
  } while (left > 0 && !found.resume_after.empty());
}

void selection::require_same_messages(queue_admin& admin) const {
  for (std::size_t index = 0; index < push_times_.size(); ++index) {
    const std::optional<message_info> now = find_message(admin, ids_[index], 0);
    if (now && time_or_null(now->pushed) != text_or_null(push_times_[index])) {
      throw detail::action_refused("message " + ids_[index] +
                                   " is not the one that was shown: the queue has been replaced");
    }
  }
}

}  // namespace millrace::cli::ui
