#include "queues/amqp/publisher.hpp"

#include "queues/amqp/connection.hpp"
#include "queues/amqp/message.hpp"
#include "queues/amqp/routes.hpp"
#include "queues/amqp/topology.hpp"

namespace millrace::detail::amqp {
namespace {

class amqp_publisher final : public publisher {
 public:
  amqp_publisher(const endpoint& target, const std::stop_token& abandoned)
      : target_(target), queues_(target), link_(target, abandoned) {
    queues_.ensure_side_queues(link_);
  }

  std::vector<bool> publish(std::span<const message_copy> batch) override {
    std::uint64_t last = 0;
    for (const message_copy& copy : batch) {
      const envelope& content = amqp_message::of(copy.original).content;
      const destination to = queues_.way_to(copy.to, copy.delay);
      last = link_.publish(
          routes_.queue_for(to, queues_, link_),
          copy_properties(content.properties, copy.metadata, to, target_.address.user),
          copy.body ? *copy.body : content.body);
    }
    link_.await_confirmations(0);
    const std::uint64_t first = last + 1 - batch.size();
    std::vector<bool> stored(batch.size());
    for (const confirmation& answer : link_.take_confirmations()) {
      stored.at(answer.sequence - first) = answer.stored;
    }
    return stored;
  }

  void keep_alive() override { link_.keep_alive(); }
  std::chrono::milliseconds heartbeat_interval() const override {
    return link_.heartbeat_interval();
  }
  void hang_up() noexcept override { link_.hang_up(); }

 private:
  const endpoint& target_;
  const topology queues_;
  connection link_;
  routes routes_;
};

}  // namespace

std::unique_ptr<publisher> open_publisher(const endpoint& target,
                                          const std::stop_token& abandoned) {
  return std::make_unique<amqp_publisher>(target, abandoned);
}

}  // namespace millrace::detail::amqp
