#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

#include "queues/controls.hpp"
#include "queues/openers.hpp"
#include "queues/size_limit.hpp"
#include "queues/sqlite/dead_letters.hpp"
#include "queues/sqlite/file_admin.hpp"
#include "queues/sqlite/file_session.hpp"
#include "queues/sqlite/file_subscription.hpp"
#include "queues/sqlite/inspector.hpp"
#include "queues/sqlite/push.hpp"
#include "queues/stored_headers.hpp"

namespace millrace::detail {
namespace sqlite {
namespace {

/// The embedded queue.
class file_queue final : public queue {
 public:
  file_queue(const std::filesystem::path& file, queue_options options)
      : session_(file, std::move(options)) {}

  void push_all(std::span<const message> batch) override { push_controlled(batch); }

  std::size_t push_controlled(std::span<const message> batch) override {
    require_within_limit(batch, session_.options().max_message_size);
    require_headers_within_limit(batch);
    require_controls(batch, every_control, "a queue file");
    auto file = session_.use();
    if (batch.empty()) {
      std::ignore = file.checked_db();
      return 0;
    }
    std::size_t added = 0;
    file.write(connection::purpose::push, [&](database& db) {
      if (std::ranges::any_of(batch, has_controls)) {
        file.allow_controls();
      }
      added = insert_messages(db, batch);
    });
    return added;
  }

  queue_counts counts() override {
    auto file = session_.use();
    return inspector(file.checked_db(), file.workers()).counts();
  }

  void list_dead(const std::function<void(const dead_letter&)>& visit) override {
    list_dead_through(admin_, visit);
  }

  std::uint64_t retry_dead() override { return retry_all_dead(session_); }
  std::uint64_t purge_dead() override { return purge_all_dead(session_); }

  std::unique_ptr<subscription> subscribe(std::size_t window, std::function<void()> wake) override {
    return std::make_unique<file_subscription>(session_.path(), window, std::move(wake),
                                               session_.options());
  }

  queue_admin& admin() override { return admin_; }

 private:
  file_session session_;
  file_admin admin_{session_};
};

}  // namespace
}  // namespace sqlite

std::unique_ptr<queue> open_sqlite_queue(std::string_view path, const queue_options& options) {
  return std::make_unique<sqlite::file_queue>(path, options);
}

}  // namespace millrace::detail
