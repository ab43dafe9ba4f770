// Real Chromium: the one that CHROMIUM names, or else the one on the PATH.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { after, before } = require("node:test");
const { chromium } = require("playwright-core");
const { eventually, timeout } = require("./rig.js");

function launch(args = []) {
  const executablePath =
    process.env.CHROMIUM ??
    execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...args] });
}

/**
 * For a suite: starts a browser, and returns a function that opens a page in it. The test fails if
 * that page throws, opens an alert, breaks its security policy or asks any other server for anything.
 */
function useBrowser(args) {
  let browser;
  before(async () => (browser = await launch(args)));
  after(() => browser.close());
  return async (test, url, options = {}) => {
    const context = await browser.newContext(options);
    context.setDefaultTimeout(timeout);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => (faults.push(dialog.message()), dialog.dismiss()));
    if (!options.isAnotherSite) {
      const breach = /Content Security Policy|TrustedHTML/;
      page.on("console", (line) => breach.test(line.text()) && faults.push(line.text()));
      const { origin } = new URL(url);
      page.on("request", (sent) => sent.url().includes(origin) || faults.push(sent.url()));
    }
    test.after(async () => {
      await context.close();
      assert.deepEqual(faults, []);
    });
    await page.goto(url);
    return page;
  };
}

/** Waits until the element's text matches. */
const shows = (locator, pattern) =>
  eventually(async () => assert.match(await locator.innerText(), pattern));

/** Waits until the cells of this class have exactly these texts. */
const column = (page, kind, texts) =>
  eventually(async () => assert.deepEqual(await page.locator(`td.${kind}`).allInnerTexts(), texts));

const button = (scope, name) => scope.getByRole("button", { name, exact: true });
const tile = (page, label) => page.locator(".tile", { hasText: new RegExp(`^${label}`) });

module.exports = { button, column, launch, shows, tile, useBrowser };
