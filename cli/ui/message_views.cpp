#include "ui/message_views.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <utf8.h>

#include "command_line/values.hpp"
#include "ui/queue_link.hpp"
#include "ui/queue_views.hpp"
#include "ui/selection.hpp"

namespace millrace::cli::ui {
namespace {

constexpr std::size_t page_size = 50;
constexpr std::size_t bytes_in_a_row = 200;
constexpr std::size_t bytes_in_full_view = std::size_t{64} << 10U;

/// Text stays text: a character that the cut has split goes too.
void cut(std::string& bytes, std::size_t most, std::size_t whole_size) {
  constexpr std::size_t longest_character = 4;
  if (whole_size > most) {
    bytes.resize(std::min(bytes.size(), most));
    if (const std::size_t bad = utf8::find_invalid(bytes);
        bad != std::string::npos && bytes.size() - bad < longest_character) {
      bytes.resize(bad);
    }
  }
}

json shortened(message_info info, std::size_t most) {
  cut(info.content.body, most, info.body_size);
  if (info.last_error.size() > most) {
    cut(info.last_error, most, info.last_error.size());
    info.last_error += "…";
  }
  json object = object_for(info);
  object["body_size"] = info.body_size;
  return object;
}

json row_for(message_info info) {
  info.content.headers.clear();
  json object = shortened(std::move(info), bytes_in_a_row);
  object.erase("headers");
  return object;
}

json page_by_filter(queue_admin& admin, message_filter filter) {
  filter.limit = page_size + 1;
  filter.max_body_size = bytes_in_a_row;
  json rows = json::array();
  json next;
  admin.list(filter, [&](const message_info& each) {
    if (rows.size() < page_size) {
      rows.push_back(row_for(each));
    } else {
      next = rows.back()["id"];
    }
  });
  return {{"messages", rows}, {"next", next}};
}

// The search is bounded, so a page may be short, or even empty, and yet not the last.
json page_by_reason(queue& source, const std::string& reason, const std::string& after) {
  const detail::search_step found = statistics_of(source).find_dead(reason, after, page_size);
  json rows = json::array();
  for (const std::string& id : found.ids) {
    if (auto letter = find_message(source.admin(), id, bytes_in_a_row)) {
      rows.push_back(row_for(std::move(*letter)));
    }
  }
  return {{"messages", rows}, {"next", text_or_null(found.resume_after)}};
}

message_groups commonest(const std::map<std::string, detail::message_group>& by_reason) {
  message_groups groups;
  groups.reserve(by_reason.size());
  for (const auto& [reason, group] : by_reason) {
    groups.push_back(group);
  }
  std::ranges::sort(groups, [](const auto& one, const auto& other) {
    return one.messages != other.messages ? one.messages > other.messages : one.name < other.name;
  });
  groups.resize(std::min(groups.size(), monitor::most_reasons));
  return groups;
}

}  // namespace

json messages_view(queue& source, const request& asked) {
  message_filter filter{.after = asked.parameter("after").value_or("")};
  if (const auto state = asked.parameter("state")) {
    filter.state = parse_state({"state", *state});
  }
  if (const auto key = asked.parameter("key")) {
    filter.key = parse_key({"key", *key});
  }
  const auto reason = asked.parameter("reason");
  if (reason && (filter.key || filter.state.value_or(message_state::dead) != message_state::dead)) {
    throw usage_error("reason can't go with a key, or with a state but dead");
  }
  return reason ? page_by_reason(source, *reason, filter.after)
                : page_by_filter(source.admin(), std::move(filter));
}

json message_view(queue& source, const std::string& id) {
  return shortened(source.admin().show(id), bytes_in_full_view);
}

json dead_letters_view(queue& source) {
  constexpr std::size_t most_reasons_counted = 10'000;
  std::map<std::string, detail::message_group> by_reason;
  json rows = json::array();
  source.list_dead([&](const dead_letter& letter) {
    const std::string reason(detail::reason_summary(letter.reason));
    if (by_reason.size() < most_reasons_counted || by_reason.contains(reason)) {
      const detail::message_group first{.name = reason, .first_id = letter.content.id};
      ++by_reason.try_emplace(reason, first).first->second.messages;
    }
    if (rows.size() < page_size) {
      rows.push_back(row_for({.content = letter.content,
                              .state = message_state::dead,
                              .last_error = letter.reason,
                              .body_size = letter.content.body.size()}));
    }
  });
  return {{"groups", array_for(commonest(by_reason))}, {"messages", rows}};
}

}  // namespace millrace::cli::ui
