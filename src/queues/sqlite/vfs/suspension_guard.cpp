#include "queues/sqlite/vfs/suspension_guard.hpp"

#include <array>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <cstddef>
#include <memory>
#include <mutex>

#include <pthread.h>

namespace millrace::detail::sqlite {
namespace {

// SIGCONT cancels a stop that is waiting, so it is caught first and released last.
constexpr std::array signals{SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};

constexpr int unguarded = -1;
constexpr int no_stop = 0;

/// One of the two above, or the signal that waits. It orders nothing else.
std::atomic<int> waiting_stop{unguarded};
static_assert(std::atomic<int>::is_always_lock_free, "a signal handler uses it");

thread_local int depth = 0;

void on_signal(int signal);

bool is_set_by_program(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != on_signal;
}

/// False if the program has its own use for the signal.
bool start_catching(int signal) {
  struct sigaction action{};
  ::sigaction(signal, nullptr, &action);
  if (is_set_by_program(action)) {
    return false;
  }
  action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  return ::sigaction(signal, &action, nullptr) == 0;
}

/// False if the program has meanwhile set an action of its own, which then stays.
bool restore_default(int signal) {
  struct sigaction usual{};
  usual.sa_handler = SIG_DFL;
  struct sigaction replaced{};
  ::sigaction(signal, &usual, &replaced);
  if (is_set_by_program(replaced)) {
    ::sigaction(signal, &replaced, nullptr);
  }
  return !is_set_by_program(replaced);
}

/// Returns when the process has been stopped and continued.
void stop_by(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigset_t before;
  ::pthread_sigmask(SIG_UNBLOCK, &only, &before);
  std::raise(signal);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void on_signal(int signal) {
  const int wanted = signal == SIGCONT ? no_stop : signal;
  for (int seen = waiting_stop; seen != unguarded;) {
    if (waiting_stop.compare_exchange_weak(seen, wanted)) {
      return;
    }
  }
  // The last guard ended while the signal was on its way.
  const int saved = errno;
  if (signal != SIGCONT && restore_default(signal)) {
    stop_by(signal);
  }
  errno = saved;
}

/// The threads that have a guard.
class guarded_threads {
 public:
  static guarded_threads& instance() {
    // Never destroyed, since a queue may be a static object.
    static guarded_threads* const only = [] {
      auto* const made = new guarded_threads;
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] { instance().start_over(); });
      return made;
    }();
    return *only;
  }

  void enter() {
    std::unique_lock lock(mutex_);
    stopped_.wait(lock, [this] { return count_ == 0 || waiting_stop == no_stop; });
    if (count_++ == 0) {
      waiting_stop = no_stop;
      for (std::size_t i = 0; i < signals.size(); ++i) {
        caught_[i] = start_catching(signals[i]);
      }
    }
  }

  void leave() {
    const std::scoped_lock lock(mutex_);
    if (--count_ == 0) {
      if (const int signal = release_signals(); signal != no_stop) {
        stop_by(signal);
      }
    }
    stopped_.notify_all();
  }

 private:
  int release_signals() {
    for (std::size_t i = signals.size(); i-- > 0;) {
      if (caught_[i]) {
        restore_default(signals[i]);
      }
    }
    return waiting_stop.exchange(unguarded);
  }

  // A forked child has none of the threads that hold a guard or wait for one.
  void start_over() {
    if (count_ > 0) {
      release_signals();
    }
    count_ = 0;
    std::construct_at(&stopped_);
    mutex_.unlock();
  }

  std::mutex mutex_;  // Guards the rest, and is held across each fork.
  std::condition_variable stopped_;
  int count_ = 0;
  std::array<bool, signals.size()> caught_{};
};

}  // namespace

suspension_guard::suspension_guard() {
  if (depth == 0) {
    guarded_threads::instance().enter();
  }
  ++depth;
}

suspension_guard::~suspension_guard() {
  if (--depth == 0) {
    guarded_threads::instance().leave();
  }
}

}  // namespace millrace::detail::sqlite
