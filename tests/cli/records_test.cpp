#include <random>

#include "feeding.hpp"
#include "input/message_reader.hpp"
#include "shell.hpp"

namespace millrace::test {
namespace {

/// The bodies, and then any error.
std::vector<std::string> records_in(std::string_view input, cli::input_options options = {},
                                    std::size_t piece = 4096) {
  if (!options.has_records()) {
    options.records = cli::record_format::csv;
  }
  std::vector<std::string> events;
  cli::message_reader reader(
      options, 1000, [&](const message& made, cli::input_place) { events.push_back(made.body); });
  feed_in_pieces(reader, input, piece, events);
  return events;
}

/// Saves one table in a way that is chosen at random.
class spreadsheet {
 public:
  explicit spreadsheet(unsigned seed) : random_(seed) {}

  std::string save(const std::vector<std::vector<std::string>>& table) {
    std::string text = one_of({"", "\uFEFF"}) + blank_row();
    if (const std::string title = one_of({"", "Orders", "Orders, March; all"}); !title.empty()) {
      text += cell(title) + one_of({"", std::string(2, separator_)}) + ending_ + blank_row();
    }
    for (const std::vector<std::string>& row : table) {
      for (const std::string& value : row) {
        text += (&value == &row.front() ? "" : std::string(1, separator_)) + cell(value);
      }
      text += ending_ + blank_row();
    }
    return random_() % 2 == 0 ? text : text.substr(0, text.size() - ending_.size());
  }

  std::string one_of(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }

 private:
  std::string blank_row() {
    return one_of({"", "", ending_, std::string(2, separator_) + ending_});
  }

  std::string cell(const std::string& value) const {
    std::string quoted;
    for (const char letter : value) {
      quoted += letter == '"' ? "\"\"" : letter == '\n' ? ending_ : std::string(1, letter);
    }
    const bool needs_quotes = value.find_first_of("\"\n"s + separator_) != std::string::npos;
    return quotes_all_ || needs_quotes ? '"' + quoted + '"' : value;
  }

  std::mt19937 random_;
  char separator_ = one_of({",", ";", "\t"}).front();
  std::string ending_ = one_of({"\n", "\r\n", "\r"});
  bool quotes_all_ = random_() % 3 == 0;
};

TEST(csv, gives_the_records_of_a_clean_file_however_it_was_saved_and_however_it_arrives) {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    spreadsheet program(seed);
    const std::string text = program.save(
        {{program.one_of({"id", "ID", " Id "}), program.one_of({"größe", "GRÖßE\u00A0"}), "Note"},
         {"007", "1,5", "two\nlines"},
         {"8", " a;b ", "say \"hi\""},
         {"9", "", ""}});
    ASSERT_THAT(records_in(text, {}, 1 + (seed % 3 * 50)),
                ElementsAre(R"({"id":"007","größe":"1,5","note":"two\nlines"})",
                            R"({"id":"8","größe":" a;b ","note":"say \"hi\""})",
                            R"({"id":"9","größe":"","note":""})"))
        << text;
  }
}

TEST(csv, finds_the_table_in_files_of_many_shapes) {
  for (const auto& [text, record] :
       {std::pair{"name\nann\n", R"({"name":"ann"})"},
        {"sep=;\na;b\nx,y;z\n", R"({"a":"x,y","b":"z"})"},
        {"sep=:\nname\nann\n", R"({"name":"ann"})"},
        {"name\r\r\nann\r\r\n", R"({"name":"ann"})"},
        {"a,b\n\uFEFFa,b\n1,2\n", R"({"a":"1","b":"2"})"},
        {",email\nann,a@x\n", R"({"column_1":"ann","email":"a@x"})"},
        {"name,2025\nann,7\n", R"({"name":"ann","2025":"7"})"},
        {"Sales,,2025-03-01\n,,\na,b,c\nx,y,z\n", R"({"a":"x","b":"y","c":"z"})"},
        {"Exported,2025-03-01\nname,n\nann,1\n", R"({"name":"ann","n":"1"})"},
        {"a|b\n1|2\n", R"({"a":"1","b":"2"})"},
        {"a,b,,\n1,2,,\n", R"({"a":"1","b":"2"})"},
        {",a,b\n0,x,y\n", R"({"column_1":"0","a":"x","b":"y"})"},
        {"Sales, March\nid,a,b\n1,x,y\n", R"({"id":"1","a":"x","b":"y"})"},
        {"Report:,Sales,\nBy:,Ann,\n,,\na,b,c\nx,y,z\n", R"({"a":"x","b":"y","c":"z"})"}}) {
    EXPECT_THAT(records_in(text), ElementsAre(record)) << text;
  }
  for (const char* empty : {"", "\uFEFF", "\n\n", "a,b\n"}) {
    EXPECT_THAT(records_in(empty), IsEmpty()) << empty;
  }
}

TEST(csv, takes_no_record_for_the_header_because_of_a_note_or_a_mark_in_it) {
  for (const char* text :
       {"email,\na@x,\nb,call\nc@x,\n", "name,phone,\nann,,vip\nbo,1,new\ncy,2,new\n",
        "url\nhttp://a\nhttp://b;v\nhttp://c\n", "a,b,c\n,,\nx,,x\ny,2,y\nz,3,z\n"}) {
    EXPECT_THAT(records_in(text), AllOf(::testing::SizeIs(3), ::testing::Each(HasSubstr("{"))));
  }
  EXPECT_THAT(records_in("price\n1,5\n", {.csv = {.header_line = 1}}),
              ElementsAre(R"({"price":"1,5"})"));
}

TEST(csv, names_the_option_that_settles_what_is_ambiguous) {
  EXPECT_THAT(records_in("a,b;c\n1,2;3\n"),
              ElementsAre(AllOf(HasSubstr("commas or semicolons"), HasSubstr("--separator"))));
  EXPECT_THAT(records_in("a,b;c\n1,2;3\n", {.csv = {.separator = ';'}}),
              ElementsAre(R"({"a,b":"1,2","c":"3"})"));
  for (const char* text :
       {"Staff\n\nname\nann\n", "Staff, all\nname,city,role\nann,x,y\n",
        "Sales, March\n\nid,name\n1,ann\n", "1,ann\n2,bob\n", "price\n1,5\n2,5\n",
        "name\nann\nLee, Bo\n", "name\nann\nbo\nLee, Cy\nWu, Di\n", "ann,30\nbo,40\n", "a@x\nb@x\n",
        "Sales, March\nname,n\nann,1\n", "Report,Sales,\nname,city,note\nann,x,\n",
        "url\nhttp://x/a;v\nhttp://x/b;v\n"}) {
    EXPECT_THAT(records_in(text), ElementsAre(HasSubstr("--header-line"))) << text;
  }
  EXPECT_THAT(records_in("A \"title\n\nname\nann\n", {.csv = {.header_line = 3}}),
              ElementsAre(R"({"name":"ann"})"));
  EXPECT_THAT(records_in("a\n", {.csv = {.header_line = 3}}), ElementsAre(HasSubstr("no line 3")));
}

TEST(csv, gives_the_line_of_a_bad_record_after_passing_on_those_before_it) {
  const std::string start = "a,b\r\n\r\n\"1\r\n1\",2\r\n";
  for (const auto& [bad, cause] : {std::pair{"3\n"s, "has 1 cell,"},
                                   {"3,4,5\n", "has 3 cells"},
                                   {"3,\"4\n5,6\n", "has a quote that is never closed"},
                                   {"3,\"4\n5,\"6\"\n", "has a quote that is out of place"},
                                   {"3,caf\xE9\n", "is not UTF-8"},
                                   {"3," + std::string(2000, 'x'), "begins a record longer"},
                                   {"3," + std::string(200, '\1'), "makes a record longer"}}) {
    EXPECT_THAT(records_in(start + bad),
                ElementsAre(R"({"a":"1\n1","b":"2"})", HasSubstr("line 5 "s + cause)));
  }
  EXPECT_THAT(records_in("a,B, b\n"), ElementsAre(HasSubstr(R"(column 2 and column 3 "b")")));
  EXPECT_THAT(records_in("PK\3\4"), ElementsAre(HasSubstr("workbook")));
}

TEST(csv, takes_another_encoding_when_it_is_named) {
  const std::string wide =
      "\xFF\xFE"
      "a\0\t\0b\0\n\0\xE9\0\t\0x\0"s;
  EXPECT_THAT(records_in(wide), ElementsAre(HasSubstr("--encoding UTF-16")));
  EXPECT_THAT(records_in(wide, {.encoding = "UTF-16"}, 1), ElementsAre(R"({"a":"é","b":"x"})"));
  EXPECT_THAT(records_in("a\n\x80\n", {.encoding = "windows-1252"}), ElementsAre(R"({"a":"€"})"));
  EXPECT_THAT(records_in("a,b\n1,2\n\x81\n", {.encoding = "windows-1252"}),
              ElementsAre(R"({"a":"1","b":"2"})", HasSubstr("line 3 is not windows-1252")));
  EXPECT_THAT(records_in(wide.substr(3)), ElementsAre(HasSubstr("--encoding UTF-16BE")));
  EXPECT_THAT(records_in("\uFEFFa\n", {.encoding = "latin1"}), ElementsAre(HasSubstr("marked as")));
  EXPECT_THAT(records_in(wide + "y", {.encoding = "UTF-16"}).back(), HasSubstr("line 2 is not"));
}

TEST(jsonl, keeps_each_object_as_it_was_written_and_refuses_anything_else) {
  const cli::input_options jsonl{.records = cli::record_format::jsonl};
  EXPECT_THAT(records_in("\uFEFF{\"a\": 1.10}\r\n\r\n{}", jsonl),
              ElementsAre(R"({"a": 1.10})", "{}"));
  for (const std::string& bad :
       {"[1]"s, "7"s, "{"s, "{} {}"s, "{}\0x"s, "{\"a\":\"\xE9\"}"s, "{'a':1}"s}) {
    EXPECT_THAT(records_in("{}\n" + bad, jsonl), ElementsAre("{}", HasSubstr("line 2 is not")));
  }
}

using records = shell;

TEST_F(records, get_their_keys_and_unique_values_from_fields) {
  const shell_result result = run("millrace push q --csv --key-field Customer --unique-field order",
                                  "Orders\nORDER;customer\n01;acme\n01;acme\n02;\n");
  EXPECT_THAT(result.err, AllOf(HasSubstr("took line 2 for the header"), HasSubstr("1 duplicate")));
  EXPECT_EQ(info_of("1").content.key, "acme");
  EXPECT_EQ(info_of("1").content.unique, "01");
  EXPECT_THAT(take_bodies(), ElementsAre(R"({"order":"01","customer":"acme"})",
                                         R"({"order":"02","customer":""})"));
}

TEST_F(records, a_field_that_cannot_be_a_key_is_a_bad_record) {
  EXPECT_THAT(refusal("millrace push q --jsonl --key-field k", "{\"k\":7}\n{\"a\":1,\"b\":2}\n"),
              HasSubstr(R"(line 2 has no field "k"; its fields are "a", "b")"));
  EXPECT_EQ(info_of("1").content.key, "7");
  EXPECT_THAT(refusal("millrace push q --csv --key-field k", "k\n" + std::string(1025, 'x')),
              HasSubstr("line 2 has 1025 bytes"));
}

TEST_F(records, a_push_resumes_where_its_error_said) {
  EXPECT_THAT(refusal("millrace push q --csv", "a,b\n\"1\n\",x\n2\n3,z\n"),
              AllOf(HasSubstr("line 4 has"), HasSubstr("resume with --from-line 4")));
  EXPECT_EQ(run("millrace push q --csv --from-line 4", "a,b\n\"1\n\",x\n2,y\n3,z\n").status, 0);
  EXPECT_THAT(take_bodies(), ElementsAre(HasSubstr("x"), HasSubstr("y"), HasSubstr("z")));
}

TEST_F(records, a_table_that_comes_slowly_starts_on_its_first_record) {
  EXPECT_EQ(run("{ printf 'Title\\nn,file\\n1,one\\n'; await one; echo 2,two; } | "
                "millrace run --csv -- touch {field.file}")
                .status,
            0);
  EXPECT_TRUE(exists("two"));
}

TEST_F(records, endless_input_with_no_end_of_a_record_is_refused) {
  for (const char* producer :
       {"echo a,b; printf '\"'; yes", "echo a,b; yes , | tr -d '\\n'", "yes a | tr -d '\\n'"}) {
    EXPECT_THAT(refusal("millrace push q --csv --max-message-size 1MiB < <("s + producer + ")"),
                HasSubstr("than the limit"));
  }
}

TEST_F(records, options_that_make_no_sense_are_refused_before_a_queue_is_made) {
  for (const std::string options :
       {"--key-field a", "--unique-field a", "--separator , --jsonl", "--header-line 2",
        "--csv --jsonl", "--csv --null", "--separator ab --csv", "--encoding klingon",
        "--encoding UTF-8//IGNORE", "--from-line 0", "--key-field a --key b --csv"}) {
    EXPECT_THAT(refusal("millrace push q " + options),
                HasSubstr(options.substr(0, options.find(' '))));
  }
  EXPECT_FALSE(exists("q"));
  EXPECT_THAT(refusal("millrace push amqp://127.0.0.1:1/?queue=q --csv --unique-field a"),
              HasSubstr("RabbitMQ"));
}

}  // namespace
}  // namespace millrace::test
