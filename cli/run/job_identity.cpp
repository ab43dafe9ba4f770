#include "run/job_identity.hpp"

#include <cstring>
#include <stdexcept>
#include <string>

#include <openssl/sha.h>

namespace millrace::cli {

job_identity::job_identity(const message& job, std::uint64_t number) {
  const std::string text =
      job.unique.empty() ? std::to_string(number) + ':' + job.body : "unique:" + job.unique;
  unsigned char whole[SHA256_DIGEST_LENGTH];
  if (::SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), whole) ==
      nullptr) {
    throw std::runtime_error("OpenSSL has no SHA-256; check its configuration");
  }
  std::memcpy(digest_.data(), whole, digest_.size());
}

}  // namespace millrace::cli
