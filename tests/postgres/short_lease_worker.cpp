#include <chrono>

#include "queues/rig/worker.hpp"

int main(int argc, char** argv) {
  return millrace::test::worker_main(argc, argv,
                                     [](std::string_view address, millrace::queue_options options) {
                                       options.lease = std::chrono::seconds(3);
                                       return millrace::open_queue(address, options);
                                     });
}
