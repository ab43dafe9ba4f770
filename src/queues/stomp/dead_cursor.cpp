#include "queues/stomp/dead_cursor.hpp"

#include <algorithm>
#include <utility>

#include "queues/stomp/address.hpp"
#include "queues/stomp/connection.hpp"
#include "queues/stomp/stomp_message.hpp"
#include "queues/stomp/transaction.hpp"

namespace millrace::detail::stomp {
namespace {

constexpr std::size_t letters_at_once = 64;
/// How long to wait for a letter before browsing for one, which costs the broker far more.
constexpr std::chrono::milliseconds dispatch_time{100};

/// Empty only if the queue is.
std::vector<frame> next_letters(connection& link, const std::string& id, const std::string& queue) {
  const auto deadline = steady::now() + request_timeout;
  while (!link.await_message(id, dispatch_time) && link.finds_message(queue)) {
    if (steady::now() > deadline) {
      throw queue_error("another client is holding the dead letters in " + queue);
    }
  }
  return link.take(id);
}

/// One that fails this was put there by somebody else.
void require_copyable(const stomp_message& letter) {
  if (!letter.why_incomplete.empty() && !letter.is_stub()) {
    throw queue_error("can't read the dead letter " + letter.metadata.id + ": " + letter.flaw());
  }
}

}  // namespace

// Each copy carries the name of the pass, so the first that comes round again ends it.
void pass_over_dead(const endpoint& target, const dead_letter_pass& pass) {
  connection link(target, {});
  const std::string name = unique_id();
  const std::string dead = target.queue_name(queue_role::dead);
  const std::string id =
      link.subscribe(destination_of(dead), letters_at_once, {{"activemq.exclusive", "true"}});
  for (bool more = true; more;) {
    std::vector<frame> arrivals = next_letters(link, id, dead);
    more = !arrivals.empty();
    transaction moves(link);
    std::vector<message_ptr> replaced;
    for (frame& arrived : arrivals) {
      const auto letter = std::make_shared<stomp_message>(std::move(arrived), queue_role::dead);
      if (letter->pass() == name) {
        more = false;
        continue;
      }
      if (const auto copy = pass.replace(letter)) {
        require_copyable(*letter);
        frame send = letter->send_for(*copy, target.queue_name(copy->to), link.encoding());
        send.headers[pass_header] = name;
        moves.send(std::move(send));
      }
      moves.acknowledge(letter->ack());
      replaced.push_back(letter);
    }
    moves.commit();
    std::ranges::for_each(replaced, pass.replaced);
  }
  link.disconnect();
}

}  // namespace millrace::detail::stomp
