#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "brokers/rig/broker.hpp"

namespace millrace::test {

/// A broker that nobody else uses, and so the only kind that can be restarted or reconfigured. It
/// runs until this is destroyed or the process ends, even by SIGKILL. Each call that fails throws
/// std::runtime_error.
///
/// Thread safety: one thread at a time.
class own_broker {
 public:
  /// `variations` are NAME=value, of those that activemq.sh and rabbitmq.sh describe.
  explicit own_broker(broker_kind kind, const std::vector<std::string>& variations = {});
  own_broker(const own_broker&) = delete;
  own_broker& operator=(const own_broker&) = delete;
  ~own_broker();

  const broker& server() const { return server_; }

  /// Returns once it is up again, with the same ports and messages.
  void restart();

  /// The same after SIGKILL, so with only the messages that it had written out.
  void crash_and_restart();

  /// Runs rabbitmqctl with these arguments, and returns what it prints.
  std::string control(std::vector<std::string> arguments);

  /// Evaluates an Erlang expression inside RabbitMQ.
  void evaluate(const std::string& erlang);

 private:
  const std::filesystem::path directory_;
  const broker server_;
};

}  // namespace millrace::test
