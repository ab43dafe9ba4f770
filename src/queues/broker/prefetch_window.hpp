#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "queues/broker/client.hpp"

namespace millrace::detail {

/// Keeps the messages that a broker may lend within a limit that can change.
///
/// A subscription's prefetch is fixed when it starts. So the window is the sum of several: it grows
/// by starting one, and shrinks by closing those that have room, before the acknowledgements that
/// would have them filled are sent.
///
/// Where loans end with their subscription, a closing one must outlast its last loan, and lends
/// nothing meanwhile. There the window is made of many small ones, so that a long job keeps little
/// of it idle. The first few hundred are single, with a prefetch of 1, and the rest are bulk. Only
/// a single one gets messages of a group.
///
/// Thread safety: as its receiver.
class prefetch_window {
 public:
  prefetch_window(receiver& link, const broker_traits& traits)
      : link_(link), loans_outlive_subscription_(traits.loans_outlive_subscription) {}

  /// Sends acknowledgements, and comes as close to `size` as it can without disturbing a loan.
  void fit(std::size_t size);

  /// Returns once the broker has every acknowledgement, although it may then fill a closing
  /// subscription again.
  void sync();

  /// What has arrived, from the side queues too, whose messages take up no room.
  [[nodiscard]] std::vector<message_ptr> take_arrivals();

  /// Each arrival ends in one of these. The broker takes back an abandoned one at a close.
  void acknowledge(message_ptr finished);
  void abandon(const received_message& unwanted);

  /// The most messages that the broker may have lent.
  [[nodiscard]] std::size_t capacity() const { return open_ + cancelled_ + closing_; }

 private:
  enum class phase {
    open,
    cancelled,  ///< The broker has ended it, but its loans go on.
    closing,    ///< It waits for its loans to end, and keeps their acknowledgements until then.
  };

  struct prefetch_subscription {
    phase state = phase::cancelled;
    std::size_t size = 0;
    std::size_t loans = 0;
  };

  void collect();
  void shrink_to(std::size_t size);
  bool end_one(std::size_t least_size);
  void remove_closing();
  void grow_to(std::size_t size);
  [[nodiscard]] std::size_t singles_in(std::size_t size) const;
  [[nodiscard]] std::size_t bulk_prefetch(std::size_t size) const;
  [[nodiscard]] bool fragmented(std::size_t size) const;

  receiver& link_;
  const bool loans_outlive_subscription_;
  std::map<std::string, prefetch_subscription> subscriptions_;
  std::vector<message_ptr> arrivals_;
  std::vector<message_ptr> finished_;

  // Sums over subscriptions_.
  std::size_t open_ = 0;       // Of sizes.
  std::size_t open_bulk_ = 0;  // Of sizes above 1.
  std::size_t closing_ = 0;    // Of sizes.
  std::size_t cancelled_ = 0;  // Of loans.
  std::size_t loans_ = 0;
};

}  // namespace millrace::detail
