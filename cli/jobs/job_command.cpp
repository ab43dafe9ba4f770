#include "jobs/job_command.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>

#include <unistd.h>

#include <fmt/core.h>

#include "jobs/launcher.hpp"

namespace millrace::cli {
namespace {

constexpr std::string_view placeholder = "{}";

// Besides the password, a worker that is itself a job must not pass on its own message's details.
bool is_reserved(std::string_view variable) {
  const std::string_view prefixes[] = {"MILLRACE_PASSWORD=", "MILLRACE_MESSAGE_ID=",
                                       "MILLRACE_ATTEMPT=", "MILLRACE_KEY=", "MILLRACE_HEADER_"};
  return std::ranges::any_of(prefixes, [&](auto prefix) { return variable.starts_with(prefix); });
}

std::string as_variable_name(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
  });
  return name;
}

// MAX_ARG_STRLEN in execve(2).
std::size_t longest_argument() {
  return 32 * static_cast<std::size_t>(::getpagesize());
}

std::string with_body(std::string_view word, std::string_view body) {
  std::string filled;
  for (std::size_t at = 0; (at = word.find(placeholder)) != std::string_view::npos;) {
    if (body.find('\0') != std::string_view::npos) {
      throw give_up(
          "the body has a NUL byte, which an argument can't hold; "
          "leave out {} and read it from standard input");
    }
    // Before the copy is made: a body may be 512 MiB long, and there may be many placeholders.
    if (filled.size() + at + body.size() >= longest_argument()) {
      throw too_long_to_pass(body);
    }
    filled.append(word, 0, at).append(body);
    word.remove_prefix(at + placeholder.size());
  }
  return filled.append(word);
}

}  // namespace

give_up too_long_to_pass(std::string_view body) {
  return give_up(
      fmt::format("the message is too long for an argument or a variable (its body has {} "
                  "bytes); leave out {{}} and read the body from standard input",
                  body.size()));
}

job_command::job_command(std::vector<std::string> words, const std::string& secret)
    : words_(std::move(words)), program_(find_program(words_.at(0))) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!is_reserved(variable) &&
        (secret.empty() || variable.find(secret) == std::string_view::npos)) {
      inherited_.push_back(*entry);
    }
  }
}

std::vector<std::string> job_command::arguments_for(const message& job) const {
  std::vector<std::string> arguments{words_.front()};
  for (const std::string& word : std::span(words_).subspan(1)) {
    arguments.push_back(with_body(word, job.body));
  }
  return arguments;
}

std::vector<std::string> job_command::variables_for(const message& job) {
  std::vector<std::string> variables{"MILLRACE_MESSAGE_ID=" + job.id,
                                     fmt::format("MILLRACE_ATTEMPT={}", job.attempt)};
  const auto add = [&](const std::string& name, const std::string& value) {
    // A value that a NUL would cut short is better absent than wrong.
    if (value.find('\0') == std::string::npos) {
      variables.push_back(fmt::format("{}={}", name, value));
    }
  };
  add("MILLRACE_KEY", job.key);
  for (const auto& [name, value] : job.headers) {
    add("MILLRACE_HEADER_" + as_variable_name(name), value);
  }
  return variables;
}

}  // namespace millrace::cli
