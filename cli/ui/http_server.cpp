#include "ui/http_server.hpp"

#include <exception>
#include <utility>

#include <civetweb.h>

#include <fmt/core.h>

#include "io/log.hpp"

namespace millrace::cli::ui {
namespace {

// With these a browser runs none but the page's own scripts, lets none of them turn text into
// markup, and lets no other site embed or read an answer.
constexpr const char* common_headers =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'; require-trusted-types-for 'script'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Referrer-Policy: same-origin\r\n"
    "Cache-Control: no-store\r\n";

class received_request final : public request {
 public:
  explicit received_request(const mg_connection* connection)
      : connection_(connection), info_(*mg_get_request_info(connection)) {}

  std::string_view method() const override { return info_.request_method; }
  std::string_view path() const override { return or_empty(info_.local_uri); }

  std::optional<std::string> header(const char* name) const override {
    const char* const value = mg_get_header(connection_, name);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }

  std::vector<std::string> parameters(const char* name) const override {
    const std::string_view query = or_empty(info_.query_string);
    std::string decoded(query.size() + 1, '\0');
    std::vector<std::string> values;
    for (int size = 0; (size = mg_get_var2(info_.query_string, query.size(), name, decoded.data(),
                                           decoded.size(), values.size())) >= 0;) {
      values.emplace_back(decoded, 0, static_cast<std::size_t>(size));
    }
    return values;
  }

 private:
  static std::string_view or_empty(const char* text) { return text != nullptr ? text : ""; }

  const mg_connection* connection_;
  const mg_request_info& info_;
};

void send(mg_connection* connection, const response& answer, bool with_body) {
  mg_response_header_start(connection, static_cast<int>(answer.status));
  mg_response_header_add_lines(connection, common_headers);
  mg_response_header_add(connection, "Content-Type", answer.content_type, -1);
  mg_response_header_add(connection, "Content-Length", std::to_string(answer.body.size()).c_str(),
                         -1);
  if (answer.status == http_status::unauthorized) {
    mg_response_header_add(connection, "WWW-Authenticate", "Bearer", -1);
  }
  mg_response_header_send(connection);
  if (with_body) {
    mg_write(connection, answer.body.data(), answer.body.size());
  }
}

int on_request(mg_connection* connection) noexcept {
  try {
    const auto& handle =
        *static_cast<const http_server::handler*>(mg_get_user_data(mg_get_context(connection)));
    const received_request asked(connection);
    send(connection, handle(asked), asked.method() != "HEAD");
  } catch (const std::exception& error) {
    log::warn(error.what());
  }
  return 1;  // So the library answers nothing by itself.
}

}  // namespace

http_server::http_server(const listen_address& address, handler handle)
    : handle_(std::move(handle)), context_(nullptr, mg_stop) {
  const std::string where = address.host + ':' + address.port;
  // A connection carries one request, so the unread body of one can't pass for the next.
  const char* options[] = {"listening_ports",    where.c_str(),  //
                           "enable_keep_alive",  "no",           //
                           "num_threads",        "32",           //
                           "request_timeout_ms", "10000",        //
                           "tcp_nodelay",        "1",           nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = on_request;
  callbacks.log_message = [](const mg_connection*, const char*) { return 1; };
  context_.reset(mg_start(&callbacks, &handle_, options));
  if (!context_) {
    throw std::runtime_error(fmt::format(
        "--listen: can't listen on {}; the port is in use or privileged, or the host is not this "
        "machine",
        where));
  }
}

int http_server::port() const {
  mg_server_port listening{};
  mg_get_server_ports(context_.get(), 1, &listening);
  return listening.port;
}

}  // namespace millrace::cli::ui
