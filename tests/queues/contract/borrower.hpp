#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include <millrace/queue.hpp>

#include "support/signals.hpp"

namespace millrace::test {

/// A subscription that a test works by hand. It knows its loans by their bodies.
class borrower {
 public:
  explicit borrower(queue& source) : loans_(source.subscribe(window, [] {})) {}

  /// The bodies that one exchange brings.
  std::vector<std::string> take(std::size_t room = window) { return exchange({}, room); }

  /// Whether these come, in this order, and no others with them.
  [[nodiscard]] testing::AssertionResult gets(const std::vector<std::string>& wanted) {
    std::vector<std::string> got;
    static_cast<void>(eventually([&] {
      for (std::string& body : take()) {
        got.push_back(std::move(body));
      }
      return got.size() >= wanted.size();
    }));
    return testing::AssertionResult(got == wanted) << "it got " << testing::PrintToString(got);
  }

  [[nodiscard]] testing::AssertionResult gets_nothing() { return gets({}); }

  /// The latest delivery of this body.
  [[nodiscard]] const delivery& operator[](const std::string& body) const { return seen_.at(body); }

  /// A give_back with a delay is a deferral.
  void settle(const std::string& body, verdict outcome, interval delay = {},
              std::string reason = {}) {
    const bool deferred = outcome == verdict::give_back && delay != interval();
    EXPECT_THAT(
        exchange({{seen_.at(body).receipt, outcome, delay, std::move(reason), deferred}}, 0),
        testing::IsEmpty());
  }

  void finish(const std::string& body) { settle(body, verdict::acknowledge); }

  /// Exchanges, with no room, until the notices since the last call come to satisfy `wanted`.
  template <class Condition>
  operator_notice await_notice(Condition wanted) {
    EXPECT_TRUE(eventually([&] { return take(0).empty() && wanted(heard_); }));
    return std::exchange(heard_, {});
  }

  /// The sum of the notices since the last await_notice.
  [[nodiscard]] const operator_notice& heard() const { return heard_; }

  /// Ends as a killed worker does.
  void vanish() { loans_.reset(); }

  subscription* operator->() const { return loans_.get(); }

 private:
  static constexpr std::size_t window = 1000;

  std::vector<std::string> exchange(const std::vector<settlement>& settled, std::size_t room) {
    std::vector<std::string> bodies;
    for (const delivery& each : loans_->exchange(settled, room)) {
      bodies.push_back(each.content.body);
      seen_[each.content.body] = each;
    }
    const operator_notice notice = loans_->take_notice();
    heard_.cancelled.insert(heard_.cancelled.end(), notice.cancelled.begin(),
                            notice.cancelled.end());
    heard_.recall = heard_.recall || notice.recall;
    heard_.limited = notice.limited;
    return bodies;
  }

  std::unique_ptr<subscription> loans_;
  std::map<std::string, delivery> seen_;
  operator_notice heard_;
};

}  // namespace millrace::test
