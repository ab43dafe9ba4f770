#include "handlers/persistent_executor.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "handlers/protocol.hpp"
#include "input/record.hpp"
#include "io/log.hpp"
#include "jobs/cpu_time.hpp"
#include "json.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

using enum handler_reply::kind;
using awaited = handler_process::awaited;

constexpr std::chrono::seconds silence_before_a_hint{3};
constexpr std::string_view flushing_hint =
    "a handler must end each answer with a line feed and flush it, as Python's "
    "print(..., flush=True) does";

std::string printed_text(std::string_view line) {
  constexpr std::size_t most_of_a_line = 200;
  return "printed " + excerpt(line, most_of_a_line);
}

std::string no_answer_text(std::string_view line, std::string_view fault) {
  return fmt::format("the handler {}, which {}; its standard output is for answers alone",
                     printed_text(line), fault);
}

}  // namespace

persistent_executor::persistent_executor(const job_command& command, launcher& starter,
                                         console_writer& console, job_options options,
                                         const rate_limit& rate, const staged_stop& stop)
    : launcher_(starter),
      options_(std::move(options)),
      handlers_(command, starter, console, options_.limits, stop) {
  if (rate.starts) {
    pacer_.emplace(rate);
  }
}

job_report persistent_executor::execute(const message& job, const std::stop_token& stop) {
  const std::string request = request_text(job) + '\n';
  handler_pool::loan borrowed(handlers_);
  handler_slot& slot = borrowed.slot();
  try {
    for (;;) {
      if (std::optional<job_report> report = try_on(slot, job, request, stop)) {
        return std::move(*report);
      }
    }
  } catch (...) {
    slot = {};  // This kills a handler that may be in the middle of the message.
    throw;
  }
}

// A process that is reaped between the two readings is in neither, until the next call.
std::chrono::nanoseconds persistent_executor::cpu_time() {
  const std::scoped_lock lock(cpu_mutex_);
  const std::chrono::nanoseconds reaped = cpu_time_of_reaped_children();
  return cpu_time_ = std::max(cpu_time_, reaped + launcher_.cpu_time_of_live_sessions());
}

// Empty if the handler failed between two messages, which is no fault of this one.
std::optional<job_report> persistent_executor::try_on(handler_slot& slot, const message& job,
                                                      std::string_view request,
                                                      const std::stop_token& stop) {
  if (slot.handler && !slot.handler->is_ready()) {
    replace(slot, slot.handler->unexpected_output(), stop);
  }
  if (!slot.handler) {
    handlers_.start(slot, stop);
  }
  if (!slot.handler) {
    return job_report{.result = job_result::retry, .reason = "stopped before a handler started"};
  }

  const handler_reply reply = ask(slot, request, stop);
  if (reply.what == line) {
    try {
      job_report report = parse_answer(reply.line, job, options_.statuses.busy_delay);
      slot.has_answered = true;
      slot.failures = 0;
      return report;
    } catch (const record_error& error) {
      const bool is_cut = reply.line.size() > handler_channel::longest_line;
      return fail(slot, no_answer_text(reply.line, is_cut ? "is over 1 MiB long" : error.what()),
                  {}, stop);
    }
  }
  if (reply.what == stopped) {
    return failure_report("interrupted", handlers_.end(slot, {}, stop), {});
  }
  const bool is_unread = slot.handler->withdraw();
  if (is_unread && slot.has_answered) {
    replace(slot, reply.line, stop);
    return std::nullopt;
  }
  if (reply.what == early_line) {
    return fail(slot, no_answer_text(reply.line, "came before it had read its message"), {}, stop);
  }
  if (reply.what == ended) {
    return fail(slot, "the handler ended without an answer", options_.limits.linger, stop);
  }
  job_report report = fail(slot, cause_of_silence(is_unread, slot.has_answered), {}, stop);
  report.timed_out = true;
  return report;
}

handler_reply persistent_executor::ask(handler_slot& slot, std::string_view request,
                                       const std::stop_token& stop) {
  handler_process& handler = *slot.handler;
  if (pacer_ && !slot.has_answered) {
    // A new handler has started up once it takes the first byte, with which it can do nothing.
    handler.send(request.substr(0, 1));
    request.remove_prefix(1);
    if (handler_reply reply = handler.await(awaited::reading, options_.limits.timeout, stop);
        reply.what != read) {
      return reply;
    }
  }
  if (pacer_) {
    pacer_->await_turn(stop);
  }
  if (stop.stop_requested()) {
    return {stopped};
  }
  handler.send(request);
  return slot.has_answered ? handler.await(awaited::answer, options_.limits.timeout, stop)
                           : await_first_answer(handler, stop);
}

handler_reply persistent_executor::await_first_answer(handler_process& handler,
                                                      const std::stop_token& stop) {
  const std::chrono::nanoseconds timeout = options_.limits.timeout.length();
  for (auto waited = silence_before_a_hint; waited < timeout && !hinted_at_flushing_.test();
       waited += std::chrono::seconds(1)) {
    if (handler_reply reply = handler.await(awaited::answer, waited, stop); reply.what != silent) {
      return reply;
    }
    if (handler.has_begun_reading() && !hinted_at_flushing_.test_and_set()) {
      log::warn(fmt::format("a handler has read its first message, and given no answer in {}; {}",
                            duration_text(waited), flushing_hint));
    }
  }
  return handler.await(awaited::answer, timeout, stop);
}

std::string persistent_executor::cause_of_silence(bool is_unread, bool has_answered) const {
  const std::string cause = "timed out after " + duration_text(options_.limits.timeout);
  if (is_unread) {
    return cause + ", before the handler had read its message";
  }
  return has_answered ? cause : fmt::format("{}, with no answer yet ({})", cause, flushing_hint);
}

job_report persistent_executor::fail(handler_slot& slot, const std::string& cause,
                                     interval patience, const std::stop_token& stop) {
  const job_outcome outcome = handlers_.end(slot, patience, stop);
  ++slot.failures;
  slot.failed_at = std::chrono::steady_clock::now();
  return failure_report(cause, outcome, options_.statuses);
}

// A handler may exit after any answer, to give back its memory, say.
void persistent_executor::replace(handler_slot& slot, std::string_view printed,
                                  const std::stop_token& stop) {
  const std::string fault =
      printed.empty() ? "" : printed_text(printed.substr(0, printed.find('\n')));
  const job_outcome outcome = handlers_.end(slot, options_.limits.linger, stop);
  if (!fault.empty() || outcome.status != 0) {
    log::warn(fmt::format("between two messages, a handler {}; starting another",
                          fault.empty() ? "ended: " + status_text(outcome.status) : fault));
  }
}

}  // namespace millrace::cli
