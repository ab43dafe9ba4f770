#include "jobs/process_finder.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <string>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <fmt/core.h>

#include "jobs/cpu_time.hpp"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;

descriptor open_if_possible(long result) {
  return result >= 0 ? descriptor(static_cast<int>(result), {}) : descriptor();
}

// NSpid has an id for each namespace from that of /proc down to ours.
bool proc_shows_our_namespace() {
  const std::string only_ours = fmt::format("NSpid:\t{}", ::getpid());
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line == only_ours) {
      return true;
    }
  }
  return false;
}

pid_t process_id_limit() {
  constexpr pid_t largest_possible = 1 << 22;  // See proc_sys_kernel(5).
  pid_t limit = 0;
  return std::ifstream("/proc/sys/kernel/pid_max") >> limit ? limit : largest_possible;
}

std::map<pid_t, std::vector<pid_t>> processes_by_session() {
  std::map<pid_t, std::vector<pid_t>> sessions;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    const auto id = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (id > 0) {
      sessions[::getsid(id)].push_back(id);
    }
  }
  return sessions;
}

// Threads and processes draw their ids from one counter.
pid_t newest_id_or(pid_t fallback) {
  pid_t newest = fallback;
  try {
    std::thread([&] { newest = ::gettid(); }).join();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the fallback stands.
  }
  return newest;
}

// A thread that does not lead its process has no exit event, and so does not count.
bool is_running(pid_t process) {
  const descriptor exit_event = exit_event_of(process);
  return exit_event ? events_of(exit_event.get(), POLLIN) == 0
                    : errno != ESRCH && errno != EINVAL && errno != ENOENT;
}

bool is_pipe(int folder, const char* path) {
  struct stat file{};
  return ::fstatat(folder, path, &file, AT_EMPTY_PATH) == 0 && S_ISFIFO(file.st_mode);
}

}  // namespace

descriptor exit_event_of(pid_t process) {
  return open_if_possible(::syscall(SYS_pidfd_open, process, 0));
}

process_finder::process_finder()
    : probe_(::eventfd(0, EFD_CLOEXEC), "can't create an event"),
      proc_is_ours_(proc_shows_our_namespace()),
      id_limit_(process_id_limit()) {}

// The kernel keeps an id for as long as a process, a group or a session has it, and F_SETOWN
// refuses exactly those ids that are free. Owning the probe has no effect, as it is not O_ASYNC.
bool process_finder::is_in_use(session_ids job) const {
  return ::fcntl(probe_.get(), F_SETOWN, job.session) == 0 || errno != ESRCH ||
         (job.leader > 0 && ::kill(-job.leader, 0) == 0);
}

// By groups, since a signal to a group also reaches a child that is being forked just then.
bool process_finder::signal_all(session_ids job, int signal) const {
  std::set<pid_t> groups;
  if (job.has_leader()) {
    groups.insert(job.leader);
  }
  bool any_running = false;
  for (const pid_t member : members_of(job)) {
    any_running = any_running || is_running(member);
    // A member that has detached since it was found has a group in another session.
    if (const pid_t group = ::getpgid(member); group > 0 && ::getsid(member) == job.session) {
      groups.insert(group);
    }
  }
  for (const pid_t group : groups) {
    ::kill(-group, signal);
    ::kill(-group, SIGCONT);  // A stopped process would not see it.
  }
  return any_running;
}

bool process_finder::kill_all(session_ids job) const {
  for (auto pause = 1ms; is_in_use(job) && signal_all(job, SIGKILL); pause *= 2) {
    if (pause > 1s) {
      return false;
    }
    std::this_thread::sleep_for(pause);
  }
  return true;
}

bool process_finder::has_pipe_reader(session_ids job) const {
  return std::ranges::any_of(members_of(job), [this](pid_t member) {
    const descriptor input = input_pipe_of(member);
    return input && events_of(input.get(), POLLIN) != 0;
  });
}

std::chrono::nanoseconds process_finder::cpu_time_of_members(session_ids job) const {
  if (!proc_is_ours_) {
    return job.has_leader() ? cpu_time_of(job.leader) : 0ns;
  }
  // Parents first, so that a child that is reaped meanwhile is not counted twice.
  std::set<pid_t> members{job.leader};
  std::ranges::copy(listed_members_of(job.session, 1s), std::inserter(members, members.end()));
  std::chrono::nanoseconds total{};
  for (const pid_t member : members) {
    if (member > 0 && ::getsid(member) == job.session) {
      total += cpu_time_of(member) + cpu_time_of_children_reaped_by(member);
    }
  }
  return total;
}

// A stop has every job's thread ask at once, and one reading of /proc then serves all that wait.
std::vector<pid_t> process_finder::listed_members_of(pid_t session,
                                                     std::chrono::seconds max_age) const {
  const auto asked = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (listed_at_ + max_age <= asked) {
    listed_at_ = std::chrono::steady_clock::now();
    listing_ = processes_by_session();
  }
  const auto found = listing_.find(session);
  return found != listing_.end() ? found->second : std::vector<pid_t>();
}

std::vector<pid_t> process_finder::members_of(session_ids job) const {
  const pid_t session = job.session;
  std::vector<pid_t> members;
  pid_t next = session % id_limit_;
  const auto try_next = [&] {
    if (next > 0 && ::getsid(next) == session) {
      members.push_back(next);
    }
    next = (next + 1) % id_limit_;
  };

  if (proc_is_ours_) {
    members = listed_members_of(session);
  } else {
    // Ids are given out in a cycle, and every member is younger than its session.
    const pid_t newest = newest_id_or(session) % id_limit_;
    while (next != newest) {
      try_next();
    }
  }
  // Either can miss: /proc may hide processes, and the counter may have gone all the way round.
  // Trying every id can take seconds, so it stops with the first batch that has a member.
  constexpr pid_t batch = 4096;
  for (pid_t tried = 0; tried < id_limit_ && members.empty() && is_in_use(job); tried += batch) {
    for (pid_t i = 0; i < batch; ++i) {
      try_next();
    }
  }
  return members;
}

descriptor process_finder::input_pipe_of(pid_t process) const {
  if (proc_is_ours_) {
    // Opening anything else, a device say, could have effects.
    const std::string path = fmt::format("/proc/{}/fd/0", process);
    return is_pipe(AT_FDCWD, path.c_str())
               ? open_if_possible(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC))
               : descriptor();
  }
  descriptor input =
      open_if_possible(::syscall(SYS_pidfd_getfd, exit_event_of(process).get(), STDIN_FILENO, 0));
  return is_pipe(input.get(), "") ? std::move(input) : descriptor();
}

}  // namespace millrace::cli
