#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <future>
#include <stdexcept>

#include <fmt/core.h>

#include "commands.hpp"
#include "io/log.hpp"
#include "io/signals.hpp"
#include "password.hpp"
#include "queues/broker/errors.hpp"
#include "queues/postgres/errors.hpp"
#include "ui/http_server.hpp"
#include "ui/site.hpp"

namespace millrace::cli {
namespace {

/// Empty for none, which only loopback allows.
std::string token_for(const ui_request& request, const ui::listen_address& address) {
  constexpr std::size_t shortest = 16;
  const char* const variable = std::getenv("MILLRACE_UI_TOKEN");
  if (request.token_file.empty() && variable == nullptr) {
    if (address.is_loopback()) {
      return {};
    }
    throw std::runtime_error(fmt::format(
        "--listen: other machines can reach {}, so it needs a token, from --token-file or "
        "MILLRACE_UI_TOKEN; `openssl rand -hex 16` makes one",
        request.listen));
  }
  std::string token =
      request.token_file.empty() ? variable : read_secret_file("--token-file", request.token_file);
  if (token.size() < shortest ||
      !std::ranges::all_of(token, [](char each) { return each > ' ' && each <= '~'; })) {
    throw std::runtime_error(fmt::format(
        "the token must have at least {} characters, all of them ASCII, and no spaces", shortest));
  }
  return token;
}

/// A mistake in the address is an error. An outage is something for the page to show.
void try_opening(const ui::queue_location& location) try {
  std::ignore = open_queue(location.address, location.options);
} catch (const detail::connection_lost& error) {
  log::warn(error.what());
} catch (const detail::postgres::server_error& error) {
  if (!error.may_pass()) {
    throw;
  }
  log::warn(error.what());
}

}  // namespace

int serve_ui(const queue_access& access, const ui_request& request) {
  const auto address = ui::listen_address::resolve(request.listen);
  ui::access_policy policy{.token = token_for(request, address), .read_only = request.read_only};
  const ui::queue_location location{access.address, access.options_for_existing(),
                                    access.is_file()};
  signal_watcher signals;
  try_opening(location);

  std::promise<void> stop;
  std::promise<void> stopped;
  const auto responding = signals.respond([&](int signal, int count) {
    // A silent queue or a long action is not waited for. Each of its changes is whole or not made.
    if (count == 1) {
      stop.set_value();
      if (stopped.get_future().wait_for(std::chrono::seconds(5)) == std::future_status::ready) {
        return;
      }
    }
    die_by(signal);
  });
  {
    ui::site site(location,
                  {.name = without_password(access.address),
                   .kind = std::string(access.kind_name()),
                   .is_broker = access.is_broker()},
                  std::move(policy));
    const ui::http_server server(address, std::bind_front(&ui::site::answer, &site));
    log::add_timestamps();
    log::info(fmt::format("serving the page at http://{}:{}/", address.host, server.port()));
    stop.get_future().wait();
  }
  stopped.set_value();
  return exit_success;
}

}  // namespace millrace::cli
