#include "postgres/rig/server.hpp"

#include <chrono>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "support/paths.hpp"
#include "support/process.hpp"

namespace millrace::test {
namespace {

void run_script(const std::string& verb, const std::filesystem::path& directory,
                std::vector<std::string> arguments = {}) {
  arguments.insert(arguments.begin(), {source_path("tests/postgres/rig/server"), verb, directory});
  process script(std::move(arguments));
  if (script.wait(std::chrono::minutes(3)) != 0) {
    throw std::runtime_error(script.output() + script.errors());
  }
}

std::uint16_t port_in(const std::filesystem::path& directory) {
  std::uint16_t port = 0;
  if (!(std::ifstream(directory / "port") >> port)) {
    throw std::runtime_error(
        "there is no server. Use ctest, or first run: " + source_path("tests/postgres/rig/server") +
        " create " + directory.string());
  }
  return port;
}

}  // namespace

postgres_server::postgres_server(const std::vector<std::string>& settings) {
  // If this throws, what it leaves behind goes when the process ends.
  run_script("create", directory_.path(), settings);
  port_ = port_in(directory_.path());
}

postgres_server::~postgres_server() {
  try {
    run_script("remove", directory_.path());
  } catch (const std::exception& error) {
    std::cerr << "cannot remove a PostgreSQL server: " << error.what() << '\n';
  }
}

void postgres_server::stop() {
  run_script("stop", directory_.path());
}

void postgres_server::crash() {
  run_script("crash", directory_.path());
}

void postgres_server::start() {
  run_script("start", directory_.path());
}

std::string postgres_server::log() const {
  std::ostringstream text;
  text << std::ifstream(directory_ / "home/log").rdbuf();
  return text.str();
}

std::uint16_t shared_postgres_port() {
  return port_in(build_path("postgres"));
}

std::string postgres_address(std::uint16_t port, const std::string& database,
                             const std::string& user) {
  return "postgresql://" + user + "@127.0.0.1:" + std::to_string(port) + '/' + database;
}

}  // namespace millrace::test
