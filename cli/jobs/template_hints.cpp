#include "jobs/template_hints.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "io/log.hpp"

namespace millrace::cli {
namespace {

constexpr std::pair<std::string_view, std::string_view> from_gnu_parallel[] = {
    {"{.}", "{dir}/{stem}"},
    {"{/}", "{name}"},
    {"{//}", "{dir}"},
    {"{/.}", "{stem}"},
    {"{#}", "{seq}"}};

}  // namespace

void warn_of_false_templates(const std::vector<std::string>& words,
                             const template_options& options) {
  const auto has = [&](std::string_view text) {
    return text != options.placeholder && std::ranges::any_of(words, [&](const std::string& word) {
             const std::size_t at = word.find(text);
             return at != std::string::npos && (at == 0 || word[at - 1] != '$');
           });
  };
  if (!options.named) {
    if (has("{field.")) {
      log::warn("{field.NAME} is passed as it is, unless you give --template");
    }
    return;
  }
  for (const auto& [theirs, ours] : from_gnu_parallel) {
    if (has(theirs)) {
      log::warn(fmt::format("{} is passed as it is; for what GNU parallel means by it, write {}",
                            theirs, ours));
    }
  }
}

}  // namespace millrace::cli
