#include "postgres/rig/pgbouncer.hpp"

#include <chrono>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include <unistd.h>

#include "support/loopback_listener.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::filesystem::perms;

void write_for_all(const std::string& path, const std::string& text) {
  std::ofstream(path) << text;
  std::filesystem::permissions(path, perms::others_read, std::filesystem::perm_options::add);
}

std::vector<std::string> command_for(const std::string& settings) {
  std::vector<std::string> command{"setpriv", "--pdeathsig=KILL"};
  if (::geteuid() == 0) {  // It refuses to run as root.
    command.insert(command.end(), {"--reuid=postgres", "--regid=postgres", "--init-groups"});
  }
  // Debian puts it outside an ordinary user's PATH.
  const std::string debians = "/usr/sbin/pgbouncer";
  command.insert(command.end(),
                 {std::filesystem::exists(debians) ? debians : "pgbouncer", settings});
  return command;
}

// Its own word is needed, since whoever answers on the port may be somebody else.
bool comes_up(process& bouncer) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (bouncer.running() && std::chrono::steady_clock::now() < deadline) {
    if (bouncer.errors().find("process up") != std::string::npos) {
      return true;
    }
    std::this_thread::sleep_for(2ms);
  }
  return false;
}

}  // namespace

pgbouncer::pgbouncer(std::uint16_t server_port, const std::string& pool_mode) {
  const std::string users = directory_ / "users";
  const std::string settings = directory_ / "pgbouncer.ini";
  std::filesystem::permissions(directory_.path(), perms::owner_all | perms::others_exec);
  write_for_all(users, "\"postgres\" \"\"\n");
  // Another process may take the port between the choice and its use.
  for (int tries = 0; tries < 10; ++tries) {
    port_ = loopback_listener().port();
    std::ostringstream text;
    text << "[databases]\n* = host=127.0.0.1 port=" << server_port
         << "\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = " << port_
         << "\nunix_socket_dir =\nauth_type = trust\nauth_file = " << users
         << "\npool_mode = " << pool_mode << '\n';
    write_for_all(settings, text.str());
    if (comes_up(process_.emplace(command_for(settings)))) {
      return;
    }
    if (log().find("Address already in use") == std::string::npos) {
      break;
    }
  }
  throw std::runtime_error("PgBouncer did not start: " + log());
}

}  // namespace millrace::test
