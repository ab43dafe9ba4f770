// The page on ActiveMQ and on RabbitMQ.

const assert = require("node:assert/strict");
const { describe, it } = require("node:test");
const { button, shows, tile, useBrowser } = require("./browser.js");
const { Queue, kind } = require("./rig.js");

describe("on a broker", () => {
  const open = useBrowser();

  it("the page shows what the broker can tell, and says what it can't", async (t) => {
    const queue = new Queue(t);
    queue.push(["3", "4", "3"]);
    queue.failAll();
    queue.push(["a", "b"]);
    const server = await queue.serve();
    const page = await open(t, server.url);
    const name = kind === "activemq" ? "ActiveMQ" : "RabbitMQ";
    const counts = queue.status();
    for (const [label, count] of [
      ["Ready", counts.ready],
      ["In flight", counts.in_flight],
      ["Dead", counts.dead],
      ["Oldest", null],
    ]) {
      await shows(
        tile(page, label),
        count === null ? new RegExp(`${name} can't tell`) : new RegExp(`\\s${count}\\b`),
      );
    }
    await shows(page.locator("main"), new RegExp(`What ${name} can't do`));
    assert.deepEqual(await page.getByRole("button").allInnerTexts(), []);
    assert.ok(!(await page.content()).includes(`:${new URL(queue.address).password}@`));

    await page.goto(`${server.url}#/messages`);
    await shows(page.locator("main"), new RegExp(`${name}[^]*PostgreSQL`));
    assert.equal((await server.act("pause")).status, 400);
  });

  it("dead letters are read on request, by reason, and can be retried", async (t) => {
    const queue = new Queue(t);
    queue.push(["3", "4", "3"]);
    queue.failAll();
    const page = await open(t, `${(await queue.serve()).url}#/dead`);
    await button(page, "Read them").click();
    await shows(
      page.getByRole("table", { name: "Reasons" }),
      /2\s+exit status 3\s+1\s+exit status 4/,
    );
    await shows(page.getByRole("table", { name: "Letters" }), /said 4/);
    await button(page, "Retry all").click();
    await button(page, "Yes, retry").click();
    await shows(page.locator("#notice"), /^3 dead letters retried\.$/);
    await shows(page.locator("main"), /There are no dead letters/);
  });
});
