#include "queues/postgres/schema.hpp"

#include <string>

#include <millrace/postgres.hpp>

#include "queues/not_found.hpp"
#include "queues/postgres/errors.hpp"

namespace millrace {
namespace detail::postgres {
namespace {

constexpr const char* script =
#include "postgres_schema.inc"
    ;

// It reads the catalog's tables, since a lookup by name may be answered from a stale cache.
bool is_installed(connection& link) {
  return link
      .run(
          "SELECT EXISTS (SELECT FROM pg_catalog.pg_proc JOIN pg_catalog.pg_namespace AS schema"
          " ON schema.oid = pronamespace WHERE proname = 'schema_version' AND nspname = "
          "'millrace')")[0]
      .flag();
}

void install(connection& link) try {
  link.run_script(
      "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s';"
      " SELECT pg_advisory_xact_lock(hashtextextended('millrace schema', 0))");
  if (!is_installed(link)) {
    link.run_script(script);
  }
  link.run_script("COMMIT");
} catch (const server_error& error) {
  throw queue_error("can't install the schema millrace: " + std::string(error.what()) +
                    (error.code() == sqlstate::insufficient_privilege
                         ? "; a role with the right can run the SQL that `millrace schema` prints"
                         : ""));
}

}  // namespace

void require_known_version(std::int64_t found) {
  if (found != schema_version) {
    throw queue_error("the schema millrace has version " + std::to_string(found) +
                      ", and this program knows only version " + std::to_string(schema_version) +
                      ": it needs a newer millrace");
  }
}

void find_or_create(connection& link, const std::string& queue, bool create) {
  if (!is_installed(link)) {
    if (!create) {
      throw queue_not_found("there is no queue " + queue +
                            ": this database has no schema millrace");
    }
    install(link);
  }
  require_known_version(link.run("SELECT millrace.schema_version()")[0].integer());
  if (!link.run("SELECT millrace.open_queue($1, $2)", {queue, create})[0].flag()) {
    throw queue_not_found("there is no queue " + queue + " in this database");
  }
}

}  // namespace detail::postgres

std::string_view postgres_schema() noexcept {
  return detail::postgres::script;
}

}  // namespace millrace
