#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Reading a server's password, and keeping it out of sight.
namespace millrace::cli {

/// The first line that is not blank. Throws std::runtime_error, naming the option that gave the
/// path, if there is none to be read.
[[nodiscard]] std::string read_secret_file(const std::string& option, const std::string& path);

/// `text` with stars for what would be its passwords if it were an address.
[[nodiscard]] std::string without_password(std::string_view text);

/// The same for an error that may quote one of `arguments`. They tell where an address ends, so
/// that the rest of the sentence is not taken for more of its password.
[[nodiscard]] std::string without_password(std::string_view error,
                                           std::span<const std::string> arguments);

/// Each as ":PASSWORD@" or "password=PASSWORD". A search for these does not find USER=guest for the
/// password "guest".
[[nodiscard]] std::vector<std::string> delimited_passwords_in(std::string_view address);

/// Stars out the passwords in main's arguments, which any user can read, and so can a job.
void hide_passwords(std::span<char* const> arguments);

}  // namespace millrace::cli
