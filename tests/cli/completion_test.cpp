#include <map>

#include "shell.hpp"

namespace millrace::test {
namespace {

using ::testing::Contains;
using ::testing::UnorderedElementsAre;

/// Each shell is asked what it offers at the end of a line, in a folder with the file `list.txt`.
class completion : public shell, public ::testing::WithParamInterface<const char*> {
 protected:
  std::vector<std::string> offers(const std::string& line) const {
    const std::map<std::string, std::string> asking{
        {"bash", R"(source <(millrace completion bash)
          read -ra COMP_WORDS <<<"$line"; [[ $line != *' ' ]] || COMP_WORDS+=('')
          COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _millrace; printf '%s\n' "${COMPREPLY[@]}")"},
        {"fish", R"(fish -N -c 'millrace completion fish | source; complete -C $line' | cut -f1)"},
        // Only a line editor completes, so one is typed at. It is made to print what it is offered.
        {"zsh", R"(millrace completion zsh >.script; cat >.setup <<'end'
autoload -U compinit; compinit -u -D; source .script; bindkey -e
compadd() {
  local -a found
  [[ ${@[1,(i)(-|--)]} == *-(O|A|D)\ * ]] || { builtin compadd -O found "$@"; print -l -- $found >>.offers }
  builtin compadd "$@"
}
comppostfuncs=(ended); ended() { touch .ended }
touch .ready
end
          rm -f .offers .ready .ended
          tab=$'\t' zsh -f -c 'zmodload zsh/zpty; zpty -b typing zsh -f -i; zpty -w typing "source .setup"
            await() { repeat 3000 { [[ -e $1 ]] && return; zpty -rt typing >/dev/null; sleep 0.01 } }
            await .ready; zpty -wn typing "$line$tab"; await .ended; zpty -d typing'
          sort -u .offers | grep .)"}};
    return lines_of(
        run("touch list.txt; export HOME=$PWD line='" + line + "'\n" + asking.at(GetParam())).out);
  }
};

TEST_P(completion, offers_subcommands_options_values_and_files) {
  EXPECT_THAT(offers("millrace r"), UnorderedElementsAre("run", "resume"));
  EXPECT_THAT(offers("millrace sc"), ElementsAre("schema"));
  EXPECT_THAT(offers("millrace work q --lea"), ElementsAre("--lease"));
  EXPECT_THAT(offers("millrace dead p"), ElementsAre("purge"));
  EXPECT_THAT(offers("millrace run --kee"), ElementsAre("--keep-order"));
  EXPECT_THAT(offers("millrace work q --pers"), ElementsAre("--persistent"));
  EXPECT_THAT(offers("millrace dead list q --js"), ElementsAre("--json"));
  EXPECT_THAT(offers("millrace list q --state d"), UnorderedElementsAre("dead", "delayed"));
  EXPECT_THAT(offers("millrace run --state li"), Contains("list.txt"));
  EXPECT_THAT(offers("millrace push q li"), Contains("list.txt"));
  EXPECT_THAT(offers("millrace run -- true --kee"), Not(Contains("--keep-order")));
}

INSTANTIATE_TEST_SUITE_P(shells, completion, ::testing::Values("bash", "zsh", "fish"),
                         [](const auto& each) { return std::string(each.param); });

using completion_scripts = shell;

TEST_F(completion_scripts, another_shell_is_refused) {
  EXPECT_THAT(refusal("millrace completion csh"), HasSubstr("bash, zsh or fish"));
}

}  // namespace
}  // namespace millrace::test
