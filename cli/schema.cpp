#include <stdexcept>

#include <millrace/postgres.hpp>

#include "commands.hpp"
#include "io/console.hpp"

namespace millrace::cli {

int schema() {
#ifdef MILLRACE_WITH_POSTGRESQL
  print(postgres_schema());
  return exit_success;
#else
  throw std::runtime_error(
      "this build of millrace has no PostgreSQL support: build it with "
      "-DMILLRACE_WITH_POSTGRESQL=ON");
#endif
}

}  // namespace millrace::cli
