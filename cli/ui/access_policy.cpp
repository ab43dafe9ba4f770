#include "ui/access_policy.hpp"

#include <openssl/crypto.h>

#include "ui/listen_address.hpp"

namespace millrace::cli::ui {
namespace {

/// With any port, since a tunnel may have another.
bool names_loopback(const std::string& host_and_port) {
  const std::size_t end_of_host =
      host_and_port.find(':', host_and_port.starts_with('[') ? host_and_port.find(']') : 0);
  const std::string host = host_and_port.substr(0, end_of_host);
  return host == "localhost" || is_loopback_literal(host);
}

bool is_from_another_site(const request& asked) {
  const std::string host = asked.header("Host").value_or("");
  const auto origin = asked.header("Origin");
  const auto site = asked.header("Sec-Fetch-Site");  // "none" is an address typed by the user.
  return (origin && origin != "http://" + host && origin != "https://" + host) ||
         (site && site != "same-origin" && site != "none");
}

bool equal_in_constant_time(const std::string& a, const std::string& b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace

void access_policy::require_known_host(const request& asked) const {
  if (token.empty() && !names_loopback(asked.header("Host").value_or(""))) {
    throw http_error(http_status::forbidden,
                     "without a token, this server answers only as localhost, 127.0.0.1 or [::1]");
  }
}

void access_policy::require_reader(const request& asked) const {
  if (is_from_another_site(asked)) {
    throw http_error(http_status::forbidden,
                     "the request is from another site, or a proxy has changed its Host");
  }
  if (!token.empty() &&
      !equal_in_constant_time(asked.header("Authorization").value_or(""), "Bearer " + token)) {
    throw http_error(http_status::unauthorized, "the token is missing or wrong");
  }
}

void access_policy::require_actor(const request& asked) const {
  if (read_only) {
    throw http_error(http_status::forbidden, "this server was started with --read-only");
  }
  // No form can send this, even from a browser that sends no Origin.
  if (!asked.header("X-Requested-With")) {
    throw http_error(http_status::forbidden, "an action needs the header X-Requested-With");
  }
}

}  // namespace millrace::cli::ui
