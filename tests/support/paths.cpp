#include "support/paths.hpp"

namespace millrace::test {

std::string source_path(const std::string& relative) {
  return MILLRACE_SOURCE_DIR "/" + relative;
}

std::string build_path(const std::string& relative) {
  return MILLRACE_BUILD_DIR "/" + relative;
}

}  // namespace millrace::test
