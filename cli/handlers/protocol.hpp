#pragma once

#include <string_view>

#include <millrace/interval.hpp>
#include <millrace/queue.hpp>

#include "jobs/job_report.hpp"

namespace millrace::cli {

/// What a handler's line says of `job`. `busy_delay` is for a busy answer that names no time.
/// Throws record_error if the line is no answer to it.
[[nodiscard]] job_report parse_answer(std::string_view line, const message& job,
                                      interval busy_delay);

}  // namespace millrace::cli
