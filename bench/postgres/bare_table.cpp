#include "postgres/bare_table.hpp"

#include <chrono>
#include <string>

#include "postgres/prepared_statement.hpp"

namespace millrace::bench {
namespace {

// With a join in place of the array, a wide window would scan the whole table.
std::string settle_and_claim(std::size_t window) {
  return "WITH settled AS (DELETE FROM jobs WHERE id = ANY ($1::bigint[])),"
         " next AS MATERIALIZED (SELECT id FROM jobs WHERE NOT taken ORDER BY id LIMIT " +
         std::to_string(window) +
         " FOR UPDATE SKIP LOCKED)"
         " UPDATE jobs SET taken = true WHERE id = ANY (ARRAY(SELECT id FROM next))"
         " RETURNING id, body";
}

std::string array_of_ids(const PGresult* rows) {
  std::string ids = "{";
  for (int row = 0; row < PQntuples(rows); ++row) {
    ids += row > 0 ? "," : "";
    ids += PQgetvalue(rows, row, 0);
  }
  return ids + '}';
}

}  // namespace

void create_bare_table(const database& home, std::size_t jobs) {
  test::sql_session session(home.address());
  session.run(R"(
      CREATE TABLE jobs (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        taken boolean NOT NULL DEFAULT false,
        body bytea NOT NULL);
      CREATE INDEX ON jobs (id) WHERE NOT taken)");
  session.run("INSERT INTO jobs (body) SELECT '{}' FROM generate_series(1, $1::bigint)",
              {std::to_string(jobs)});
}

double bare_drain_rate(const database& home, std::size_t window) {
  prepared_statement exchange(home.address(), settle_and_claim(window));
  auto held = exchange.run("{}");
  const auto first = std::chrono::steady_clock::now();
  auto last = first;
  double jobs = 0;
  while (PQntuples(held.get()) > 0) {
    last = std::chrono::steady_clock::now();
    jobs += PQntuples(held.get());
    held = exchange.run(array_of_ids(held.get()).c_str());
  }
  return (jobs - 1) / std::chrono::duration<double>(last - first).count();
}

}  // namespace millrace::bench
