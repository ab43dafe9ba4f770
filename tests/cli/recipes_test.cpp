// What the README and the manual tell people to type.

#include <cstdlib>
#include <iostream>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "shell.hpp"

namespace millrace::test {
namespace {

using recipes = shell;

struct code_block {
  std::string language;
  std::string text;
};

std::vector<code_block> blocks_of(const std::string& page) {
  std::vector<code_block> blocks;
  bool inside = false;
  for (const std::string& line : lines_of(contents_of(source_path(page)))) {
    if (line.starts_with("```")) {
      if (inside = !inside; inside) {
        blocks.push_back({.language = line.substr(3), .text = {}});
      }
    } else if (inside) {
      blocks.back().text += line + '\n';
    }
  }
  return blocks;
}

// The first block makes the files. Each line of a later one prints the block that follows it.
TEST_F(recipes, for_those_who_come_from_xargs_print_what_the_page_says) {
  const std::vector<code_block> blocks = blocks_of("docs/xargs.md");
  ASSERT_GE(blocks.size(), 15U);
  ASSERT_EQ(run(blocks.front().text).status, 0);
  for (std::size_t i = 1; i < blocks.size(); i += 2) {
    for (const std::string& command : lines_of(blocks[i].text)) {
      const shell_result result = run("export HOME=$PWD; " + command);
      EXPECT_EQ(result.out, blocks.at(i + 1).text) << command << '\n' << result.err;
    }
  }
}

TEST_F(recipes, the_manual_shows_the_example_handlers_as_they_are) {
  const std::string page = contents_of(source_path("docs/persistent.md"));
  for (const char* script : {"handler.py", "handler.js"}) {
    EXPECT_THAT(page, HasSubstr(contents_of(source_path("examples/handlers/"s + script))));
  }
}

// MILLRACE_ORDERS=5000 makes it the full job, which takes 100 s.
TEST_F(recipes, the_readmes_export_reaches_a_limited_service_in_order_despite_a_kill) {
  const char* const asked = std::getenv("MILLRACE_ORDERS");
  const int orders = asked != nullptr ? std::stoi(asked) : 200;
  std::ofstream table(path("orders.csv"));
  table << "\uFEFFOrders, all regions;;\r\n;;\r\nOrder; Customer ;Note\r\n";
  for (int order = 1; order <= orders; ++order) {
    table << "00" << order << ";c" << order * order % 37 << ";\"one;\r\ntwo\"\r\n";
  }
  table.close();

  const process service = start("exec python3 " + source_path("tests/cli/limited_service.py"));
  ASSERT_TRUE(eventually([&] { return exists("port"); }));
  const std::vector<code_block> blocks = blocks_of("README.md");
  const auto recipe = std::ranges::find_if(
      blocks, [](const code_block& each) { return each.text.starts_with("millrace run orders"); });
  ASSERT_NE(recipe, blocks.end());
  std::string command = "export no_proxy=127.0.0.1; exec " + recipe->text;
  command.replace(command.find("8000"), 4, file("port"));
  run("ln -s " + source_path("examples"));

  const std::chrono::seconds limit(60 + (orders / 20));
  {
    const process doomed = start(command);
    ASSERT_TRUE(
        eventually([&] { return std::ssize(lines_of(file("taken"))) >= orders / 2; }, limit));
  }
  process resumed = start(command);
  EXPECT_EQ(resumed.wait(limit), 0) << resumed.errors();

  const std::vector<std::string> taken = lines_of(file("taken"));
  std::map<std::string, int> last;
  for (const std::string& line : taken) {
    const auto record = nlohmann::json::parse(line);
    const int order = std::stoi(record["order"].get<std::string>());
    EXPECT_LE(std::exchange(last[record["customer"]], order), order);
    EXPECT_EQ(record["note"], "one;\ntwo");
  }
  EXPECT_EQ(std::ssize(std::set(taken.begin(), taken.end())), orders);
  EXPECT_LE(std::ssize(taken), orders + 8);
  std::cout << taken.size() << " calls taken, " << lines_of(file("refused")).size() << " refused\n";
}

}  // namespace
}  // namespace millrace::test
