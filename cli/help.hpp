#pragma once

// The parts of --help that are not about one option.
namespace millrace::cli::help {

inline constexpr const char* about =
    "Runs a command for each message of a durable queue, a bounded number at a time.\n"
    "A crash loses nothing; a message may run more than once.\n";

inline constexpr const char* overview = R"(Queues:
  jobs.db                                    A file, created when first needed
  stomp://user@host:61613/orders             ActiveMQ; stomp+ssl:// for TLS
  amqp://user@host:5672/vhost?queue=orders   RabbitMQ; amqps:// for TLS
  Give a password in MILLRACE_PASSWORD, or with --password-file.

Examples:
  find . -name '*.log' | millrace push jobs.db
  millrace work jobs.db --threads 8 --until-empty -- gzip {}
  millrace status jobs.db

For more, see millrace SUBCOMMAND --help, or man millrace.)";

inline constexpr const char* push =
    R"(Line endings, byte order marks and blank lines are dropped. If a push fails
midway, it says how far it got.

Examples:
  millrace push jobs.db urls.txt
  find . -name '*.jpg' -print0 | millrace push jobs.db --null
  millrace push jobs.db order.json --whole --header kind=order)";

inline constexpr const char* work =
    R"(COMMAND runs without a shell. It gets the body on standard input and in place of
each {}, and MILLRACE_MESSAGE_ID and MILLRACE_ATTEMPT in its environment. Exit
status 0 acknowledges; any other is retried, and in the end makes a dead letter.
What a job leaves running is ended after --linger, unless it has called setsid.
TIME is like 250ms, 30s, 5m or 2h.

Ctrl-C or SIGTERM lets running jobs finish; a second ends them and gives their
messages back. work exits 0, or 1 if it made dead letters, or 2 for an error.

Examples:
  millrace work jobs.db --until-empty -- gzip {}
  millrace work jobs.db --threads auto --timeout 30s -- curl -fsSO {}
  millrace work jobs.db -- sh -c 'wc -l < "$1" > "$1.count"' sh {})";

inline constexpr const char* status =
    R"(A count that a broker can't give is "unknown", or null in JSON.

Examples:
  millrace status jobs.db
  millrace status jobs.db --json | jq .ready)";

inline constexpr const char* dead = R"(Examples:
  millrace dead list jobs.db
  millrace dead list jobs.db --json | jq -r '.[].reason'
  millrace dead retry jobs.db)";

inline constexpr const char* demo =
    R"(In a temporary folder, it queues jobs, kills their worker with SIGKILL, starts
another, and checks the jobs' own results. It takes a few seconds.)";

}  // namespace millrace::cli::help
