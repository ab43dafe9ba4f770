// Its project does not name libpq, so it links only if millrace's package does.

#include <millrace/postgres.hpp>

int main() {
  try {
    // It is refused before anything is sent, so it needs no server.
    millrace::push_to_postgres(nullptr, "orders", {.body = "too long"}, {.max_message_size = 1});
  } catch (const millrace::queue_error&) {
    return millrace::postgres_schema().empty() ? 1 : 0;
  }
  return 1;
}
