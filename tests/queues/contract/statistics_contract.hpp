#pragma once

#include <ostream>

#include "queues/contract/control_contract.hpp"
#include "queues/statistics.hpp"

namespace millrace::detail {

inline std::ostream& operator<<(std::ostream& out, const message_group& group) {
  return out << group.messages << " of " << testing::PrintToString(group.name) << " from "
             << group.first_id;
}

}  // namespace millrace::detail

namespace millrace::test {

/// What a queue promises if its queue_admin is a queue_statistics too. It is used as
/// control_contract is, with millrace_statistics_contract.
class statistics_contract : public control_contract {
 protected:
  detail::queue_statistics& statistics = dynamic_cast<detail::queue_statistics&>(admin);
};

}  // namespace millrace::test
