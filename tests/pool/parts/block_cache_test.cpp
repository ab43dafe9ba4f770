#include <algorithm>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <millrace/detail/block_cache.hpp>

#include "port/port.hpp"

namespace millrace::detail {
namespace {

std::vector<void*> allocate_blocks(std::size_t count, std::size_t size) {
  std::vector<void*> blocks(count);
  std::ranges::generate(blocks, [&] { return std::memset(allocate_block(size), 1, size); });
  return blocks;
}

void free_blocks(const std::vector<void*>& blocks, std::size_t size) {
  std::ranges::for_each(blocks, [&](void* each) { free_block(each, size); });
}

TEST(block_cache, never_hands_one_block_out_twice) {
  for (std::size_t size = 8; size < 700; size += 28) {
    free_blocks(allocate_blocks(3000, size), size);
    const std::vector<void*> blocks = allocate_blocks(3000, size);
    EXPECT_EQ(std::set(blocks.begin(), blocks.end()).size(), blocks.size());
    free_blocks(blocks, size);
  }
}

TEST(block_cache, what_one_thread_frees_another_reuses) {
  if (port::checks_addresses) {
    GTEST_SKIP() << "AddressSanitizer gets every block";
  }
  constexpr std::size_t size = 300;
  const std::vector<void*> earlier_blocks = allocate_blocks(3000, size);
  const std::vector<void*> first = allocate_blocks(1000, size);
  std::jthread([&] { free_blocks(first, size); }).join();
  const std::vector<void*> second = allocate_blocks(900, size);
  const std::set freed(first.begin(), first.end());
  EXPECT_TRUE(std::ranges::all_of(second, [&](void* each) { return freed.contains(each); }));
  free_blocks(second, size);
  free_blocks(earlier_blocks, size);
}

}  // namespace
}  // namespace millrace::detail
