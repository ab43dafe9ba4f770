#include "run/job_history.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <utility>
#include <vector>

#include "input/record.hpp"

namespace millrace::cli {
namespace {

namespace sqlite = detail::sqlite;

// As it could be typed in a shell, so that different lists of words never give one text.
std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_./=:@").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return quoted + '\'';
}

// The command, with the options that change what a job is given or which jobs are the same. State
// files keep this text, so the same request must always give the same.
std::string command_text_of(const run_request& request) {
  const work_request& working = request.working;
  std::vector<std::string> words;
  if (request.input.unique_field) {
    words = {"--unique-field", normalized_name(*request.input.unique_field)};
  }
  for (const auto& [name, value] : request.input.model.headers) {
    words.insert(words.end(), {"--header", (name + '=').append(value)});
  }
  if (working.persistent) {
    words.emplace_back("--persistent");
  } else {
    if (working.jobs.input == job_input::body) {
      words.emplace_back("--stdin");
    }
    if (!working.templates.named) {
      words.emplace_back("--no-template");
    }
    if (working.templates.placeholder != "{}") {
      words.insert(words.end(), {"-I", working.templates.placeholder});
    }
  }
  words.emplace_back("--");
  words.insert(words.end(), working.command.begin(), working.command.end());

  std::string text;
  for (const std::string& word : words) {
    text += (text.empty() ? "" : " ") + shell_word(word);
  }
  return text;
}

}  // namespace

job_history::job_history(const run_request& request, bool numbers_matter)
    : numbers_matter_(numbers_matter) {
  if (!request.state.empty()) {
    state_.emplace(request.state, command_text_of(request));
  }
}

auto job_history::judge(const message& next, std::uint64_t number) -> judgement {
  const bool is_unique = !next.unique.empty();
  if (!state_ && !is_unique) {
    return {};
  }
  const job_identity job(next, numbers_matter_ ? number : 0);
  const std::uint64_t successes = state_ ? state_->successes_in_earlier_runs(job) : 0;
  if (is_unique || successes > 0) {
    const std::uint64_t sighting = count_sighting(job);
    if (is_unique && sighting > 1) {
      return {standing::duplicate};
    }
    if (sighting <= successes) {
      return {standing::done_before};
    }
  }
  if (state_ && !std::exchange(has_begun_, true)) {
    state_->begin_run();
  }
  return {standing::to_run, job};
}

void job_history::record_success(const job_identity& job) {
  if (state_) {
    state_->record_success(job);
  }
}

std::uint64_t job_history::count_sighting(const job_identity& job) {
  if (!sightings_) {
    sightings_.emplace("", sqlite::file_label("in TMPDIR", "list of jobs"))
        .run_script(
            "PRAGMA journal_mode = OFF; BEGIN;"
            "CREATE TABLE seen (job BLOB PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID");
  }
  const sqlite::blob key{job.bytes()};
  const std::int64_t count =
      sightings_->first("SELECT count FROM seen WHERE job = ?", key).value_or(0) + 1;
  sightings_->run("REPLACE INTO seen VALUES (?, ?)", key, count);
  return static_cast<std::uint64_t>(count);
}

}  // namespace millrace::cli
