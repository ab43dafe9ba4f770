#include "ui/site.hpp"

#include <map>
#include <utility>

#include "command_line/syntax.hpp"
#include "pool/scope_exit.hpp"
#include "queues/admin_rules.hpp"
#include "ui/actions.hpp"
#include "ui/message_views.hpp"
#include "ui/page_files.hpp"
#include "ui/queue_views.hpp"

namespace millrace::cli::ui {
namespace {

response as_response(const json& value) {
  return {.body = dumped(value)};
}

response failure(http_status status, const std::exception& error) {
  return {.status = status, .body = dumped({{"error", error.what()}})};
}

http_error no_such_route() {
  return {http_status::not_found, "there is nothing here for this method"};
}

std::string id_in(const request& asked) {
  if (std::optional<std::string> id = asked.parameter("id")) {
    return std::move(*id);
  }
  throw usage_error("no id is given");
}

}  // namespace

site::site(queue_location location, queue_label label, access_policy access)
    : label_(std::move(label)), access_(std::move(access)), location_(std::move(location)) {}

response site::answer(const request& asked) try {
  return route(asked);
} catch (const http_error& error) {
  return failure(error.status(), error);
} catch (const usage_error& error) {
  return failure(http_status::bad_request, error);
} catch (const unsupported_control& error) {
  return failure(http_status::bad_request, error);
} catch (const detail::message_not_found& error) {
  return failure(http_status::not_found, error);
} catch (const detail::action_refused& error) {
  return failure(http_status::conflict, error);
} catch (const std::exception& error) {
  return failure(http_status::unavailable, error);
}

response site::route(const request& asked) {
  access_.require_known_host(asked);
  const bool is_reading = asked.method() == "GET" || asked.method() == "HEAD";
  if (auto file = is_reading ? page_file(asked.path()) : std::nullopt) {
    return std::move(*file);
  }
  access_.require_reader(asked);
  if (is_reading) {
    return read(asked);
  }
  if (asked.method() != "POST") {
    throw no_such_route();
  }
  access_.require_actor(asked);
  return act(asked);
}

response site::read(const request& asked) {
  const std::string_view path = asked.path();
  if (path == "/api/status") {
    return status();
  }
  if (path == "/api/overview") {
    return as_response(overview(figures_));
  }
  if (path == "/api/reasons") {
    return as_response(reasons_view(figures_));
  }
  if (path == "/api/messages") {
    return as_response(for_reading_.use([&](queue& from) { return messages_view(from, asked); }));
  }
  if (path == "/api/message") {
    return as_response(
        for_reading_.use([&](queue& from) { return message_view(from, id_in(asked)); }));
  }
  if (path == "/api/body") {
    return {.content_type = "application/octet-stream", .body = for_reading_.use([&](queue& from) {
              return from.admin().show(id_in(asked)).content.body;
            })};
  }
  throw no_such_route();
}

response site::act(const request& asked) {
  struct action_route {
    json (*perform)(queue&, const request&);
    void (monitor::*report)() = &monitor::messages_changed;
  };
  // Reading a broker's dead letters moves each to the back of its queue, so it is an action too.
  const std::map<std::string_view, action_route> actions{
      {"/api/cancel", {cancel}},
      {"/api/promote", {promote}},
      {"/api/retry", {retry}},
      {"/api/purge", {purge}},
      {"/api/pause", {pause, &monitor::settings_changed}},
      {"/api/resume", {resume, &monitor::settings_changed}},
      {"/api/limit", {limit, &monitor::settings_changed}},
      {"/api/read-dead", {[](queue& from, const request&) { return dead_letters_view(from); }}}};
  const auto action = actions.find(asked.path());
  if (action == actions.end()) {
    throw no_such_route();
  }
  const detail::scope_exit even_if_cut_short([&] { (figures_.*action->second.report)(); });
  return as_response(
      for_acting_.use([&](queue& target) { return action->second.perform(target, asked); }));
}

response site::status() {
  json view = status_view(figures_);
  view["queue"] = label_.name;
  view["kind"] = label_.kind;
  view["is_broker"] = label_.is_broker;
  view["read_only"] = access_.read_only;
  return as_response(view);
}

}  // namespace millrace::cli::ui
