#include "queues/stomp/publisher.hpp"

#include "queues/stomp/connection.hpp"
#include "queues/stomp/stomp_message.hpp"
#include "queues/stomp/transaction.hpp"

namespace millrace::detail::stomp {
namespace {

/// How long an isolated copy is left for the worker that made it.
constexpr std::chrono::seconds claim_time{1};

/// More than a pass over the dead letters adds to a frame. With this much spare, a letter that the
/// broker took once is not too large to be listed.
constexpr std::size_t room_for_pass = 64;

class stomp_publisher final : public publisher {
 public:
  stomp_publisher(const endpoint& target, const std::stop_token& abandoned)
      : target_(target),
        link_(target, {.heartbeats = true, .waits_for_room = true, .abandoned = abandoned}) {}

  // A send outside a transaction could still be stored long after we had given up on it.
  std::vector<bool> publish(std::span<const message_copy> batch) override {
    transaction sends(link_);
    for (const message_copy& copy : batch) {
      sends.send(frame_for(copy));
    }
    sends.commit();
    return std::vector(batch.size(), true);
  }

  void keep_alive() override { link_.keep_alive(); }
  std::chrono::milliseconds heartbeat_interval() const override {
    return link_.heartbeat_interval();
  }
  void hang_up() noexcept override { link_.hang_up(); }

 private:
  frame frame_for(const message_copy& copy) const {
    frame send = stomp_message::of(copy.original)
                     .send_for(copy, target_.queue_name(copy.to), link_.encoding());
    if (copy.to == queue_role::delayed) {
      send.headers[due_header] = jms_time(copy.delay);
    } else if (copy.to == queue_role::isolated) {
      send.headers[due_header] = jms_time(claim_time);
      send.headers[claim_header] = copy.claim;
    } else if (copy.to == queue_role::dead) {
      send.headers.try_emplace(pass_header, room_for_pass, '-');
    }
    return send;
  }

  const endpoint& target_;
  connection link_;
};

}  // namespace

std::unique_ptr<publisher> open_publisher(const endpoint& target,
                                          const std::stop_token& abandoned) {
  return std::make_unique<stomp_publisher>(target, abandoned);
}

}  // namespace millrace::detail::stomp
