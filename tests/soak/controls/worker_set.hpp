#pragma once

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <sys/wait.h>

#include "soak/controls/await.hpp"
#include "soak/controls/plan.hpp"
#include "soak/controls/trace.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"

namespace millrace::test::soak {

/// The workers' processes. Those in the even slots use the library, and the others are the command.
class worker_set {
 public:
  worker_set(std::string address, const trace& log) : address_(std::move(address)), log_(log) {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      start(slot);
    }
  }

  [[nodiscard]] pid_t process_of(std::size_t slot) const { return slots_.at(slot).child->id(); }

  /// It is frozen first. So at the time in the trace it has done all that it ever will, and still
  /// holds its messages.
  void kill_and_replace(std::size_t slot) {
    process& victim = *slots_.at(slot).child;
    victim.signal(SIGSTOP);
    await("a worker did not freeze", [&] { return is_frozen_or_gone(victim); }, 1ms);
    log_.add({.what = event::killed, .worker = slots_[slot].number});
    victim.signal(SIGKILL);
    require(victim.wait() == 128 + SIGKILL, slot, "ended by itself");
    require_no_fault(slot);
    start(slot);
  }

  void require_alive() {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      require(slots_[slot].child->running(), slot, "ended by itself");
    }
  }

  /// The command exits 1 if it has made dead letters.
  void stop_lasting() {
    slots_[lasting_library].child->signal(SIGTERM);
    slots_[lasting_command].child->signal(SIGTERM);
    require(slots_[lasting_library].child->wait(90s) == 0, lasting_library, "failed");
    require(slots_[lasting_command].child->wait() <= 1, lasting_command, "failed");
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      require_no_fault(slot);
    }
  }

 private:
  struct worker {
    std::int64_t number = 0;
    std::unique_ptr<process> child;
  };

  static bool is_frozen_or_gone(const process& child) {
    siginfo_t change{};
    ::waitid(P_PID, static_cast<id_t>(child.id()), &change, WSTOPPED | WEXITED | WNOHANG | WNOWAIT);
    return change.si_pid != 0;
  }

  void start(std::size_t slot) {
    const std::int64_t number = started_++;
    std::vector<std::string> command{build_path("bin/soak_library_worker"), address_};
    if (slot % 2 == 1) {
      command = {build_path("bin/millrace"),
                 "work",
                 address_,
                 "--quiet",
                 "--persistent",
                 "--threads=" + std::to_string(threads),
                 "--queue-capacity=" + std::to_string(queue_capacity),
                 "--rate=" + std::to_string(own_rate) + "/s",
                 "--max-attempts=" + std::to_string(max_attempts),
                 "--backoff=" + std::to_string(backoff.count()) + "ms",
                 "--kill-after=1m",
                 "--",
                 build_path("bin/soak_handler")};
    }
    command.insert(command.end(), {log_.path(), std::to_string(number)});
    slots_[slot] = {.number = number, .child = std::make_unique<process>(std::move(command))};
  }

  // A killed process, or a command's handler, has no exit status in which a sanitizer could report.
  void require_no_fault(std::size_t slot) const {
    require(slots_[slot].child->errors().find("Sanitizer") == std::string::npos, slot,
            "has a fault");
  }

  void require(bool holds, std::size_t slot, const std::string& complaint) const {
    if (!holds) {
      constexpr std::size_t shown = 8000;
      const std::string said = slots_[slot].child->errors();
      throw std::runtime_error("worker " + std::to_string(slots_[slot].number) + ' ' + complaint +
                               ":\n" + said.substr(said.size() > shown ? said.size() - shown : 0));
    }
  }

  const std::string address_;
  const trace& log_;
  std::int64_t started_ = 0;
  std::array<worker, workers> slots_;
};

}  // namespace millrace::test::soak
