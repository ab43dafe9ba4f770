#include <chrono>
#include <string>
#include <utility>

#include "queues/openers.hpp"
#include "queues/postgres/inspection.hpp"
#include "queues/postgres/postgres_admin.hpp"
#include "queues/postgres/postgres_subscription.hpp"
#include "queues/postgres/push.hpp"
#include "queues/postgres/schema.hpp"

namespace millrace::detail {
namespace postgres {
namespace {

/// A queue in a PostgreSQL database.
class postgres_queue final : public queue {
 public:
  postgres_queue(address server, queue_options options)
      : options_(std::move(options)), pool_(std::move(server)) {
    pool_.use([this](connection& link) { find_or_create(link, pool_.queue(), options_.create); });
  }

  void push_all(std::span<const message> batch) override { push_controlled(batch); }

  std::size_t push_controlled(std::span<const message> batch) override {
    return postgres::push(pool_, batch, options_);
  }

  queue_counts counts() override { return read_counts(pool_); }

  void list_dead(const std::function<void(const dead_letter&)>& visit) override {
    list_dead_through(admin_, visit);
  }

  std::uint64_t retry_dead() override {
    const auto [seen, revived] = admin_.clear_dead(admin_action::retry_dead);
    if (revived < seen) {
      options_.log(left_dead_report(seen - revived));
    }
    return revived;
  }

  std::uint64_t purge_dead() override {
    return admin_.clear_dead(admin_action::purge_dead).cleared;
  }

  std::unique_ptr<subscription> subscribe(std::size_t window, std::function<void()> wake) override {
    pool_.close_idle();
    return std::make_unique<postgres_subscription>(pool_.server(), window, std::move(wake),
                                                   options_);
  }

  queue_admin& admin() override { return admin_; }

 private:
  const queue_options options_;
  connection_pool pool_;
  postgres_admin admin_{pool_};
};

}  // namespace
}  // namespace postgres

std::unique_ptr<queue> open_postgres_queue(std::string_view address, const queue_options& options) {
  using namespace std::chrono_literals;
  if (options.lease.length() < 1s || options.lease.length() > 24h) {
    throw queue_error("a lease must be from a second to a day");
  }
  return std::make_unique<postgres::postgres_queue>(postgres::parse_address(address, options),
                                                    options);
}

}  // namespace millrace::detail
