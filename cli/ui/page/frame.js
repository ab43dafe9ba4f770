// What surrounds the views, and what they have in common.

import { limitsButton, notify, pauseButton } from "./actions.js";
import { explain, read, token } from "./api.js";
import { button, form, h, nothing } from "./dom.js";
import { duration, literal, number } from "./format.js";
import { currentRoute, encoded, link } from "./route.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {(status: Status) => Child[]} Render */
/**
 * A view that is not live is loaded only when it is opened and after an action, so that its rows
 * hold still. `redraw` has it rendered again.
 * @typedef {{title: string, isLive: boolean,
 *   load: (query: import("./route.js").Query, status: Status, redraw: () => void) => Promise<Render>}} View
 */

/** @type {import("./api.js").State[]} */
export const states = ["ready", "in_flight", "delayed", "dead"];

/** @type {(age: number | null) => string | undefined} Nothing while a figure is fresh. */
export const ageNote = (age) =>
  age !== null && age > 8 ? `counted ${duration(age)} ago` : undefined;

/**
 * @param {import("./api.js").Groups} reading
 * @param {string} ifNone
 * @param {(groups: import("./api.js").Group[]) => Node} show
 * @returns {Child[]}
 */
export function groupsOr({ groups, age_seconds, error }, ifNone, show) {
  if (!groups) {
    return [nothing(error ? "Not known." : "Counting…")];
  }
  return [groups.length > 0 ? show(groups) : nothing(ifNone), h("small", {}, ageNote(age_seconds))];
}

/**
 * Digits are an id, unless some message has them as its key.
 * @param {string} text
 */
async function find(text) {
  const key = encoded(text);
  const id = text.trim();
  try {
    const isId = /^\d+$/.test(id) && (await read("messages", { key })).messages.length === 0;
    location.hash = isId ? link("message", { id }) : link("messages", { key });
  } catch (error) {
    notify(`Failed: ${explain(error)}`, "error");
  }
}

/** @type {(status: Status) => Node} */
function navigation(status) {
  const { view } = currentRoute();
  /** @type {(to: string, isCurrent: boolean, ...content: Child[]) => Node} */
  const tab = (to, isCurrent, ...content) =>
    h("a", { href: link(to), "aria-current": isCurrent && "page" }, ...content);
  return h(
    "nav",
    { "aria-label": "Views" },
    tab("", view === "", "Overview"),
    !status.is_broker && tab("messages", view.startsWith("message"), "Messages"),
    tab(
      "dead",
      view === "dead",
      "Dead letters ",
      !!status.dead && h("span", { class: "badge dead" }, number(status.dead)),
    ),
  );
}

/** @type {(status: Status) => Node} */
function controls(status) {
  const limits = [
    status.rate_text !== "none" && status.rate_text,
    status.limits.concurrency && `${number(status.limits.concurrency)} at once`,
  ].filter(Boolean);
  const canSteer = !status.read_only && !status.is_broker;
  return h(
    "div",
    { class: "controls" },
    h("small", {}, limits.length > 0 && `Limited to ${limits.join(", ")}`),
    status.read_only && h("span", { class: "badge" }, "Read-only"),
    canSteer && limitsButton(status),
    canSteer && pauseButton(status.paused),
    !!token.get() && button("Sign out", () => (token.forget(), location.reload())),
  );
}

/** @type {(status: Status | null) => Child[]} */
export function header(status) {
  const name = h(
    "div",
    { class: "name" },
    h("img", { src: "icon.svg", alt: "" }),
    h("strong", {}, "millrace"),
    status && h("span", { class: "badge" }, status.kind),
    status && literal(status.queue),
  );
  if (!status) {
    return [h("div", {}, name)];
  }
  const search = form(
    { role: "search" },
    (field) => find(field("wanted")),
    h("input", {
      name: "wanted",
      type: "search",
      required: true,
      placeholder: "Find by id or key",
      "aria-label": "Find by id or key",
      "aria-keyshortcuts": "/",
      autocomplete: "off",
    }),
    h("button", {}, "Find"),
  );
  return [
    h("div", {}, name, controls(status)),
    h("div", {}, navigation(status), !status.is_broker && search),
  ];
}

/**
 * @param {Status | null} status
 * @param {boolean} isCutOff From the server of this page.
 * @returns {Child[]}
 */
export function banners(status, isCutOff) {
  /** @type {(kind: string, title: string, ...text: Child[]) => Node} */
  const banner = (kind, title, ...text) =>
    h("p", { class: kind }, h("strong", {}, title), " ", ...text);
  const advice = "Any figures shown are the last known. This page keeps trying.";
  return [
    isCutOff && banner("error", "millrace ui does not answer.", advice),
    !isCutOff &&
      status?.error &&
      banner("error", "The queue can't be reached.", advice, h("br"), literal(status.error)),
    status?.paused &&
      banner(
        "warning",
        "Paused.",
        "Running jobs finish, and no more start until the queue is resumed.",
      ),
  ];
}

/**
 * @param {() => void} tryAgain
 * @returns {Child[]}
 */
export function signIn(tryAgain) {
  const wasWrong = token.get() !== null;
  return [
    form(
      { class: "card sign-in" },
      (field) => (token.set(field("token").trim()), tryAgain()),
      h("h1", {}, "This page needs its token"),
      h(
        "label",
        {},
        "Token",
        h("input", {
          name: "token",
          type: "password",
          required: true,
          pattern: " *[!-~]+ *",
          autocomplete: "current-password",
        }),
        h("small", {}, "It is in the server's --token-file or MILLRACE_UI_TOKEN."),
      ),
      h("p", { class: "problem", role: "alert" }, wasWrong && "That token is wrong."),
      h("button", { class: "solid" }, "Sign in"),
    ),
  ];
}
