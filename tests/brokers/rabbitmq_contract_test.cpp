#include <string>

#include "brokers/rig/broker.hpp"
#include "brokers/show_log.hpp"
#include "queues/contract/contract.hpp"

namespace millrace::test {
namespace {

queue_kind rabbitmq_queue(const std::string& type) {
  const broker server(broker_kind::rabbitmq);
  const auto name = std::make_shared<std::string>();
  return {.fresh_site =
              [=] {
                *name = fresh_queue_name();
                return queue_site{server.address(*name, {.query = "type=" + type})};
              },
          .clean_up =
              [=] {
                show_log_on_failure(server);
                server.discard(*name);
              },
          .moves_in_one_step = false};
}

INSTANTIATE_TEST_SUITE_P(rabbitmq_classic, queue_contract,
                         testing::Values(rabbitmq_queue("classic")));
INSTANTIATE_TEST_SUITE_P(rabbitmq_quorum, queue_contract,
                         testing::Values(rabbitmq_queue("quorum")));

}  // namespace
}  // namespace millrace::test
