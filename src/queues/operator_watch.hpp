#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <millrace/queue.hpp>

namespace millrace::detail {

/// Turns what a worker reads of the operator's wishes into notices, each given once.
///
/// Thread safety: one thread at a time.
class operator_watch {
 public:
  /// `revision` rises with each change that workers must act on.
  void saw(std::int64_t revision, bool limited) {
    notice_.recall = notice_.recall || revision_.value_or(revision) != revision;
    revision_ = revision;
    notice_.limited = limited;
  }

  /// `ids` are all of this worker's that are cancelled, in order. `loans` has pairs of a receipt
  /// and its message's id.
  template <class Loans>
  void saw_cancelled(std::vector<std::int64_t> ids, const Loans& loans) {
    if (ids == reported_) {
      return;
    }
    for (const auto& [receipt, id] : loans) {
      if (std::ranges::binary_search(ids, id) && !std::ranges::binary_search(reported_, id)) {
        notice_.cancelled.push_back(receipt);
      }
    }
    reported_ = std::move(ids);
  }

  [[nodiscard]] operator_notice take_notice() {
    return std::exchange(notice_, {.limited = notice_.limited});
  }

 private:
  operator_notice notice_;
  std::optional<std::int64_t> revision_;
  std::vector<std::int64_t> reported_;
};

}  // namespace millrace::detail
