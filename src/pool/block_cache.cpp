// Each thread keeps a few free blocks of each size. One that frees more than it allocates leaves
// the surplus in a shared depot, a batch at a time, for one that does the opposite.
//
// This is below the seam: it orders nothing that the pool relies on, and never waits.

#include <array>
#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

#include <millrace/detail/block_cache.hpp>

#include "port/port.hpp"

namespace millrace::detail {
namespace {

constexpr std::size_t size_step = 64;
// Reuse would hide a use after free from AddressSanitizer.
constexpr std::size_t largest_block = port::checks_addresses ? 0 : 512;
constexpr std::size_t size_classes = (largest_block / size_step) + 1;
constexpr std::size_t batch_size = 16;
constexpr std::size_t most_batches = 256;  // A full default pool has up to three blocks a task.

struct block {
  block* next;
};

void delete_all(block* first) noexcept {
  while (first != nullptr) {
    ::operator delete(std::exchange(first, first->next));
  }
}

// Batches of one size. A thread that finds it busy does without, so it is safe across a fork.
class alignas(port::isolation) depot {
 public:
  void put(block* batch) noexcept {
    if (try_lock()) {
      if (size_ < most_batches) {
        batches_[size_++] = std::exchange(batch, nullptr);
      }
      unlock();
    }
    delete_all(batch);
  }

  block* take() noexcept {
    block* batch = nullptr;
    if (may_have_batches_.load(std::memory_order_relaxed) && try_lock()) {
      batch = size_ > 0 ? batches_[--size_] : nullptr;
      unlock();
    }
    return batch;
  }

 private:
  bool try_lock() noexcept { return !is_locked_.exchange(true, std::memory_order_acquire); }
  void unlock() noexcept {
    may_have_batches_.store(size_ > 0, std::memory_order_relaxed);
    is_locked_.store(false, std::memory_order_release);
  }

  std::atomic<bool> is_locked_{false};  // Acquire and release, as a lock. Guards the batches.
  std::atomic<bool> may_have_batches_{false};  // Relaxed: it only saves a look.
  std::size_t size_ = 0;
  std::array<block*, most_batches> batches_{};
};

struct free_list {
  block* first = nullptr;
  std::size_t size = 0;    // Less than a batch, between calls.
  block* spare = nullptr;  // A whole batch, or null.
};

// It has no destructor, so it stays usable while the thread's other variables are destroyed.
struct thread_cache {
  std::array<free_list, size_classes> lists{};
  enum { unused, open, closed } state = unused;
};

constinit std::array<depot, size_classes> depots;
constinit thread_local thread_cache own_cache;

// False once the thread is ending. The first call arranges for the cache to be emptied then.
[[gnu::noinline]] bool open_own_cache() noexcept {
  struct closer {
    ~closer() {
      own_cache.state = thread_cache::closed;
      for (free_list& list : own_cache.lists) {
        delete_all(list.spare);
        delete_all(std::exchange(list, {}).first);
      }
    }
  };
  if (own_cache.state == thread_cache::unused) {
    thread_local const closer at_thread_exit;
    own_cache.state = thread_cache::open;
  }
  return own_cache.state == thread_cache::open;
}

// The next block was last used by another thread, or by this one a queueful ago.
void prefetch(const block* next, std::size_t size) noexcept {
  for (std::size_t offset = 0; next != nullptr && offset < size + size_step / 2;
       offset += size_step) {
    port::prefetch_for_writing(reinterpret_cast<const char*>(next) + offset);
  }
}

std::size_t class_of(std::size_t size) noexcept {
  return (size + size_step - 1) / size_step;
}

bool is_cached(std::size_t size) noexcept {
  return size <= largest_block && (own_cache.state == thread_cache::open || open_own_cache());
}

}  // namespace

void* allocate_block(std::size_t size) {
  const std::size_t size_class = class_of(size);
  if (is_cached(size)) {
    free_list& list = own_cache.lists[size_class];
    if (list.first == nullptr) {
      list.first =
          list.spare != nullptr ? std::exchange(list.spare, nullptr) : depots[size_class].take();
      list.size = list.first != nullptr ? batch_size : 0;
    }
    if (list.first != nullptr) {
      --list.size;
      block* const taken = std::exchange(list.first, list.first->next);
      prefetch(list.first, size);
      return taken;
    }
  }
  return ::operator new(size <= largest_block ? size_class * size_step : size);
}

void free_block(void* freed, std::size_t size) noexcept {
  if (!is_cached(size)) {
    ::operator delete(freed);
    return;
  }
  free_list& list = own_cache.lists[class_of(size)];
  list.first = ::new (freed) block{list.first};
  if (++list.size == batch_size) {
    list.size = 0;
    if (block* const surplus = std::exchange(list.spare, std::exchange(list.first, nullptr))) {
      depots[class_of(size)].put(surplus);
    }
  }
}

}  // namespace millrace::detail
