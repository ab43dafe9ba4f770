#include "queues/stomp/connection.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "queues/broker/errors.hpp"
#include "queues/broker/number.hpp"
#include "queues/stomp/address.hpp"
#include "queues/stomp/error_frame.hpp"

namespace millrace::detail::stomp {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

/// More output than this is written before any is added.
constexpr std::size_t output_limit = std::size_t{1} << 20U;

steady::duration connect_timeout(const broker_address& address) {
  return std::clamp<steady::duration>(address.heartbeat, 5s, request_timeout);
}

/// Without heartbeats, a slow answer is the only sign of a dead link, and gets as long as they
/// would.
interval timeout_for(const broker_address& address, const connection_options& options) {
  if (!options.heartbeats) {
    return std::max<steady::duration>(3 * address.heartbeat, 5s);
  }
  return options.waits_for_room ? interval::forever() : request_timeout;
}

auto belongs_to(const std::string& id) {
  return [&id](const frame& message) { return message.header("subscription") == id; };
}

}  // namespace

connection::connection(const endpoint& target, const connection_options& options)
    : broker_(target.name()),
      timeout_(timeout_for(target.address, options)),
      transport_(target, steady::now() + connect_timeout(target.address), options.abandoned),
      parser_({.body = options.body_in_memory, .spilled_body = longest_stomp_body}) {
  log_in(target.address, options.heartbeats);
}

void connection::log_in(const broker_address& address, bool heartbeats) {
  // ActiveMQ allows no lateness by default, so we promise a quarter of the beats that we send.
  const milliseconds wanted = heartbeats ? address.heartbeat : 0s;
  const std::string offer =
      std::to_string(2 * wanted.count()) + "," + std::to_string(wanted.count());
  // STOMP rather than CONNECT, whose headers have no escapes: a password may hold anything.
  frame hello{"STOMP", {{"accept-version", "1.2"}, {"host", address.host}, {"heart-beat", offer}}};
  if (!address.user.empty()) {
    hello.headers.insert({{"login", address.user}, {"passcode", address.password}});
  }
  send(hello);
  await([&] { return !greeting_.command.empty(); }, connect_timeout(address));

  // The window, browsing and the fate of a refused message are all outside the specification.
  if (greeting_.header("version") != "1.2" ||
      !greeting_.header("server").starts_with("ActiveMQ/")) {
    throw queue_error(broker_ + " is not ActiveMQ Classic with STOMP 1.2: it calls itself '" +
                      std::string(greeting_.header("server")) + "'");
  }
  encoding_ = encoding_of(greeting_.header("server"));
  parser_.expect_line_feed_after_frames();

  const std::string_view agreed = greeting_.header("heart-beat");
  const milliseconds theirs{to_number<unsigned>(agreed.substr(0, agreed.find(','))).value_or(0)};
  beat_interval_ = wanted / 2;
  silence_limit_ = heartbeats && theirs != 0ms ? 3 * std::max(theirs, wanted) : 0ms;
}

void connection::send(const frame& request) {
  write(encode(request));
  if (transport_.unwritten() > output_limit) {
    flush();
  }
}

void connection::flush() {
  await([&] { return transport_.unwritten() == 0; }, timeout_);
}

void connection::send_tracked(frame request) {
  request.headers["receipt"] = next_name();
  ++receipts_due_;
  send(request);
}

void connection::confirm() {
  await([&] { return receipts_due_ == 0; }, timeout_);
}

// Frames are handled in order, so any receipt will do, such as that of an empty transaction.
void connection::sync() {
  const header_map empty{{"transaction", next_name()}};
  send({"BEGIN", empty});
  send_tracked({"ABORT", empty});
  confirm();
}

std::string connection::subscribe(std::string destination, std::size_t prefetch, header_map extra) {
  std::string id = next_name();
  subscriptions_.insert(id);
  extra.insert({{"id", id},
                {"destination", std::move(destination)},
                {"ack", "client-individual"},
                {"activemq.prefetchSize", std::to_string(prefetch)}});
  send({"SUBSCRIBE", std::move(extra)});
  return id;
}

void connection::unsubscribe(const std::string& id) {
  subscriptions_.erase(id);
  std::erase_if(inbox_, belongs_to(id));
  send({"UNSUBSCRIBE", {{"id", id}}});
}

std::vector<frame> connection::take(const std::string& id) {
  std::vector<frame> taken;
  for (frame& each : take_all()) {
    (belongs_to(id)(each) ? taken : inbox_).push_back(std::move(each));
  }
  return taken;
}

std::vector<frame> connection::take_all() {
  return std::exchange(inbox_, {});
}

bool connection::await_message(const std::string& id, steady::duration limit) {
  for (const auto deadline = steady::now() + limit; !has_message(id) && steady::now() < deadline;) {
    step(deadline);
  }
  return has_message(id);
}

std::vector<frame> connection::take_some(const std::string& id) {
  await([&] { return has_message(id); }, timeout_);
  return take(id);
}

bool connection::has_message(const std::string& id) const {
  return std::ranges::any_of(inbox_, belongs_to(id));
}

bool connection::finds_message(std::string_view queue, std::string_view selector) {
  header_map how{{"browser", "true"}};
  if (!selector.empty()) {
    how.emplace("selector", selector);
  }
  const std::string id = subscribe(destination_of(queue), 1, std::move(how));
  const bool found = take_some(id).front().header("browser") != "end";
  unsubscribe(id);
  return found;
}

std::vector<std::string> connection::browse(std::string_view queue, std::string selector,
                                            std::size_t most) {
  const std::string id = subscribe(destination_of(queue), most + 1,
                                   {{"browser", "true"}, {"selector", std::move(selector)}});
  std::vector<std::string> found;
  while (true) {
    for (const frame& each : take_some(id)) {
      if (each.header("browser") == "end") {
        unsubscribe(id);
        return found;
      }
      found.emplace_back(each.header("message-id"));
    }
  }
}

void connection::wait(steady::time_point deadline) {
  flush();  // Or a steady stream of interrupts could keep acknowledgements here.
  while (!transport_.take_interrupt() && inbox_.empty() && steady::now() < deadline) {
    step(deadline);
  }
}

void connection::disconnect() {
  send_tracked({"DISCONNECT"});
  confirm();
}

// A failure shows only in the transfer after the one that met it.
void connection::keep_alive() {
  step(steady::now());
  step(steady::now());
}

void connection::hang_up() noexcept try {
  send({"DISCONNECT"});
  step(steady::now());
} catch (const std::exception&) {
  return;  // It is gone already.
}

void connection::write(std::string_view bytes) {
  transport_.write(bytes);
  last_written_ = steady::now();
}

void connection::await(const std::function<bool()>& done, interval timeout) {
  for (auto deadline = timeout.after(steady::now()); !done();) {
    if (step(deadline)) {
      deadline = timeout.after(steady::now());
    } else if (steady::now() >= deadline) {
      transport_.fail("it did not answer in time, as happens when its store or memory is full");
    }
  }
}

/// One transfer. Returns whether more than a heartbeat went or came.
bool connection::step(steady::time_point deadline) {
  if (beat_interval_ != 0ms) {
    if (steady::now() >= last_written_ + beat_interval_) {
      write("\n");
    }
    deadline = std::min(deadline, last_written_ + beat_interval_);
  }
  const std::size_t unwritten = transport_.unwritten();
  const std::string_view bytes = transfer(deadline);
  if (!bytes.empty()) {
    last_heard_ = steady::now();
  } else if (silence_limit_ != 0ms && steady::now() > last_heard_ + silence_limit_) {
    transport_.fail("no heartbeat for " + std::to_string(silence_limit_.count() / 1000) + " s");
  }
  try {
    for (frame& arrived : parser_.parse(bytes)) {
      dispatch(std::move(arrived));
    }
  } catch (const protocol_error& error) {
    transport_.fail(error.what());
  }
  return bytes.size() > 1 || unwritten - transport_.unwritten() > 1;
}

// ActiveMQ now and then hangs up on a wrong password, or on the wrong port, before it has said why.
std::string_view connection::transfer(steady::time_point deadline) try {
  return transport_.transfer(deadline);
} catch (const connection_lost& loss) {
  if (!greeting_.command.empty()) {
    throw;
  }
  throw connection_lost(std::string(loss.what()) +
                        "; it never answered the login, so check that and the STOMP port");
}

void connection::dispatch(frame arrived) {
  if (arrived.command == "MESSAGE") {
    // One for a subscription that has ended is back with the broker already.
    if (subscriptions_.contains(arrived.header("subscription"))) {
      inbox_.push_back(std::move(arrived));
    }
  } else if (arrived.command == "RECEIPT" && receipts_due_ != 0) {
    --receipts_due_;
  } else if (arrived.command == "CONNECTED") {
    greeting_ = std::move(arrived);
  } else if (arrived.command == "ERROR") {
    report(arrived);
  } else {
    transport_.fail("it sent an unexpected " + arrived.command + " frame");
  }
}

void connection::report(const frame& error) const {
  const std::string said(error.header("message"));
  switch (kind_of(error)) {
    case error_kind::denied:
      throw queue_error(broker_ +
                        (greeting_.command.empty() ? " refused the login: " : " denied access: ") +
                        said);
    case error_kind::too_large:
      throw message_too_large(broker_ +
                              " refused a message that is over its maxFrameSize: " + said);
    case error_kind::other:
      break;
  }
  throw request_failed(connection_lost::in_use(broker_, "it reported an error: " + said));
}

}  // namespace millrace::detail::stomp
