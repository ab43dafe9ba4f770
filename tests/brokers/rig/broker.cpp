#include "brokers/rig/broker.hpp"

#include <cstdlib>
#include <deque>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "support/paths.hpp"

#ifdef MILLRACE_WITH_RABBITMQ
#include "brokers/rig/bare_amqp.hpp"
#endif

namespace millrace::test {
namespace {

std::filesystem::path shared_directory() {
  const char* chosen = std::getenv("MILLRACE_BROKERS");
  return chosen != nullptr ? chosen : build_path("brokers");
}

}  // namespace

std::vector<broker_kind> built_brokers() {
  std::vector<broker_kind> kinds;
#ifdef MILLRACE_WITH_ACTIVEMQ
  kinds.push_back(broker_kind::activemq);
#endif
#ifdef MILLRACE_WITH_RABBITMQ
  kinds.push_back(broker_kind::rabbitmq);
#endif
  return kinds;
}

std::string name_of(broker_kind kind) {
  return kind == broker_kind::activemq ? "activemq" : "rabbitmq";
}

std::string fresh_queue_name() {
  std::random_device random;
  return "test-" + std::to_string(random()) + std::to_string(random());
}

broker::broker(broker_kind kind) : broker(kind, shared_directory() / name_of(kind)) {}

broker::broker(broker_kind kind, std::filesystem::path directory)
    : kind_(kind), directory_(std::move(directory)) {}

std::uint16_t broker::port(std::string_view name) const {
  return static_cast<std::uint16_t>(std::stoi(setting(name)));
}

std::string broker::address(std::string_view queue, const route& via) const {
  const std::string secret = via.password.value_or(password());
  const std::string authority =
      via.user.value_or(user()) + (secret.empty() ? "" : ":" + secret) + "@" + via.host + ":" +
      std::to_string(via.port.value_or(port(via.tls ? "tls_port" : "port")));
  if (kind_ == broker_kind::activemq) {
    return (via.tls ? "stomp+ssl://" : "stomp://") + authority + "/" + std::string(queue) +
           (via.query.empty() ? "" : "?" + via.query);
  }
  return (via.tls ? "amqps://" : "amqp://") + authority + "/%2F?queue=" + std::string(queue) +
         (via.query.empty() ? "" : "&" + via.query);
}

void broker::discard([[maybe_unused]] const std::string& queue) const {
#ifdef MILLRACE_WITH_RABBITMQ
  if (kind_ == broker_kind::rabbitmq) {
    bare_amqp(*this).remove_with_side_queues(queue);
  }
#endif
}

std::string broker::mnesia_log() const {
  const std::string node = "millrace" + std::to_string(port("port")) + "@localhost";
  std::ostringstream bytes;
  bytes << std::ifstream(directory_ / "data" / node / "LATEST.LOG", std::ios::binary).rdbuf();
  return bytes.str();
}

std::string broker::end_of_log() const {
  constexpr std::size_t most_lines = 60;
  constexpr std::size_t longest_line = 300;
  std::deque<std::string> lines;
  std::ifstream log(directory_ / "log");
  for (std::string line; std::getline(log, line);) {
    lines.push_back(line.substr(0, longest_line) + '\n');
    if (lines.size() > most_lines) {
      lines.pop_front();
    }
  }
  return std::accumulate(lines.begin(), lines.end(), std::string());
}

std::string broker::setting(std::string_view name) const {
  const std::string prefix = std::string(name) + "=";
  std::ifstream settings(directory_ / "settings");
  for (std::string line; std::getline(settings, line);) {
    if (line.starts_with(prefix)) {
      return line.substr(prefix.size());
    }
  }
  throw std::runtime_error("no broker with a " + std::string(name) + " has been started in " +
                           directory_.string());
}

}  // namespace millrace::test
