#include "queues/broker/tls.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <millrace/queue.hpp>

namespace millrace::detail {

void require_verified_peer(SSL_CTX* context, const std::string& host, const std::string& ca_file) {
  const int loaded = ca_file.empty()
                         ? SSL_CTX_set_default_verify_paths(context)
                         : SSL_CTX_load_verify_locations(context, ca_file.c_str(), nullptr);
  if (loaded != 1) {
    ERR_clear_error();
    throw queue_error("can't load the CA file '" + ca_file +
                      "': it must be a readable PEM file with at least one certificate");
  }
  X509_VERIFY_PARAM* expected = SSL_CTX_get0_param(context);
  if (!ca_file.empty()) {
    // OpenSSL otherwise trusts only a root, but whoever names an intermediate means just that one.
    X509_VERIFY_PARAM_set_flags(expected, X509_V_FLAG_PARTIAL_CHAIN);
  }
  if (X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) != 1 &&
      X509_VERIFY_PARAM_set1_host(expected, host.data(), host.size()) != 1) {
    throw queue_error("the broker's host is not a name that a certificate can have");
  }
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
}

void require_trusted(long verdict, const std::string& broker) {
  if (verdict != X509_V_OK) {
    throw queue_error("the certificate of " + broker +
                      " is not trusted: " + X509_verify_cert_error_string(verdict));
  }
}

}  // namespace millrace::detail
