#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>

#include <millrace/queue.hpp>

#include "queues/sqlite/connection.hpp"
#include "queues/sqlite/worker_liveness.hpp"

namespace millrace::detail::sqlite {

/// The one connection that a process uses for all but its subscriptions.
///
/// Thread safety: every member may be called from any thread, and in a forked child.
class file_session {
  struct state {
    state(const std::filesystem::path& path, const queue_options& options);

    std::mutex mutex;  // Guards the rest.
    const std::unique_ptr<connection> file;
    worker_liveness workers;
  };

 public:
  /// The sole use of the connection, for as long as it lives.
  class lease {
   public:
    /// Throws if the files have been tampered with.
    [[nodiscard]] database& checked_db();
    [[nodiscard]] const worker_liveness& workers() const { return state_.workers; }

    /// As connection::write.
    void write(connection::purpose why, const std::function<void(database&)>& body);

    /// For the body of a write that uses a control; see exclude_first_release.
    void allow_controls();

   private:
    friend file_session;

    explicit lease(state& own) : state_(own), lock_(own.mutex) {}

    state& state_;
    std::scoped_lock<std::mutex> lock_;
  };

  file_session(const std::filesystem::path& file, queue_options options);
  ~file_session() { delete state_.load(); }

  file_session(const file_session&) = delete;
  file_session& operator=(const file_session&) = delete;

  [[nodiscard]] lease use();

  // For further connections, which must find this file and not make another.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const queue_options& options() const { return options_; }

 private:
  queue_options options_;
  /// Owned. The exchange that replaces it publishes the new state to the child's other threads.
  std::atomic<state*> state_;
  const std::filesystem::path path_;
};

}  // namespace millrace::detail::sqlite
