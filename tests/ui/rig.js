// Queues, workers and `millrace ui`, all through the real command.

const assert = require("node:assert/strict");
const { spawn, spawnSync } = require("node:child_process");
const { randomBytes } = require("node:crypto");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const os = require("node:os");
const path = require("node:path");
const { setTimeout: pause } = require("node:timers/promises");

const build = process.env.MILLRACE_BUILD;
const kind = process.env.MILLRACE_QUEUE_KIND;
const program = path.join(build, "bin/millrace");

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "millrace-ui-"));
process.on("exit", () => fs.rmSync(scratch, { recursive: true, force: true }));

/** The limit on every wait for something that must happen. */
const timeout = 30_000;

/** Waits for a state that gives no signal: until `check` stops throwing. */
async function eventually(check) {
  for (const deadline = Date.now() + timeout; ; await pause(20)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) {
        throw error;
      }
    }
  }
}

function millrace(args, options = {}) {
  return spawnSync(program, args, { encoding: "utf8", timeout: 4 * timeout, ...options });
}

/** A program that runs until `stop`, or the end of the test. */
class Background {
  errors = "";

  constructor(test, args, env = {}) {
    this.child = spawn(program, args, {
      stdio: ["ignore", "ignore", "pipe"],
      env: { ...process.env, ...env },
    });
    this.child.stderr.on("data", (text) => (this.errors += text));
    this.closed = once(this.child, "close");
    test.after(async () => {
      await this.stop();
      assert.doesNotMatch(this.errors, /Sanitizer|runtime error/);
    });
  }

  /** Gives its exit status, or the signal that ended it. */
  async stop() {
    this.child.kill();
    const limit = setTimeout(() => this.child.kill("SIGKILL"), timeout);
    const [status, signal] = await this.closed;
    clearTimeout(limit);
    return status ?? signal;
  }
}

class Server extends Background {
  static async start(test, address, args = [], env = {}) {
    const listen = args.includes("--listen") ? [] : ["--listen", "127.0.0.1:0"];
    const server = new Server(test, ["ui", address, ...listen, ...args], env);
    server.url = await eventually(
      () => server.errors.match(/serving the page at (\S+)/)?.[1] ?? assert.fail(server.errors),
    );
    return server;
  }

  /** Unlike fetch, this can send any header. */
  async send(method, target, headers = {}) {
    const request = http
      .request(this.url + target, { method, headers, signal: AbortSignal.timeout(timeout) })
      .end();
    const [answer] = await once(request, "response");
    const bytes = Buffer.concat(await answer.toArray());
    const isJson = answer.headers["content-type"] === "application/json" && bytes.length > 0;
    return {
      status: answer.statusCode,
      headers: answer.headers,
      bytes,
      json: isJson ? JSON.parse(bytes) : null,
    };
  }

  async read(target) {
    const answer = await this.send("GET", `api/${target}`);
    assert.equal(answer.status, 200, String(answer.bytes));
    return answer.json;
  }

  act(target, headers = {}) {
    return this.send("POST", `api/${target}`, { "X-Requested-With": "test", ...headers });
  }
}

const postgresPort = () => Number(fs.readFileSync(path.join(build, "postgres/port")));

function newAddress(folder) {
  const name = `t${randomBytes(8).toString("hex")}`;
  if (kind === "file") {
    return path.join(folder, "jobs.db");
  } else if (kind === "postgres") {
    return `postgresql://postgres:unseen-password@127.0.0.1:${postgresPort()}/postgres?queue=${name}`;
  }
  const text = fs.readFileSync(path.join(build, "brokers", kind, "settings"), "utf8");
  const { user, password, port } = Object.fromEntries(
    text.split("\n").map((line) => line.split("=")),
  );
  const authority = `${user}:${password}@127.0.0.1:${port}`;
  return kind === "activemq"
    ? `stomp://${authority}/${name}`
    : `amqp://${authority}/%2F?queue=${name}`;
}

/** A new and empty queue of the kind under test. */
class Queue {
  constructor(test) {
    this.test = test;
    this.folder = fs.mkdtempSync(path.join(scratch, "queue-"));
    this.address = newAddress(this.folder);
    this.push([]);
  }

  run(subcommand, args = [], input = "", allowed = [0]) {
    const { status, stdout, stderr } = millrace([...subcommand.split(" "), this.address, ...args], {
      input,
    });
    assert.ok(allowed.includes(status), stderr);
    return stdout;
  }

  push(lines, ...args) {
    this.run("push", args, lines.join("\n"));
  }

  pushWhole(body, ...args) {
    this.run("push", ["--whole", ...args], body);
  }

  /** Makes a dead letter of each ready message. Its body is the exit status, and so sets the reason. */
  failAll(script = 'read -r status; echo "said $status" >&2; exit "$status"') {
    this.run("work", ["--until-empty", "--max-attempts", "1", "--", "sh", "-c", script], "", [1]);
  }

  startWorker(...args) {
    return new Background(this.test, ["work", this.address, "--grace", "0s", ...args]);
  }

  serve(args, env) {
    return Server.start(this.test, this.address, args, env);
  }

  status() {
    return JSON.parse(this.run("status", ["--json"]));
  }

  list(...args) {
    return JSON.parse(this.run("list", ["--json", ...args]));
  }

  /** The state of each message, by its body. */
  states() {
    return Object.fromEntries(this.list().map(({ body, state }) => [body, state]));
  }
}

const numbers = (count) => Array.from({ length: count }, (_, index) => String(index + 1));

module.exports = { Queue, Server, eventually, kind, millrace, numbers, postgresPort, timeout };
