// The soak with every control, on a PostgreSQL of its own or on the one that CTest starts.
//
//   soak_on_postgres own|shared SECONDS [SEED]

#include <exception>
#include <iostream>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>

#include "postgres/fixture.hpp"
#include "soak/controls/scenario.hpp"

int main(int argc, char** argv) try {
  using namespace millrace::test;
  const std::string server = argc == 3 || argc == 4 ? argv[1] : "";
  if (server != "own" && server != "shared") {
    throw std::invalid_argument("usage: soak_on_postgres own|shared SECONDS [SEED]");
  }
  std::optional<postgres_server> own;
  std::optional<fresh_database> shared;
  const std::string database =
      server == "own" ? postgres_address(own.emplace().port()) : shared.emplace().address();

  sql_session session(database);
  const auto size = [&] {
    return std::stoll(
        session.run("SELECT sum(pg_total_relation_size(oid))::bigint / 1024 FROM pg_class"
                    " WHERE relkind = 'r' AND relnamespace = 'millrace'::regnamespace"));
  };
  // Dead rows stay until autovacuum comes, once a minute, so a quarter must be longer than that.
  soak::run(
      {.name = "postgres",
       .address = database + "?queue=soak",
       .storage = {{.name = "tables and indexes, KiB",
                    .read = size,
                    .percent = 50,
                    .judged_from = std::chrono::minutes(5)}},
       .length = std::chrono::seconds(std::stoi(argv[2])),
       .seed = argc == 4 ? static_cast<unsigned>(std::stoul(argv[3])) : std::random_device()()});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
