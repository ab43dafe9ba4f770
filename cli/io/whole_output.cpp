#include "io/whole_output.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include <poll.h>

namespace millrace::cli {

bool write_whole(console_writer& console, const whole_output& output, const std::stop_token& stop) {
  using clock = std::chrono::steady_clock;
  if (output.empty()) {
    return true;
  }
  const auto progress = std::make_shared<const wake_event>();
  for (const auto& chunk : output) {
    chunk->on_finish = progress;
  }
  console.submit(output);

  const std::stop_callback on_stop(stop, [&] { progress->set(); });
  auto deadline = clock::time_point::max();
  while (!std::ranges::all_of(output, [](const auto& chunk) { return chunk->finished.load(); })) {
    if (clock::now() >= deadline) {
      return false;
    }
    if (stop.stop_requested()) {
      deadline = std::min(deadline, clock::now() + time_to_deliver_after_a_stop);
    }
    pollfd woken{.fd = progress->get(), .events = POLLIN, .revents = 0};
    ::poll(&woken, 1, poll_timeout(deadline));
    progress->clear();
  }
  for (const auto& chunk : output) {
    if (const std::exception_ptr error = std::exchange(chunk->error, {})) {
      std::rethrow_exception(error);
    }
  }
  return true;
}

}  // namespace millrace::cli
