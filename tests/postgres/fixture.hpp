#pragma once

#include <random>
#include <string>

#include "postgres/rig/server.hpp"
#include "postgres/rig/sql_session.hpp"

namespace millrace::test {

/// For a queue, a role or a database on the server that all tests share.
inline std::string unique_name() {
  std::random_device source;
  return "t" + std::to_string(source()) + '_' + std::to_string(source());
}

/// A database on that server, without the schema.
class fresh_database {
 public:
  fresh_database() { server_.run("CREATE DATABASE " + name); }
  fresh_database(const fresh_database&) = delete;
  fresh_database& operator=(const fresh_database&) = delete;
  ~fresh_database() { server_.run("DROP DATABASE " + name + " WITH (FORCE)"); }

  [[nodiscard]] std::string address(const std::string& user = "postgres") const {
    return postgres_address(shared_postgres_port(), name, user);
  }

  const std::string name = unique_name();

 private:
  sql_session server_{postgres_address(shared_postgres_port())};
};

}  // namespace millrace::test
