#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "queues/sqlite/database.hpp"

namespace millrace::detail::sqlite {

/// Merges the first ids in a range from several queries, with a bounded amount of reading.
///
/// Invariant: it has every wanted id of each query, from the start of the range to `last`.
class id_page {
 public:
  /// For the range (after, last]. It reads further for each of the `empty_pages` just before it.
  id_page(database& db, std::int64_t after, std::int64_t last, unsigned empty_pages)
      : db_(db),
        after_(after),
        last_(last),
        most_read_(std::size_t{4096} << std::min(empty_pages, 5U)) {}

  /// `sql` gives ids in order, from after ?1 up to ?2, each with whether it is wanted.
  template <class... Values>
  void add(const char* sql, const Values&... values) {
    merge(read_in_order(db_.query(sql, after_, last_, values...)));
  }

  /// The same where the wanted ids may be few among very many. `shortcut` then gives them from an
  /// index, in any order and whatever the range. It is used if it has few rows.
  template <class... Values>
  void add_sparse(const char* sql, const char* shortcut, const Values&... values) {
    reading found = read_in_order(db_.query(sql, after_, last_, values...));
    if (found.last < last_ && found.ids.size() < most_wanted) {
      complete(found, db_.query(shortcut, after_, last_, values...));
    }
    merge(found);
  }

  [[nodiscard]] const std::set<std::int64_t>& ids() const { return ids_; }
  [[nodiscard]] std::int64_t last() const { return last_; }

 private:
  static constexpr std::size_t most_wanted = 256;

  /// The wanted ids of one query, up to `last`.
  struct reading {
    std::vector<std::int64_t> ids;
    std::int64_t last;
  };

  [[nodiscard]] reading read_in_order(rows next) const {
    reading found{.ids = {}, .last = last_};
    for (std::size_t read = 1; next.next(); ++read) {
      if (next.integer(1) != 0) {
        found.ids.push_back(next.integer(0));
      }
      if (found.ids.size() == most_wanted || read == most_read_) {
        found.last = next.integer(0);
        break;
      }
    }
    return found;
  }

  void complete(reading& found, rows next) const {
    std::vector<std::int64_t> rest;
    for (std::size_t read = 1; next.next(); ++read) {
      if (read == 2 * most_read_) {
        return;
      }
      if (const std::int64_t id = next.integer(0);
          id > found.last && id <= last_ && next.integer(1) != 0) {
        rest.push_back(id);
      }
    }
    found.last = last_;
    if (rest.size() > most_wanted) {
      std::ranges::nth_element(rest, rest.begin() + most_wanted - 1);
      rest.resize(most_wanted);
      found.last = rest.back();
    }
    found.ids.insert(found.ids.end(), rest.begin(), rest.end());
  }

  void merge(const reading& found) {
    ids_.insert(found.ids.begin(), found.ids.end());
    last_ = found.last;
    ids_.erase(ids_.upper_bound(last_), ids_.end());
  }

  database& db_;
  std::int64_t after_;
  std::int64_t last_;
  std::size_t most_read_;
  std::set<std::int64_t> ids_;
};

}  // namespace millrace::detail::sqlite
