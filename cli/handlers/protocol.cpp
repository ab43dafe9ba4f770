#include "handlers/protocol.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <string>
#include <utility>

#include "input/record.hpp"

namespace millrace::cli {
namespace {

constexpr std::size_t most_of_a_reason = 4096;

constexpr std::pair<std::string_view, job_result> results[] = {{"done", job_result::done},
                                                               {"retry", job_result::retry},
                                                               {"dead", job_result::dead},
                                                               {"busy", job_result::busy}};

std::string_view text_of(const record& answer, std::string_view name) {
  const std::string* const found = answer.find(name);
  return found != nullptr ? *found : std::string_view();
}

interval seconds_in(std::string_view text) {
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc() || end != text.end() || !std::isfinite(seconds) || seconds < 0) {
    throw record_error(R"(has an "after" that is not a number of seconds)");
  }
  return std::chrono::duration<double>(seconds);
}

}  // namespace

job_report parse_answer(std::string_view line, const message& job, interval busy_delay) {
  const record answer(line);
  const std::string_view name = text_of(answer, "result");
  const auto* const known =
      std::ranges::find_if(results, [&](const auto& each) { return each.first == name; });
  if (known == std::end(results)) {
    throw record_error(R"(has no "result" of done, retry, dead or busy)");
  }
  if (const std::string_view id = text_of(answer, "id"); !id.empty() && id != job.id) {
    throw record_error("has the id of another message");
  }
  if (known->second == job_result::done) {
    return {};
  }
  std::string reason(text_of(answer, "reason").substr(0, most_of_a_reason));
  std::ranges::replace(reason, '\0', ' ');
  const std::string_view after = known->second == job_result::busy ? text_of(answer, "after") : "";
  return {.result = known->second,
          .reason = reason.empty() ? "the handler answered " + std::string(name) : reason,
          .busy_for = after.empty() ? busy_delay : seconds_in(after)};
}

}  // namespace millrace::cli
