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
  const auto count = [&](const char* query) {
    return static_cast<std::size_t>(db.number(query, std::int64_t{supply_facts::many}));
  };
  return shortage_of({
      .has_runnable =
          db.number(
              "SELECT EXISTS (SELECT 1 FROM ready) OR EXISTS (SELECT 1 FROM millrace_ranked)") != 0,
      .behind_key = count("SELECT count(*) FROM (SELECT 1 FROM millrace_blocked LIMIT ?)"),
      .delayed =
          count("SELECT count(*) FROM"
                " (SELECT 1 FROM delayed UNION ALL SELECT 1 FROM millrace_scheduled LIMIT ?)"),
      .is_paused = rules.paused,
      .is_at_concurrency = forbids({.concurrency = rules.limits.concurrency}),
      .is_at_rate = forbids({.rate = rules.limits.rate}),
  });
}

}  // namespace millrace::detail::sqlite
