#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <vector>

#include "io/console_writer.hpp"

namespace millrace::cli {

/// How long output may still take to be written, once its job has been interrupted.
inline constexpr std::chrono::milliseconds time_to_deliver_after_a_stop{200};

/// All that a job wrote: a chunk for each stream that it used.
using whole_output = std::vector<std::shared_ptr<output_chunk>>;

/// Writes it with no other job's in between, and waits for that. False if it gave up, soon after a
/// stop. Throws std::system_error if the console fails.
[[nodiscard]] bool write_whole(console_writer& console, const whole_output& output,
                               const std::stop_token& stop);

}  // namespace millrace::cli
