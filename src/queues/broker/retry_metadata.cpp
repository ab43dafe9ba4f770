#include "queues/broker/retry_metadata.hpp"

#include <algorithm>
#include <limits>
#include <random>

#include "queues/broker/number.hpp"

namespace millrace::detail {
namespace {

constexpr const char* id_header = "millrace_id";
constexpr const char* attempt_header = "millrace_attempt";
constexpr const char* suspect_header = "millrace_suspect";
constexpr const char* reason_header = "millrace_reason";
constexpr const char* part_header = "millrace_part";
constexpr const char* deferrals_header = "millrace_deferrals";

/// Marks a suspect as poison. Workers of every release look for these very words.
constexpr std::string_view poison_sentinel =
    "its worker died, or lost its connection, while running this message and no other";

/// From "group_id/index/count".
std::optional<body_part> read_part(std::string_view text) {
  const std::size_t first = text.find('/');
  const std::size_t last = text.rfind('/');
  const auto index = to_number<std::size_t>(text.substr(first + 1, last - first - 1));
  const auto count = to_number<std::size_t>(text.substr(last + 1));
  if (first == last || !index || !count || *index >= *count) {
    return std::nullopt;
  }
  return body_part{
      .group_id = std::string(text.substr(0, first)), .index = *index, .count = *count};
}

unsigned next(unsigned count) {
  return count == std::numeric_limits<unsigned>::max() ? count : count + 1;
}

/// Brokers limit the size of headers. A reason starts with what failed and ends with the last
/// words of the job, so both ends are kept.
std::string shortened(const std::string& reason) {
  constexpr std::size_t each_end = 4096;
  if (reason.size() <= 2 * each_end) {
    return reason;
  }
  return reason.substr(0, each_end) + " [...] " + reason.substr(reason.size() - each_end);
}

}  // namespace

retry_metadata retry_metadata::take_from(header_map& headers) {
  retry_metadata found;
  auto each = headers.lower_bound(reserved_prefix);
  while (each != headers.end() && each->first.starts_with(reserved_prefix)) {
    auto& [name, value] = *each;
    if (name == id_header) {
      found.id = std::move(value);
    } else if (name == attempt_header) {
      found.attempt = std::max(to_number<unsigned>(value).value_or(1), 1U);
    } else if (name == suspect_header) {
      found.suspect = value == "true";
    } else if (name == reason_header) {
      found.reason = std::move(value);
    } else if (name == part_header) {
      found.part = read_part(value);
    } else if (name == deferrals_header) {
      found.deferrals = to_number<unsigned>(value).value_or(0);
    }
    each = headers.erase(each);
  }
  return found;
}

header_map retry_metadata::as_headers() const {
  header_map headers{{id_header, id}, {attempt_header, std::to_string(attempt)}};
  if (suspect) {
    headers.emplace(suspect_header, "true");
  }
  if (!reason.empty()) {
    headers.emplace(reason_header, reason);
  }
  if (deferrals > 0) {
    headers.emplace(deferrals_header, std::to_string(deferrals));
  }
  if (part) {
    headers.emplace(part_header, part->group_id + "/" + std::to_string(part->index) + "/" +
                                     std::to_string(part->count));
  }
  return headers;
}

retry_metadata retry_metadata::after(const settlement& how) const {
  switch (how.outcome) {
    case verdict::retry:
      return {.id = id,
              .attempt = next(attempt),
              .reason = shortened(how.reason),
              .deferrals = deferrals};
    case verdict::dead_letter:
      return {.id = id, .attempt = attempt, .reason = shortened(how.reason)};
    case verdict::give_back:
      if (how.deferred) {
        return {.id = id,
                .attempt = attempt,
                .suspect = suspect,
                .reason = shortened(how.reason),
                .deferrals = next(deferrals)};
      }
      break;
    case verdict::acknowledge:
      break;
  }
  return *this;
}

retry_metadata retry_metadata::after_crash() const {
  return {.id = id,
          .attempt = next(attempt),
          .suspect = true,
          .reason = reason,
          .deferrals = deferrals};
}

retry_metadata retry_metadata::as_poison() const {
  return {.id = id, .attempt = attempt, .suspect = true, .reason = std::string(poison_sentinel)};
}

bool retry_metadata::poison() const {
  return suspect && reason == poison_sentinel;
}

void require_unreserved(const header_map& headers) {
  const auto first = headers.lower_bound(reserved_prefix);
  if (first != headers.end() && first->first.starts_with(reserved_prefix)) {
    throw queue_error("the header '" + first->first + "' has a name that is reserved for millrace");
  }
}

std::string unique_id() {
  thread_local std::random_device entropy;
  std::string id;
  while (id.size() < 32) {
    for (unsigned bits = entropy(), digit = 0; digit < 8; ++digit, bits >>= 4U) {
      id += "0123456789abcdef"[bits & 15U];
    }
  }
  return id;
}

}  // namespace millrace::detail
