#include "brokers/rig/own_broker.hpp"

#include <chrono>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "support/paths.hpp"
#include "support/process.hpp"

namespace millrace::test {
namespace {

std::string run_script(std::vector<std::string> arguments,
                       const std::vector<std::string>& environment = {}) {
  arguments.insert(arguments.begin(), source_path("tests/brokers/scripts/broker"));
  process script(std::move(arguments), {.environment = environment});
  if (script.wait(std::chrono::minutes(4)) != 0) {
    throw std::runtime_error(script.output() + script.errors());
  }
  return script.output();
}

}  // namespace

own_broker::own_broker(broker_kind kind, const std::vector<std::string>& variations)
    : directory_(std::filesystem::temp_directory_path() / ("millrace-" + fresh_queue_name())),
      server_(kind, directory_) {
  // If this throws, what it leaves behind goes when the process ends.
  run_script({"create", name_of(kind), directory_}, variations);
}

own_broker::~own_broker() {
  try {
    run_script({"remove", directory_});
  } catch (const std::exception& error) {
    std::cerr << "cannot remove a broker: " << error.what() << '\n';
  }
}

void own_broker::restart() {
  run_script({"stop", directory_});
  run_script({"start", directory_});
}

void own_broker::crash_and_restart() {
  run_script({"crash", directory_});
  run_script({"start", directory_});
}

std::string own_broker::control(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"ctl", directory_});
  return run_script(std::move(arguments));
}

void own_broker::evaluate(const std::string& erlang) {
  control({"eval", erlang + "."});
}

}  // namespace millrace::test
