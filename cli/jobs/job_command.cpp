#include "jobs/job_command.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>

#include <unistd.h>

#include <fmt/core.h>

namespace millrace::cli {
namespace {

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

std::vector<const char*> joined(std::vector<const char*> list,
                                const std::vector<std::string>& more) {
  for (const std::string& text : more) {
    list.push_back(text.c_str());
  }
  list.push_back(nullptr);
  return list;
}

}  // namespace

job_command::job_command(const std::vector<std::string>& words,
                         const std::vector<std::string>& secrets, const template_options& templates)
    : arguments_(words, templates), program_(find_program(words.at(0))) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto is_held = [&](const std::string& secret) {
      return variable.find(secret) != std::string_view::npos;
    };
    if (!is_reserved(variable) && std::ranges::none_of(secrets, is_held)) {
      inherited_.push_back(*entry);
    }
  }
}

launch_plan job_command::plan(const std::vector<std::string>& arguments,
                              const std::vector<std::string>& variables,
                              const std::array<int, 3>& streams) const {
  return {.program = program_.c_str(),
          .arguments = joined({}, arguments),
          .environment = joined(inherited_, variables),
          .streams = streams};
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
