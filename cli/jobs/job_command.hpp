#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <millrace/consumer.hpp>
#include <millrace/queue.hpp>

namespace millrace::cli {

/// The verdict on a message that does not fit in a program's arguments or environment.
[[nodiscard]] give_up too_long_to_pass(std::string_view body);

/// The user's command, and what it becomes for each message.
///
/// Thread safety: every member may be called from any thread.
class job_command {
 public:
  /// Throws std::runtime_error if the first word names no executable file. Jobs inherit no variable
  /// that holds `secret`, unless that is empty.
  job_command(std::vector<std::string> words, const std::string& secret);

  [[nodiscard]] const std::string& program() const { return program_; }

  /// The words, with the body for each `{}` after the first word. Throws give_up if the body can't
  /// be an argument.
  [[nodiscard]] std::vector<std::string> arguments_for(const message& job) const;

  /// The `NAME=value` entries that describe a message.
  [[nodiscard]] static std::vector<std::string> variables_for(const message& job);

  /// What every job gets of the worker's environment.
  [[nodiscard]] const std::vector<const char*>& inherited_variables() const { return inherited_; }

 private:
  std::vector<std::string> words_;
  std::string program_;
  std::vector<const char*> inherited_;
};

}  // namespace millrace::cli
