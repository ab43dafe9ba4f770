#pragma once

#include <array>
#include <span>
#include <string>

#include "soak/controls/findings.hpp"
#include "soak/controls/trace.hpp"

// Each audit judges the whole trace of a queue that was worked off, and returns a line of figures.
// None assumes that anything happens within some time, so they hold on a machine of any speed.
namespace millrace::test::soak {

/// Each message that was accepted ends done, cancelled, purged or dead, for a reason that the trace
/// shows. One runs again after its end only if that worker was killed.
std::string audit_accounts(std::span<const record> records, findings& found);

/// The messages of a key run one at a time, and no younger one passes one that has its place.
std::string audit_keys(std::span<const record> records, findings& found);

/// Of two messages that are pushed together, the higher priority mostly starts first. Not always,
/// since they may go to different workers, so this is judged only from a thousand pairs up.
std::string audit_priorities(std::span<const record> records, findings& found);

/// Two messages with one unique value are never unfinished together.
std::string audit_unique_values(std::span<const record> records, findings& found);

/// Nothing starts within the delay of its push, its retry or its deferral, unless it is promoted.
std::string audit_delays(std::span<const record> records, findings& found);

/// The shared concurrency, the shared rate, the pause and each worker's own rate hold.
std::string audit_limits(std::span<const record> records, findings& found);

inline constexpr std::array audits{audit_accounts,      audit_keys,   audit_priorities,
                                   audit_unique_values, audit_delays, audit_limits};

}  // namespace millrace::test::soak
