// Runs one trial, and prints its figures.

#include "pool/scheduling/trial.hpp"

#include <iostream>
#include <ranges>

int main(int argc, char** argv) {
  millrace::bench::trial_list all = millrace::bench::key_trials();
  all.merge(millrace::bench::rate_trials());
  all.merge(millrace::bench::delay_trials());

  const std::vector<std::string> given(argv, argv + argc);
  if (given.size() < 2 || !all.contains(given[1])) {
    std::cerr << "usage: " << given[0] << " TRIAL [NUMBER...]\n";
    return 2;
  }
  std::vector<std::size_t> numbers;
  for (const std::string& each : std::views::drop(given, 2)) {
    numbers.push_back(std::stoul(each));
  }
  for (const double figure : all.at(given[1])(numbers)) {
    std::cout << figure << '\n';
  }
}
