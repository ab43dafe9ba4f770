#pragma once

#include <millrace/diagnosis.hpp>

#include "adaptive/evidence.hpp"

namespace millrace::adaptive {

/// A pure function.
[[nodiscard]] diagnosis diagnose(const evidence& seen);

}  // namespace millrace::adaptive
