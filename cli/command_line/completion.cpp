#include "command_line/completion.hpp"

#include <vector>

#include <fmt/core.h>

namespace millrace::cli {
namespace {

/// A command, and what may follow the words that name it.
struct context {
  std::string path;  // Each word after a space.
  const command& shown;
  std::vector<option> options;
};

void collect(const syntax& whole, const command& from, const std::string& path,
             std::vector<context>& to) {
  std::vector<option> options =
      joined({from.takes_queue ? whole.common_options : std::vector<option>(),
              from.options,
              {{.name = "--help", .short_name = "-h", .summary = "Show help"}}});
  if (path.empty()) {
    options.push_back({.name = "--version", .summary = "Show the version"});
  }
  to.push_back({path, from, std::move(options)});
  for (const command& each : from.subcommands) {
    collect(whole, each, path + " " + each.name, to);
  }
}

bool takes_a_file(const option& each) {
  return each.value == "FILE" || each.name == "FILE" || each.name == "QUEUE";
}

// The three shells read this alike, as long as the text has no backslash.
std::string quoted(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? R"('"'"')" : std::string(1, letter);
  }
  return word + "'";
}

// The words other than options and files that may come next, with spaces between.
std::string operands_of(const context& at) {
  std::string operands;
  for (const command& each : at.shown.subcommands) {
    operands += each.name + " ";
  }
  for (const option& each : at.options) {
    operands += each.is_positional() ? each.choices : "";
  }
  return operands;
}

std::string bash_case(const context& at) {
  std::string names;
  std::string values;
  for (const option& each : at.options) {
    if (each.is_positional()) {
      continue;
    }
    names += each.name + " ";
    if (!each.value.empty()) {
      values += fmt::format("[{}]={} ", each.name, quoted(takes_a_file(each) ? "/" : each.choices));
    }
  }
  return fmt::format("      {}) names={} operands={} values=({}) ;;\n", quoted(at.path),
                     quoted(names), quoted(operands_of(at)), values);
}

// A value of "/" stands for any file.
std::string bash_script(const std::vector<context>& contexts) {
  std::string cases;
  for (const context& each : contexts) {
    cases += bash_case(each);
  }
  return fmt::format(R"sh(_millrace() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}}
  local path='' names operands offer i
  local -A values
  for ((i = 1; i <= COMP_CWORD; i++)); do
    case $path in
{}    esac
    if ((i < COMP_CWORD)) && [[ ${{COMP_WORDS[i]}} == -- ]]; then
      names='' operands='' values=()
      break
    elif ((i < COMP_CWORD)) && [[ " $operands" == *" ${{COMP_WORDS[i]}} "* ]]; then
      path+=" ${{COMP_WORDS[i]}}"
    fi
  done
  if [[ $word == = ]]; then
    word=
  elif [[ $before == = ]]; then
    before=${{COMP_WORDS[COMP_CWORD - 2]}}
  fi

  if ((i == COMP_CWORD - 1)); then
    mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return
  elif [[ $before && ${{values[$before]+set}} ]]; then
    offer=${{values[$before]}}
  elif [[ $word == -* ]]; then
    offer=$names
  else
    offer=${{operands:-/}}
  fi
  if [[ $offer == / ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$word")
  else
    mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$word")
  fi
}}
complete -F _millrace millrace
)sh",
                     cases);
}

std::string zsh_case(const context& at) {
  std::string specs;
  for (const option& each : at.options) {
    if (each.is_positional()) {
      continue;
    }
    const std::string action = takes_a_file(each)     ? "_files"
                               : each.choices.empty() ? " "
                                                      : "(" + each.choices + ")";
    specs += " " + quoted(fmt::format("{}{}{}[{}]{}", each.repeatable ? "*" : "", each.name,
                                      each.value.empty() ? "" : "=", each.summary,
                                      each.value.empty() ? "" : ":value:" + action));
  }
  return fmt::format("      {}) operands=({}) specs=({}) ;;\n", quoted(at.path), operands_of(at),
                     specs);
}

std::string zsh_script(const std::vector<context>& contexts) {
  std::string cases;
  for (const context& each : contexts) {
    cases += zsh_case(each);
  }
  return fmt::format(R"sh(#compdef millrace
_millrace() {{
  local named='' dashes=${{words[(ie)--]}}
  local -a operands specs
  if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
  fi
  while true; do
    case $named in
{}    esac
    ((CURRENT > 2 && ${{operands[(Ie)$words[2]]}})) || break
    named+=" $words[2]"
    shift words
    ((CURRENT--))
  done
  if (($#operands)); then
    _arguments $specs "1:name:($operands)"
  else
    _arguments $specs '*:file:_files'
  fi
}}
if [[ $funcstack[1] == _millrace ]]; then
  _millrace "$@"
else
  compdef _millrace millrace
fi
)sh",
                     cases);
}

std::string fish_lines(const context& at) {
  const auto start = [&](std::string_view test) {
    return fmt::format("complete -c millrace -n '__millrace_{}{}'", test, at.path);
  };
  std::string lines;
  for (const command& each : at.shown.subcommands) {
    lines += fmt::format("{} -f -a {} -d {}\n", start("is"), each.name, quoted(each.text.summary));
  }
  for (const option& each : at.options) {
    const std::string choices = each.choices.empty() ? "" : " -a " + quoted(each.choices);
    if (each.is_positional()) {
      lines += choices.empty() ? "" : fmt::format("{} -f{}\n", start("is"), choices);
      continue;
    }
    const char* const value = takes_a_file(each) ? " -r" : " -x";
    lines += fmt::format("{} -l {}{}{} -d {}\n", start(at.shown.subcommands.empty() ? "in" : "is"),
                         each.name.substr(2), each.value.empty() ? "" : value, choices,
                         quoted(each.summary));
  }
  return lines;
}

std::string fish_script(const std::vector<context>& contexts) {
  std::string script = R"(function __millrace_is
    set -l words (commandline -opc)
    test "$words[2..]" = "$argv"
end
function __millrace_in
    set -l words (commandline -opc)
    not contains -- -- $words; and string match -q -- "$argv *" "$words[2..] "
end
)";
  for (const context& each : contexts) {
    script += fish_lines(each);
  }
  return script;
}

}  // namespace

std::string completion_script(const syntax& whole, std::string_view shell) {
  std::vector<context> contexts;
  collect(whole, whole.root, "", contexts);
  if (shell == "bash") {
    return bash_script(contexts);
  }
  if (shell == "zsh") {
    return zsh_script(contexts);
  }
  if (shell == "fish") {
    return fish_script(contexts);
  }
  throw usage_error(fmt::format("SHELL: expected bash, zsh or fish, not \"{}\"", shell));
}

}  // namespace millrace::cli
