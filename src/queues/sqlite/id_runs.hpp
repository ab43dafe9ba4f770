#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace millrace::detail::sqlite {

/// Sorts `ids`, and calls `visit` with the first and last of each run of consecutive ones. Messages
/// are taken in order, so runs are long, and a statement for each is far cheaper than one for each
/// message.
template <class Visit>
void for_each_run(std::vector<std::int64_t>& ids, Visit visit) {
  if (!std::ranges::is_sorted(ids)) {
    std::ranges::sort(ids);
  }
  for (std::size_t first = 0, last = 0; first < ids.size(); first = ++last) {
    while (last + 1 < ids.size() && ids[last + 1] - 1 == ids[last]) {
      ++last;
    }
    visit(ids[first], ids[last]);
  }
}

}  // namespace millrace::detail::sqlite
