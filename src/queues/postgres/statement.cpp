#include "queues/postgres/statement.hpp"

#include <cstddef>
#include <sstream>

#include "queues/postgres/errors.hpp"

namespace millrace::detail::postgres {

bound_parameters::bound_parameters(const parameters& given) {
  constexpr std::size_t limit = std::size_t{900} << 20U;  // The server's own is a gibibyte.
  std::size_t total = 0;
  for (const auto& [type, bytes] : given.entries()) {
    total += bytes ? bytes->size() : 0;
    if (total > limit) {
      throw queue_error("the batch is too large for PostgreSQL: the limit is 900 MiB");
    }
    ++count;
    types.push_back(type);
    values.push_back(bytes ? bytes->data() : nullptr);
    lengths.push_back(bytes ? static_cast<int>(bytes->size()) : 0);
    formats.push_back(binary);
  }
}

bool answer::is_error() const {
  const ExecStatusType status = PQresultStatus(get());
  return status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK;
}

// A server's detail is left out, since it may quote a whole row.
void answer::require_success(const PGconn* link) const {
  if (!is_error()) {
    return;
  }
  const char* const code = PQresultErrorField(get(), PG_DIAG_SQLSTATE);
  const char* const text = PQresultErrorField(get(), PG_DIAG_MESSAGE_PRIMARY);
  if (code == nullptr || text == nullptr) {
    throw server_error::lost(last_error(link));
  }
  if (PQstatus(link) == CONNECTION_BAD) {
    throw server_error::lost(text);
  }
  throw server_error("PostgreSQL: " + std::string(text), code);
}

field answer::at(int row, int column) const {
  if (PQgetisnull(get(), row, column) != 0) {
    return {};
  }
  return field(
      {PQgetvalue(get(), row, column), static_cast<std::size_t>(PQgetlength(get(), row, column))});
}

std::string last_error(const PGconn* link) {
  std::istringstream words(PQerrorMessage(link));
  std::string line;
  for (std::string word; words >> word;) {
    line += (line.empty() ? "" : " ") + word;
  }
  return line;
}

}  // namespace millrace::detail::postgres
