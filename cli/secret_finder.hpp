#pragma once

#include <string_view>
#include <vector>

namespace millrace::cli {

/// Both are parts of the text that was searched.
struct secret {
  std::string_view value;
  std::string_view delimited;  ///< ":VALUE@", or "password=VALUE".
};

/// What may be a password, or another secret of libpq's, in any text. The results may overlap.
///
/// No URI parser will do: the password in a malformed address is a secret too, and so is one in an
/// error that quotes an address. Where it is unclear how far one goes, it goes the furthest.
[[nodiscard]] std::vector<secret> secrets_in(std::string_view text);

}  // namespace millrace::cli
