#pragma once

#include <csignal>
#include <cstdio>
#include <exception>
#include <functional>

#include <sys/wait.h>
#include <unistd.h>

#include "support/signals.hpp"

namespace millrace::test {

/// A copy of this process that runs `body` and then ends as in a crash, with no destructor run. It
/// leads a process group, as a shell's job does. It is killed if it is still there at the end.
class forked_child {
 public:
  explicit forked_child(const std::function<void()>& body) : id_(::fork()) {
    if (id_ != 0) {
      return;
    }
    ::setpgid(0, 0);
    try {
      body();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "the child threw: %s\n", error.what());
      ::_exit(1);
    }
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }

  forked_child(const forked_child&) = delete;
  forked_child& operator=(const forked_child&) = delete;

  ~forked_child() {
    if (id_ > 0) {
      ::kill(id_, SIGKILL);
      ::waitpid(id_, nullptr, 0);
    }
  }

  void signal(int number) const { ASSERT_TRUE(id_ > 0 && ::kill(id_, number) == 0); }

  // Each waits until it has stopped or ended.
  [[nodiscard]] bool succeeds() { return next_status() == 0; }
  [[nodiscard]] bool is_stopped_by(int number) { return next_status() == W_STOPCODE(number); }

 private:
  int next_status() {
    int status = -1;
    if (id_ > 0 && eventually([&] { return ::waitpid(id_, &status, WNOHANG | WUNTRACED) > 0; }) &&
        !WIFSTOPPED(status)) {
      id_ = 0;
    }
    return status;
  }

  pid_t id_;
};

}  // namespace millrace::test
