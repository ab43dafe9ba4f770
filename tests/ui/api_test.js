// The routes that the page uses, on a file and on PostgreSQL.

const assert = require("node:assert/strict");
const { randomBytes } = require("node:crypto");
const { describe, it } = require("node:test");
const { Queue, eventually, numbers } = require("./rig.js");

const bodiesOf = (page) => page.messages.map((each) => each.body);
const exited = (status) => `exit status ${status}`;

async function served(test) {
  const queue = new Queue(test);
  return [queue, await queue.serve()];
}

describe("views", () => {
  it("the status is that of the command, and has no password", async (t) => {
    const [queue, server] = await served(t);
    queue.push(["a", "b"]);
    queue.push(["c"], "--delay", "1h");
    queue.run("limit", ["--rate", "10/5s"]);
    const { oldest_ready_age_seconds, ...steady } = queue.status();
    const status = await eventually(async () => {
      const now = await server.read("status");
      assert.deepEqual(now, { ...now, ...steady, rate_text: "10/5s", error: null });
      assert.ok(now.oldest_ready_age_seconds >= oldest_ready_age_seconds);
      return now;
    });
    assert.doesNotMatch(JSON.stringify(status) + server.errors, /unseen-password/);
    assert.equal(await server.stop(), 0);
  });

  it("pages give each message once, and a full last page has no next", async (t) => {
    const [queue, server] = await served(t);
    queue.push(numbers(100));
    const first = await server.read("messages?state=ready");
    const second = await server.read(`messages?state=ready&after=${first.next}`);
    assert.equal(first.messages.length, 50);
    assert.deepEqual([...bodiesOf(first), ...bodiesOf(second)], numbers(100));
    assert.equal(second.next, null);
  });

  it("a key is found by its exact bytes", async (t) => {
    const [queue, server] = await served(t);
    const keys = ["a b", "a+b", "a&key=b", "a%20b", "é", "a\0b"];
    queue.push(
      keys.map((key) => JSON.stringify({ key })),
      "--jsonl",
      "--key-field",
      "key",
    );
    for (const key of keys) {
      const { messages } = await server.read(`messages?key=${encodeURIComponent(key)}`);
      assert.deepEqual(
        messages.map((each) => each.key),
        [key],
      );
    }
  });

  it("a large body is cut short, between characters, and can be had whole", async (t) => {
    const [queue, server] = await served(t);
    const text = "€".repeat(1 << 20);
    const binary = Buffer.concat([Buffer.from([0xff]), randomBytes(3 << 20)]);
    queue.pushWhole(text);
    queue.pushWhole(binary);
    const [first, second] = (await server.read("messages")).messages;
    assert.deepEqual(
      [first.body, first.body_hex, first.body_size],
      ["€".repeat(66), undefined, 3 << 20],
    );
    assert.equal(second.body_hex, binary.subarray(0, 200).toString("hex"));
    assert.equal((await server.read(`message?id=${first.id}`)).body, "€".repeat(21845));
    const whole = await server.send("GET", `api/body?id=${second.id}`);
    assert.equal(whole.headers["content-type"], "application/octet-stream");
    assert.ok(whole.bytes.equals(binary));
  });

  it("the charts count what workers finish and fail", async (t) => {
    const [queue, server] = await served(t);
    await eventually(async () =>
      assert.notEqual((await server.read("overview")).done_per_second.length, 0),
    );
    const highest = (series) => Math.max(...series.map(([, value]) => value));
    queue.push(numbers(30));
    queue.run("work", ["--until-empty", "--", "true"]);
    const calm = await eventually(async () => {
      const now = await server.read("overview");
      assert.ok(highest(now.done_per_second) > 0);
      return now;
    });
    assert.equal(highest(calm.failed_per_second), 0);
    queue.push(["3"]);
    queue.failAll();
    await eventually(async () =>
      assert.ok(highest((await server.read("overview")).failed_per_second) > 0),
    );
  });

  it("a bad request is refused with its cause", async (t) => {
    const [, server] = await served(t);
    for (const [target, status, cause] of [
      ["messages?state=lost", 400, /state.*lost/],
      ["messages?key=", 400, /key/],
      ["messages?key=a&key=b", 400, /more than once/],
      ["messages?reason=x&state=ready", 400, /reason/],
      ["message", 400, /no id/],
      ["message?id=999999999999", 404, /no message 999999999999/],
      ["body?id=x", 404, /no message x/],
      ["pause", 404, /nothing here/],
    ]) {
      const answer = await server.send("GET", `api/${target}`);
      assert.equal(answer.status, status, target);
      assert.match(answer.json.error, cause);
    }
  });
});

describe("actions", () => {
  it("dead letters are grouped, listed, retried and purged by the first line of their reason", async (t) => {
    const [queue, server] = await served(t);
    queue.push([...Array(300).fill("3"), "4", "5", "4"]);
    queue.failAll('read -r status; echo $$ >&2; exit "$status"');
    const groups = async () =>
      (await server.read("reasons")).groups.map(({ name, messages }) => [name, messages]);
    await eventually(async () =>
      assert.deepEqual(await groups(), [
        [exited(3), 300],
        [exited(4), 2],
        [exited(5), 1],
      ]),
    );
    const reason = (status) => `reason=${encodeURIComponent(exited(status))}`;
    assert.deepEqual(bodiesOf(await server.read(`messages?${reason(4)}`)), ["4", "4"]);

    assert.deepEqual((await server.act(`retry?${reason(3)}`)).json, { retried: 300 });
    assert.deepEqual((await server.act(`purge?${reason(4)}`)).json, { purged: 2 });
    assert.deepEqual(queue.states(), { 3: "ready", 5: "dead" });
    await eventually(async () => assert.deepEqual(await groups(), [[exited(5), 1]]));
    await eventually(() =>
      assert.match(
        server.errors,
        /retried 300 dead letters[^]*purged 2 dead letters \(reason "exit status 4"\)/,
      ),
    );
  });

  it("a retry by reason passes over a letter whose unique value is taken", async (t) => {
    const [queue, server] = await served(t);
    ["a", "b", "c"].forEach((unique) => queue.push([unique], "--unique", unique));
    queue.failAll("exit 3");
    queue.push(["again"], "--unique", "b");
    assert.deepEqual((await server.act(`retry?reason=${encodeURIComponent(exited(3))}`)).json, {
      retried: 2,
    });
    assert.deepEqual(queue.states(), { a: "ready", b: "dead", c: "ready", again: "ready" });
  });

  it("a purge takes no more than was confirmed, and the oldest", async (t) => {
    const [queue, server] = await served(t);
    queue.push(numbers(600));
    queue.failAll("exit 3");
    const byReason = `purge?reason=${encodeURIComponent(exited(3))}&most=299`;
    assert.deepEqual((await server.act(byReason)).json, { purged: 299 });
    assert.deepEqual((await server.act("purge?all=true&most=299")).json, { purged: 299 });
    assert.deepEqual(queue.states(), { 599: "dead", 600: "dead" });
    assert.deepEqual((await server.act("purge?all=true&most=299")).json, { purged: 2 });
  });

  it("an action on several passes over those that are gone, and logs their ids", async (t) => {
    const [queue, server] = await served(t);
    queue.push(["a", "b", "c", "d"]);
    const shown = (await server.read("messages")).messages.slice(0, 3);
    queue.run("cancel", [shown[1].id]);
    const query = shown.map(({ id, pushed }) => new URLSearchParams({ id, pushed })).join("&");
    assert.deepEqual((await server.act(`cancel?${query}`)).json, { cancelled: 2 });
    assert.deepEqual(queue.states(), { d: "ready" });
    const ids = shown.map((each) => each.id).join(", ");
    await eventually(() => assert.ok(server.errors.includes(`cancelled 2 messages (id ${ids})`)));
  });

  it("a request that is vague or wrong changes nothing", async (t) => {
    const [queue, server] = await served(t);
    queue.push(["3"]);
    queue.failAll();
    queue.push(["waits"]);
    const [dead, ready] = queue.list().map((each) => each.id);
    for (const [target, status] of [
      ["purge", 400],
      ["purge?id=", 404],
      ["purge?all=false", 400],
      [`purge?all=true&id=${dead}`, 400],
      [`purge?id=${ready}`, 409],
      [`purge?all=true&most=0`, 400],
      [`purge?id=${dead}&pushed=&pushed=`, 400],
      [`purge?id=${dead}&pushed=2001-01-01T00:00:00Z`, 409],
      ["cancel?id=999999999999", 404],
      ["cancel?all=true", 400],
      ["limit", 400],
      ["limit?rate=5/s&concurrency=0", 400],
    ]) {
      assert.equal((await server.act(target)).status, status, target);
    }
    assert.deepEqual(queue.states(), { 3: "dead", waits: "ready" });
    assert.deepEqual(queue.status().limits, { rate: null, concurrency: null });
  });
});
