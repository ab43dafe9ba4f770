// A server that is down, or silent, behind a proxy on loopback.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const net = require("node:net");
const { it } = require("node:test");
const { Queue, Server, eventually, postgresPort } = require("./rig.js");

/** Its mode is "up", "down" or "silent". */
async function proxied(test, queue, mode) {
  const sockets = new Set();
  const proxy = net.createServer((client) => {
    const server = net.connect(postgresPort(), "127.0.0.1");
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      sockets.add(from);
      from.on("data", (bytes) =>
        mode === "up" ? to.write(bytes) : mode === "down" && from.destroy(),
      );
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((each) => each.destroy());
  test.after(() => (cut(), proxy.close()));
  return {
    address: queue.address.replace(`:${postgresPort()}/`, `:${proxy.address().port}/`),
    become(next) {
      mode = next;
      return next === "silent" || cut();
    },
  };
}

const statusBecomes = (server, check) => eventually(async () => check(await server.read("status")));

it("a server that is down at the start is reported, and used once it is up", async (t) => {
  const queue = new Queue(t);
  queue.push(["a"]);
  const proxy = await proxied(t, queue, "down");
  const server = await Server.start(t, proxy.address);
  await statusBecomes(server, ({ error }) => assert.match(error, /PostgreSQL/));
  const { status, json } = await server.send("GET", "api/messages");
  assert.equal(status, 503);
  assert.doesNotMatch(json.error + server.errors, /unseen-password/);
  proxy.become("up");
  await statusBecomes(server, ({ ready, error }) => assert.deepEqual([ready, error], [1, null]));
});

it("a server that falls silent is reported with the last figures, and does not hold up a stop", async (t) => {
  const queue = new Queue(t);
  queue.push(["a"]);
  const proxy = await proxied(t, queue, "up");
  const server = await Server.start(t, proxy.address);
  await statusBecomes(server, ({ ready }) => assert.equal(ready, 1));
  proxy.become("silent");
  await statusBecomes(server, ({ ready, error }) =>
    assert.deepEqual([ready, /no answer for \d+s/.test(error)], [1, true]),
  );
  assert.notEqual(await server.stop(), "SIGKILL");
});
