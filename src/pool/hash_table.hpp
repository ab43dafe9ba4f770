#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace millrace::detail {

/// The base of a T that is in a hash_table<T>.
template <class T>
struct hash_node {  // NOLINT(bugprone-crtp-constructor-accessibility): it never casts itself to T.
  std::size_t hash = 0;
  T* next_in_bucket = nullptr;
  T** link_to_this = nullptr;
};

/// A set that owns its elements, which are their own links. A key may come and go with every task,
/// and std::unordered_map would divide several times for each, and search again to erase it.
///
/// Invariant: its buckets grow and shrink with its size.
///
/// Thread safety: one thread at a time.
template <class T>
class hash_table {
 public:
  hash_table() = default;
  hash_table(const hash_table&) = delete;
  hash_table& operator=(const hash_table&) = delete;
  ~hash_table() {
    for_each([](T& each) { delete &each; });
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Null if there is none.
  template <class Matches>
  T* find(std::size_t hash, Matches matches) noexcept {
    T* each = size_ != 0 ? bucket_of(hash) : nullptr;
    while (each != nullptr && (each->hash != hash || !matches(*each))) {
      each = each->next_in_bucket;
    }
    return each;
  }

  T& add(std::size_t hash, std::unique_ptr<T> added) {
    if (2 * size_ >= buckets_.size()) {
      rehash(buckets_.empty() ? least_buckets : 2 * buckets_.size());
    }
    added->hash = hash;
    link(*added);
    ++size_;
    return *added.release();
  }

  void erase(T& removed) noexcept {
    *removed.link_to_this = removed.next_in_bucket;
    if (removed.next_in_bucket != nullptr) {
      removed.next_in_bucket->link_to_this = removed.link_to_this;
    }
    delete &removed;
    if (16 * --size_ < buckets_.size() && buckets_.size() > buckets_always_kept) {
      try {
        rehash(buckets_.size() / 2);
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the old ones still work.
      }
    }
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (T* next : buckets_) {
      while (next != nullptr) {
        visit(*std::exchange(next, next->next_in_bucket));
      }
    }
  }

 private:
  static constexpr std::size_t least_buckets = 16;
  static constexpr std::size_t buckets_always_kept = 4096;

  // By the golden ratio, which spreads even hashes that are small integers, or their multiples.
  T*& bucket_of(std::uint64_t hash) noexcept {
    return buckets_[static_cast<std::size_t>((hash * 0x9E3779B97F4A7C15U) >> shift_)];
  }

  void link(T& added) noexcept {
    added.link_to_this = &bucket_of(added.hash);
    added.next_in_bucket = std::exchange(*added.link_to_this, &added);
    if (added.next_in_bucket != nullptr) {
      added.next_in_bucket->link_to_this = &added.next_in_bucket;
    }
  }

  [[gnu::noinline]] void rehash(std::size_t count) {
    const std::vector<T*> old = std::exchange(buckets_, std::vector<T*>(count));
    shift_ = 64 - std::countr_zero(count);
    for (T* next : old) {
      while (next != nullptr) {
        link(*std::exchange(next, next->next_in_bucket));
      }
    }
  }

  std::vector<T*> buckets_;  // None, or a power of two.
  int shift_ = 0;
  std::size_t size_ = 0;
};

}  // namespace millrace::detail
