#pragma once

// Where things are in this clone. Only paths.cpp has the folders compiled in, so that ccache can
// give every other object file to any clone.

#include <string>

namespace millrace::test {

/// The absolute form of a path from the top of the sources.
std::string source_path(const std::string& relative);

/// The absolute form of a path from the top of the build, such as "bin/millrace".
std::string build_path(const std::string& relative);

}  // namespace millrace::test
