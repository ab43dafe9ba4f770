#include "queues/postgres/exchange.hpp"

#include <algorithm>
#include <tuple>

#include "queues/poison.hpp"
#include "queues/shared_rate.hpp"
#include "queues/stored_headers.hpp"

namespace millrace::detail::postgres {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using outcome = loan_ledger::outcome;

/// The server builds its answer in memory, and as one value.
constexpr std::size_t most_bytes = std::size_t{32} << 20U;
constexpr std::size_t most_messages = 16384;

/// As a millrace.outcome.
std::string_view name_of(const settlement& how) {
  if (how.outcome == verdict::give_back) {
    return how.deferred ? "defer" : "give_back";
  }
  return how.outcome == verdict::retry ? "retry" : "dead_letter";
}

std::vector<delivery> read_batch(const field& batch, std::size_t body_limit) {
  enum : std::size_t {
    id,
    rank,
    attempt,
    deferrals,
    suspicion,
    key,
    body_size,
    body,
    headers_size,
    headers
  };
  constexpr std::int64_t poison = 2;
  if (batch.is_null()) {
    return {};
  }
  std::vector<std::vector<field>> columns;
  for (const field& each : batch.members()) {
    columns.push_back(each.elements());
  }
  std::vector<std::tuple<std::int64_t, std::int64_t, std::size_t>> order(columns.at(id).size());
  for (std::size_t row = 0; row < order.size(); ++row) {
    order[row] = {columns.at(rank).at(row).integer(), columns[id][row].integer(), row};
  }
  std::ranges::sort(order);

  std::vector<delivery> loans(order.size());
  for (auto next = order.begin(); delivery& loan : loans) {
    const auto cell = [&, row = std::get<2>(*next++)](std::size_t column) {
      return columns.at(column).at(row);
    };
    loan.receipt = cell(id).count();
    loan.content.id = std::to_string(loan.receipt);
    loan.content.body = cell(body).bytes();
    loan.content.attempt = static_cast<unsigned>(cell(attempt).integer());
    loan.content.key = cell(key).bytes();
    loan.content.priority = static_cast<int>(-cell(rank).integer());
    loan.deferrals = static_cast<unsigned>(cell(deferrals).integer());
    loan.suspect = cell(suspicion).flag();
    loan.defect =
        defect_of(cell(suspicion).integer() == poison, cell(body_size).count(), body_limit);
    read_headers(cell(headers).bytes(), cell(headers_size).count(), loan);
  }
  return loans;
}

}  // namespace

exchange_result exchanger::exchange(const exchange_request& request) {
  const clock::time_point sent = clock::now();
  forget_progress_now_and_then(sent);
  const answer reply = call(request);
  const clock::time_point received = clock::now();

  enum : int { revision = 3, limited, has_more, began, finished, booking, batch };
  for (int column = 0; parameters::entry& each : progress_) {
    const field value = reply[column++];
    each.bytes = value.is_null() ? std::nullopt : std::optional(value.text());
  }
  slowest_ = std::max<clock::duration>(slowest_,
                                       1us * (reply[finished].integer() - reply[began].integer()));
  is_limited_ = reply[limited].flag();
  exchange_result result{.batch = read_batch(reply[batch], request.body_limit),
                         .revision = reply[revision].integer(),
                         .limited = is_limited_,
                         .has_more = reply[has_more].flag()};
  if (!reply[booking].is_null() && !result.batch.empty()) {
    give_start_times(result.batch, reply[booking], sent, received);
  }
  return result;
}

// A scan from the start finds the rare message that progress has passed over. While dead rows make
// such a scan slow, it gets a fiftieth of the time.
void exchanger::forget_progress_now_and_then(clock::time_point now) {
  if (now - progress_began_ >= std::clamp<clock::duration>(50 * slowest_, 1s, 5min)) {
    progress_ = {};
    progress_began_ = now;
    slowest_ = {};
  }
}

answer exchanger::call(const exchange_request& request) {
  std::vector<std::int64_t> acknowledged;
  std::vector<const outcome*> others;
  for (const outcome& each : request.settled) {
    if (each.how.outcome == verdict::acknowledge) {
      acknowledged.push_back(each.id);
    } else {
      others.push_back(&each);
    }
  }
  const bool is_exclusive =
      is_limited_ || !others.empty() || std::ranges::any_of(request.settled, &outcome::has_key);
  const nanoseconds lead =
      std::min<nanoseconds>(std::ranges::min(leads_), shared_rate::longest_lead);
  return link_.run_prepared(
      "CALL millrace.exchange($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,"
      " $16, $17, $18, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
      {queue_, worker_, session_, request.number, is_exclusive, parameters::array(acknowledged),
       parameters::array(others, &outcome::id),
       parameters::array(others, [](const outcome* each) { return name_of(each->how); }),
       parameters::array(others, [](const outcome* each) { return each->how.delay; }),
       parameters::array(others, [](const outcome* each) { return blob{each->how.reason}; }),
       as_bigint(std::min(request.room, most_messages)),
       as_bigint(std::min(request.bytes, most_bytes)), as_bigint(request.body_limit), lead.count(),
       nanoseconds(shared_rate::horizon).count(), progress_[0], progress_[1], progress_[2]});
}

void exchanger::give_start_times(std::span<delivery> batch, const field& booking,
                                 clock::time_point sent, clock::time_point received) {
  enum : std::size_t { made_at, earliest, first, spacing };
  const std::vector<field> parts = booking.members();
  const auto time = [&](std::size_t index) { return nanoseconds(parts.at(index).integer()); };
  server_clock_.follow(link_);
  const clock::time_point made = server_clock_.local(time(made_at), sent, received);
  leads_ = {received - made, leads_[0]};
  for (nanoseconds next = time(first); delivery& each : batch) {
    each.start_at = made + (std::max(next, time(earliest)) - time(made_at));
    each.start_within = shared_rate::window_for(time(spacing));
    next += time(spacing);
  }
}

}  // namespace millrace::detail::postgres
