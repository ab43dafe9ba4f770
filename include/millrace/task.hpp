#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <millrace/detail/block_cache.hpp>
#include <millrace/detail/callable.hpp>

namespace millrace {

namespace detail {
struct task_access;
}

/// A move-only callable that runs once. This is the form in which a pool hands work back.
///
/// A callable of up to 48 bytes, with a move constructor that can't throw and no more than
/// ordinary alignment, is stored inside the task. Any other goes on the heap.
///
/// If the task came from submit, running it fulfils its future, and destroying it unrun makes the
/// future throw `discarded`.
///
/// Thread safety: one thread at a time.
class task {
 public:
  task() noexcept {}  // NOLINT(modernize-use-equals-default): that would zero the storage.

  /// Throws std::invalid_argument for an empty function.
  template <class F>
    requires(!std::same_as<std::decay_t<F>, task> && detail::runnable<F>)
  task(F&& callable) {  // NOLINT(google-explicit-constructor)
    detail::require_not_empty(callable);
    emplace(std::forward<F>(callable));
  }

  task(task&& other) noexcept { take(other); }

  task& operator=(task&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }

  ~task() { reset(); }

  explicit operator bool() const noexcept { return operations_ != nullptr; }

  /// Runs the callable and destroys it, also if it throws. The task is empty afterwards.
  void operator()(const std::stop_token& stop = {}) {
    detail::require_not_empty(*this);
    std::exchange(operations_, nullptr)->consume(storage_, stop);
  }

 private:
  friend detail::task_access;

  static constexpr std::size_t inline_size = 48;
  static constexpr std::size_t inline_alignment = alignof(std::max_align_t);

  struct operations {
    void (*consume)(void* stored, const std::stop_token&);
    void (*relocate)(void* from, void* to) noexcept;  // Null if copying the bytes will do.
    void (*destroy)(void* stored) noexcept;
  };

  template <class F>
  static constexpr bool fits_inline = sizeof(F) <= inline_size && alignof(F) <= inline_alignment &&
                                      std::is_nothrow_move_constructible_v<F>;

  template <class F>
  struct box : detail::block_allocated {
    template <class From>
    box(std::in_place_t /*tag*/, From&& from) : callable(std::forward<From>(from)) {}

    F callable;
  };

  template <class F>
  struct model {
    static box<F>* boxed(void* stored) noexcept {
      return *std::launder(static_cast<box<F>**>(stored));
    }

    static F& callable(void* stored) noexcept {
      if constexpr (fits_inline<F>) {
        return *std::launder(static_cast<F*>(stored));
      } else {
        return boxed(stored)->callable;
      }
    }

    static void destroy(void* stored) noexcept {
      if constexpr (fits_inline<F>) {
        callable(stored).~F();
      } else {
        delete boxed(stored);
      }
    }

    static void consume(void* stored, const std::stop_token& stop) {
      struct destroy_on_exit {
        void* stored;
        ~destroy_on_exit() { destroy(stored); }
      } const guard{stored};
      static_cast<void>(detail::call(callable(stored), stop));
    }

    static void relocate(void* from, void* to) noexcept {
      if constexpr (fits_inline<F>) {
        ::new (to) F(std::move(callable(from)));
        destroy(from);
      }
    }

    static constexpr bool bytewise = !fits_inline<F> || std::is_trivially_copyable_v<F>;
    static constexpr operations table{consume, bytewise ? nullptr : relocate, destroy};
  };

  // The next two require that this task is empty.
  template <class F>
  void emplace(F&& callable) {
    using stored = std::decay_t<F>;
    if constexpr (std::same_as<stored, task>) {
      take(callable);
    } else {
      if constexpr (fits_inline<stored>) {
        ::new (static_cast<void*>(storage_)) stored(std::forward<F>(callable));
      } else {
        ::new (static_cast<void*>(storage_))
            box<stored>*(new box<stored>(std::in_place, std::forward<F>(callable)));
      }
      operations_ = &model<stored>::table;
    }
  }

  void take(task& other) noexcept {
    operations_ = std::exchange(other.operations_, nullptr);
    if (operations_ == nullptr) {
      return;
    }
    if (operations_->relocate != nullptr) {
      operations_->relocate(other.storage_, storage_);
    } else {
      std::memcpy(storage_, other.storage_, inline_size);
    }
  }

  void reset() noexcept {
    if (operations_ != nullptr) {
      std::exchange(operations_, nullptr)->destroy(storage_);
    }
  }

  alignas(inline_alignment) std::byte storage_[inline_size];
  const operations* operations_ = nullptr;
};

}  // namespace millrace
