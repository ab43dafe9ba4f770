#pragma once

#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <utility>

#include "postgres/rig/server.hpp"
#include "postgres/rig/sql_session.hpp"

namespace millrace::bench {

/// An empty database for one trial. It is dropped at the end, so that no later trial pays for
/// vacuuming it.
class database {
 public:
  explicit database(const test::postgres_server& server, std::string name = "trial")
      : port_(server.port()), name_(std::move(name)) {
    test::sql_session(test::postgres_address(port_)).run("CREATE DATABASE " + name_);
  }

  database(const database&) = delete;
  database& operator=(const database&) = delete;

  ~database() {
    try {
      test::sql_session(test::postgres_address(port_)).run("DROP DATABASE " + name_ + " (FORCE)");
    } catch (const std::exception& error) {
      std::cerr << "cannot drop a database: " << error.what() << '\n';
    }
  }

  [[nodiscard]] std::string address() const { return test::postgres_address(port_, name_); }

  /// The address of millrace's queue `jobs` in it.
  [[nodiscard]] std::string queue_address() const { return address() + "?queue=jobs"; }

  /// Gives every contender the same start: fresh statistics, no dead rows and nothing to write out.
  void tidy() const {
    test::sql_session session(address());
    session.run("VACUUM ANALYZE");
    session.run("CHECKPOINT");
  }

 private:
  const std::uint16_t port_;
  const std::string name_;
};

}  // namespace millrace::bench
