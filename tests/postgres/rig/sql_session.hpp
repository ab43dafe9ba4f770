#pragma once

#include <memory>
#include <string>
#include <vector>

#include <libpq-fe.h>

namespace millrace::test {

/// A connection such as a user's own program has. It prints no notices. Each call that fails throws
/// std::runtime_error with the server's message.
///
/// Thread safety: one thread at a time.
class sql_session {
 public:
  explicit sql_session(const std::string& address);

  /// Runs one statement or several, and returns the last one's rows: a line for each, with no
  /// newline after the last, `|` between columns, and nothing for a NULL.
  std::string run(const std::string& sql);

  /// The same for one statement, with the text of $1, $2 and so on.
  std::string run(const std::string& sql, const std::vector<std::string>& parameters);

  [[nodiscard]] PGconn* get() const { return connection_.get(); }

 private:
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

}  // namespace millrace::test
