#pragma once

#include <span>
#include <string>
#include <string_view>

// Reading a broker's password, and keeping it out of sight.
namespace millrace::cli {

/// The first line that is not blank. Throws std::runtime_error if there is none to be read.
[[nodiscard]] std::string read_password_file(const std::string& path);

/// `text` with stars for what would be its password if it were an address.
[[nodiscard]] std::string without_password(std::string text);

/// ":PASSWORD@", or nothing. A search for this does not find USER=guest for the password "guest".
[[nodiscard]] std::string delimited_password_in(std::string_view address);

/// Stars out the passwords in main's arguments, which any user can read, and so can a job.
void hide_passwords(std::span<char* const> arguments);

}  // namespace millrace::cli
