#pragma once

#include <string>

#include "ui/access_policy.hpp"
#include "ui/http.hpp"
#include "ui/monitor.hpp"
#include "ui/queue_link.hpp"

namespace millrace::cli::ui {

/// What the page calls its queue.
struct queue_label {
  std::string name{};
  std::string kind{};
  bool is_broker = false;
};

/// The routes: the page's files, and under /api/ what it reads and does.
///
/// Thread safety: answer may be called from any thread at any time.
class site {
 public:
  site(queue_location location, queue_label label, access_policy access);

  /// An error is an answer too, as a JSON object with the member `error`.
  [[nodiscard]] response answer(const request& asked);

 private:
  response route(const request& asked);
  response read(const request& asked);
  response act(const request& asked);
  response status();

  const queue_label label_;
  const access_policy access_;
  const queue_location location_;
  queue_link for_reading_{location_};
  queue_link for_acting_{location_};  // An action may be long, and views should not wait for it.
  monitor figures_{location_, label_.is_broker};
};

}  // namespace millrace::cli::ui
