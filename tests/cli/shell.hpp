#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <millrace/queue.hpp>
#include <millrace/queue_admin.hpp>

#include "support/paths.hpp"
#include "support/process.hpp"
#include "support/scratch_directory.hpp"
#include "support/signals.hpp"

namespace millrace::test {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

struct shell_result {
  int status = 0;
  std::string out;
  std::string err;
};

inline std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line);
  }
  return lines;
}

/// The pages that list its options.
inline std::string manual_of_the_command() {
  return contents_of(source_path("docs/command.md")) + contents_of(source_path("docs/run.md")) +
         contents_of(source_path("docs/records.md"));
}

/// Runs the real command as a user would: from bash, in an empty folder, where the queue is `q`.
///
/// In scripts and in jobs' own bash scripts, `await FILE` waits for a file to exist.
class shell : public ::testing::Test {
 protected:
  process start(const std::string& script, const std::string& input = {}) const {
    const std::string prelude =
        R"(cd "$1"; PATH=$2:$PATH; export TMPDIR=$1 SHELL=$BASH; set -o pipefail
           await() { for _ in {1..3000}; do [[ -e $1 ]] && return; sleep 0.01; done; exit 99; }
           export -f await
        )";
    return process({"bash", "-c", prelude + script, "bash", folder_.path(), build_path("bin")},
                   {.input = input});
  }

  shell_result run(const std::string& script, const std::string& input = {}) const {
    process child = start(script, input);
    return {.status = child.wait(std::chrono::seconds(150)),
            .out = child.output(),
            .err = child.errors()};
  }

  /// Expects exit status 2, and returns what was said.
  std::string refusal(const std::string& script, const std::string& input = {}) const {
    const shell_result result = run(script, input);
    EXPECT_EQ(result.status, 2) << script << '\n' << result.err;
    return result.err;
  }

  std::string path(const std::string& name) const { return folder_ / name; }
  std::string file(const std::string& name) const { return contents_of(path(name)); }
  bool exists(const std::string& name) const { return std::filesystem::exists(path(name)); }

  [[nodiscard]] bool gets_lines(const std::string& name, std::ptrdiff_t count) const {
    return eventually([&] { return std::ranges::count(file(name), '\n') >= count; });
  }

  [[nodiscard]] static bool says(const process& child, const std::string& text) {
    return eventually([&] { return child.errors().find(text) != std::string::npos; });
  }

  /// Whether every process listed in the file `pids` ends. One that waits to be reaped has ended.
  [[nodiscard]] bool listed_processes_end() const {
    const std::vector<std::string> pids = lines_of(file("pids"));
    return !pids.empty() && eventually([&] {
      return std::ranges::all_of(pids, [](const std::string& pid) {
        const std::string state = contents_of("/proc/" + pid + "/stat");
        return state.empty() || state.find(") Z") != std::string::npos;
      });
    });
  }

  /// Writes ./job, an executable bash script.
  void write_job(const std::string& script) const {
    std::ofstream(path("job")) << "#!/usr/bin/env bash\n" << script << '\n';
    std::filesystem::permissions(path("job"), std::filesystem::perms::owner_all);
  }

  void given(const std::vector<std::string>& bodies) const {
    std::vector<message> batch;
    batch.reserve(bodies.size());
    for (const std::string& body : bodies) {
      batch.push_back({.body = body});
    }
    open_queue(path("q"))->push_all(batch);
  }

  queue_counts counts() const { return open_queue(path("q"))->counts(); }

  message_info info_of(const std::string& id) const {
    return open_queue(path("q"))->admin().show(id);
  }

  /// Takes the ready messages.
  std::vector<message> take_all() const {
    const auto source = open_queue(path("q"), {.max_message_size = SIZE_MAX});
    const auto loans = source->subscribe(1'000'000, [] {});
    std::vector<message> taken;
    std::vector<settlement> done;
    for (delivery& each : loans->exchange({}, 1'000'000)) {
      taken.push_back(std::move(each.content));
      done.push_back({.receipt = each.receipt});
    }
    EXPECT_THAT(loans->exchange(done, 0), IsEmpty());
    loans->close();
    return taken;
  }

  std::vector<std::string> take_bodies() const {
    std::vector<std::string> bodies;
    for (message& each : take_all()) {
      bodies.push_back(std::move(each.body));
    }
    return bodies;
  }

  void expect_untouched(std::size_t count) const {
    EXPECT_THAT(take_all(), AllOf(::testing::SizeIs(count),
                                  ::testing::Each(::testing::Field(&message::attempt, 1U))));
  }

  std::vector<dead_letter> dead_letters() const {
    std::vector<dead_letter> letters;
    open_queue(path("q"))->list_dead([&](const dead_letter& each) { letters.push_back(each); });
    return letters;
  }

  /// The most memory that a running process has had, in bytes.
  static std::size_t peak_memory(const process& child) {
    const std::string status = contents_of("/proc/" + std::to_string(child.id()) + "/status");
    return std::stoul(status.substr(status.find("VmHWM:") + 6)) * 1024;
  }

  static constexpr queue_counts empty_queue{0, 0, 0, 0};

 private:
  scratch_directory folder_;
};

}  // namespace millrace::test
