#include "ui/queue_views.hpp"

#include <cmath>

#include "text.hpp"

namespace millrace::cli::ui {
namespace {

double to_hundredths(double value) {
  return std::round(value * 100) / 100;
}

double age_of(clock::time_point time) {
  return to_hundredths(in_seconds(clock::now() - time));
}

template <class Value>
json age_or_null(const reading<Value>& latest) {
  return latest.value ? json(age_of(latest.taken)) : json();
}

/// Empty unless the queue can't be read. `limit` is how long an answer may take.
template <class Value>
std::string trouble_with(const reading<Value>& latest, clock::duration limit) {
  return latest.error.empty() && latest.waited > limit
             ? "no answer for " +
                   duration_text(std::chrono::floor<std::chrono::seconds>(latest.waited))
             : latest.error;
}

/// Pairs of an age in seconds and a value.
json series(const auto& points) {
  json pairs = json::array();
  for (const auto& [time, value] : points) {
    pairs.push_back({age_of(time), value ? json(to_hundredths(*value)) : json()});
  }
  return pairs;
}

json groups_view(const reading<message_groups>& latest) {
  return {{"groups", latest.value ? array_for(*latest.value) : json()},
          {"age_seconds", age_or_null(latest)},
          {"error", text_or_null(latest.error)}};
}

}  // namespace

json array_for(const message_groups& groups) {
  json all = json::array();
  for (const detail::message_group& each : groups) {
    json& group = all.emplace_back();
    add_bytes(group, "name", each.name);
    group["messages"] = each.messages;
    group["first_id"] = each.first_id;
  }
  return all;
}

json status_view(monitor& figures) {
  using namespace std::chrono_literals;
  const reading<queue_counts> counts = figures.counts();
  const reading<detail::queue_activity> activity = figures.activity();
  queue_status status = activity.value.value_or(detail::queue_activity{}).status;
  status.counts = counts.value.value_or(queue_counts{});

  json view = object_for(status);
  view["rate_text"] = rate_text(status.limits.rate);
  view["counts_age_seconds"] = age_or_null(counts);
  view["activity_age_seconds"] = age_or_null(activity);
  // The count of a long queue may be slow while all is well. Where it is the only reading, as on a
  // broker, it is not.
  std::string trouble = trouble_with(activity, 5s);
  if (trouble.empty()) {
    trouble = trouble_with(counts, activity.value ? clock::duration::max() : 5s);
  }
  view["error"] = text_or_null(trouble);
  return view;
}

json overview(monitor& figures) {
  const queue_history recent = figures.recent();
  const std::optional<double> trend = recent.depth.trend();
  return {{"span_seconds", history::span.count()},
          {"depth", series(recent.depth.points())},
          {"depth_change_per_second", trend ? json(*trend) : json()},
          {"done_per_second", series(recent.done.rates())},
          {"failed_per_second", series(recent.failed.rates())},
          {"keys", groups_view(figures.longest_keys())}};
}

json reasons_view(monitor& figures) {
  return groups_view(figures.commonest_reasons());
}

}  // namespace millrace::cli::ui
