#include "worker/staged_stop.hpp"

#include <fmt/core.h>

#include "io/log.hpp"
#include "text.hpp"

namespace millrace::cli {

signal_watcher::response staged_stop::response(interval grace) {
  return [this, grace](int /*signal*/, int count) {
    if (count == 1) {
      graceful_.request_stop();
      log::info(fmt::format("stopping: running jobs have {} to finish; Ctrl-C ends them now",
                            duration_text(grace)));
    } else {
      immediate_.request_stop();
      log::info("ending the running jobs; their messages go back to the queue");
    }
  };
}

}  // namespace millrace::cli
