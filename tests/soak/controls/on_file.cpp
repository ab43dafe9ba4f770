// The soak with every control, on a queue file.
//
//   soak_on_file SECONDS [SEED]

#include <exception>
#include <filesystem>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>

#include "soak/controls/scenario.hpp"
#include "support/scratch_directory.hpp"

int main(int argc, char** argv) try {
  using namespace millrace::test;
  if (argc != 2 && argc != 3) {
    throw std::invalid_argument("usage: soak_on_file SECONDS [SEED]");
  }
  const scratch_directory folder;
  const std::string path = folder / "jobs.db";
  const auto size_of = [](const std::string& file) {
    return [file] { return static_cast<std::int64_t>(std::filesystem::file_size(file) / 1024); };
  };
  // Neither file shrinks, so each shows the most that it has ever had to hold.
  soak::run(
      {.name = "file",
       .address = path,
       .storage = {{.name = "queue, KiB", .read = size_of(path), .swing = 256},
                   {.name = "log, KiB", .read = size_of(path + "-wal"), .percent = 50}},
       .length = std::chrono::seconds(std::stoi(argv[1])),
       .seed = argc == 3 ? static_cast<unsigned>(std::stoul(argv[2])) : std::random_device()()});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
