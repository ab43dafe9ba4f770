#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include <millrace/outcomes.hpp>

#include "pool/cursors.hpp"
#include "port/port.hpp"

namespace millrace::detail {

class capacity;

/// A place and some bytes that no task has yet. Destroying it frees them, which may take the pool's
/// lock, so one that is not empty is never destroyed under that lock.
class reservation {
 public:
  reservation() noexcept = default;
  /// Takes over a place and `bytes` that are already counted as held in `owner`.
  reservation(capacity& owner, std::size_t bytes) noexcept : owner_(&owner), bytes_(bytes) {}
  reservation(reservation&& other) noexcept
      : owner_(std::exchange(other.owner_, nullptr)), bytes_(other.bytes_) {}
  reservation& operator=(reservation other) noexcept {
    std::swap(owner_, other.owner_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~reservation();

  explicit operator bool() const noexcept { return owner_ != nullptr; }

  /// Passes the place on to a task or a permit, and leaves this empty.
  void detach() noexcept { owner_ = nullptr; }

 private:
  friend capacity;

  capacity* owner_ = nullptr;
  std::size_t bytes_ = 0;
};

/// The answer to a request for a place, with the place if it is `accepted`.
struct grant {
  admission verdict;
  reservation place{};
};

/// Counts a pool's places and bytes.
///
/// Invariant: a place, or a byte, is given out only while fewer than the limit are held.
///
/// What is held is what was ever taken less what was ever released. Submitters write the first
/// count and workers the second, on separate cache lines, and a submitter looks at the workers'
/// line only when its last sight of it leaves no room.
///
/// Thread safety: safe. Only requests with a weight take a lock, which is this class's own.
class capacity {
 public:
  /// The counts wrap at 2^30, so their difference is good up to here.
  static constexpr std::uint32_t most_places = (1U << 30U) - (1U << 20U);

  enum class result { taken, full, slow_path };

  /// `on_watched_cancel` is called when a reservation is freed while the capacity is watched.
  capacity(cursors& shared, std::function<void()> on_watched_cancel)
      : cursors_(shared), on_watched_cancel_(std::move(on_watched_cancel)) {}

  /// A request that races with this may go by the old limits or the new.
  void set_limits(std::size_t places, std::size_t byte_budget) noexcept;

  [[nodiscard]] std::uint32_t limit() const noexcept { return places_.load(); }

  /// While it is set, try_take and try_commit fail.
  void set_slow_path(bool on) noexcept { cursors_.tail.set_flag(cursors::slow_path, on); }
  [[nodiscard]] bool is_slow_path() const noexcept {
    return cursors_.tail.load().has(cursors::slow_path);
  }

  /// A waiter sets this and then looks for room. A thread that makes room then looks at this.
  void set_watched(bool on) noexcept { cursors_.head.set_flag(cursors::watched, on); }
  [[nodiscard]] bool is_watched() const noexcept {
    return cursors_.head.load().has(cursors::watched);
  }

  /// The fast path: takes a place and `weight` bytes. `claim(cursor&)` may move the tail's position
  /// in the same step, or return false to send the caller to the slow path.
  template <class Claim>
  result try_take(std::size_t weight, Claim claim) noexcept {
    const auto take = [&] { return take_place(cursors::slow_path, 0, claim); };
    if (weight == 0) [[likely]] {
      return take();
    }
    return is_too_heavy(weight) || is_slow_path() ? result::slow_path
                                                  : take_with_bytes(weight, take);
  }

  /// try_take without a claim. Nothing if the caller must take the slow path.
  std::optional<grant> try_reserve(std::size_t weight) noexcept {
    switch (try_take(weight, no_claim)) {
      case result::taken:
        return grant{admission::accepted, reservation(*this, weight)};
      case result::full:
        return grant{admission::full};
      default:
        return std::nullopt;
    }
  }

  /// As try_take, for a caller that has its place and needs only the claim.
  template <class Claim>
  [[nodiscard]] bool try_commit(Claim claim) noexcept {
    for (cursor seen = cursors_.tail.load();;) {
      cursor next = seen;
      if (seen.has(cursors::slow_path) || !claim(next)) {
        return false;
      }
      if (cursors_.tail.compare_exchange(seen, next)) {
        return true;
      }
    }
  }

  /// The slow path, for the holder of the pool's lock: `accepted`, `full` or `too_heavy`.
  grant reserve(std::size_t weight) noexcept;

  /// Brings a reservation up to `weight` bytes. It answers as reserve does.
  admission grow(reservation& held, std::size_t weight) noexcept;

  /// Frees what a task held. The caller then looks at is_watched.
  void release(std::size_t weight) noexcept {
    release_bytes(weight);
    cursors_.head.add_places(1);
  }

  /// The first half of release, for a worker that frees the place as it pops its next task.
  void release_bytes(std::size_t weight) noexcept {
    if (weight != 0) {
      bytes_released_.fetch_add(weight);
    }
  }

  /// As release, but `heir` first takes what it lacks of a place and `wanted` bytes, so that nobody
  /// else can get them. It takes nothing while the pool is over its bound.
  void transfer(std::size_t weight, reservation& heir, std::size_t wanted) noexcept;

  [[nodiscard]] bool is_too_heavy(std::size_t weight) const noexcept {
    return weight > byte_budget_.load();
  }

  /// May be wrongly true while another thread takes a place.
  [[nodiscard]] bool holds_more_than(std::uint32_t places) noexcept {
    return holds_at_least(cursors_.tail.load(), places + 1);
  }

  [[nodiscard]] std::size_t bytes_held() const noexcept;

 private:
  friend reservation;

  static constexpr auto no_claim = [](cursor& /*tail*/) { return true; };

  // Wrongly true if `tail` is out of date, so a caller that believes it must reload `tail`.
  bool holds_at_least(cursor tail, std::uint32_t places) noexcept {
    if (places_between(released_seen_.load(std::memory_order_acquire), tail.places) < places) {
      return false;
    }
    const std::uint32_t released = cursors_.head.load().places;
    released_seen_.store(released, std::memory_order_release);
    return places_between(released, tail.places) >= places;
  }

  // Fails if the tail has a flag of `stop_flags`. `extra` places are allowed beyond the limit.
  template <class Claim>
  result take_place(std::uint32_t stop_flags, std::uint32_t extra, Claim claim) noexcept {
    for (cursor seen = cursors_.tail.load();;) {
      if (seen.has(stop_flags)) {
        return result::slow_path;
      }
      cursor next{seen.position, seen.places + cursor::one_place};
      const bool is_full = holds_at_least(seen, places_.load() + extra);
      if (is_full || !claim(next)) [[unlikely]] {
        if (!cursors_.tail.reload(seen)) {
          return is_full ? result::full : result::slow_path;
        }
      } else if (cursors_.tail.compare_exchange(seen, next)) {
        return result::taken;
      }
    }
  }

  // Under the lock no bytes are held on trial, so no request is refused for one that then fails.
  template <class TakePlace>
  result take_with_bytes(std::size_t weight, TakePlace take) noexcept {
    const std::scoped_lock lock(bytes_mutex_);
    if (!has_bytes_for(weight)) {
      return result::full;
    }
    const result taken = take();
    if (taken == result::taken) {
      bytes_taken_ += weight;
    }
    return taken;
  }

  bool has_bytes_for(std::size_t weight) noexcept;  // Requires bytes_mutex_.
  void cancel(std::size_t bytes) noexcept;

  cursors& cursors_;
  const std::function<void()> on_watched_cancel_;
  // Sequentially consistent, like the cursors.
  port::atomic<std::uint32_t> places_{0};
  port::atomic<std::size_t> byte_budget_{0};

  // Some earlier count of the head's, which only makes the pool look fuller. Acquire and release,
  // so that whoever takes a place on the strength of it sees what the last holder wrote.
  alignas(port::isolation) port::atomic<std::uint32_t> released_seen_{0};
  mutable port::mutex bytes_mutex_;
  std::size_t bytes_taken_ = 0;          // Guarded by bytes_mutex_.
  std::size_t bytes_released_seen_ = 0;  // Guarded by bytes_mutex_.

  // Raised before the place that goes with the bytes is released, and so before the look at
  // `watched`.
  alignas(port::isolation) port::atomic<std::size_t> bytes_released_{0};
};

inline reservation::~reservation() {
  if (owner_ != nullptr) {
    owner_->cancel(bytes_);
  }
}

}  // namespace millrace::detail
