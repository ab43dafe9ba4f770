#pragma once

#include "command_line/syntax.hpp"

// What --help and the man page say of each command, apart from its options.
namespace millrace::cli::help {

// The man page has an overview of its own, in millrace.1.in.
inline constexpr command_text overview{
    .summary =
        "Runs a command for each line of its input, or each message of a durable queue,\n"
        "a bounded number at a time. A crash loses nothing from a queue or with --state;\n"
        "a job may run more than once.\n",
    .notes = R"(Queues:
  jobs.db                                    A file, created when first needed
  postgresql://user@host/db?queue=orders     PostgreSQL; the rest is libpq's
  stomp://user@host:61613/orders             ActiveMQ; stomp+ssl:// for TLS
  amqp://user@host:5672/vhost?queue=orders   RabbitMQ; amqps:// for TLS
  Give a password in MILLRACE_PASSWORD, or with --password-file.

Examples:
  find . -name '*.log' | millrace run --threads 8 -- gzip
  find . -name '*.log' | millrace push jobs.db
  millrace work jobs.db --threads 8 --until-empty -- gzip {}
  millrace status jobs.db

For more, see millrace SUBCOMMAND --help, or man millrace.)"};

inline constexpr command_text run{
    .summary = "Run a command for each line: push and work in one step",
    .notes = R"(COMMAND runs without a shell. Its arguments may hold {} for the line, {dir},
{name}, {stem} and {ext} for its parts, {seq} for its number, and {field.NAME}
for a field of a record. With none of them, and no -I or --stdin, the line is
the last argument. It takes the options of push and work, but by default has
--template, --no-stdin, --group and --max-attempts 1.

run exits 0, or 1 if jobs failed, or 2 for an error, or 128 plus the signal that
stopped it.)",
    .details = R"(It starts on the first line, reads 10,000 jobs or 16MiB ahead at most, and leaves
no file behind but those named. At the end it lists the jobs that failed.)",
    .examples = R"(  find . -name '*.log' -print0 | millrace run -0 --threads 8 -- gzip
  millrace run photos.txt --state photos.state -- convert {} out/{stem}.png
  millrace run users.csv --csv --rate 5/s -- ./invite {field.email}
  millrace run orders.csv --csv --key-field customer --persistent -- ./send.py)"};

inline constexpr command_text push{
    .summary = "Add a message for each line or record",
    .notes = R"(Line endings, byte order marks and blank lines are dropped. If a push fails
midway, it says how far it got. TIME is like 30s, 10m, 2h or 7d. DATE is like
2030-03-01, 2030-03-01T09:30 or 2030-03-01T09:30Z; without a zone it is local.
A queue that can't honour an option refuses it, and nothing is pushed.)",
    .details =
        R"(How far a push got is how many messages went in, and through which line. An interrupted push
says the same.

The byte order marks that are dropped are UTF-8's. Input in UTF-16 is refused, unless
--encoding names it.

With --csv, it finds the separator and the header, below any title. If they are ambiguous, it says
which option settles that.)",
    .examples = R"(  millrace push jobs.db urls.txt
  find . -name '*.jpg' -print0 | millrace push jobs.db --null
  millrace push jobs.db orders.csv --csv --key-field customer
  millrace push jobs.db order.json --whole --header kind=order
  echo 17 | millrace push jobs.db --key acme --delay 10m --unique invoice-17)"};

inline constexpr command_text work{
    .summary = "Run a command once for each message",
    .notes = R"(COMMAND runs without a shell. It gets the body on standard input and in place of
each {}, and MILLRACE_MESSAGE_ID, MILLRACE_ATTEMPT and MILLRACE_KEY in its
environment. Exit status 0 acknowledges; any other is retried, and in the end
makes a dead letter, unless it is in --give-up-on or --busy-on.
What a job leaves running is ended after --linger, unless it has called setsid.
TIME is like 250ms, 30s, 5m or 2h. RATE is like 50/s, 100/min or 10/5s.

Ctrl-C or SIGTERM lets running jobs finish; a second ends them and gives their
messages back. work exits 0, or 1 if it made dead letters, or 2 for an error.)",
    .details = R"(Jobs' output is passed on unchanged, in whole lines. A slow reader holds up only
the jobs that write to it.

Each job has a session, and none of its processes outlives the job. If the worker
dies, a second process named orphan-killer kills them. A daemon that calls
setsid(2) is left alone. A job that dies by a signal is retried like any other.)",
    .examples = R"(  millrace work jobs.db --until-empty -- gzip {}
  millrace work jobs.db --threads auto --timeout 30s -- curl -fsSO {}
  millrace work jobs.db --rate 50/s --give-up-on 65,66 --busy-on 75 -- ./send
  millrace work jobs.db --template --no-stdin -- ffmpeg -i {} {stem}.flac
  millrace work jobs.db --persistent -- python3 handler.py
  millrace work jobs.db -- sh -c 'wc -l < "$1" > "$1.count"' sh {})"};

inline constexpr command_text status{
    .summary = "Count the messages; show limits and workers",
    .notes = R"(A count that a broker can't give is "unknown", or null in JSON.)",
    .details = R"(The counts are of those that are ready, in flight, delayed and dead. A file or
PostgreSQL also gives the age of the oldest ready message, whether it is paused,
its limits and its live workers.)",
    .examples = R"(  millrace status jobs.db
  millrace status jobs.db --json | jq .ready)"};

inline constexpr command_text list{
    .summary = "Show the messages, one a line",
    .notes = R"(They come in the order pushed. A line has the id, the state, the attempt, the
start of the body, and where the message runs or what it waits for. It needs a
queue file or PostgreSQL.)",
    .examples = R"(  millrace list jobs.db --state in_flight
  millrace list jobs.db --key acme --json | jq -r '.[].id')"};

inline constexpr command_text show{
    .summary = "Show all that is known of one message",
    .notes = R"(For a running message, that includes its start, host and process; for a retried
one, its last error and next time. It needs a queue file or PostgreSQL.)",
    .examples = "  millrace show jobs.db 17"};

inline constexpr command_text cancel{
    .summary = "Remove messages, and end their running jobs",
    .notes = R"(A running job gets SIGTERM, and SIGKILL after its worker's --kill-after. If any
ID is unknown or a dead letter, nothing is changed. It needs a queue file or
PostgreSQL.)",
    .examples = "  millrace cancel jobs.db 17 18"};

inline constexpr command_text promote{
    .summary = "Make delayed messages ready now",
    .notes = R"(If any ID is unknown, in flight or a dead letter, nothing is changed. It needs a
queue file or PostgreSQL.)",
    .examples = "  millrace promote jobs.db 17"};

inline constexpr command_text limit{
    .summary = "Set or show the limits that all workers share",
    .notes = R"(A change is in force within a second, and stays until it is changed again. RATE
is like 50/s, 100/min or 10/5s. It needs a queue file or PostgreSQL. Setting a
limit creates a queue that does not exist, with a warning.)",
    .examples = R"(  millrace limit jobs.db --rate 50/s --concurrency 8
  millrace limit jobs.db --rate none
  millrace limit jobs.db)"};

inline constexpr command_text pause{
    .summary = "Let no job start, in any worker",
    .notes = R"(It is in force within a second. Running jobs finish, and pushes go on. It needs a
queue file or PostgreSQL, and creates a queue that does not exist, with a
warning.)",
    .examples = "  millrace pause jobs.db"};

inline constexpr command_text resume{.summary = "Undo a pause",
                                     .examples = "  millrace resume jobs.db"};

inline constexpr command_text dead{
    .summary = "List, retry or purge the dead letters",
    .examples = R"(  millrace dead list jobs.db
  millrace dead list jobs.db --json | jq -r '.[].reason'
  millrace dead retry jobs.db
  millrace dead purge jobs.db 17 18)",
};

inline constexpr command_text dead_list{
    .summary = "Show each, with its reason",
    .details = "The reason has the job's exit status and the end of its standard error."};

inline constexpr command_text dead_retry{
    .summary = "Make them ready again: all, or those named",
    .notes = R"(One stays dead while an unfinished message has its unique value. If any ID can't
be retried, none is. An ID needs a queue file or PostgreSQL.)"};

inline constexpr command_text dead_purge{
    .summary = "Delete them: all, or those named",
    .notes = R"(If any ID is not a dead letter, none is deleted. An ID needs a queue file or
PostgreSQL.)"};

inline constexpr command_text ui{
    .summary = "Serve a web page that shows and steers the queue",
    .notes = R"(It serves until Ctrl-C or SIGTERM. Anywhere but on loopback it needs a token, from
--token-file or MILLRACE_UI_TOKEN. It speaks plain HTTP, so across a network that
you don't trust, use an SSH tunnel or a proxy with TLS.)",
    .details =
        R"(The page has the counts, live charts, the workers, the messages, and the dead letters
by reason. On a broker it has the counts and the dead letters.)",
    .examples = R"(  millrace ui jobs.db
  millrace ui jobs.db --listen 0.0.0.0:8080 --token-file token --read-only)"};

inline constexpr command_text schema{
    .summary = "Print the SQL that prepares a PostgreSQL database",
    .notes = R"(The first push or worker installs it unasked, so this is for those who run their
own migrations. Run it once for each database, in one transaction.)",
    .examples = R"(  millrace schema > 0042_millrace.sql
  millrace schema | psql --single-transaction -v ON_ERROR_STOP=1 -f - shop)"};

inline constexpr command_text demo{
    .summary = "Kill a worker, and count what was lost",
    .notes = R"(In a temporary folder, it queues jobs, kills their worker with SIGKILL, starts
another, and checks the jobs' own results. It takes a few seconds.)",
    .details = "It also counts the jobs that were repeated."};

inline constexpr command_text completion{
    .summary = "Print a script that completes commands in a shell",
    .notes = "An installation has put these scripts where the shells look for them.",
    .examples = R"(  source <(millrace completion bash)
  millrace completion fish | source)"};

}  // namespace millrace::cli::help
