#pragma once

#include <string>
#include <vector>

#include "jobs/argument_template.hpp"

namespace millrace::cli {

/// Warns of what looks like a template in a command, and will reach the program as it is.
void warn_of_false_templates(const std::vector<std::string>& words,
                             const template_options& options);

}  // namespace millrace::cli
