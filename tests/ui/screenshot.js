// Draws docs/ui.png: the overview of a queue that has been at work for a minute. It needs the
// environment that CMakeLists.txt gives the tests.

const path = require("node:path");
const { it } = require("node:test");
const { setTimeout: pause } = require("node:timers/promises");
const { useBrowser } = require("./browser.js");
const { Queue, numbers } = require("./rig.js");

const customers = ["acme", "globex", "initech", "umbrella", "hooli"];
const orders = (count) =>
  numbers(count).map((order) =>
    JSON.stringify({ order, customer: customers[Math.floor(Math.random() ** 2 * 5)] }),
  );
const job = "sleep 0.1; (( RANDOM % 25 ))";

const open = useBrowser();

it("draws the overview", async (t) => {
  const queue = new Queue(t);
  const push = (count) => queue.push(orders(count), "--jsonl", "--key-field", "customer");
  push(2400);
  queue.push(orders(120), "--delay", "1h");
  process.chdir(queue.folder);
  queue.address = path.basename(queue.address);
  const page = await open(t, (await queue.serve()).url, { viewport: { width: 1200, height: 720 } });
  const work = [
    "--threads",
    "3",
    "--max-attempts",
    "2",
    "--backoff",
    "10ms",
    "--",
    "bash",
    "-c",
    job,
  ];
  queue.startWorker(...work);
  await pause(15_000);
  push(500);
  queue.startWorker(...work);
  await pause(38_000);
  await page.screenshot({ path: path.join(__dirname, "../../docs/ui.png"), fullPage: true });
});
