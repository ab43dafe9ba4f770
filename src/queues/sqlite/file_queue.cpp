#include <atomic>
#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "queues/openers.hpp"
#include "queues/size_limit.hpp"
#include "queues/sqlite/connection.hpp"
#include "queues/sqlite/file_subscription.hpp"
#include "queues/sqlite/format.hpp"
#include "queues/sqlite/worker_liveness.hpp"

namespace millrace::detail {
namespace sqlite {
namespace {

using purpose = connection::purpose;

constexpr std::int64_t before_every_id = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t page_size = 4096;

/// How much of the file one transaction of retry_dead or purge_dead may change.
constexpr std::int64_t dead_batch_bytes = std::int64_t{1} << 20;

void require_headers_within_limit(std::span<const message> batch) {
  for (const message& each : batch) {
    if (const std::size_t size = encode_headers(each.headers).size(); size > max_headers_size) {
      throw queue_error(oversize_headers_reason(size));
    }
  }
}

/// The id at which the dead letters in (after, last] come to `bytes`, or else `last`.
std::int64_t end_of_dead_batch(database& db, std::int64_t after, std::int64_t last,
                               std::int64_t bytes) {
  constexpr std::int64_t row_overhead = 32;
  for (rows letters =
           db.query("SELECT id, length(reason) + ifnull(length(headers) + length(body), 0)"
                    " FROM dead LEFT JOIN messages USING (id) WHERE id > ? AND id <= ? ORDER BY id",
                    after, last);
       letters.next();) {
    const std::int64_t id = letters.integer(0);
    // However small, a row that is far from the last one changes pages of its own.
    bytes -= row_overhead + letters.integer(1) + (id == after + 1 ? 0 : page_size);
    after = id;
    if (bytes <= 0) {
      return id;
    }
  }
  return last;
}

/// The embedded queue, as pushers and operators use it.
class file_queue final : public queue {
 public:
  file_queue(const std::filesystem::path& file, queue_options options)
      : options_(std::move(options)),
        session_(new session(file, options_)),
        path_(session_.load()->file->file().path()) {
    options_.create = false;  // A later connection must find this file, not make another.
  }

  ~file_queue() override { delete session_.load(); }

  void push_all(std::span<const message> batch) override {
    require_within_limit(batch, options_.max_message_size);
    require_headers_within_limit(batch);
    session& own = own_session();
    const std::scoped_lock lock(own.mutex);
    if (batch.empty()) {
      return own.file->require_intact();
    }
    database& db = own.file->db();
    own.file->write(purpose::push, database::default_timeout, [&] {
      std::optional<std::int64_t> first;
      for (const message& each : batch) {
        db.run("INSERT INTO messages (headers, body) VALUES (?, ?)",
               blob{encode_headers(each.headers)}, blob{each.body});
        first = first.value_or(db.last_id());
      }
      db.run("REPLACE INTO ready SELECT id, 1, 0 FROM messages WHERE id >= ?", first.value_or(0));
    });
  }

  // Rows move only when a worker moves them, so this counts each message as a worker would find
  // it: ready, if its delay is over or its holder has died.
  queue_counts counts() override {
    session& own = own_session();
    const std::scoped_lock lock(own.mutex);
    database& db = own.checked_db();
    // While this statement is open, the next one reads the same snapshot.
    rows totals = db.query(
        "SELECT (SELECT count(*) FROM ready), (SELECT count(*) FROM delayed),"
        " (SELECT count(*) FROM delayed WHERE due <= ?1 OR since > ?1),"
        " (SELECT count(*) FROM dead)",
        wall_time());
    totals.next();
    const std::int64_t due = totals.integer(2);
    std::int64_t ready = totals.integer(0) + due;
    std::int64_t in_flight = 0;
    for (rows held = db.query("SELECT worker, count(*) FROM in_flight GROUP BY worker");
         held.next();) {
      (own.workers.is_alive(held.integer(0)) ? in_flight : ready) += held.integer(1);
    }
    return {.ready = ready,
            .in_flight = in_flight,
            .delayed = totals.integer(1) - due,
            .dead = totals.integer(3)};
  }

  // No read is open during a visit, since a slow one would make the log grow for all writers.
  void list_dead(const std::function<void(const dead_letter&)>& visit) override {
    std::int64_t id = before_every_id;
    while (const std::optional<dead_letter> letter = next_dead(id)) {
      visit(*letter);
    }
  }

  std::uint64_t retry_dead() override {
    return clear_dead("REPLACE INTO ready SELECT id, 1, 0 FROM dead WHERE id > ? AND id <= ?");
  }

  std::uint64_t purge_dead() override {
    return clear_dead(
        "DELETE FROM messages WHERE id IN (SELECT id FROM dead WHERE id > ? AND id <= ?)");
  }

  std::unique_ptr<subscription> subscribe(std::size_t window, std::function<void()>) override {
    return std::make_unique<file_subscription>(path_, window, options_);
  }

 private:
  /// What one process has of the queue.
  struct session {
    session(const std::filesystem::path& path, const queue_options& options)
        : file(open_queue_file(path, options)), workers(file->file()) {}

    database& checked_db() {
      file->require_intact();
      return file->db();
    }

    std::mutex mutex;  // Guards the rest.
    const std::unique_ptr<connection> file;
    worker_liveness workers;
  };

  // A forked child connects anew. It leaks the parent's session, which a thread that the child does
  // not have may have been using.
  session& own_session() {
    session* seen = session_;
    if (seen->file->inherited()) {
      auto fresh = std::make_unique<session>(path_, options_);
      if (session_.compare_exchange_strong(seen, fresh.get())) {
        seen = fresh.release();
      }
    }
    return *seen;
  }

  /// The first dead letter after `id`, which moves on to it.
  std::optional<dead_letter> next_dead(std::int64_t& id) {
    session& own = own_session();
    const std::scoped_lock lock(own.mutex);
    database& db = id == before_every_id ? own.checked_db() : own.file->db();
    rows found = db.query(
        "SELECT id, attempt, reason, headers, body FROM dead CROSS JOIN messages USING (id)"
        " WHERE id > ? ORDER BY id LIMIT 1",
        id);
    if (!found.next()) {
      return std::nullopt;
    }
    id = found.integer(0);
    return dead_letter{.content = {.body = std::string(found.bytes(4)),
                                   .headers = decode_headers(found.bytes(3)).value_or(header_map{}),
                                   .id = std::to_string(id),
                                   .attempt = static_cast<unsigned>(found.integer(1))},
                       .reason = std::string(found.bytes(2))};
  }

  // In batches, which keep the log short and let other writers in. It goes once through the ids
  // that were there at the start, so it ends even while workers make more dead letters.
  std::uint64_t clear_dead(const char* move_or_delete) {
    session& own = own_session();
    std::unique_lock lock(own.mutex);
    database& db = own.checked_db();
    const std::int64_t last = db.number("SELECT ifnull(max(id), ?) FROM dead", before_every_id);
    lock.unlock();

    std::int64_t cleared = 0;
    for (std::int64_t after = before_every_id, bytes = dead_batch_bytes; after < last;) {
      const std::scoped_lock for_one_batch(own.mutex);
      try {
        std::int64_t end = 0;
        std::int64_t count = 0;
        own.file->write(purpose::maintenance, database::default_timeout, [&] {
          end = end_of_dead_batch(db, after, last, bytes);
          db.run(move_or_delete, after, end);
          count = db.run("DELETE FROM dead WHERE id > ? AND id <= ?", after, end);
        });
        after = end;
        cleared += count;
      } catch (const space_error&) {
        bytes /= 4;
        if (bytes < page_size) {
          throw;
        }
      }
    }
    return static_cast<std::uint64_t>(cleared);
  }

  queue_options options_;
  /// Owned. The exchange that replaces it publishes the new session to the child's other threads.
  std::atomic<session*> session_;
  const std::filesystem::path path_;
};

}  // namespace
}  // namespace sqlite

std::unique_ptr<queue> open_sqlite_queue(std::string_view path, const queue_options& options) {
  return std::make_unique<sqlite::file_queue>(path, options);
}

}  // namespace millrace::detail
