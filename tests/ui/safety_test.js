// What a browser makes of hostile text, of another site, of a token and of an outage.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const { describe, it } = require("node:test");
const { button, column, shows, tile, useBrowser } = require("./browser.js");
const { Queue } = require("./rig.js");

const markup = `"'><img src=x onerror=alert(1)><b>bold</b>&amp;`;

describe("in a browser", () => {
  const open = useBrowser(["--host-resolver-rules=MAP other.example 127.0.0.1"]);

  it("bodies, keys, headers and errors are text in every view", async (t) => {
    const queue = new Queue(t);
    queue.push([markup], "--key", markup, "--unique", markup, "--header", `<b>name</b>=${markup}`);
    const answer = JSON.stringify({ result: "dead", reason: markup });
    queue.run(
      "work",
      [
        "--until-empty",
        "--persistent",
        "--",
        "sh",
        "-c",
        'while read -r _; do echo "$0"; done',
        answer,
      ],
      "",
      [1],
    );
    queue.push(["bell\x07 and \u202egnirts"], "--key", markup);
    const { url } = await queue.serve();
    const page = await open(t, url);
    const quoted = encodeURIComponent(markup);
    for (const [link, times] of [
      ["", 1],
      ["dead", 1],
      ["messages", 4],
      [`messages?key=${quoted}`, 5],
      [`messages?reason=${quoted}`, 4],
      ["message?id=1", 5],
      [`message?id=${quoted}`, 1],
    ]) {
      await page.goto(`${url}#/${link}`);
      await page.reload();
      await page
        .locator("main")
        .getByText(markup)
        .nth(times - 1)
        .waitFor();
      assert.equal(await page.locator("main img, main b").count(), 0, link);
    }
    await page.goto(`${url}#/message?id=2`);
    await shows(page.locator("pre"), /^bell\\x07 and \\u202egnirts$/);
  });

  it("a key that is not UTF-8 has a link that works", async (t) => {
    const queue = new Queue(t);
    const script =
      'echo "$2" | "$MILLRACE_BUILD/bin/millrace" push "$0" --quiet --key "$(printf "$1")"';
    execFileSync("sh", ["-c", script, queue.address, "k\\377", "wanted"]);
    execFileSync("sh", ["-c", script, queue.address, "k\\376", "other"]);
    const page = await open(t, (await queue.serve()).url);
    await page.getByRole("link", { name: "0x6bff" }).click();
    await column(page, "body", ["wanted"]);
    await shows(page.getByRole("heading", { level: 1 }), /0x6bff/);
  });

  it("another site can neither read, act nor frame the page", async (t) => {
    const queue = new Queue(t);
    queue.push(["secret"]);
    const { url } = await queue.serve();
    const other = http.createServer((_, answer) =>
      answer.setHeader("Content-Type", "text/html").end("<body>"),
    );
    await once(other.listen(0, "127.0.0.1"), "listening");
    t.after(() => (other.closeAllConnections(), other.close()));

    for (const host of ["other.example", "127.0.0.1"]) {
      const page = await open(t, `http://${host}:${other.address().port}/`, {
        isAnotherSite: true,
      });
      const outcomes = await page.evaluate(async (target) => {
        const tries = [
          fetch(`${target}api/messages`),
          fetch(`${target}api/cancel?id=1`, {
            method: "POST",
            headers: { "X-Requested-With": "other" },
          }),
          fetch(`${target}api/cancel?id=1`, { method: "POST", mode: "no-cors" }),
          fetch(`${target}api/body?id=1`, { mode: "no-cors" }),
        ];
        return (await Promise.allSettled(tries)).map((each) => each.status);
      }, url);
      assert.deepEqual(outcomes, Array(4).fill("rejected"));

      const refusal = page.waitForEvent("console", (line) => /frame-ancestors/.test(line.text()));
      await page.setContent(
        `<iframe src="${url}"></iframe><form method="post" action="${url}api/cancel?id=1"><button>Send</button></form>`,
      );
      await refusal;
      assert.equal(await page.frameLocator("iframe").locator("#view").count(), 0);
      await button(page, "Send").click();
      await shows(page.locator("body"), /from another site/);
    }
    const rebound = await open(t, `${url.replace("127.0.0.1", "other.example")}api/messages`);
    await shows(rebound.locator("body"), /answers only as localhost/);
    assert.deepEqual(queue.states(), { secret: "ready" });
  });

  it("a token is asked for once, and the link is kept", async (t) => {
    const queue = new Queue(t);
    queue.push(["secret"]);
    const token = "0123456789abcdef";
    const page = await open(
      t,
      `${(await queue.serve([], { MILLRACE_UI_TOKEN: token })).url}#/message?id=1`,
    );
    const offer = async (text) => (
      await page.getByLabel("Token").fill(text),
      page.keyboard.press("Enter")
    );
    await offer("guess");
    await shows(page.getByRole("alert"), /That token is wrong/);
    await offer(token);
    await shows(page.locator("pre"), /secret/);
    await page.reload();
    await shows(page.locator("pre"), /secret/);
    await button(page, "Sign out").click();
    await shows(page.locator("body"), /^millrace\s+This page needs its token/);
  });

  it("a view of a file that has been replaced can't cancel a message of the new one", async (t) => {
    const [queue, successor] = [new Queue(t), new Queue(t)];
    queue.push(["old"]);
    const page = await open(t, `${(await queue.serve()).url}#/message?id=1`);
    await button(page, "Cancel").click();
    successor.push(["new"]);
    fs.readdirSync(queue.folder).forEach((name) =>
      fs.rmSync(`${queue.folder}/${name}`, { force: true }),
    );
    fs.renameSync(successor.address, queue.address);
    await button(page, "Yes, cancel").click();
    await shows(page.locator("#notice"), /the queue has been replaced/);
    assert.deepEqual(queue.states(), { new: "ready" });
  });

  it("a queue or a server that has gone is reported, and found again", async (t) => {
    const queue = new Queue(t);
    queue.push(["a"]);
    const server = await queue.serve();
    const page = await open(t, server.url);
    await shows(tile(page, "Ready"), /1/);
    fs.readdirSync(queue.folder).forEach((name) => fs.rmSync(`${queue.folder}/${name}`));
    await shows(page.locator("#banners"), /The queue can't be reached[^]*jobs\.db/);
    await page.getByRole("link", { name: "Messages" }).click();
    await shows(page.locator("main"), /once the queue can be reached/);
    queue.push(["b"]);
    await column(page, "body", ["b"]);

    await server.stop();
    await shows(page.locator("#banners"), /millrace ui does not answer/);
    await queue.serve(["--listen", new URL(server.url).host]);
    await shows(page.locator("#banners"), /^$/);
  });
});
