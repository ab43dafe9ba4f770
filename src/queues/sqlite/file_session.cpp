#include "queues/sqlite/file_session.hpp"

#include <utility>

#include "queues/sqlite/first_release.hpp"
#include "queues/sqlite/format.hpp"

namespace millrace::detail::sqlite {

file_session::state::state(const std::filesystem::path& path, const queue_options& options)
    : file(open_queue_file(path, options)), workers(file->file()) {}

database& file_session::lease::checked_db() {
  state_.file->require_intact();
  return state_.file->db();
}

void file_session::lease::write(connection::purpose why,
                                const std::function<void(database&)>& body) {
  state_.file->write(why, database::default_timeout, [&] { body(state_.file->db()); });
}

void file_session::lease::allow_controls() {
  exclude_first_release(*state_.file, state_.workers);
}

file_session::file_session(const std::filesystem::path& file, queue_options options)
    : options_(std::move(options)),
      state_(new state(file, options_)),
      path_(state_.load()->file->file().path()) {
  options_.create = false;
}

// A forked child connects anew. It leaks the parent's state, which a thread that the child does not
// have may have been using.
file_session::lease file_session::use() {
  state* seen = state_;
  if (seen->file->inherited()) {
    auto fresh = std::make_unique<state>(path_, options_);
    if (state_.compare_exchange_strong(seen, fresh.get())) {
      seen = fresh.release();
    }
  }
  return lease(*seen);
}

}  // namespace millrace::detail::sqlite
