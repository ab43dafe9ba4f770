// The page as an operator uses it, on a file and on PostgreSQL.

const assert = require("node:assert/strict");
const { randomBytes } = require("node:crypto");
const fs = require("node:fs");
const { describe, it } = require("node:test");
const { button, column, shows, tile, useBrowser } = require("./browser.js");
const { Queue, eventually, numbers } = require("./rig.js");

describe("the page", () => {
  const open = useBrowser();
  const visit = async (test, queue, link = "", options) =>
    open(test, (await queue.serve()).url + link, options);
  const region = (page, name) => page.getByRole("region", { name, exact: true });
  const confirm = (page, verb) => button(page.getByRole("dialog"), `Yes, ${verb}`).click();

  it("says that the queue is empty, and then follows it as it fills and drains", async (t) => {
    const queue = new Queue(t);
    const page = await visit(t, queue);
    await shows(
      page.locator("main"),
      /The queue is empty[^]*No worker is running[^]*No waiting message has a key/,
    );

    queue.push(numbers(1500), "--key", "acme");
    queue.push(numbers(3), "--key", "globex");
    await shows(tile(page, "Ready"), /1,503/);
    await shows(tile(page, "Oldest"), /\d+ s/);
    await shows(tile(page, "Time to drain"), /No workers/);
    await shows(region(page, "Longest backlogs"), /acme\s+1,500\s+globex\s+3/);

    const worker = queue.startWorker("--rate", "20/s", "--", "true");
    await shows(region(page, "Workers"), new RegExp(`\\s${worker.child.pid}\\s`));
    await shows(region(page, "Throughput").locator("strong"), /^[1-9]/);
    await shows(tile(page, "Time to drain"), /\d+ (s|min)[^]*shrinking/);
    assert.match(
      await region(page, "Depth").locator("polyline").getAttribute("points"),
      /^(\S+,\S+ ){2}/,
    );
  });

  it("pages through messages, and each page has a link of its own", async (t) => {
    const queue = new Queue(t);
    queue.push(numbers(120));
    queue.push(["later"], "--delay", "2h");
    const page = await visit(t, queue);
    await tile(page, "Ready").click();
    await column(page, "body", numbers(50));
    await page.getByRole("link", { name: "Next page" }).click();
    await column(page, "body", numbers(100).slice(50));
    await page.getByRole("link", { name: "Next page" }).click();
    await column(page, "body", numbers(120).slice(100));
    await page.getByRole("link", { name: "Previous page" }).click();
    await page.reload();
    await column(page, "body", numbers(100).slice(50));
    await page.getByRole("link", { name: /^Delayed/ }).click();
    await shows(page.getByRole("table"), /later\s+due in (2 h|1 h 59 min)/);
    await page.getByRole("link", { name: /^In flight/ }).click();
    await shows(page.locator("main"), /No message is in flight/);
  });

  it("finds a message by id or key, and shows all that is known of it", async (t) => {
    const queue = new Queue(t);
    queue.push(
      ["invoice"],
      "--key",
      "a/b?c",
      "--priority",
      "7",
      "--unique",
      "once",
      "--header",
      "city=Oslo",
    );
    queue.push(["digits"], "--key", "987654321", "--delay", "1h");
    const job =
      'test "$MILLRACE_ATTEMPT" = 1 && { echo no such customer >&2; exit 3; }; exec sleep 600';
    const worker = queue.startWorker("--backoff", "1ms", "--", "sh", "-c", job);
    const [{ id }] = await eventually(() =>
      queue.list("--state", "in_flight").filter((each) => each.attempt === 2).length > 0
        ? queue.list()
        : assert.fail(),
    );
    const page = await visit(t, queue);
    const find = async (text) => (
      await page.getByRole("searchbox").fill(text),
      page.keyboard.press("Enter")
    );

    await find("a/b?c");
    await column(page, "body", ["invoice"]);
    await find("987654321");
    await column(page, "body", ["digits"]);
    await find(id);
    await shows(
      region(page, "Details"),
      new RegExp(
        `Attempt\\s+2\\s+Key\\s+a/b\\?c\\s+Priority\\s+7\\s+Unique\\s+once[^]*process ${worker.child.pid} on`,
      ),
    );
    await shows(region(page, "Headers"), /city\s+Oslo/);
    await shows(region(page, "Last error"), /exit status 3\s+no such customer/);
    await shows(region(page, "Body"), /invoice\s+Text, 7 bytes/);

    await button(page, "Cancel").click();
    await confirm(page, "cancel");
    await eventually(() => assert.deepEqual(queue.states(), { digits: "delayed" }));
    await button(page, "Refresh").or(page.getByText("There is no message")).click();
    await shows(page.locator("main"), new RegExp(`There is no message ${id}`));
  });

  it("asks before it cancels or purges, and acts only on what is ticked", async (t) => {
    const queue = new Queue(t);
    queue.push(["3", "4"]);
    queue.failAll();
    queue.push(["a", "b", "c"], "--delay", "1h");
    const page = await visit(t, queue, "#/messages");
    const tick = (body) =>
      page
        .getByRole("row")
        .filter({ has: page.locator("td.body", { hasText: body }) })
        .getByRole("checkbox")
        .check();

    await tick("a");
    await button(page, "Promote").click();
    await column(page, "state", ["Dead", "Dead", "Ready", "Delayed", "Delayed"]);
    await tick("b");
    assert.ok(await button(page, "Purge").isDisabled());
    await button(page, "Cancel").click();
    await button(page, "Go back").click();
    await button(page, "Cancel").click();
    await shows(page.getByRole("dialog"), /can't be undone/);
    assert.equal(queue.list().length, 5);
    await confirm(page, "cancel");
    await column(page, "body", ["3", "4", "a", "c"]);
    await tick("3");
    await button(page, "Purge").click();
    await confirm(page, "purge");
    await column(page, "body", ["4", "a", "c"]);
    await tick("4");
    await button(page, "Retry").click();
    await shows(page.locator("#notice"), /1 dead letter retried/);
    assert.deepEqual(queue.states(), { 4: "ready", a: "ready", c: "delayed" });
  });

  it("says why an action failed", async (t) => {
    const queue = new Queue(t);
    queue.push(["a"], "--delay", "1h");
    const [{ id }] = queue.list();
    const page = await visit(t, queue, `#/message?id=${id}`);
    await button(page, "Promote").waitFor();
    queue.run("cancel", [id]);
    await button(page, "Promote").click();
    await shows(page.locator("#notice"), /Failed: there is no message/);
  });

  it("groups dead letters by reason, and clears a group or all", async (t) => {
    const queue = new Queue(t);
    queue.push(["3", "4", "3", "5"]);
    queue.failAll();
    const page = await visit(t, queue, "#/dead");
    await column(page, "number", ["2", "1", "1"]);
    await page.getByRole("link", { name: "exit status 3" }).click();
    await column(page, "body", ["3", "3"]);
    await page.goBack();

    await button(page.getByRole("row", { name: "exit status 4" }), "Retry").click();
    await confirm(page, "retry");
    await column(page, "wide", ["exit status 3", "exit status 5"]);
    await shows(page.getByRole("link", { name: /^Dead letters/ }), /3/);
    await button(page, "Purge all").click();
    await shows(page.getByRole("dialog"), /Purge 3 dead letters\?[^]*can't be undone/);
    await confirm(page, "purge");
    await shows(page.locator("main"), /There are no dead letters/);
    assert.deepEqual(queue.states(), { 4: "ready" });
  });

  it("pauses, resumes and sets limits, by keyboard alone", async (t) => {
    const queue = new Queue(t);
    const page = await visit(t, queue);
    const press = async (...keys) => {
      for (const key of keys) {
        await page.keyboard.press(key);
      }
    };
    await button(page, "Pause").waitFor();
    await press("Tab", "Tab", "Enter");
    await shows(page.locator("#banners"), /Paused/);
    assert.equal(queue.status().paused, true);
    await press("Enter"); // The focus has outlasted the change to the page.
    await button(page, "Pause").waitFor();
    assert.equal(queue.status().paused, false);

    await press("Shift+Tab", "Enter");
    await page.keyboard.type("fast\n");
    await shows(page.getByRole("alert"), /rate.*fast/);
    await press("Control+a");
    await page.keyboard.type("50/s");
    await press("Tab", "8", "Enter");
    await shows(page.locator("#header"), /Limited to 50\/s, 8 at once/);
    await press("Enter", "Control+a", "Delete", "Enter");
    await shows(page.locator("#header"), /Limited to 8 at once/);
    assert.deepEqual(queue.status().limits, { rate: null, concurrency: 8 });

    await press("/", "k", "Enter");
    await shows(page.getByRole("heading", { level: 1 }), /Messages with the key k/);
  });

  it("offers no action with --read-only", async (t) => {
    const queue = new Queue(t);
    queue.push(["3"]);
    queue.failAll();
    const { url } = await queue.serve(["--read-only"]);
    const page = await open(t, url);
    for (const [link, text] of [
      ["#/messages", /^Messages/],
      ["#/dead", /^Dead letters[^]*exit status 3/],
      [`#/message?id=${queue.list()[0].id}`, /said 3/],
    ]) {
      await page.goto(url + link);
      await shows(page.locator("main"), text);
      assert.deepEqual(
        (await page.getByRole("button").allInnerTexts()).filter(
          (name) => !/^(Find|Refresh|Download)$/.test(name),
        ),
        [],
      );
      assert.equal(await page.getByRole("checkbox").count(), 0);
    }
    await shows(page.locator("#header"), /Read-only/);
  });

  it("bears large and binary bodies on a phone, and downloads them whole", async (t) => {
    const queue = new Queue(t);
    const binary = Buffer.concat([Buffer.from([0xff, 0x00, 0x41]), randomBytes(15 << 20)]);
    queue.push(["3"], "--key", "k".repeat(1024));
    queue.failAll("head -c 3000 /dev/zero | tr '\\0' e >&2; exit 3");
    queue.pushWhole(
      "x".repeat(15 << 20),
      "--key",
      "k".repeat(1024),
      "--header",
      `${"n".repeat(500)}=${"v".repeat(5000)}`,
    );
    queue.pushWhole(binary);
    const { url } = await queue.serve();
    const page = await open(t, url, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
    const [dead, large, random] = queue
      .run("list")
      .match(/^\s*\d+/gm)
      .map((id) => id.trim());
    for (const [link, text] of [
      ["#/", /kkkk/],
      ["#/messages", /binary, 15 MiB/],
      [`#/messages?key=${"k".repeat(1024)}`, /^Messages with the key/],
      ["#/dead", /exit status 3/],
      [`#/message?id=${dead}`, /eeee/],
      [`#/message?id=${large}`, /Text, the first 64 KiB of 15 MiB/],
      [`#/message?id=${random}`, /000000 {2}ff 00 41[^]*Binary, the first 4 KiB of 15 MiB/],
    ]) {
      await page.goto(url + link);
      await shows(page.locator("main"), text);
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360, link);
    }
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      button(page, "Download").click(),
    ]);
    assert.ok(fs.readFileSync(await download.path()).equals(binary));
  });

  it("is light or dark as the system is", async (t) => {
    const page = await visit(t, new Queue(t));
    const lightness = async (colorScheme, property) => {
      await page.emulateMedia({ colorScheme });
      return Number(
        (await page.evaluate(`getComputedStyle(document.body).${property}`)).match(/\d+/)[0],
      );
    };
    assert.ok(
      (await lightness("light", "backgroundColor")) > 200 &&
        (await lightness("light", "color")) < 60,
    );
    assert.ok(
      (await lightness("dark", "backgroundColor")) < 60 && (await lightness("dark", "color")) > 200,
    );
  });
});
