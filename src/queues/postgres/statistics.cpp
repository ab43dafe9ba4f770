#include "queues/postgres/statistics.hpp"

#include <string>

namespace millrace::detail::postgres {
namespace {

constexpr auto summary_size = static_cast<std::int32_t>(reason_summary_size);

std::vector<message_group> read_groups(const answer& found) {
  std::vector<message_group> groups;
  groups.reserve(static_cast<std::size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) {
    groups.push_back({.name = found.at(row, 0).text(),
                      .messages = found.at(row, 1).count(),
                      .first_id = std::to_string(found.at(row, 2).integer())});
  }
  return groups;
}

}  // namespace

settlement_totals read_totals(connection_pool& pool) {
  const answer found = pool.run("SELECT done, failed FROM millrace.totals_of($1)", {pool.queue()});
  return {.done = found[0].count(), .failed = found[1].count()};
}

void add_to_totals(connection& link, std::string_view queue, const settlement_totals& more) {
  if (more != settlement_totals()) {
    link.run("SELECT millrace.add_to_totals($1, $2, $3)",
             {queue, as_bigint(more.done), as_bigint(more.failed)});
  }
}

std::vector<message_group> longest_keys(connection_pool& pool, std::size_t most) {
  return read_groups(
      pool.run("SELECT * FROM millrace.longest_keys($1, $2)", {pool.queue(), as_bigint(most)}));
}

std::vector<message_group> commonest_reasons(connection_pool& pool, std::size_t most) {
  return read_groups(pool.run("SELECT * FROM millrace.commonest_reasons($1, $2, $3)",
                              {pool.queue(), summary_size, as_bigint(most)}));
}

search_step find_dead(connection_pool& pool, std::string_view summary, std::int64_t after,
                      std::size_t most) {
  const answer found =
      pool.run("SELECT ids, reached FROM millrace.find_dead($1, $2, $3, $4, $5)",
               {pool.queue(), summary_size, blob{summary}, after, as_bigint(most)});
  search_step step;
  for (const std::int64_t id : found[0].integers()) {
    step.ids.push_back(std::to_string(id));
  }
  if (!found[1].is_null()) {
    step.resume_after = std::to_string(found[1].integer());
  }
  return step;
}

}  // namespace millrace::detail::postgres
