#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include <sys/types.h>

namespace millrace::test::soak {

/// A figure that must not grow. The first quarter of a run is warm-up. From the median of the
/// second to that of the last, steady growth from nothing would be a rise of 133%.
struct gauge {
  std::string name;
  std::function<std::int64_t()> read;
  std::int64_t swing = 0;  ///< How far the work of the moment moves it.
  std::int64_t percent = 10;
  std::chrono::seconds judged_from = std::chrono::minutes(2);
  std::vector<std::int64_t> samples{};

  [[nodiscard]] std::int64_t median_of_quarter(std::ptrdiff_t quarter) const {
    const std::ptrdiff_t length = std::ssize(samples) / 4;
    std::vector part(samples.begin() + (quarter - 1) * length, samples.begin() + quarter * length);
    std::ranges::sort(part);
    return part.at(part.size() / 2);
  }

  [[nodiscard]] bool is_flat() const {
    return median_of_quarter(4) <= median_of_quarter(2) * (100 + percent) / 100 + swing;
  }
};

/// Memory leaves out the pages of files, whose megabytes would hide a leak.
inline std::vector<gauge> gauges_of_process(const std::string& name, pid_t id,
                                            std::int64_t descriptor_swing) {
  const std::string folder = "/proc/" + std::to_string(id);
  const auto status = [folder](const std::string& label) {
    std::ifstream file(folder + "/status");
    std::string word;
    while (file >> word && word != label) {
    }
    std::int64_t value = 0;
    if (!(file >> value)) {
      throw std::runtime_error("there is no " + label + " in " + folder);
    }
    return value;
  };
  const auto descriptors = [folder] {
    return std::distance(std::filesystem::directory_iterator(folder + "/fd"), {});
  };
  return {{.name = name + ", KiB", .read = [status] { return status("RssAnon:"); }, .swing = 256},
          {.name = name + ", threads", .read = [status] { return status("Threads:"); }, .swing = 3},
          {.name = name + ", descriptors",
           .read = descriptors,
           .swing = descriptor_swing,
           .percent = 0}};
}

}  // namespace millrace::test::soak
