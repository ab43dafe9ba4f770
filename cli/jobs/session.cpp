#include "jobs/session.hpp"

#include <csignal>
#include <utility>

#include <sys/wait.h>

namespace millrace::cli {

session::session(session_table::claimed_row row, reaper& children, const process_finder& finder)
    : ids_{.session = row->session, .leader = row->leader},
      row_(std::move(row)),
      reaper_(children),
      finder_(finder),
      exit_event_(exit_event_of(ids_.leader)) {
  // There is no event for a leader that has been reaped already.
  if (const int error = errno; !exit_event_ && !leader_has_exited()) {
    kill();
    throw_errno("can't watch a process", error);
  }
}

session::~session() {
  kill();
}

bool session::leader_has_exited() {
  if (!leader_status_) {
    leader_status_ = reaper_.reap_leader(ids_.leader, *row_);
    if (leader_status_) {
      exit_event_ = {};
      row_->leader = 0;  // Its id may now be given to another job's leader.
    }
  }
  return leader_status_.has_value();
}

bool session::has_ended() {
  if (ended_ || !leader_has_exited()) {
    return ended_;
  }
  if (finder_.is_in_use(ids_)) {
    reaper_.reap_all();
    // A process that has the id now is a stranger, and got it because the session was empty.
    if (finder_.is_in_use(ids_) && ::getsid(ids_.session) < 0) {
      return false;
    }
  }
  forget_id();
  return true;
}

bool session::has_pipe_reader() {
  return !has_ended() && finder_.has_pipe_reader(ids_);
}

bool session::terminate() {
  return !has_ended() && finder_.signal_all(ids_, SIGTERM);
}

bool session::kill() {
  if (has_ended()) {
    return true;
  }
  bool all_dead = finder_.kill_all(ids_);
  if (all_dead) {
    wait_for_leader();
    // With the dead reaped, the finder looks harder for any process that /proc hides.
    all_dead = has_ended() || finder_.kill_all(ids_);
  }
  forget_id();
  return all_dead;
}

int session::finish() {
  kill();
  if (const int error = row_->exec_errno; error != 0) {
    throw start_error(error);
  }
  return leader_status_.value_or(W_EXITCODE(0, SIGKILL));
}

void session::wait_for_leader() {
  while (!leader_has_exited()) {
    siginfo_t ignored{};
    ::waitid(P_PID, static_cast<id_t>(ids_.leader), &ignored, WEXITED | WNOWAIT);
  }
}

void session::forget_id() {
  ended_ = true;
  row_->session = session_table::row::claimed;
}

}  // namespace millrace::cli
