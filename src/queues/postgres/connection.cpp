#include "queues/postgres/connection.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <poll.h>

#include "queues/postgres/errors.hpp"

namespace millrace::detail::postgres {
namespace {

using namespace std::chrono_literals;

constexpr int oldest_server = 14'00'00;
constexpr auto longest_silence = 60s;

template <class Call>
auto with_settings(const address& server, Call call) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : server.settings) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  return call(keywords.data(), values.data(), 0);
}

void give_up_unless(bool is_worth_waiting) {
  if (!is_worth_waiting) {
    throw server_error::lost("it did not answer in time");
  }
}

}  // namespace

connection::connection(const address& server, wait_check check)
    : link_(with_settings(server, PQconnectdbParams), PQfinish), should_wait_(std::move(check)) {
  if (PQstatus(link_.get()) != CONNECTION_OK || PQsetnonblocking(link_.get(), 1) != 0) {
    throw server_error("can't connect to PostgreSQL: " + last_error(link_.get()),
                       sqlstate::connection_failure);
  }
  if (PQserverVersion(link_.get()) < oldest_server) {
    throw queue_error("this server is too old: millrace needs PostgreSQL 14 or later");
  }
  PQsetNoticeReceiver(
      link_.get(),
      [](void* self, const PGresult* notice) {
        static_cast<connection*>(self)->note_termination(notice);
      },
      this);
  // A pooler makes up the process id that it gives at login.
  is_pooled_ = run("SELECT pg_catalog.pg_backend_pid()")[0].integer() != PQbackendPID(link_.get());
  if (!is_pooled_) {
    configure_session();
  }
}

void connection::configure_session() {
  run_script(
      "SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0;"
      " SET lock_timeout = 0; SET idle_session_timeout = 0; SET search_path = pg_catalog, pg_temp;"
      " SELECT set_config('synchronous_commit', 'on', false)"
      " WHERE current_setting('synchronous_commit') = 'off'");
}

answer connection::run(const char* sql, const parameters& values) {
  const bound_parameters bound(values);
  require(PQsendQueryParams(link_.get(), sql, bound.count, bound.types.data(), bound.values.data(),
                            bound.lengths.data(), bound.formats.data(), bound_parameters::binary));
  return await_answer();
}

answer connection::run_prepared(const char* sql, const parameters& values) {
  const bound_parameters bound(values);
  const std::string name = std::to_string(reinterpret_cast<std::uintptr_t>(sql));
  if (!prepared_.contains(sql)) {
    require(PQsendPrepare(link_.get(), name.c_str(), sql, bound.count, bound.types.data()));
    static_cast<void>(await_answer());
    prepared_.insert(sql);
  }
  require(PQsendQueryPrepared(link_.get(), name.c_str(), bound.count, bound.values.data(),
                              bound.lengths.data(), bound.formats.data(),
                              bound_parameters::binary));
  return await_answer();
}

void connection::run_script(const char* sql) {
  require(PQsendQuery(link_.get(), sql));
  static_cast<void>(await_answer());
}

bool connection::await_notification(clock::time_point deadline, int alarm) {
  if (take_notifications()) {
    return true;
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - clock::now());
  std::array<pollfd, 2> watched{{{PQsocket(link_.get()), POLLIN, 0}, {alarm, POLLIN, 0}}};
  if (::poll(watched.data(), watched.size(), static_cast<int>(std::max(left, 0ms).count())) > 0) {
    require(PQconsumeInput(link_.get()));
  }
  return take_notifications();
}

// An idle session is sent nothing, but for a last word before it is closed.
bool connection::is_ready() {
  pollfd watched{PQsocket(link_.get()), POLLIN, 0};
  return PQtransactionStatus(link_.get()) == PQTRANS_IDLE && ::poll(&watched, 1, 0) == 0;
}

bool connection::hears_termination() {
  constexpr int wait_ms = 50;
  pollfd watched{PQsocket(link_.get()), POLLIN, 0};
  if (!was_terminated_ && watched.fd >= 0 && ::poll(&watched, 1, wait_ms) > 0 &&
      PQconsumeInput(link_.get()) != 0) {
    static_cast<void>(take_notifications());  // This has libpq parse what it read.
  }
  return was_terminated_;
}

void connection::require(int succeeded) const {
  if (succeeded == 0) {
    throw server_error::lost(was_terminated_ ? "the server ended the session"
                                             : last_error(link_.get()));
  }
}

void connection::note_termination(const PGresult* result) noexcept {
  if (const char* const code = PQresultErrorField(result, PG_DIAG_SQLSTATE)) {
    was_terminated_ |= code == sqlstate::admin_shutdown || code == sqlstate::crash_shutdown;
  }
}

void connection::await_socket(short events) {
  constexpr int check_period_ms = 25;
  const clock::time_point deadline = clock::now() + longest_silence;
  for (pollfd watched{PQsocket(link_.get()), events, 0};
       ::poll(&watched, 1, check_period_ms) <= 0;) {
    give_up_unless(clock::now() < deadline && should_wait_());
  }
  require(PQconsumeInput(link_.get()));
  give_up_unless(PQisBusy(link_.get()) == 0 || should_wait_());  // An answer may trickle in.
}

bool connection::take_notifications() {
  bool any = false;
  for (PGnotify* next = nullptr; (next = PQnotifies(link_.get())) != nullptr; any = true) {
    PQfreemem(next);
  }
  return any;
}

// Rows come before their commit, so only the end of all results shows success.
answer connection::await_answer() {
  for (int unsent = 0; (unsent = PQflush(link_.get())) != 0;) {
    require(unsent > 0 ? 1 : 0);
    await_socket(POLLIN | POLLOUT);
  }
  answer last;
  while (true) {
    while (PQisBusy(link_.get()) != 0) {
      await_socket(POLLIN);
    }
    answer next(PQgetResult(link_.get()));
    if (!next) {
      last.require_success(link_.get());
      return last;
    }
    note_termination(next.get());
    if (!last || !last.is_error()) {
      last = std::move(next);
    }
  }
}

PGPing ping(const address& server) {
  return with_settings(server, PQpingParams);
}

}  // namespace millrace::detail::postgres
