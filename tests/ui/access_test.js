// Who may read and act, and what the command refuses to start with.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const { describe, it } = require("node:test");
const { Queue, eventually, millrace, timeout } = require("./rig.js");

const token = "0123456789abcdef";
const views = ["status", "overview", "reasons", "messages", "message?id=1", "body?id=1"];
const actions = [
  "cancel?id=1",
  "promote?id=1",
  "retry?all=true",
  "purge?all=true",
  "pause",
  "resume",
  "limit?rate=1/s",
  "read-dead",
];

function withOneMessage(test) {
  const queue = new Queue(test);
  queue.push(["secret"], "--delay", "1h");
  return queue;
}

function assertUntouched(queue) {
  const { paused, limits } = queue.status();
  assert.deepEqual([queue.states(), paused, limits.rate], [{ secret: "delayed" }, false, null]);
}

async function assertAllGive(status, server, headers) {
  for (const view of views) {
    assert.equal(
      (await server.send("GET", `api/${view}`, headers)).status,
      status,
      `${view} ${JSON.stringify(headers)}`,
    );
  }
  for (const action of actions) {
    assert.equal(
      (await server.act(action, headers)).status,
      status,
      `${action} ${JSON.stringify(headers)}`,
    );
  }
}

describe("without a token", () => {
  it("only the names of loopback are answered, on any port", async (t) => {
    const queue = withOneMessage(t);
    const server = await queue.serve();
    for (const Host of [
      "other.example",
      "localhost.other.example:80",
      "127.0.0.1.other.example",
      "10.0.0.1:8080",
      "[::2]:80",
    ]) {
      await assertAllGive(403, server, { Host });
      assert.equal((await server.send("GET", "", { Host })).status, 403);
    }
    for (const Host of ["localhost:9000", "localhost", "127.0.0.2:1", "[::1]:9000"]) {
      assert.equal(
        (await server.send("GET", "api/status", { Host, Origin: `http://${Host}` })).status,
        200,
        Host,
      );
    }
    assertUntouched(queue);
  });

  it("a request from another site is refused, and no answer lets one read", async (t) => {
    const queue = withOneMessage(t);
    const server = await queue.serve();
    for (const Origin of [
      "http://other.example",
      "null",
      "http://127.0.0.1:1",
      `${server.url.slice(0, -1)}0`,
    ]) {
      await assertAllGive(403, server, { Origin });
    }
    await assertAllGive(403, server, { "Sec-Fetch-Site": "cross-site" });
    await assertAllGive(403, server, { "Sec-Fetch-Site": "same-site" });
    const preflight = await server.send("OPTIONS", "api/pause", {
      Origin: "http://other.example",
      "Access-Control-Request-Method": "POST",
    });
    assert.deepEqual(
      Object.keys(preflight.headers).filter((name) => name.startsWith("access-control")),
      [],
    );
    assertUntouched(queue);
  });

  it("an action needs POST, and a header that no form can send", async (t) => {
    const queue = withOneMessage(t);
    const server = await queue.serve();
    for (const action of actions) {
      assert.equal((await server.send("POST", `api/${action}`)).status, 403);
      assert.equal(
        (await server.send("GET", `api/${action}`, { "X-Requested-With": "test" })).status,
        404,
      );
    }
    assertUntouched(queue);
  });

  it("the body of a refused request does not pass for another request", async (t) => {
    const queue = withOneMessage(t);
    const { hostname, port, host } = new URL((await queue.serve()).url);
    const inner = `POST /api/pause HTTP/1.1\r\nHost: ${host}\r\nX-Requested-With: test\r\n\r\n`;
    const socket = net.connect({ host: hostname, port, signal: AbortSignal.timeout(timeout) });
    socket.write(
      `POST / HTTP/1.1\r\nHost: ${host}\r\nOrigin: http://other.example\r\nContent-Length: ${inner.length}\r\n\r\n${inner}`,
    );
    assert.deepEqual(
      Buffer.concat(await socket.toArray())
        .toString()
        .match(/HTTP\/1\.1 \d+/g),
      ["HTTP/1.1 403"],
    );
    assertUntouched(queue);
  });

  it("--read-only refuses every action", async (t) => {
    const queue = withOneMessage(t);
    const server = await queue.serve(["--read-only"]);
    for (const action of actions) {
      const { status, json } = await server.act(action);
      assert.deepEqual([status, /--read-only/.test(json.error)], [403, true]);
    }
    assert.equal((await server.read("message?id=1")).body, "secret");
    assertUntouched(queue);
  });
});

describe("with a token", () => {
  it("nothing of the queue is given without it", async (t) => {
    const queue = withOneMessage(t);
    const server = await queue.serve([], { MILLRACE_UI_TOKEN: token });
    await assertAllGive(401, server, {});
    for (const wrong of ["", token.slice(0, -1), `${token}0`, token.replace("f", "e")]) {
      await assertAllGive(401, server, { Authorization: `Bearer ${wrong}` });
    }
    await assertAllGive(403, server, {
      Authorization: `Bearer ${token}`,
      Origin: "http://other.example",
    });
    assertUntouched(queue);
    assert.doesNotMatch(server.errors, new RegExp(token));
  });

  it("it may come from a file as Windows saves one, and then any name is answered", async (t) => {
    const queue = withOneMessage(t);
    const file = path.join(queue.folder, "token");
    fs.writeFileSync(file, `\ufeff${token}\r\n`);
    const server = await queue.serve(["--token-file", file]);
    const headers = {
      Authorization: `Bearer ${token}`,
      Host: "queues.example",
      Origin: "https://queues.example",
    };
    assert.deepEqual((await server.act("pause", headers)).json, { paused: true });
  });
});

describe("the command", () => {
  function refusal(args, env = {}) {
    const { status, stderr } = millrace(["ui", ...args], {
      env: { ...process.env, ...env },
      timeout,
    });
    assert.equal(status, 2, stderr);
    return stderr;
  }

  // The queue is missing too, so that even a fault here would not lead to listening.
  it("demands a token anywhere but on loopback", () => {
    for (const address of ["0.0.0.0:0", "[::]:0", "0:0"]) {
      assert.match(refusal(["/missing/q", "--listen", address]), /needs a token/);
    }
  });

  it("listens on loopback by default", () => {
    assert.match(millrace(["ui", "--help"]).stdout, /--listen.*\[127\.0\.0\.1:8080\]/);
  });

  it("names what is wrong with its token, its queue or its port", async (t) => {
    const { address, folder } = new Queue(t);
    assert.match(refusal([address], { MILLRACE_UI_TOKEN: "" }), /at least 16/);
    assert.match(
      refusal([address], { MILLRACE_UI_TOKEN: "sixteen or more, with spaces" }),
      /no spaces/,
    );
    assert.match(refusal([address, "--token-file", `${folder}/none`]), /--token-file: can't read/);
    assert.match(refusal([address, "--listen", "8080"]), /HOST:PORT/);
    assert.match(refusal(["redis://127.0.0.1/q"]), /unknown scheme/);
    assert.match(refusal([`${folder}/typo`]), /typo/);
    assert.ok(!fs.existsSync(`${folder}/typo`));

    const squatter = net.createServer().listen(0, "127.0.0.1");
    t.after(() => squatter.close());
    await once(squatter, "listening");
    assert.match(refusal([address, "--listen", `127.0.0.1:${squatter.address().port}`]), /in use/);
  });

  it("does not keep a file open, which would shut others out of its successor", async (t) => {
    const queue = withOneMessage(t);
    const server = await queue.serve();
    await server.read("messages");
    await server.act("pause");
    const descriptors = `/proc/${server.child.pid}/fd`;
    await eventually(() => {
      const files = fs
        .readdirSync(descriptors)
        .map((fd) => fs.readlinkSync(`${descriptors}/${fd}`));
      assert.deepEqual(
        files.filter((name) => name.startsWith(queue.folder)),
        [],
      );
    });
  });

  it("reports a file that is deleted, and follows the one that replaces it", async (t) => {
    const queue = withOneMessage(t);
    const server = await queue.serve(["--listen", "localhost:0"]);
    await eventually(async () => assert.equal((await server.read("status")).delayed, 1));
    assert.equal((await server.read("messages")).messages.length, 1);
    fs.readdirSync(queue.folder).forEach((name) => fs.rmSync(path.join(queue.folder, name)));
    await eventually(async () => assert.match((await server.read("status")).error, /queue/));
    queue.push(["a", "b"]);
    await eventually(async () => {
      const { ready, error } = await server.read("status");
      assert.deepEqual(
        [ready, error, (await server.read("messages")).messages.length],
        [2, null, 2],
      );
    });
  });
});
