#pragma once

#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::detail::stomp {

/// Whether the broker keeps this text as it is in a header.
[[nodiscard]] bool is_clean(std::string_view text);

/// The headers to send so that, with take_packed, exactly `headers` arrive.
///
/// ActiveMQ obeys some names (`destination`, `expires`), mends text that is not UTF-8, and drops a
/// connection that sends a long line. Such headers travel encoded, inside headers of ours; the rest
/// go as they are, and become JMS properties.
[[nodiscard]] header_map packed(const header_map& headers);

/// Removes from `arrived` what `packed` encoded, and returns that decoded.
[[nodiscard]] header_map take_packed(header_map& arrived);

}  // namespace millrace::detail::stomp
