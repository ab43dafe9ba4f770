#include "queues/sqlite/dead_reasons.hpp"

#include <string>
#include <utility>

#include "queues/sqlite/group_counter.hpp"
#include "queues/sqlite/read_budget.hpp"

namespace millrace::detail::sqlite {
namespace {

/// Shows `visit` the id and summary of the next dead letters while it returns true and the budget
/// lasts, moving `after` past them. False at the end.
template <class Visit>
bool read_summaries(database& db, std::int64_t& after, read_budget budget, Visit visit) {
  for (rows letter = db.query("SELECT id, reason FROM dead WHERE id > ? ORDER BY id", after);
       letter.next();) {
    after = letter.integer(0);
    const std::string_view reason = letter.bytes(1);
    budget.spend(reason.size());
    if (!visit(after, reason_summary(reason)) || budget.is_spent()) {
      return letter.next();
    }
  }
  return false;
}

}  // namespace

std::vector<message_group> commonest_reasons(database& db, std::size_t most) {
  group_counter reasons;
  const auto count = [&](std::int64_t id, std::string_view summary) {
    reasons.add(summary, id);
    return true;
  };
  for (std::int64_t after = INT64_MIN; read_summaries(db, after, read_budget(), count);) {
    reasons.make_room();
  }
  return std::move(reasons).largest(most);
}

search_step find_dead(database& db, std::string_view summary, std::int64_t after,
                      std::size_t most) {
  search_step step;
  // A message that was deleted by hand would make an operator's call on all of these fail.
  const auto collect = [&](std::int64_t id, std::string_view its_summary) {
    if (its_summary == summary && db.first("SELECT id FROM messages WHERE id = ?", id)) {
      step.ids.push_back(std::to_string(id));
    }
    return step.ids.size() < most;
  };
  if (most == 0 || read_summaries(db, after, read_budget(4096), collect)) {
    step.resume_after = std::to_string(after);
  }
  return step;
}

}  // namespace millrace::detail::sqlite
