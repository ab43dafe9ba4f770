#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <memory>
#include <system_error>

#include <sched.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "port/port.hpp"

namespace millrace::port {
namespace {

void check(int error, const char* what) {
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), what);
  }
}

struct start_request {
  thread_attributes attributes;
  std::function<void()> body;
};

// Not noexcept, since pthread_exit unwinds through it.
void* run_thread(void* owned) {
  const std::unique_ptr<start_request> request(static_cast<start_request*>(owned));
  request->attributes.apply();
  request->body();
  return nullptr;
}

// The thread starts with every signal blocked, so that it takes none before it has its own mask.
int create_with_signals_blocked(pthread_t& handle, const pthread_attr_t& attributes,
                                start_request* request) noexcept {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(&handle, &attributes, run_thread, request);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

bool continues_a_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

}  // namespace

thread::thread(const thread_attributes& attributes, std::function<void()> body) {
  auto request = std::make_unique<start_request>(start_request{attributes, std::move(body)});
  pthread_attr_t native;
  check(pthread_attr_init(&native), "millrace: can't create a thread");
  const std::unique_ptr<pthread_attr_t, int (*)(pthread_attr_t*)> cleanup(&native,
                                                                          pthread_attr_destroy);
  if (attributes.stack_size() != 0) {
    check(pthread_attr_setstacksize(&native, attributes.stack_size()),
          "millrace: can't set stack_size");
  }
  pthread_t handle{};
  check(create_with_signals_blocked(handle, native, request.get()),
        "millrace: can't create a thread");
  request.release();  // NOLINT(bugprone-unused-return-value): run_thread owns it now.
  handle_ = handle;
}

thread::~thread() {
  if (handle_) {
    pthread_detach(*handle_);
  }
}

void thread::join() noexcept {
  if (const auto handle = std::exchange(handle_, std::nullopt)) {
    const cancellation_guard guard;
    pthread_join(*handle, nullptr);
  }
}

void name_this_thread(const std::string& prefix, std::uint64_t number) noexcept {
  std::array<char, 16> name{};  // Linux's limit, with the terminator.
  const auto serial = static_cast<unsigned>(number % 1'000'000'000);
  const auto suffix_size = static_cast<std::size_t>(std::snprintf(nullptr, 0, "-%u", serial));
  std::size_t kept = std::min(prefix.size(), name.size() - 1 - suffix_size);
  while (kept > 0 && continues_a_character(prefix[kept])) {
    --kept;
  }
  prefix.copy(name.data(), kept);
  std::snprintf(&name[kept], name.size() - kept, "-%u", serial);
#ifdef __APPLE__
  pthread_setname_np(name.data());
#else
  pthread_setname_np(pthread_self(), name.data());
#endif
}

std::size_t min_stack_size() noexcept {
  return static_cast<std::size_t>(std::max(sysconf(_SC_THREAD_STACK_MIN), 1L));
}

std::chrono::nanoseconds thread_cpu_time() noexcept {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

void minimise_timer_slack() noexcept {
#ifdef __linux__
  prctl(PR_SET_TIMERSLACK, 1UL);
#endif
}

void yield() noexcept {
  sched_yield();
}

std::size_t affinity_count() noexcept {
#ifdef __linux__
  std::array<cpu_set_t, 8> allowed{};  // Room for the most CPUs that Linux can be built for.
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) == 0) {
    return static_cast<std::size_t>(CPU_COUNT_S(sizeof allowed, allowed.data()));
  }
#endif
  return static_cast<std::size_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
}

void watch_forks() {
  static const int error =
      pthread_atfork(nullptr, nullptr, [] { forks.fetch_add(1, std::memory_order_relaxed); });
  check(error, "millrace: can't register a fork handler");
}

}  // namespace millrace::port
