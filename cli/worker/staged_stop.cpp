#include "worker/staged_stop.hpp"

#include <fmt/core.h>

#include "io/log.hpp"
#include "text.hpp"

namespace millrace::cli {

signal_watcher::response staged_stop::response() {
  return [this](int signal, int count) {
    if (count == 1) {
      signal_ = signal;
      grace_ends_ = grace_.after(std::chrono::steady_clock::now());
      graceful_.request_stop();
      log::info(fmt::format("stopping: running jobs have {} to finish; Ctrl-C ends them now",
                            duration_text(grace_)));
    } else {
      immediate_.request_stop();
      log::info("ending the running jobs; they count as not run");
    }
  };
}

}  // namespace millrace::cli
