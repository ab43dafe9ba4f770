#include "brokers/rig/bare_amqp.hpp"

#include <stdexcept>

#include "queues/amqp/topology.hpp"

namespace millrace::test {
namespace {

using detail::amqp::bytes;

constexpr amqp_channel_t channel = 1;

void require_ok(int status) {
  if (status != AMQP_STATUS_OK) {
    throw std::runtime_error(amqp_error_string2(status));
  }
}

void require_normal(const amqp_rpc_reply_t& reply) {
  if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) {
    throw std::runtime_error("RabbitMQ refused a request; its log says why");
  }
  if (reply.reply_type != AMQP_RESPONSE_NORMAL) {
    require_ok(reply.library_error);
  }
}

}  // namespace

bare_amqp::bare_amqp(const broker& server) : bare_amqp(server, server.user(), server.password()) {}

bare_amqp::bare_amqp(const broker& server, const std::string& user, const std::string& password) {
  const timeval limit{.tv_sec = 60, .tv_usec = 0};
  amqp_set_rpc_timeout(state_.get(), &limit);
  require_ok(amqp_socket_open(amqp_tcp_socket_new(state_.get()), "127.0.0.1", server.port()));
  require_normal(amqp_login(state_.get(), "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0,
                            AMQP_SASL_METHOD_PLAIN, user.c_str(), password.c_str()));
  amqp_channel_open(state_.get(), channel);
  check();
  amqp_confirm_select(state_.get(), channel);
  check();
}

bare_amqp::~bare_amqp() {
  amqp_channel_close(state_.get(), channel, AMQP_REPLY_SUCCESS);
  amqp_connection_close(state_.get(), AMQP_REPLY_SUCCESS);
}

void bare_amqp::declare(const std::string& queue, std::vector<amqp_table_entry_t> arguments,
                        lifetime lasts) {
  amqp_queue_declare(state_.get(), channel, bytes(queue), /*passive=*/0, lasts.durable ? 1 : 0,
                     /*exclusive=*/0, lasts.auto_delete ? 1 : 0, detail::amqp::table(arguments));
  check();
}

void bare_amqp::remove(const std::string& queue) {
  amqp_queue_delete(state_.get(), channel, bytes(queue), /*if_unused=*/0, /*if_empty=*/0);
  check();
}

void bare_amqp::remove_with_side_queues(const std::string& queue) {
  const detail::endpoint target{.queue = queue};
  const detail::amqp::topology queues(target);
  std::vector<std::string> all = queues.delay_queues();
  const std::vector<std::string> long_ones = queues.long_delay_queues();
  all.insert(all.end(), long_ones.begin(), long_ones.end());
  all.insert(all.end(), {queues.isolated(), queues.dead(), queues.uptime(), queue});
  for (const std::string& each : all) {
    remove(each);
  }
}

void bare_amqp::publish(const std::string& queue, const std::string& body,
                        const amqp_basic_properties_t& properties) {
  require_ok(amqp_basic_publish(state_.get(), channel, amqp_empty_bytes, bytes(queue),
                                /*mandatory=*/1, /*immediate=*/0, &properties, bytes(body)));
  amqp_method_t confirmation{};
  require_ok(amqp_simple_wait_method(state_.get(), channel, AMQP_BASIC_ACK_METHOD, &confirmation));
}

bool bare_amqp::take(const std::string& queue,
                     const std::function<void(const amqp_message_t&)>& inspect) {
  const amqp_rpc_reply_t reply = amqp_basic_get(state_.get(), channel, bytes(queue), /*no_ack=*/1);
  require_normal(reply);
  if (reply.reply.id != AMQP_BASIC_GET_OK_METHOD) {
    return false;
  }
  amqp_message_t taken{};
  require_normal(amqp_read_message(state_.get(), channel, &taken, 0));
  inspect(taken);
  amqp_destroy_message(&taken);
  return true;
}

void bare_amqp::consume(const std::string& queue, std::size_t count, std::uint16_t window) {
  amqp_basic_qos(state_.get(), channel, 0, window, /*global=*/0);
  check();
  amqp_basic_consume(state_.get(), channel, bytes(queue), amqp_empty_bytes, /*no_local=*/0,
                     /*no_ack=*/0, /*exclusive=*/0, amqp_empty_table);
  check();
  const timeval limit{.tv_sec = 60, .tv_usec = 0};
  for (std::size_t i = 0; i < count; ++i) {
    amqp_maybe_release_buffers(state_.get());
    amqp_envelope_t received{};
    require_normal(amqp_consume_message(state_.get(), &received, &limit, 0));
    require_ok(amqp_basic_ack(state_.get(), channel, received.delivery_tag, /*multiple=*/0));
    amqp_destroy_envelope(&received);
  }
}

void bare_amqp::check() const {
  require_normal(amqp_get_rpc_reply(state_.get()));
}

}  // namespace millrace::test
