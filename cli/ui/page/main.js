// Keeps the page in step with its link and with the queue.

import { queueChanged } from "./actions.js";
import { explain, hasStatus, read } from "./api.js";
import { deadView } from "./dead.js";
import { h, nothing, patch } from "./dom.js";
import { literal } from "./format.js";
import { banners, header, signIn } from "./frame.js";
import { messageView } from "./message.js";
import { messagesView } from "./messages.js";
import { overviewView } from "./overview.js";
import { currentRoute } from "./route.js";

const views = new Map([
  ["", overviewView],
  ["messages", messagesView],
  ["message", messageView],
  ["dead", deadView],
]);

/** @type {(id: string) => HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const page = {
  status: /** @type {import("./api.js").Status | null} */ (null),
  render: /** @type {import("./frame.js").Render} */ (() => []),
  isLoaded: false,
  isCutOff: false,
  needsToken: false,
  /** Each update has a number, and one that has been overtaken changes nothing. */
  updates: 0,
  timer: 0,
};

/** @type {() => import("./frame.js").View} */
const currentView = () => views.get(currentRoute().view) ?? overviewView;

function draw() {
  const { status, isCutOff, needsToken } = page;
  document.title = status ? `${currentView().title} · ${status.queue} · millrace` : "millrace";
  patch(part("header"), ...header(status));
  patch(part("banners"), ...banners(status, isCutOff));
  patch(part("view"), ...(needsToken ? signIn(update) : status ? page.render(status) : []));
  part("view").classList.toggle("stale", !needsToken && (isCutOff || !!status?.error));
}

/**
 * @param {import("./api.js").Status} status
 * @returns {Promise<Partial<typeof page>>}
 */
async function loadView(status) {
  // Such a view would wait for the queue, and hold up the banner that says what is wrong.
  if (status.error && !currentView().isLive) {
    return { render: () => [nothing("This is shown once the queue can be reached.")] };
  }
  try {
    return { render: await currentView().load(currentRoute().query, status, draw), isLoaded: true };
  } catch (error) {
    const render = () => [h("h1", {}, "This can't be shown"), nothing(literal(explain(error)))];
    return { render, isLoaded: hasStatus(error, 400) };
  }
}

/** @returns {Promise<Partial<typeof page>>} */
async function fetchChanges() {
  try {
    const status = await read("status");
    const view = currentView().isLive || !page.isLoaded ? await loadView(status) : {};
    return { status, isCutOff: false, needsToken: false, ...view };
  } catch (error) {
    return hasStatus(error, 401)
      ? { status: null, isCutOff: false, needsToken: true }
      : { isCutOff: true };
  }
}

/** It repeats while the page can be seen. */
async function update() {
  clearTimeout(page.timer);
  const number = ++page.updates;
  const changes = await fetchChanges();
  if (number !== page.updates) {
    return;
  }
  Object.assign(page, changes);
  draw();
  if (page.needsToken) {
    part("view").querySelector("input")?.focus();
  } else if (!document.hidden) {
    page.timer = setTimeout(update, 1000);
  }
}

addEventListener("hashchange", () => {
  Object.assign(page, { render: () => [], isLoaded: false });
  draw();
  part("view").focus({ preventScroll: true });
  scrollTo(0, 0);
  update();
});

addEventListener(queueChanged, () => {
  page.isLoaded = false;
  update();
});

document.addEventListener("visibilitychange", () => document.hidden || update());

addEventListener("keydown", (event) => {
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    part("header").querySelector("input")?.focus();
  }
});

update();
