#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace millrace::bench {

/// One measurement, from the numbers on its command line to the figures that it prints.
using trial_function = std::function<std::vector<double>(const std::vector<std::size_t>&)>;
using trial_list = std::map<std::string, trial_function>;

trial_list key_trials();
trial_list rate_trials();
trial_list delay_trials();

}  // namespace millrace::bench
