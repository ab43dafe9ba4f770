#pragma once

#include <string>

#include <openssl/ssl.h>

namespace millrace::detail {

/// Makes every handshake of `context` fail unless the peer's certificate is for `host`, a name or
/// an IP address, and its chain reaches a certificate in `ca_file`, be that a root or not. If
/// `ca_file` is empty it must reach one of the system's roots. Throws queue_error if the file can't
/// be used.
void require_verified_peer(SSL_CTX* context, const std::string& host, const std::string& ca_file);

/// Throws queue_error, with OpenSSL's reason, unless `verdict` is X509_V_OK.
void require_trusted(long verdict, const std::string& broker);

}  // namespace millrace::detail
