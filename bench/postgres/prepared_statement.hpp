#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include <libpq-fe.h>

#include "postgres/rig/sql_session.hpp"

namespace millrace::bench {

/// A statement with at most one parameter, on a connection of its own. Each run is a commit.
class prepared_statement {
 public:
  using result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  prepared_statement(const std::string& address, const std::string& sql) : session_(address) {
    checked(PQprepare(session_.get(), name, sql.c_str(), 0, nullptr));
  }

  result run(const char* parameter = nullptr) {
    return checked(PQexecPrepared(session_.get(), name, parameter == nullptr ? 0 : 1, &parameter,
                                  nullptr, nullptr, 0));
  }

 private:
  static constexpr const char* name = "statement";

  result checked(PGresult* answer) {
    result owned(answer, PQclear);
    if (PQresultStatus(answer) != PGRES_TUPLES_OK && PQresultStatus(answer) != PGRES_COMMAND_OK) {
      throw std::runtime_error(PQerrorMessage(session_.get()));
    }
    return owned;
  }

  test::sql_session session_;
};

}  // namespace millrace::bench
