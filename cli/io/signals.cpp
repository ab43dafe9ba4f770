#include "io/signals.hpp"

#include <csignal>
#include <cstdlib>

#include <poll.h>
#include <sys/signalfd.h>

namespace millrace::cli {
namespace {

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // Under nohup, a hang-up must go on meaning nothing.
  struct sigaction hang_up{};
  ::sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) {
    sigaddset(&signals, SIGHUP);
  }
  return signals;
}

}  // namespace

sigset_t all_signals() noexcept {
  sigset_t all;
  sigfillset(&all);
  return all;
}

void unblock_stop_signals() {
  const sigset_t signals = stop_signals();
  ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void die_by(int signal) {
  std::signal(signal, SIG_DFL);
  unblock_stop_signals();
  std::raise(signal);
  std::_Exit(128 + signal);  // Process 1 of a container is immune to its own signals.
}

signal_watcher::signal_watcher() {
  const sigset_t signals = stop_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signals_ = descriptor(::signalfd(-1, &signals, SFD_CLOEXEC), "can't watch for signals");
  thread_ = std::jthread([this] { watch(); });
}

signal_watcher::~signal_watcher() {
  leave_.write = {};
}

auto signal_watcher::respond(response on_signal) -> std::unique_ptr<signal_watcher, withdraw> {
  const std::scoped_lock lock(mutex_);
  response_ = std::move(on_signal);
  return std::unique_ptr<signal_watcher, withdraw>(this);
}

void signal_watcher::withdraw::operator()(signal_watcher* from) const {
  std::vector<std::jthread> joined_without_the_lock;
  const std::scoped_lock lock(from->mutex_);
  from->response_ = {};
  from->calls_.swap(joined_without_the_lock);
}

bool signal_watcher::has_seen_any() const {
  return events_of(signals_.get(), POLLIN) != 0 || has_taken_any_;
}

void signal_watcher::watch() {
  pollfd events[] = {{.fd = leave_.read.get(), .events = POLLIN, .revents = 0},
                     {.fd = signals_.get(), .events = POLLIN, .revents = 0}};
  while (events[0].revents == 0) {
    if (::poll(events, 2, -1) > 0 && events[1].revents != 0) {
      has_taken_any_ = true;
      if (signalfd_siginfo received{}; ::read(signals_.get(), &received, sizeof received) > 0) {
        dispatch(static_cast<int>(received.ssi_signo));
      }
    }
  }
}

void signal_watcher::dispatch(int signal) {
  // timeout(1) signals its child and then its group, and a closing terminal hangs up twice.
  const auto now = std::chrono::steady_clock::now();
  if (signal != SIGINT && now < echoes_until_) {
    return;
  }
  echoes_until_ = now + std::chrono::seconds(1);

  const std::scoped_lock lock(mutex_);
  const int count = static_cast<int>(calls_.size()) + 1;
  if (!response_ || count == 3) {
    die_by(signal);
  }
  try {
    calls_.emplace_back(response_, signal, count);
  } catch (const std::system_error&) {
    // Jobs that have used up the process limit are a likely reason for the signal.
    calls_.emplace_back();
    response_(signal, count);
  }
}

}  // namespace millrace::cli
