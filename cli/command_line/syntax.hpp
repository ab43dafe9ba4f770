#pragma once

#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// A command line as data, from which the parser, --help and the man page are all made.
namespace millrace::cli {

/// The arguments make no sense. The text names the one at fault.
class usage_error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// A value that the user gave, and the option that it was given to.
struct argument {
  std::string option{};
  std::string text{};
};

struct option {
  std::string name{};        ///< "--null". Without dashes, it is a positional argument.
  std::string short_name{};  ///< "-0".
  std::string value{};       ///< What its value is called, such as "TIME". A flag has none.
  std::string summary{};     ///< A phrase that fits on a line of --help.
  std::string by_default{};
  std::string details{};                ///< Sentences that only the man page adds.
  std::string heading{};                ///< In --help, if it is not the usual one.
  std::string choices{};                ///< Values that a shell may offer, with spaces between.
  std::vector<std::string> excludes{};  ///< Earlier options that can't go with this one.
  bool is_borrowed = false;             ///< The man page has it under another subcommand.
  bool required = false;
  bool repeatable = false;
  /// Stores the value, or throws usage_error. A flag's text is empty.
  std::function<void(const argument&)> set{};

  [[nodiscard]] bool is_positional() const { return !name.starts_with('-'); }
};

[[nodiscard]] inline std::vector<option> joined(std::initializer_list<std::vector<option>> lists) {
  std::vector<option> all;
  for (const std::vector<option>& each : lists) {
    all.insert(all.end(), each.begin(), each.end());
  }
  return all;
}

/// Plain text, with a blank line between paragraphs.
struct command_text {
  std::string_view summary{};
  std::string_view notes{};     ///< Already wrapped, for --help. The man page has them too.
  std::string_view details{};   ///< What only the man page adds.
  std::string_view examples{};  ///< One to a line, indented.
};

struct command {
  std::string name{};
  command_text text{};
  bool takes_queue = false;  ///< Whether the common options come before its own.
  std::vector<option> options{};
  std::vector<command> subcommands{};  ///< If there are any, one is required.
  /// Where the words after `--` go, if it runs a program of the user's.
  std::vector<std::string>* program = nullptr;
  /// Called if this command was named, once its options are set. It may throw usage_error.
  std::function<void()> finish{};
};

/// How usage lines show the words after `--`.
inline constexpr const char* program_usage = "-- COMMAND [ARG...]";

struct syntax {
  std::vector<option> common_options{};
  command root{};
};

}  // namespace millrace::cli
