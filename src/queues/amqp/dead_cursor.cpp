#include "queues/amqp/dead_cursor.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "queues/amqp/connection.hpp"
#include "queues/amqp/message.hpp"
#include "queues/amqp/topology.hpp"
#include "queues/broker/copy_writer.hpp"

namespace millrace::detail::amqp {
namespace {

/// A process that is killed between copying and acknowledging leaves this many letters twice.
constexpr std::size_t letters_in_batch = 16;

/// Taking a letter counts as a delivery, so none is taken unless it can be replaced.
void require_publishing(const endpoint& target) {
  connection link(target);
  if (!link.try_publishing()) {
    throw queue_error(target.name() + " is short of memory or disk, and dead letters can't be " +
                      "read safely until it takes messages again");
  }
  link.hang_up();
}

/// Without heartbeats: the caller may be waiting for someone to read a page.
endpoint without_heartbeats(endpoint target) {
  target.address.heartbeat = {};
  return target;
}

class dead_cursor {
 public:
  explicit dead_cursor(const broker_client& client)
      : target_(client.target),
        dead_(topology(target_).dead()),
        link_(without_heartbeats(target_)),
        writer_(client) {}

  void run(const dead_letter_pass& pass) {
    if (link_.depth(dead_)) {
      require_publishing(target_);
      for (auto batch = fetch(); !batch.empty(); batch = fetch()) {
        std::ranges::for_each(replace(batch, pass), pass.replaced);
        if (refused_) {
          throw target_.not_stored(*refused_);
        }
      }
    }
    link_.close();
  }

 private:
  /// Only those that were dead at the first fetch: a running worker may send each straight back.
  std::vector<message_ptr> fetch() {
    std::vector<message_ptr> batch;
    while (batch.size() < letters_in_batch && left_ != 0U) {
      auto letter = link_.fetch(dead_);
      if (!letter) {
        break;
      }
      left_ = left_ ? *left_ - 1 : letter->remaining;
      batch.push_back(std::make_shared<amqp_message>(std::move(*letter), queue_role::dead));
    }
    return batch;
  }

  /// Returns the letters that were replaced as asked.
  std::vector<message_ptr> replace(const std::vector<message_ptr>& batch,
                                   const dead_letter_pass& pass) {
    std::vector<message_ptr> replaced;
    std::vector<std::uint64_t> finished;
    std::vector<message_copy> copies;
    for (const message_ptr& letter : batch) {
      if (auto copy = pass.replace(letter)) {
        copies.push_back(std::move(*copy));
      } else {
        finished.push_back(amqp_message::of(letter).tag);
      }
    }
    for (std::span<const message_copy> rest = copies; !rest.empty();) {
      for (const copy_outcome outcome : writer_.store_some(rest)) {
        const message_copy& copy = std::exchange(rest, rest.subspan(1)).front();
        if (outcome != copy_outcome::refused || keep(copy)) {
          finished.push_back(amqp_message::of(copy.original).tag);
        }
        if (outcome == copy_outcome::stored ||
            (outcome == copy_outcome::set_aside && copy.to == queue_role::dead)) {
          replaced.push_back(copy.original);
        }
      }
    }
    link_.acknowledge(std::move(finished));
    // So few acknowledgements are not held back, and the queue has them before it answers.
    static_cast<void>(link_.depth(dead_));
    return replaced;
  }

  /// Renews a letter that its new queue had no room for. False if that fails too.
  bool keep(const message_copy& refused) {
    refused_ = refused.to;
    const message_copy same{.original = refused.original,
                            .metadata = refused.original->metadata,
                            .to = queue_role::dead};
    return writer_.store_some({&same, 1}).front() != copy_outcome::refused;
  }

  const endpoint& target_;
  const std::string dead_;
  connection link_;
  copy_writer writer_;
  std::optional<std::uint32_t> left_;
  std::optional<queue_role> refused_;
};

}  // namespace

void pass_over_dead(const broker_client& client, const dead_letter_pass& pass) {
  dead_cursor(client).run(pass);
}

}  // namespace millrace::detail::amqp
