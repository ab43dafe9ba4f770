// The man page is made from the parser's table, and the manual is checked against it.

#include <map>
#include <set>

#include "command_line/subcommands.hpp"
#include "shell.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

void collect_options(const cli::command& from, std::vector<cli::option>& options) {
  options.insert(options.end(), from.options.begin(), from.options.end());
  for (const cli::command& each : from.subcommands) {
    collect_options(each, options);
  }
}

class manuals : public shell {
 protected:
  manuals() {
    const cli::syntax whole = cli::millrace_syntax(defaults_);
    options = whole.common_options;
    collect_options(whole.root, options);
    std::erase_if(options,
                  [](const cli::option& each) { return each.is_positional() || each.is_borrowed; });
  }

  /// From the rows of the manual that start with an option: its long name, and the next cell.
  static std::map<std::string, std::string> documented_options() {
    std::map<std::string, std::string> found;
    for (const std::string& row : lines_of(manual_of_the_command())) {
      if (row.starts_with("| `-")) {
        const std::size_t name = row.find("--");
        const std::size_t cell = row.find(" |", name) + 2;
        found.emplace(row.substr(name, row.find_first_of(" `", name) - name),
                      row.substr(cell, row.find('|', cell) - cell));
      }
    }
    return found;
  }

  std::vector<cli::option> options;

 private:
  cli::invocation defaults_;
};

TEST_F(manuals, the_docs_give_each_default_as_the_parser_has_it) {
  std::map<std::string, std::string> documented = documented_options();
  std::erase_if(options, [](const cli::option& each) { return each.by_default.empty(); });
  ASSERT_GE(options.size(), 11U);
  for (const cli::option& each : options) {
    EXPECT_EQ(documented[each.name], " " + each.by_default + " ") << each.name;
  }
}

TEST_F(manuals, the_docs_list_no_option_that_the_parser_lacks) {
  std::set<std::string> known{"--help"};
  for (const cli::option& each : options) {
    known.insert(each.name);
  }
  EXPECT_THAT(documented_options(),
              AllOf(Not(IsEmpty()), ::testing::Each(::testing::Key(::testing::AnyOfArray(known)))));
}

TEST_F(manuals, the_man_page_renders_cleanly_with_all_that_the_parser_says_of_each_option) {
  // With no emphasis, and lines so long that none is broken.
  const shell_result page =
      run("groff -man -ww -Tascii -P-cbou -rLL=1000n", contents_of(build_path("cli/millrace.1")));
  ASSERT_EQ(page.status, 0) << page.err;
  EXPECT_EQ(page.err, "");
  for (const cli::option& each : options) {
    const std::string tag = each.value.empty() ? each.name : each.name + " " + each.value;
    EXPECT_THAT(page.out, AllOf(HasSubstr(tag), HasSubstr(each.summary), HasSubstr(each.details)));
    if (!each.by_default.empty()) {
      EXPECT_THAT(page.out, HasSubstr(each.summary + "; by default, " + each.by_default + "."));
    }
  }
  EXPECT_THAT(page.out, AllOf(HasSubstr("millrace work QUEUE [OPTION...] -- COMMAND [ARG...]\n"),
                              HasSubstr("millrace dead purge QUEUE [ID...]"),
                              HasSubstr(R"(sh -c 'wc -l < "$1" > "$1.count"' sh {})"),
                              HasSubstr("EXIT STATUS")));
}

}  // namespace
}  // namespace millrace::test
