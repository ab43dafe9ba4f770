#include "queues/amqp/login.hpp"

#include <array>
#include <new>

#include "queues/broker/errors.hpp"
#include "queues/broker/tls.hpp"

namespace millrace::detail::amqp {
namespace {

constexpr timeval dial_limit{.tv_sec = 5, .tv_usec = 0};
constexpr timeval login_limit{.tv_sec = 10, .tv_usec = 0};

/// Why this thread's handshake refused a certificate. rabbitmq-c discards the reason.
thread_local int certificate_fault = X509_V_OK;

int note_certificate_fault(int verified, X509_STORE_CTX* chain) {
  if (verified == 0) {
    certificate_fault = X509_STORE_CTX_get_error(chain);
  }
  return verified;
}

amqp_socket_t* new_socket(amqp_connection_state_t state, const endpoint& broker) {
  amqp_socket_t* socket =
      broker.address.tls ? amqp_ssl_socket_new(state) : amqp_tcp_socket_new(state);
  if (socket == nullptr) {
    throw std::bad_alloc();
  }
  if (broker.address.tls) {
    auto* context = static_cast<SSL_CTX*>(amqp_ssl_socket_get_context(socket));
    require_verified_peer(context, broker.address.host, broker.options.ca_file);
    SSL_CTX_set_verify(context, SSL_CTX_get_verify_mode(context), note_certificate_fault);
    // OpenSSL now checks the host. The library's own check knows nothing of IP addresses.
    amqp_ssl_socket_set_verify_hostname(socket, 0);
  }
  return socket;
}

std::string dial_fault(int status, bool tls) {
  switch (status) {
    case AMQP_STATUS_SOCKET_ERROR:
      return "the connection was refused, or there is no route to the host";
    case AMQP_STATUS_SSL_CONNECTION_FAILED:
      return "the TLS handshake failed; is this the broker's TLS port?";
    case AMQP_STATUS_TIMEOUT:  // The library does not say at which step.
      return tls ? "the connection or its TLS handshake got no answer in time"
                 : "it did not answer in time";
    default:
      return amqp_error_string2(status);
  }
}

}  // namespace

state_pointer dial(const endpoint& broker) {
  state_pointer state(amqp_new_connection());
  if (!state) {
    throw std::bad_alloc();
  }
  certificate_fault = X509_V_OK;
  const int status =
      amqp_socket_open_noblock(new_socket(state.get(), broker), broker.address.host.c_str(),
                               broker.address.port, &dial_limit);
  require_trusted(certificate_fault, broker.name());
  if (status != AMQP_STATUS_OK) {
    throw connection_lost(
        connection_lost::connecting(broker.name(), dial_fault(status, broker.address.tls)));
  }
  return state;
}

void log_in(amqp_connection_state_t state, const endpoint& broker) {
  // Unless we ask, the broker tells us neither of a deleted queue nor that it is out of room.
  const amqp_field_value_t yes{.kind = AMQP_FIELD_KIND_BOOLEAN, .value = {.boolean = 1}};
  std::array<amqp_table_entry_t, 2> capabilities{
      {{bytes("consumer_cancel_notify"), yes}, {bytes("connection.blocked"), yes}}};
  std::array<amqp_table_entry_t, 2> about_us{
      {text_field("connection_name", "millrace"),
       {bytes("capabilities"),
        {.kind = AMQP_FIELD_KIND_TABLE, .value = {.table = table(capabilities)}}}}};
  const amqp_table_t properties = table(about_us);

  const broker_address& address = broker.address;
  amqp_set_handshake_timeout(state, &login_limit);
  const amqp_rpc_reply_t reply = amqp_login_with_properties(
      state, address.path.c_str(), AMQP_DEFAULT_MAX_CHANNELS, AMQP_DEFAULT_FRAME_SIZE,
      static_cast<int>(address.heartbeat.count()), &properties, AMQP_SASL_METHOD_PLAIN,
      address.user.c_str(), address.password.c_str());
  if (reply.reply_type == AMQP_RESPONSE_NORMAL) {
    return;
  }
  if (reply.reply_type != AMQP_RESPONSE_SERVER_EXCEPTION) {
    throw connection_lost(connection_lost::connecting(
        broker.name(),
        std::string("no AMQP 0-9-1 handshake (") + amqp_error_string2(reply.library_error) + ")"));
  }
  const auto& refusal = *static_cast<const amqp_connection_close_t*>(reply.reply.decoded);
  const std::string why(view(refusal.reply_text));
  if (refusal.reply_code == AMQP_ACCESS_REFUSED) {
    throw queue_error(broker.name() + " refused the login: check the user name and password");
  }
  // The same code covers a missing virtual host, and a limit on connections, which may pass.
  if (refusal.reply_code == AMQP_NOT_ALLOWED && why.find("limit") == std::string::npos) {
    throw queue_error(broker.name() + " refused the virtual host: " + why);
  }
  throw connection_lost(connection_lost::connecting(broker.name(), why));
}

}  // namespace millrace::detail::amqp
