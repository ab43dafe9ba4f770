#pragma once

#include <span>
#include <string>
#include <vector>

#include <millrace/queue.hpp>
#include <millrace/queue_admin.hpp>

#include "input/input_options.hpp"
#include "queue_access.hpp"
#include "run/run_request.hpp"
#include "ui/ui_request.hpp"
#include "worker/work_request.hpp"

// The subcommands. Each returns the exit status, or throws what stopped it.
namespace millrace::cli {

inline constexpr int exit_success = 0;
inline constexpr int exit_failed_jobs = 1;
inline constexpr int exit_error = 2;
inline constexpr int exit_by_signal = 128;  ///< Plus its number.

/// main's arguments, the program's name included.
using own_arguments = std::span<char* const>;

enum class dead_format { text, json, bodies };

using id_list = std::vector<std::string>;

/// Of `access`, only the options count.
int run(const queue_access& access, const run_request& request, own_arguments arguments);
int push(const queue_access& access, const input_options& options);
int work(const queue_access& access, const work_request& request, own_arguments arguments);
int status(const queue_access& access, bool as_json);
int list_dead(const queue_access& access, dead_format format);
/// With no ids, these two take every dead letter.
int retry_dead(const queue_access& access, const id_list& ids, bool as_json);
int purge_dead(const queue_access& access, const id_list& ids, bool as_json);
int list(const queue_access& access, const message_filter& filter, bool as_json);
int show(const queue_access& access, const std::string& id, bool as_json);
int cancel(const queue_access& access, const id_list& ids, bool as_json);
int promote(const queue_access& access, const id_list& ids, bool as_json);
/// Makes the change, if it has any, and shows the limits.
int limit(const queue_access& access, const queue_limits& change, bool as_json);
int pause(const queue_access& access, bool as_json);
int resume(const queue_access& access, bool as_json);
int serve_ui(const queue_access& access, const ui_request& request);
int schema();
int demo(own_arguments arguments);

}  // namespace millrace::cli
