#include "run/feeder.hpp"

#include <exception>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "input/record.hpp"
#include "io/log.hpp"
#include "message_size.hpp"

namespace millrace::cli {
namespace {

// So few that the first job need not wait for a whole piece of the input to be read.
constexpr std::size_t most_in_a_batch = 128;

// Longer than this, the jobs before a fault would keep the user from hearing of it.
constexpr std::size_t most_jobs_before_a_late_error = 100;

}  // namespace

feeder::feeder(const parts& wired)
    : with_(wired), thread_([this](const std::stop_token& stop) { run(stop); }) {}

feeder::outcome feeder::finish() {
  thread_ = {};
  return outcome_;
}

void feeder::run(const std::stop_token& stop) {
  try {
    message_reader reader(
        with_.options, with_.longest_body,
        [&](message&& next, input_place place) { take(std::move(next), place, stop); });
    if (!reader.read(
            with_.input, with_.signals, [this] { flush(); }, stop) ||
        stop.stop_requested()) {
      return;
    }
  } catch (const std::exception& error) {
    outcome_.error = error.what();
    if (with_.unfinished.size() > most_jobs_before_a_late_error) {
      log::warn(outcome_.error + "; the run will end after the jobs before that");
    }
  }
  try {
    flush();
  } catch (const std::exception& error) {
    outcome_ = {.error = error.what()};
  }
  has_ended_ = true;
  with_.jobs.end_input();
}

void feeder::take(message&& next, input_place place, const std::stop_token& stop) {
  if (stop.stop_requested()) {
    return;
  }
  if (outcome_.last_line == 0) {
    require_fields(next, place);
  }
  const auto [standing, identity] = with_.history.judge(next, place.number);
  outcome_.last_line = place.last_line;
  if (standing != job_history::standing::to_run) {
    ++(standing == job_history::standing::duplicate ? duplicates_ : done_before_);
    return;
  }

  next.id = std::to_string(place.number);
  const bool has_room = with_.unfinished.add(
      place.number, {.line = place.line, .bytes = size_of(next), .identity = identity});
  if (with_.order != nullptr) {
    with_.order->expect(place.number);
  }
  batch_.push_back(std::move(next));
  ++queued_;
  if (!has_room || batch_.size() == most_in_a_batch) {
    flush();
  }
  if (!has_room) {
    with_.unfinished.await_room(stop);
  }
}

// A mistyped name would otherwise fail every job, one by one.
void feeder::require_fields(const message& first, input_place place) const {
  try {
    with_.arguments.require_fields_in(first.body);
  } catch (const record_error& error) {
    throw std::runtime_error(fmt::format(
        "{} {} {}{}", unit_of(with_.options.division), place.line, error.what(),
        with_.options.has_records() ? "" : "; {field.NAME} goes with --csv or --jsonl"));
  }
}

void feeder::flush() {
  if (!batch_.empty()) {
    std::vector<message> batch = std::exchange(batch_, {});
    with_.jobs.add(batch);
  }
}

}  // namespace millrace::cli
