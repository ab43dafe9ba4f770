#include "postgres/rig/sql_session.hpp"

#include <array>
#include <stdexcept>

namespace millrace::test {
namespace {

using result = std::unique_ptr<PGresult, decltype(&PQclear)>;

PGconn* connect_to(const std::string& address) {
  // The address comes last, so that it can set another limit.
  const std::array<const char*, 3> names{"connect_timeout", "dbname", nullptr};
  const std::array<const char*, 3> values{"60", address.c_str(), nullptr};
  return PQconnectdbParams(names.data(), values.data(), 1);
}

std::string text_of(const result& rows, const PGconn* connection) {
  const ExecStatusType status = PQresultStatus(rows.get());
  if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK && status != PGRES_EMPTY_QUERY) {
    throw std::runtime_error(PQerrorMessage(connection));
  }
  std::string text;
  for (int row = 0; row < PQntuples(rows.get()); ++row) {
    text += row > 0 ? "\n" : "";
    for (int column = 0; column < PQnfields(rows.get()); ++column) {
      text += column > 0 ? "|" : "";
      text += PQgetvalue(rows.get(), row, column);
    }
  }
  return text;
}

}  // namespace

sql_session::sql_session(const std::string& address) : connection_(connect_to(address), PQfinish) {
  if (PQstatus(get()) != CONNECTION_OK) {
    throw std::runtime_error(PQerrorMessage(get()));
  }
  PQsetNoticeProcessor(get(), [](void*, const char*) {}, nullptr);
}

std::string sql_session::run(const std::string& sql) {
  return text_of({PQexec(get(), sql.c_str()), PQclear}, get());
}

std::string sql_session::run(const std::string& sql, const std::vector<std::string>& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::string& each : parameters) {
    values.push_back(each.c_str());
  }
  return text_of({PQexecParams(get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                               values.data(), nullptr, nullptr, 0),
                  PQclear},
                 get());
}

}  // namespace millrace::test
