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

}  // namespace millrace::detail
