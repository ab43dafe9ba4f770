#include "queues/amqp/connection.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <sys/socket.h>

#include "queues/amqp/login.hpp"

namespace millrace::detail::amqp {
namespace {

using namespace std::chrono_literals;

constexpr amqp_channel_t message_channel = 1;
/// Asking about a queue that does not exist closes the channel, so questions have their own.
constexpr amqp_channel_t question_channel = 2;

/// How long a broker that is alive, and not blocked, may leave a request unanswered.
constexpr auto answer_limit = 60s;

/// The broker adds headers such as x-death, even if the frame is then too large to be received.
constexpr std::size_t room_for_broker_headers = 2048;

/// So it sends header frames past the agreed size, as large as a whole message may be. The library
/// would drop the connection, and each time the broker would count a delivery of all that it had
/// sent. The buffer of this size that the library reserves is not touched.
constexpr int largest_incoming_frame = 128 << 20;

/// Without this flag, the broker confirms a message that it had no queue for.
constexpr amqp_boolean_t mandatory = 1;

/// A frame's type, channel, size and end.
constexpr std::size_t frame_overhead = 8;

/// The broker waits 250 ms for a quorum queue's counts.
constexpr auto doubtful_delay = 200ms;

template <class Fields>
const Fields& fields_of(const amqp_method_t& method) {
  return *static_cast<const Fields*>(method.decoded);
}

template <class Close>
refusal refusal_in(const amqp_method_t& method) {
  const auto& fields = fields_of<Close>(method);
  return {.code = fields.reply_code, .text = std::string(view(fields.reply_text))};
}

descriptor duplicate(int socket) try {
  return {::fcntl(socket, F_DUPFD_CLOEXEC, 0), "can't open a descriptor"};
} catch (const std::system_error& error) {
  throw queue_error(error.what());
}

}  // namespace

connection::connection(const endpoint& broker, const std::stop_token& abandoned)
    : broker_(broker),
      state_(dial(broker)),
      socket_(duplicate(amqp_get_sockfd(state_.get()))),
      on_abandon_(abandoned, [this] { ::shutdown(socket_.get(), SHUT_RDWR); }) {
  log_in(state_.get(), broker_);
  largest_frame_ = static_cast<std::size_t>(amqp_get_frame_max(state_.get()));
  check(amqp_tune_connection(state_.get(), amqp_get_channel_max(state_.get()),
                             largest_incoming_frame, amqp_get_heartbeat(state_.get())));
  open_channel(message_channel);
  open_channel(question_channel);
  amqp_confirm_select_t confirms{};
  call(message_channel, AMQP_CONFIRM_SELECT_METHOD, &confirms);
}

std::optional<queue_depth> connection::depth(std::string_view queue) {
  amqp_queue_declare_t question{};
  question.queue = bytes(queue);
  question.passive = 1;
  const auto asked = std::chrono::steady_clock::now();
  if (const auto why = ask_to_declare(question)) {
    // A queue whose node is down has the same code, and other words.
    if (why->code == AMQP_NOT_FOUND && why->mentions("no queue")) {
      return std::nullopt;
    }
    refused(*why);
  }
  const auto& answer = fields_of<amqp_queue_declare_ok_t>(reply_.value_or(amqp_method_t{}));
  const bool slow = std::chrono::steady_clock::now() - asked >= fastest_reply_ + doubtful_delay;
  return queue_depth{.ready = answer.message_count,
                     .consumers = answer.consumer_count,
                     .doubtful = slow && answer.message_count == 0 && answer.consumer_count == 0};
}

std::optional<refusal> connection::ask(amqp_method_number_t method, void* fields) {
  const amqp_method_t answer = call(question_channel, method, fields);
  if (answer.id != AMQP_CHANNEL_CLOSE_METHOD) {
    return std::nullopt;
  }
  refusal why = refusal_in<amqp_channel_close_t>(answer);
  amqp_channel_close_ok_t closed{};
  check(amqp_send_method(state_.get(), question_channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &closed));
  open_channel(question_channel);
  return why;
}

// Rights are checked at the publish, and the rollback keeps the message from any queue.
bool connection::try_publishing() {
  amqp_tx_select_t begin{};
  call(question_channel, AMQP_TX_SELECT_METHOD, &begin);
  check(amqp_basic_publish(state_.get(), question_channel, amqp_empty_bytes, bytes(broker_.queue),
                           0, 0, nullptr, bytes("?")));
  amqp_tx_rollback_t undo{};
  reply_.reset();
  check(amqp_send_method(state_.get(), question_channel, AMQP_TX_ROLLBACK_METHOD, &undo));
  read_until([&] { return reply_ || blocked_; });
  if (reply_ && reply_->id == AMQP_CHANNEL_CLOSE_METHOD) {
    refused(refusal_in<amqp_channel_close_t>(*reply_));
  }
  return !blocked_;
}

void connection::declare(std::string_view queue, std::span<amqp_table_entry_t> arguments) {
  if (const auto why = try_declare(queue, arguments)) {
    refused(*why);
  }
}

std::optional<refusal> connection::try_declare(std::string_view queue,
                                               std::span<amqp_table_entry_t> arguments) {
  amqp_queue_declare_t request{};
  request.queue = bytes(queue);
  request.durable = 1;
  request.arguments = table(arguments);
  return ask_to_declare(request);
}

// For a moment while another client creates a queue, the broker answers as if its node were down.
std::optional<refusal> connection::ask_to_declare(amqp_queue_declare_t request) {
  constexpr std::chrono::milliseconds longest_pause{64};
  for (std::chrono::milliseconds pause{1};; pause *= 4) {
    std::optional<refusal> why = ask(AMQP_QUEUE_DECLARE_METHOD, &request);
    if (!why || !why->mentions("down or inaccessible") || pause > longest_pause) {
      return why;
    }
    std::this_thread::sleep_for(pause);
  }
}

std::uint32_t connection::purge(std::string_view queue) {
  amqp_queue_purge_t request{};
  request.queue = bytes(queue);
  return fields_of<amqp_queue_purge_ok_t>(call(message_channel, AMQP_QUEUE_PURGE_METHOD, &request))
      .message_count;
}

void connection::consume(std::string_view queue, std::string_view consumer,
                         std::uint16_t prefetch) {
  amqp_basic_qos_t limit{};
  limit.prefetch_count = prefetch;
  call(message_channel, AMQP_BASIC_QOS_METHOD, &limit);
  amqp_basic_consume_t request{};
  request.queue = bytes(queue);
  request.consumer_tag = bytes(consumer);
  call(message_channel, AMQP_BASIC_CONSUME_METHOD, &request);
}

void connection::cancel(std::string_view consumer) {
  amqp_basic_cancel_t request{};
  request.consumer_tag = bytes(consumer);
  call(message_channel, AMQP_BASIC_CANCEL_METHOD, &request);
}

std::optional<arrival> connection::fetch(std::string_view queue) {
  amqp_basic_get_t request{};
  request.queue = bytes(queue);
  if (call(message_channel, AMQP_BASIC_GET_METHOD, &request).id == AMQP_BASIC_GET_OK_METHOD) {
    read_until([&] { return fetched_.has_value(); });
  }
  return std::exchange(fetched_, std::nullopt);
}

void connection::requeue(std::uint64_t tag) {
  unacknowledged_.erase(tag);
  check(amqp_basic_nack(state_.get(), message_channel, tag, /*multiple=*/0, /*requeue=*/1));
}

void connection::acknowledge(std::vector<std::uint64_t> tags) {
  std::ranges::sort(tags);
  for (const std::uint64_t tag : tags) {
    unacknowledged_.erase(tag);
  }
  // One frame covers every tag below the oldest loan that goes on.
  auto rest = unacknowledged_.empty() ? tags.end()
                                      : std::ranges::lower_bound(tags, *unacknowledged_.begin());
  if (rest != tags.begin()) {
    check(amqp_basic_ack(state_.get(), message_channel, *std::prev(rest), 1));
  }
  for (; rest != tags.end(); ++rest) {
    check(amqp_basic_ack(state_.get(), message_channel, *rest, 0));
  }
}

std::uint64_t connection::publish(std::string_view queue, std::string_view properties,
                                  std::string_view body) {
  envelope repacked;
  if (properties.size() + room_for_broker_headers > largest_frame_) {
    repacked = packed(properties, body);
    properties = repacked.properties;
    body = repacked.body;
  }
  const decoded_properties decoded(properties);
  if (body.size() + frame_overhead <= largest_frame_) {
    check(amqp_basic_publish(state_.get(), message_channel, amqp_empty_bytes, bytes(queue),
                             mandatory, 0, &decoded.get(), bytes(body)));
  } else {
    publish_in_frames(queue, decoded.get(), body);
  }
  unconfirmed_.insert(unconfirmed_.end(), ++last_published_);
  return last_published_;
}

/// The library would cut the body to the size of the frames that we accept.
void connection::publish_in_frames(std::string_view queue,
                                   const amqp_basic_properties_t& properties,
                                   std::string_view body) {
  amqp_basic_publish_t request{};
  request.routing_key = bytes(queue);
  request.mandatory = mandatory;
  check(amqp_send_method(state_.get(), message_channel, AMQP_BASIC_PUBLISH_METHOD, &request));

  amqp_basic_properties_t header = properties;
  amqp_frame_t frame{};
  frame.channel = message_channel;
  frame.frame_type = AMQP_FRAME_HEADER;
  frame.payload.properties = {
      .class_id = AMQP_BASIC_CLASS, .body_size = body.size(), .decoded = &header, .raw = {}};
  check(amqp_send_frame(state_.get(), &frame));

  frame.frame_type = AMQP_FRAME_BODY;
  for (; !body.empty(); body.remove_prefix(frame.payload.body_fragment.len)) {
    frame.payload.body_fragment = bytes(body.substr(0, largest_frame_ - frame_overhead));
    check(amqp_send_frame(state_.get(), &frame));
  }
}

void connection::await_confirmations(std::size_t most) {
  read_until([&] { return unconfirmed_.size() <= most; });
}

void connection::await_confirmations_unless_blocked() {
  read_until([&] { return unconfirmed_.empty() || blocked_; });
}

void connection::keep_alive() {
  while (read_frame(0ms) && has_unread()) {
  }
}

bool connection::has_unread() const {
  return amqp_data_in_buffer(state_.get()) != 0 || amqp_frames_enqueued(state_.get()) != 0;
}

std::chrono::milliseconds connection::heartbeat_interval() const {
  // The broker may have agreed to a shorter heartbeat than we asked for.
  return std::clamp(250ms * amqp_get_heartbeat(state_.get()), 250ms, 1000ms);
}

std::vector<arrival> connection::take_arrivals() {
  return std::exchange(arrivals_, {});
}

std::vector<confirmation> connection::take_confirmations() {
  return std::exchange(confirmations_, {});
}

void connection::close() {
  amqp_channel_close_t request{};
  request.reply_code = AMQP_REPLY_SUCCESS;
  call(message_channel, AMQP_CHANNEL_CLOSE_METHOD, &request);
  hang_up();
}

void connection::hang_up() noexcept {
  const timeval limit{.tv_sec = 0, .tv_usec = 250'000};
  amqp_set_rpc_timeout(state_.get(), &limit);
  amqp_connection_close(state_.get(), AMQP_REPLY_SUCCESS);
}

void connection::check(int status) const {
  switch (status) {
    case AMQP_STATUS_OK:
      return;
    case AMQP_STATUS_HEARTBEAT_TIMEOUT:
      lose("it missed two heartbeats");
    case AMQP_STATUS_BAD_AMQP_DATA:
      // Another connection would get the same, and use up a delivery of every message in the
      // window.
      throw queue_error(broker_.name() + " sent a frame that can't be read; a message in '" +
                        broker_.queue +
                        "' may have headers of a kind or size that is not supported");
    default:
      lose(amqp_error_string2(status));
  }
}

void connection::refused(const refusal& why) const {
  const bool precondition = why.code == AMQP_PRECONDITION_FAILED;
  if (precondition && why.mentions("acknowledgement") && why.mentions("timed out")) {
    lose<delivery_timeout>(
        "a job outlasted the broker's consumer_timeout, so its message was taken back; raise that "
        "setting above the longest job (" +
        why.text + ")");
  }
  if (precondition && why.mentions("message size")) {
    throw message_too_large(broker_.name() + " refused a message that is over its " +
                            std::string(broker_.traits.size_setting) + ": " + why.text);
  }
  if (precondition || why.code == AMQP_ACCESS_REFUSED || why.code == AMQP_RESOURCE_LOCKED ||
      why.code == AMQP_NOT_IMPLEMENTED) {
    throw queue_error(broker_.name() + " refused a request: " + why.text);
  }
  lose<request_failed>(why.text);
}

void connection::open_channel(amqp_channel_t channel) {
  amqp_channel_open_t request{};
  call(channel, AMQP_CHANNEL_OPEN_METHOD, &request);
}

amqp_method_t connection::call(amqp_channel_t channel, amqp_method_number_t method, void* fields) {
  const auto asked = std::chrono::steady_clock::now();
  reply_.reset();
  check(amqp_send_method(state_.get(), channel, method, fields));
  read_until([&] { return reply_.has_value(); });
  fastest_reply_ = std::min(fastest_reply_, std::chrono::steady_clock::now() - asked);
  return reply_.value_or(amqp_method_t{});
}

void connection::read_until(const std::function<bool()>& done) {
  while (!done()) {
    if (!read_frame(answer_limit) && !blocked_) {
      lose("it has stopped answering");
    }
  }
}

bool connection::read_frame(std::chrono::milliseconds timeout) {
  amqp_maybe_release_buffers(state_.get());
  const timeval limit{.tv_sec = timeout / 1s, .tv_usec = timeout % 1s / 1us};
  amqp_frame_t frame{};
  const int status = amqp_simple_wait_frame_noblock(state_.get(), &frame, &limit);
  if (status == AMQP_STATUS_TIMEOUT) {
    return false;
  }
  check(status);
  if (frame.frame_type == AMQP_FRAME_METHOD) {
    handle_method(frame.channel, frame.payload.method);
  } else if (partial_ && frame.frame_type == AMQP_FRAME_HEADER) {
    partial_->so_far.content.properties = view(frame.payload.properties.raw);
    partial_->size = frame.payload.properties.body_size;
    handle_content();
  } else if (partial_ && frame.frame_type == AMQP_FRAME_BODY) {
    partial_->so_far.content.body += view(frame.payload.body_fragment);
    handle_content();
  }
  return true;
}

void connection::handle_method(amqp_channel_t channel, const amqp_method_t& method) {
  switch (method.id) {
    case AMQP_BASIC_DELIVER_METHOD: {
      const auto& sent = fields_of<amqp_basic_deliver_t>(method);
      partial_ = {.so_far = {.tag = sent.delivery_tag,
                             .consumer = std::string(view(sent.consumer_tag)),
                             .redelivered = sent.redelivered != 0}};
      return;
    }
    case AMQP_BASIC_GET_OK_METHOD: {
      const auto& sent = fields_of<amqp_basic_get_ok_t>(method);
      partial_ = {.so_far = {.tag = sent.delivery_tag,
                             .redelivered = sent.redelivered != 0,
                             .remaining = sent.message_count}};
      break;
    }
    case AMQP_BASIC_ACK_METHOD: {
      const auto& sent = fields_of<amqp_basic_ack_t>(method);
      confirm(sent.delivery_tag, sent.multiple != 0, true);
      return;
    }
    case AMQP_BASIC_NACK_METHOD: {
      const auto& sent = fields_of<amqp_basic_nack_t>(method);
      confirm(sent.delivery_tag, sent.multiple != 0, false);
      return;
    }
    case AMQP_BASIC_RETURN_METHOD:
      // It comes before its confirmation, which is therefore never trusted.
      lose<request_failed>("the queue '" +
                           std::string(view(fields_of<amqp_basic_return_t>(method).routing_key)) +
                           "' was deleted");
    case AMQP_BASIC_CANCEL_METHOD:
      lose<delivery_timeout>(
          "it stopped our deliveries, as it does when the queue is deleted or moves, or a job "
          "outlasts consumer_timeout");
    case AMQP_CONNECTION_BLOCKED_METHOD:
      blocked_ = true;
      broker_.options.log(broker_.name() + " is taking no messages for now: " +
                          std::string(view(fields_of<amqp_connection_blocked_t>(method).reason)));
      return;
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
      blocked_ = false;
      broker_.options.log(broker_.name() + " is taking messages again");
      return;
    case AMQP_CHANNEL_CLOSE_METHOD:
      if (channel == question_channel) {
        break;
      }
      refused(refusal_in<amqp_channel_close_t>(method));
    case AMQP_CONNECTION_CLOSE_METHOD:
      refused(refusal_in<amqp_connection_close_t>(method));
    default:
      break;
  }
  reply_ = method;
}

void connection::handle_content() {
  if (!partial_ || partial_->so_far.content.body.size() < partial_->size) {
    return;
  }
  arrival whole = std::move(partial_->so_far);
  partial_.reset();
  unpack(whole.content);
  unacknowledged_.insert(unacknowledged_.end(), whole.tag);
  if (whole.consumer.empty()) {
    fetched_ = std::move(whole);
  } else {
    arrivals_.push_back(std::move(whole));
  }
}

void connection::confirm(std::uint64_t sequence, bool and_earlier, bool stored) {
  const auto end = unconfirmed_.upper_bound(sequence);
  auto each = and_earlier ? unconfirmed_.begin() : unconfirmed_.lower_bound(sequence);
  while (each != end) {
    confirmations_.push_back({.sequence = *each, .stored = stored});
    each = unconfirmed_.erase(each);
  }
}

}  // namespace millrace::detail::amqp
