#include "queues/sqlite/file_admin.hpp"

#include <limits>
#include <optional>
#include <set>
#include <utility>

#include "queues/message_bytes.hpp"
#include "queues/sqlite/dead_letters.hpp"
#include "queues/sqlite/dead_reasons.hpp"
#include "queues/sqlite/inspector.hpp"
#include "queues/sqlite/key_lengths.hpp"
#include "queues/sqlite/schedule.hpp"
#include "queues/sqlite/settings.hpp"
#include "queues/sqlite/states.hpp"
#include "queues/sqlite/transitions.hpp"

namespace millrace::detail::sqlite {
namespace {

constexpr auto maintenance = connection::purpose::maintenance;
constexpr std::int64_t before_every_id = std::numeric_limits<std::int64_t>::min();

message_info require_message(inspector& view, std::int64_t id) {
  std::optional<message_info> found = view.describe(id);
  if (!found) {
    throw unknown_message(std::to_string(id));
  }
  return std::move(*found);
}

}  // namespace

// No read is open during a visit, since a slow one would make the log grow for all writers.
void file_admin::list(const message_filter& filter,
                      const std::function<void(const message_info&)>& visit) {
  require_valid(filter);
  std::int64_t after = filter.after.empty() ? before_every_id : parse_id(filter.after);
  const std::int64_t last =
      session_.use().checked_db().first("SELECT max(id) FROM messages").value_or(before_every_id);
  unsigned empty_pages = 0;
  for (message_filter rest = filter; rest.limit > 0 && after < last;) {
    const std::vector<message_info> page = read_page(rest, after, last, empty_pages);
    empty_pages = page.empty() ? empty_pages + 1 : 0;
    for (const message_info& each : page) {
      --rest.limit;
      visit(each);
    }
  }
}

std::vector<message_info> file_admin::read_page(const message_filter& filter, std::int64_t& after,
                                                std::int64_t last, unsigned empty_pages) {
  constexpr std::size_t most_bytes = std::size_t{1} << 20U;
  auto file = session_.use();
  inspector view(file.checked_db(), file.workers());
  const id_page candidates = view.candidates(filter, after, last, empty_pages);
  std::vector<message_info> page;
  std::size_t bytes = 0;
  for (const std::int64_t id : candidates.ids()) {
    if (page.size() == filter.limit || bytes >= most_bytes) {
      return page;
    }
    after = id;
    if (auto found = view.describe(id); found && (!filter.state || filter.state == found->state)) {
      view.read_content(id, filter.max_body_size, *found);
      bytes += message_bytes(found->content) + found->last_error.size();
      page.push_back(std::move(*found));
    }
  }
  after = candidates.last();
  return page;
}

message_info file_admin::show(const std::string& id) {
  const std::int64_t number = parse_id(id);
  auto file = session_.use();
  inspector view(file.checked_db(), file.workers());
  message_info found = require_message(view, number);
  view.read_content(number, unbounded, found);
  return found;
}

void file_admin::apply(file_session::lease& file, admin_action action,
                       const std::vector<std::string>& ids, const step& change) {
  const std::set<std::int64_t> numbers = parse_ids(ids);
  file.write(maintenance, [&](database& db) {
    std::vector<std::pair<std::int64_t, message_state>> targets;
    {
      inspector view(db, file.workers());
      for (const std::int64_t id : numbers) {
        targets.emplace_back(id, require_message(view, id).state);
        require_state(action, id, targets.back().second);
      }
    }
    for (const auto& [id, state] : targets) {
      change(db, id, state);
    }
  });
}

// The unique value goes at once, or a push would be dropped in favour of a message that never ends.
void file_admin::cancel(const std::vector<std::string>& ids) {
  auto file = session_.use();
  apply(file, admin_action::cancel, ids, [&](database& db, std::int64_t id, message_state state) {
    if (state != message_state::in_flight) {
      return remove_message(db, id);
    }
    file.allow_controls();
    db.run("REPLACE INTO millrace_cancelled VALUES (?)", id);
    db.run("UPDATE millrace_details SET unique_value = NULL WHERE id = ?", id);
  });
}

void file_admin::promote(const std::vector<std::string>& ids) {
  auto file = session_.use();
  apply(file, admin_action::promote, ids, [](database& db, std::int64_t id, message_state) {
    release_retry(db, id);
    release_scheduled(db, id);
    db.run("UPDATE millrace_details SET due = min(due, ?) WHERE id = ?", wall_time(), id);
  });
}

void file_admin::retry_dead(const std::vector<std::string>& ids) {
  auto file = session_.use();
  apply(file, admin_action::retry_dead, ids, [](database& db, std::int64_t id, message_state) {
    if (const auto holder = revive(db, id)) {
      throw unique_value_taken(id, *holder);
    }
  });
}

void file_admin::purge_dead(const std::vector<std::string>& ids) {
  auto file = session_.use();
  apply(file, admin_action::purge_dead, ids,
        [](database& db, std::int64_t id, message_state) { remove_message(db, id); });
}

void file_admin::pause() {
  auto file = session_.use();
  file.write(maintenance, [&](database& db) {
    file.allow_controls();
    set_paused(db, true);
  });
}

void file_admin::resume() {
  session_.use().write(maintenance, [](database& db) { set_paused(db, false); });
}

void file_admin::limit(const queue_limits& limits) {
  auto file = session_.use();
  file.write(maintenance, [&](database& db) {
    file.allow_controls();
    change_limits(db, limits);
  });
}

queue_status file_admin::status() {
  auto file = session_.use();
  inspector view(file.checked_db(), file.workers());
  queue_status found = view.activity().status;
  found.counts = view.counts();
  return found;
}

queue_activity file_admin::activity() {
  auto file = session_.use();
  return inspector(file.checked_db(), file.workers()).activity();
}

// This and the next have a connection of their own, so that the process's other calls need not
// wait.
std::vector<message_group> file_admin::longest_keys(std::size_t most) {
  file_session own(session_.path(), session_.options());
  return sqlite::longest_keys(own.use().checked_db(), most);
}

std::vector<message_group> file_admin::commonest_reasons(std::size_t most) {
  file_session own(session_.path(), session_.options());
  return sqlite::commonest_reasons(own.use().checked_db(), most);
}

search_step file_admin::find_dead(std::string_view summary, const std::string& after,
                                  std::size_t most) {
  const std::int64_t start = after.empty() ? before_every_id : parse_id(after);
  return sqlite::find_dead(session_.use().checked_db(), summary, start, most);
}

}  // namespace millrace::detail::sqlite
