#pragma once

#include <cstddef>
#include <new>

namespace millrace::detail {

/// Memory for what one thread makes and another soon destroys, which general allocators are slow
/// at. Small blocks are reused, and pass between threads in batches. The rest come from
/// `operator new`. A block is freed with the size that it was allocated with.
void* allocate_block(std::size_t size);
void free_block(void* freed, std::size_t size) noexcept;

/// Has `new` and `delete` of a derived class use those two.
struct block_allocated {
  // NOLINTNEXTLINE(misc-new-delete-overloads): its delete is the one that takes a size.
  static void* operator new(std::size_t size) { return allocate_block(size); }
  static void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }

  static void* operator new(std::size_t size, std::align_val_t alignment) {
    return ::operator new(size, alignment);
  }
  static void operator delete(void* block, std::align_val_t alignment) noexcept {
    ::operator delete(block, alignment);
  }
};

/// The same for a container.
template <class T>
struct block_allocator {
  using value_type = T;

  block_allocator() noexcept = default;
  template <class Other>
  explicit block_allocator(block_allocator<Other> /*other*/) noexcept {}

  // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer.
  T* allocate(std::size_t count) { return static_cast<T*>(allocate_block(count * sizeof(T))); }
  void deallocate(T* first, std::size_t count) noexcept {
    free_block(static_cast<void*>(first), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)

  friend bool operator==(block_allocator, block_allocator) = default;
};

}  // namespace millrace::detail
