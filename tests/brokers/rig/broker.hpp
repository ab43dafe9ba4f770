#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::test {

enum class broker_kind { activemq, rabbitmq };

/// The kinds that this build of millrace supports.
std::vector<broker_kind> built_brokers();

/// "activemq" or "rabbitmq".
std::string name_of(broker_kind kind);

/// A name that no earlier test or run has given to a queue.
std::string fresh_queue_name();

/// The ways in which an address can differ from a broker's plain, working one.
struct route {
  bool tls = false;
  std::string host = "127.0.0.1";
  std::optional<std::uint16_t> port = {};    ///< A proxy's, say.
  std::optional<std::string> user = {};      ///< One that the test has added, say.
  std::optional<std::string> password = {};  ///< Empty leaves it out of the address.
  std::string query = {};                    ///< Such as "heartbeat=1".
};

/// The way to a running broker, for a client. Other tests may be using it at the same time, so
/// whatever reaches beyond one queue is left to own_broker. Each call that fails throws
/// std::runtime_error.
///
/// Thread safety: the object is only a name for the broker's directory, so any thread may use it.
class broker {
 public:
  /// The broker that CTest's fixture has started for all tests. To run a test program by hand,
  /// create brokers in $MILLRACE_BROKERS/activemq and $MILLRACE_BROKERS/rabbitmq.
  explicit broker(broker_kind kind);

  broker_kind kind() const { return kind_; }

  std::string user() const { return setting("user"); }
  std::string password() const { return setting("password"); }

  /// "port", "tls_port" or, on ActiveMQ, "openwire_port".
  std::uint16_t port(std::string_view name = "port") const;

  /// The root authority that vouches for the TLS port as "localhost", and one that does not.
  std::filesystem::path ca_file() const { return directory_ / "ca.pem"; }
  std::filesystem::path other_ca_file() const { return directory_ / "other-ca.pem"; }

  /// The authority between ca_file() and the broker, and one under the same root that is not.
  std::filesystem::path intermediate_ca_file() const { return directory_ / "intermediate-ca.pem"; }
  std::filesystem::path sibling_ca_file() const { return directory_ / "sibling-ca.pem"; }

  /// What a crash would leave of RabbitMQ's latest changes to its definitions.
  std::string mnesia_log() const;

  /// The address of a queue, as open_queue() and the command take it.
  std::string address(std::string_view queue, const route& via = {}) const;

  /// Deletes a queue and those beside it, where a client can: on RabbitMQ.
  void discard(const std::string& queue) const;

  /// The last lines that it has logged.
  std::string end_of_log() const;

 private:
  friend class own_broker;
  broker(broker_kind kind, std::filesystem::path directory);

  std::string setting(std::string_view name) const;

  broker_kind kind_;
  std::filesystem::path directory_;
};

}  // namespace millrace::test
