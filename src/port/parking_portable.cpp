// Parking with the standard library alone: a table of waiting lists, chosen by address.

#include <array>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <new>

#include <pthread.h>

#include "port/port.hpp"

namespace millrace::port {
namespace {

// Each sleeper has its own condition, so that words which share a bucket don't wake each other.
struct sleeper {
  const void* word;
  sleeper* next;
  std::condition_variable woken{};
};

struct bucket {
  std::mutex mutex;
  sleeper* first = nullptr;  // Guarded by mutex.
};

// Never destroyed, since a pool with static storage may park during exit.
union bucket_table {
  constexpr bucket_table() noexcept : buckets{} {}
  ~bucket_table() {}  // NOLINT(modernize-use-equals-default)
  std::array<bucket, 61> buckets;
};
constinit bucket_table table;

bucket& bucket_of(const void* word) noexcept {
  // A forked child inherits the locks and the sleepers of threads that it does not have.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ::new (&table) bucket_table; });
  return table.buckets[reinterpret_cast<std::uintptr_t>(word) % table.buckets.size()];
}

}  // namespace

void park(const atomic<std::uint32_t>& word, std::uint32_t expected, time_point deadline) noexcept {
  const cancellation_guard guard;
  bucket& home = bucket_of(&word);
  std::unique_lock lock(home.mutex);
  // A waker changes the word and then takes this lock, so it finds us or we see its change.
  if (word.load() != expected) {
    return;
  }
  sleeper self{.word = &word, .next = home.first};
  home.first = &self;
  if (deadline == never) {
    self.woken.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions): park may return early.
  } else {
    self.woken.wait_until(lock, deadline);  // NOLINT(bugprone-spuriously-wake-up-functions)
  }
  sleeper** link = &home.first;
  while (*link != &self) {
    link = &(*link)->next;
  }
  *link = self.next;
}

void unpark(const atomic<std::uint32_t>* word) noexcept {
  bucket& home = bucket_of(word);
  const std::scoped_lock lock(home.mutex);
  for (sleeper* each = home.first; each != nullptr; each = each->next) {
    if (each->word == word) {
      each->woken.notify_one();
    }
  }
}

void unpark_one(const atomic<std::uint32_t>* word) noexcept {
  unpark(word);
}

}  // namespace millrace::port
