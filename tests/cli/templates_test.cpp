#include "jobs/argument_template.hpp"
#include "shell.hpp"

namespace millrace::test {
namespace {

std::string filled(const std::string& word, const std::string& body) {
  return cli::argument_template({"program", word}, {.named = true})
      .fill({.body = body, .id = "17"})
      .at(1);
}

TEST(argument_template, gives_the_parts_of_a_path_as_dirname_and_basename_do) {
  for (const auto& [path, parts] : {std::pair{"a/b/c.tar.gz", "a/b|c.tar.gz|c.tar|gz"},
                                    {"c.txt", ".|c.txt|c|txt"},
                                    {"/c", "/|c|c|"},
                                    {"a.d//b//", "a.d|b|b|"},
                                    {"a/.profile", "a|.profile|.profile|"},
                                    {"a/..", "a|..|..|"},
                                    {"//", "/|/|/|"},
                                    {"", ".|||"}}) {
    EXPECT_EQ(filled("{dir}|{name}|{stem}|{ext}", path), parts) << path;
  }
}

TEST(argument_template, leaves_braces_that_are_no_template) {
  for (const char* word : {"{print $1}", "{print}", "${name}", "{a,b}", "{ }", "{name", "{field.a",
                           R"({"a":{"b":1}})", "{Name}", "{field}"}) {
    EXPECT_EQ(filled(word, "x"), word);
  }
  EXPECT_EQ(filled("{{}} {{seq}} ${field.a}", R"({"a":5})"), R"({{"a":5}} {17} $5)");
}

TEST(argument_template, never_looks_into_a_value) {
  EXPECT_EQ(filled("{field.a}{field.b}", R"({"a":"{field.b} {}","b":"{seq}"})"),
            "{field.b} {}{seq}");
}

TEST(argument_template, gives_a_field_as_it_was_written) {
  const std::string body =
      R"({"zip":"007", "price":1.10, "id":123456789012345678901234, "none":null, "ok":true,
          "list":[1.0, "a:", {"b":[], "c":null}], "First Name":"Zo\u00eb"})";
  EXPECT_EQ(filled("{field.zip} {field.price} {field.id} [{field.none}] {field.ok} {field.list} "
                   "{field. first name}",
                   body),
            R"(007 1.10 123456789012345678901234 [] true [1.0,"a:",{"b":[],"c":null}] Zoë)");
}

TEST(argument_template, gives_up_on_a_message_that_cannot_fill_it) {
  const auto gives_up = [](const std::string& body, const std::string& text) {
    EXPECT_THAT([&] { filled("{field.a}", body); },
                ::testing::ThrowsMessage<give_up>(HasSubstr(text)));
  };
  gives_up(R"({"b":1,"c":2})", R"(has no field "a"; its fields are "b", "c")");
  gives_up(R"({"A":1," a":2})", "has no field");
  gives_up("[1]", "is not a JSON object");
  gives_up(R"({"a":"\u0000"})", "NUL");
  gives_up("{\"a\":" + std::string(200'000, '[') + std::string(200'000, ']') + "}", "too long");
}

using templates = shell;

TEST_F(templates, work_replaces_only_the_body_unless_it_is_asked) {
  const std::string work = "echo a/b.c | millrace push q; millrace work q --until-empty ";
  EXPECT_EQ(run(work + "-- echo {} {stem}").out, "a/b.c {stem}\n");
  EXPECT_EQ(run(work + "--template -- echo {seq} {stem}").out, "2 b\n");
  EXPECT_EQ(run(work + "-I % -- echo {} %%").out, "{} a/b.ca/b.c\n");
  EXPECT_EQ(run(work + "--template -- echo").out, "\n");
}

TEST_F(templates, run_appends_the_body_only_if_nothing_else_takes_it) {
  for (const auto& [rest, printed] : {std::pair{"-- echo {print}", "{print} a.b\n"},
                                      {"-- echo {stem}", "a\n"},
                                      {"-- echo {seq}", "1\n"},
                                      {"--no-template -- echo {stem}", "{stem} a.b\n"},
                                      {"-I {} -- echo {}", "a.b\n"},
                                      {"-I{} -- echo hello", "hello\n"},
                                      {"-I [] -- echo [] {}", "a.b {}\n"}}) {
    EXPECT_EQ(run("millrace run "s + rest, "a.b\n").out, printed) << rest;
  }
}

TEST_F(templates, a_value_stays_inside_its_argument) {
  EXPECT_EQ(
      run("millrace run --csv -- printf '<%s>' x{field.a}x {field.b}", "a,b\n\"1 '2' $(3);\n*\",\n")
          .out,
      "<x1 '2' $(3);\n*x><>");
}

TEST_F(templates, an_unknown_field_stops_run_before_any_job_and_lists_the_known_ones) {
  EXPECT_THAT(refusal("millrace run --csv -- touch ran {field.emial}", "Name,Email\na,b\n"),
              HasSubstr(R"(line 2 has no field "emial"; its fields are "name", "email")"));
  EXPECT_FALSE(exists("ran"));
  EXPECT_THAT(refusal("millrace run -- echo {field.a}", "a,b\n"), HasSubstr("--csv or --jsonl"));
}

TEST_F(templates, a_later_record_that_lacks_a_field_fails_alone) {
  const shell_result result =
      run("millrace run --jsonl -k -- echo {field.a}", "{\"a\":1}\n{\"b\":2}\n{\"a\":3}\n");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "1\n3\n");
  EXPECT_THAT(result.err, HasSubstr(R"(its fields are "b")"));
}

TEST_F(templates, that_are_surely_mistakes_get_a_word) {
  EXPECT_THAT(refusal("millrace run --csv -- echo {name}"), HasSubstr("{field.NAME}"));
  EXPECT_THAT(run("millrace run -- echo {/.}").err, HasSubstr("write {stem}"));
  EXPECT_THAT(run("millrace work q --until-empty -- echo {field.a}").err, HasSubstr("--template"));
  EXPECT_THAT(refusal("millrace run -P4 -- echo"), HasSubstr("--threads"));
  EXPECT_THAT(refusal("millrace run -- 'echo {}'"), HasSubstr("no shell"));
}

TEST_F(templates, a_broker_has_no_numbers) {
  EXPECT_THAT(refusal("millrace work amqp://127.0.0.1:1/?queue=q --template -- echo {seq}"),
              HasSubstr("{seq}"));
}

TEST_F(templates, a_job_that_reads_the_body_that_it_was_given_as_an_argument_gets_one_warning) {
  const auto warnings = [&](const std::string& rest) {
    return run("seq 3 | millrace push q; millrace work -q q --until-empty " + rest +
               " 2>&1 >/dev/null | grep -c -e --no-stdin")
        .out;
  };
  EXPECT_EQ(warnings("-- sh -c 'head -c1' {}"), "1\n");
  EXPECT_EQ(warnings("--template -- sh -c 'head -c1' {name}"), "1\n");
  EXPECT_EQ(warnings("-- echo {}"), "0\n");
  EXPECT_EQ(warnings("-- cat"), "0\n");
  EXPECT_EQ(warnings("--stdin -- sh -c cat {}"), "0\n");
  EXPECT_EQ(run("echo a | millrace push q; millrace work q --until-empty --no-stdin -- wc -c").out,
            "0\n");
}

}  // namespace
}  // namespace millrace::test
