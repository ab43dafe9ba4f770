#include "io/spill_file.hpp"

#include <array>
#include <future>

#include <gmock/gmock.h>

#include "support/scoped_variable.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::detail {
namespace {

using namespace std::string_literals;

TEST(a_spill_file, gives_back_what_was_appended_before_and_after_a_read) {
  spill_file file("a test");
  EXPECT_EQ(file.contents(), "");
  file.append("a\0b"s);
  std::array<char, 1> first{};
  EXPECT_EQ(file.read(0, first), "a");
  file.append("");
  file.append("cd");
  EXPECT_EQ(file.size(), 5);
  EXPECT_EQ(file.contents(), "a\0bcd"s);
}

TEST(a_spill_file, is_read_up_to_the_end_of_the_buffer_or_of_the_bytes) {
  spill_file file("a test");
  file.append("abcdef");
  std::array<char, 4> buffer{};
  EXPECT_EQ(file.read(1, buffer), "bcde");
  EXPECT_EQ(file.read(4, buffer), "ef");
  EXPECT_EQ(file.read(6, buffer), "");
  EXPECT_EQ(file.read(7, buffer), "");
}

TEST(a_spill_file, can_be_read_by_two_threads_at_once) {
  spill_file file("a test");
  file.append("leftright");
  const auto always_reads = [&file](std::size_t offset, const std::string& expected) {
    std::string buffer(expected.size(), '\0');
    for (int round = 0; round < 20'000; ++round) {
      if (file.read(offset, buffer) != expected) {
        return false;
      }
    }
    return true;
  };
  auto other = std::async(std::launch::async, always_reads, 0, "left");
  EXPECT_TRUE(always_reads(4, "right"));
  EXPECT_TRUE(other.get());
}

TEST(a_spill_file, leaves_no_name_in_its_directory) {
  const test::scratch_directory home;
  const std::filesystem::path directory = home / "spills";
  std::filesystem::create_directory(directory);
  const test::scoped_variable chosen("TMPDIR", directory);
  const spill_file file("a test");
  EXPECT_TRUE(std::filesystem::is_empty(directory));
}

TEST(a_spill_file, that_cannot_be_made_names_its_subject_and_the_cause) {
  const test::scratch_directory home;
  const test::scoped_variable chosen("TMPDIR", home / "missing");
  EXPECT_THAT([] { return spill_file("a test"); },
              testing::ThrowsMessage<std::system_error>(
                  testing::HasSubstr("can't keep a test in TMPDIR: No such file")));
}

}  // namespace
}  // namespace millrace::detail
