#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "consumer/held_message.hpp"

namespace millrace::test {

using detail::consuming::held_message;
using detail::consuming::message_list;

inline message_list with_receipts(std::initializer_list<std::uint64_t> receipts) {
  message_list messages;
  for (const std::uint64_t receipt : receipts) {
    messages.push_back({.result = {.receipt = receipt}});
  }
  return messages;
}

inline message_list a_suspect(std::uint64_t receipt) {
  message_list messages = with_receipts({receipt});
  messages.front().runs_alone = true;
  return messages;
}

/// The receipts of those messages that have this verdict.
inline std::vector<std::uint64_t> receipts_of(const message_list& messages,
                                              verdict outcome = verdict::acknowledge) {
  std::vector<std::uint64_t> receipts;
  for (const held_message& each : messages) {
    if (each.result.outcome == outcome) {
      receipts.push_back(each.result.receipt);
    }
  }
  return receipts;
}

}  // namespace millrace::test
