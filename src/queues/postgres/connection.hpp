#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <set>

#include "queues/postgres/address.hpp"
#include "queues/postgres/statement.hpp"

namespace millrace::detail::postgres {

/// A connection on which every wait has a limit. Its calls throw server_error.
///
/// Thread safety: one thread at a time.
class connection {
 public:
  using clock = std::chrono::steady_clock;

  /// Asked several times a second during a wait, which it ends by returning false.
  using wait_check = std::function<bool()>;

  explicit connection(const address& server, wait_check check = [] { return true; });
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;

  /// Runs one statement, which commits unless a transaction is open.
  answer run(const char* sql, const parameters& values = {});

  /// The same for one that comes often. It needs a session of its own, and `sql` to be a literal.
  answer run_prepared(const char* sql, const parameters& values = {});

  /// Runs several statements, which have no parameters.
  void run_script(const char* sql);

  /// In any case, a wait ends after a minute of silence.
  void wait_only_while(wait_check check) { should_wait_ = std::move(check); }

  /// Waits for a notification, until `deadline` or until `alarm` can be read.
  [[nodiscard]] bool await_notification(clock::time_point deadline, int alarm);

  /// Whether it is idle, in no transaction, and not known to be closed.
  [[nodiscard]] bool is_ready();

  /// Whether a pooler stands before the server.
  [[nodiscard]] bool is_pooled() const { return is_pooled_; }

  /// Undoes the settings of a role or a database that would break the queue's promises. Through a
  /// pooler that shares sessions, they would change for other clients too.
  void configure_session();

  /// Whether the server has said that it is ending this session, as it does when it shuts down.
  /// It waits a moment for that, so it is for a connection that is about to be closed.
  [[nodiscard]] bool hears_termination();

 private:
  void require(int succeeded) const;
  void note_termination(const PGresult* result) noexcept;
  void await_socket(short events);
  [[nodiscard]] bool take_notifications();
  [[nodiscard]] answer await_answer();

  std::unique_ptr<PGconn, void (*)(PGconn*)> link_;
  wait_check should_wait_;
  std::set<const char*> prepared_;
  bool is_pooled_ = false;
  bool was_terminated_ = false;
};

/// What the server says to a new client, short of logging it in.
[[nodiscard]] PGPing ping(const address& server);

}  // namespace millrace::detail::postgres
