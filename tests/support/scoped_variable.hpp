#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace millrace::test {

/// Sets an environment variable of this process, and puts back what was there.
///
/// Thread safety: no other thread may use the environment while this is made or destroyed.
class scoped_variable {
 public:
  scoped_variable(const char* name, const std::string& value) : name_(name) {
    if (const char* earlier = std::getenv(name)) {
      earlier_ = earlier;
    }
    ::setenv(name, value.c_str(), 1);
  }
  scoped_variable(const scoped_variable&) = delete;
  scoped_variable& operator=(const scoped_variable&) = delete;

  ~scoped_variable() {
    if (earlier_) {
      ::setenv(name_, earlier_->c_str(), 1);
    } else {
      ::unsetenv(name_);
    }
  }

 private:
  const char* name_;
  std::optional<std::string> earlier_;
};

}  // namespace millrace::test
