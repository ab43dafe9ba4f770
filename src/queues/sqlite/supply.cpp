#include "queues/sqlite/supply.hpp"

#include <cstddef>
#include <cstdint>

#include "queues/shortage_rule.hpp"
#include "queues/sqlite/settings.hpp"

namespace millrace::detail::sqlite {

shortage why_short(database& db) {
  const rows snapshot = db.snapshot();
  const settings rules = read_settings(db);
  const auto forbids = [&](const queue_limits& limit) {
    return allowance(db, {.limits = limit}, 1, {}).messages() == 0;
  };
  const std::int64_t delayed = db.number(
      "SELECT count(*) FROM"
      " (SELECT 1 FROM delayed UNION ALL SELECT 1 FROM millrace_scheduled LIMIT ?)",
      std::int64_t{supply_facts::many_delayed});
  return shortage_of({
      .has_runnable =
          db.number(
              "SELECT EXISTS (SELECT 1 FROM ready) OR EXISTS (SELECT 1 FROM millrace_ranked)") != 0,
      .has_behind_key = db.number("SELECT EXISTS (SELECT 1 FROM millrace_blocked)") != 0,
      .delayed = static_cast<std::size_t>(delayed),
      .is_paused = rules.paused,
      .is_at_concurrency = forbids({.concurrency = rules.limits.concurrency}),
      .is_at_rate = forbids({.rate = rules.limits.rate}),
  });
}

}  // namespace millrace::detail::sqlite
