#pragma once

#include <array>
#include <string>
#include <vector>

#include <millrace/queue.hpp>

#include "jobs/argument_template.hpp"
#include "jobs/launcher.hpp"

namespace millrace::cli {

/// The user's command, and what it becomes for each message.
///
/// Thread safety: every member may be called from any thread.
class job_command {
 public:
  /// Throws std::runtime_error if the first word names no executable file. Jobs inherit no variable
  /// that holds one of `secrets`.
  job_command(const std::vector<std::string>& words, const std::vector<std::string>& secrets,
              const template_options& templates = {});

  [[nodiscard]] const std::string& program() const { return program_; }

  [[nodiscard]] const argument_template& arguments() const { return arguments_; }

  /// The `NAME=value` entries that describe a message.
  [[nodiscard]] static std::vector<std::string> variables_for(const message& job);

  /// What every job gets of the worker's environment.
  [[nodiscard]] const std::vector<const char*>& inherited_variables() const { return inherited_; }

  /// The result refers to both lists, and to this object.
  [[nodiscard]] launch_plan plan(const std::vector<std::string>& arguments,
                                 const std::vector<std::string>& variables,
                                 const std::array<int, 3>& streams) const;

 private:
  argument_template arguments_;
  std::string program_;
  std::vector<const char*> inherited_;
};

}  // namespace millrace::cli
