#pragma once

// The names of src/port/port.hpp, on the simulated machine. Memory orders are ignored: every run
// is sequentially consistent.

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "simulation/simulation.hpp"

namespace millrace::port {

template <class T>
class atomic {
  using order = std::memory_order;
  using site = sim::site;

 public:
  atomic() noexcept : atomic(T{}) {}
  explicit atomic(T initial) noexcept { set(initial); }

  T load(order /*unused*/ = {}, site where = site::current()) const noexcept {
    identity_.read(where);
    return get();
  }

  void store(T value, order /*unused*/ = {}, site where = site::current()) noexcept {
    exchange(value, {}, where);
  }

  T exchange(T value, order /*unused*/ = {}, site where = site::current()) noexcept {
    return modify(where, [&](T) { return value; });
  }

  T fetch_add(T more, order /*unused*/ = {}, site where = site::current()) noexcept {
    return modify(where, [&](T old) { return static_cast<T>(old + more); });
  }

  T fetch_sub(T less, order /*unused*/ = {}, site where = site::current()) noexcept {
    return modify(where, [&](T old) { return static_cast<T>(old - less); });
  }

  bool compare_exchange_strong(T& expected, T desired, order /*unused*/ = {},
                               site where = site::current()) noexcept {
    const T found = modify(where, [&](T old) { return old == expected ? desired : old; });
    return std::exchange(expected, found) == found;
  }

  bool compare_exchange_weak(T& expected, T desired, order /*unused*/ = {},
                             site where = site::current()) noexcept {
    return !sim::mishap() && compare_exchange_strong(expected, desired, {}, where);
  }

 private:
  using bytes = std::array<std::byte, sizeof(T)>;  // NOLINT(bugprone-sizeof-expression)

  T get() const noexcept { return std::bit_cast<T>(value_); }
  void set(T value) noexcept { value_ = std::bit_cast<bytes>(value); }

  template <class Change>
  T modify(site where, Change change) noexcept {
    identity_.write(where);
    const T old = get();
    set(change(old));
    return old;
  }

  bytes value_;
  sim::object identity_;
};

class mutex {
 public:
  mutex() = default;
  ~mutex();

  void lock(sim::site where = sim::site::current()) noexcept;
  void unlock(sim::site where = sim::site::current()) noexcept;

 private:
  sim::object identity_;
  std::optional<sim::thread_id> owner_;
};

struct thread_attributes {
  thread_attributes(std::size_t /*stack_size*/) {}  // NOLINT(google-explicit-constructor)
};

struct [[maybe_unused]] cancellation_guard {};

class thread {
 public:
  thread() noexcept = default;
  thread(const thread_attributes& attributes, std::function<void()> body);
  thread(thread&& other) noexcept : id_(std::exchange(other.id_, std::nullopt)) {}
  thread& operator=(thread&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }

  void join(sim::site where = sim::site::current()) noexcept;

 private:
  std::optional<sim::thread_id> id_;
};

std::chrono::steady_clock::time_point now() noexcept;
void park(const atomic<std::uint32_t>& word, std::uint32_t expected,
          std::chrono::steady_clock::time_point deadline,
          sim::site where = sim::site::current()) noexcept;
void unpark(const atomic<std::uint32_t>* word, sim::site where = sim::site::current()) noexcept;
void relax() noexcept;
void yield() noexcept;
inline void minimise_timer_slack() noexcept {}
std::size_t affinity_count() noexcept;
void name_this_thread(const std::string& prefix, std::uint64_t number) noexcept;

/// The calling thread's own pointer for `key`, null at first.
std::shared_ptr<void>& local_storage(const void* key);

template <class T>
T& local() noexcept {
  static constexpr char key = 0;
  std::shared_ptr<void>& instance = local_storage(&key);
  if (!instance) {
    instance = std::make_shared<T>();
  }
  return *static_cast<T*>(instance.get());
}

inline constexpr std::size_t least_ring_size = 2;

inline std::chrono::nanoseconds thread_cpu_time() noexcept {
  return {};
}
inline std::uint32_t fork_count() noexcept {
  return 0;
}
inline void watch_forks() {}
inline std::size_t min_stack_size() noexcept {
  return 1;
}

}  // namespace millrace::port

namespace millrace::sim {

/// A flag that is set once, and that threads can wait for.
class event {
 public:
  void set(site where = site::current()) noexcept;
  void wait(site where = site::current()) const noexcept;

 private:
  object identity_;
  bool is_set_ = false;
};

}  // namespace millrace::sim

namespace millrace::port {

/// The standard one takes all simulated threads for the same, so its destructor would not wait for
/// a call under way on another. This adds that wait.
template <class Callback>
class stop_callback {
 public:
  stop_callback(const std::stop_token& stop, Callback callback) {
    if (stop.stop_possible()) {
      call_ = std::make_shared<call>(std::move(callback));
      identity_.read(sim::site::current());
      registration_.emplace(stop, invoker{call_});
    }
  }

  ~stop_callback() {
    if (call_) {
      identity_.read(sim::site::current());
      if (call_->caller && call_->caller != sim::this_thread_id()) {
        call_->returned.wait();
      }
    }
  }

 private:
  struct call {
    explicit call(Callback&& given) : callback(std::move(given)) {}

    Callback callback;
    std::optional<sim::thread_id> caller;
    sim::event returned;
  };

  struct invoker {
    std::shared_ptr<call> shared;

    void operator()() const {
      const std::shared_ptr<call> kept = shared;  // The callback may destroy this.
      kept->caller = sim::this_thread_id();
      kept->callback();
      kept->returned.set();
    }
  };

  sim::object identity_;
  std::shared_ptr<call> call_;
  std::optional<std::stop_callback<invoker>> registration_;
};

}  // namespace millrace::port
