#pragma once

#include <cstddef>
#include <cstdint>
#include <set>

#include "queues/sqlite/database.hpp"

namespace millrace::detail::sqlite {

/// Merges the first ids in a range from several queries, with a bounded amount of reading.
///
/// Invariant: it has every wanted id of each query, from the start of the range to `last`.
class id_page {
 public:
  /// For the range (after, last].
  id_page(database& db, std::int64_t after, std::int64_t last)
      : db_(db), after_(after), last_(last) {}

  /// `sql` gives ids in order, from after ?1 up to ?2, each with whether it is wanted.
  template <class... Values>
  void add(const char* sql, const Values&... values) {
    constexpr std::size_t most_wanted = 256;
    constexpr std::size_t most_read = 4096;
    std::size_t wanted = 0;
    std::size_t read = 0;
    for (rows next = db_.query(sql, after_, last_, values...); next.next();) {
      if (next.integer(1) != 0) {
        ids_.insert(next.integer(0));
        ++wanted;
      }
      if (wanted == most_wanted || ++read == most_read) {
        last_ = next.integer(0);
        ids_.erase(ids_.upper_bound(last_), ids_.end());
        return;
      }
    }
  }

  [[nodiscard]] const std::set<std::int64_t>& ids() const { return ids_; }
  [[nodiscard]] std::int64_t last() const { return last_; }

 private:
  database& db_;
  std::int64_t after_;
  std::int64_t last_;
  std::set<std::int64_t> ids_;
};

}  // namespace millrace::detail::sqlite
