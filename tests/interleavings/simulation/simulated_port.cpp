#include "simulation/simulated_port.hpp"

#include <system_error>

#include <millrace/pool_options.hpp>

#include "simulation/machine.hpp"

namespace millrace {

using sim::machine;

std::size_t available_cpus() {
  return port::affinity_count();
}

void sim::event::set(site where) noexcept {
  identity_.write(where);
  is_set_ = true;
  machine::running().wake(this);
}

void sim::event::wait(site where) const noexcept {
  identity_.read(where);
  if (!is_set_) {
    machine::running().block(this, "waits for an event");
  }
}

namespace port {

mutex::~mutex() {
  sim::require(!owner_, "a mutex is unlocked when it is destroyed");
}

void mutex::lock(sim::site where) noexcept {
  for (identity_.write(where); owner_; identity_.write(where)) {
    machine::running().block(this, "waits for a mutex");
  }
  owner_ = sim::this_thread_id();
}

void mutex::unlock(sim::site where) noexcept {
  identity_.write(where);
  sim::require(owner_ == sim::this_thread_id(), "a mutex is unlocked by its owner", where);
  owner_.reset();
  machine::running().wake(this);
}

thread::thread(const thread_attributes& /*attributes*/, std::function<void()> body) {
  if (machine::running().refuses_thread()) {
    throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
  }
  id_ = machine::running().spawn(std::move(body));
}

void thread::join(sim::site where) noexcept {
  if (const auto joined = std::exchange(id_, std::nullopt)) {
    machine::running().join(*joined, where);
  }
}

std::chrono::steady_clock::time_point now() noexcept {
  return machine::running().now();
}

void park(const atomic<std::uint32_t>& word, std::uint32_t expected,
          std::chrono::steady_clock::time_point deadline, sim::site where) noexcept {
  if (word.load({}, where) != expected || deadline <= now()) {
    return;
  }
  if (sim::mishap()) {
    machine::running().doze();
  } else {
    machine::running().block(&word, "is parked", deadline);
  }
}

void unpark(const atomic<std::uint32_t>* word, sim::site where) noexcept {
  machine::running().step(sim::access::waking(), where);
  machine::running().wake(word);
}

void relax() noexcept {
  machine::running().relax();
}

void yield() noexcept {
  machine::running().yield();
}

std::size_t affinity_count() noexcept {
  return machine::running().cpus();
}

void name_this_thread(const std::string& prefix, std::uint64_t number) noexcept {
  machine::running().rename(prefix + '-' + std::to_string(number));
}

std::shared_ptr<void>& local_storage(const void* key) {
  return machine::running().local_storage(key);
}

}  // namespace port
}  // namespace millrace
