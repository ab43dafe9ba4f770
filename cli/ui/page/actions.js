// The buttons that change the queue, and the questions that they ask first.

import { act, explain } from "./api.js";
import { button, form, h } from "./dom.js";
import { counted, number } from "./format.js";
import { encoded, queryText } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {"retry" | "promote" | "cancel" | "purge"} Verb */
/**
 * The messages that an action is for. `text` is read as in "Purge 3 dead letters?".
 * @typedef {{query: string, text: string, detail?: Child, count?: number}} Target
 */

/** @type {Record<Verb, {label: string, done: string, noun: string, warning?: string}>} */
const verbs = {
  retry: { label: "Retry", done: "retried", noun: "dead letter" },
  promote: { label: "Promote", done: "promoted", noun: "message" },
  cancel: {
    label: "Cancel",
    done: "cancelled",
    noun: "message",
    warning:
      "A cancelled message is deleted, and its job is ended if it is running. This can't be undone.",
  },
  purge: {
    label: "Purge",
    done: "purged",
    noun: "dead letter",
    warning: "A purged message is deleted. This can't be undone.",
  },
};

/** @type {Record<import("./api.js").State, Verb[]>} */
export const verbsFor = {
  ready: ["cancel"],
  in_flight: ["cancel"],
  delayed: ["promote", "cancel"],
  dead: ["retry", "purge"],
};

/** The window gets this event when the view should be loaded again, as after any action. */
export const queueChanged = "queuechanged";

let noticeTimer = 0;

/**
 * An error stays until it is dismissed.
 * @param {string} text
 * @param {"working" | "done" | "error"} kind
 */
export function notify(text, kind) {
  const place = /** @type {HTMLElement} */ (document.getElementById("notice"));
  const dismiss = () => place.replaceChildren();
  place.replaceChildren(
    h("p", { class: kind }, h("span", {}, text), kind === "error" && button("Dismiss", dismiss)),
  );
  clearTimeout(noticeTimer);
  noticeTimer = kind === "done" ? setTimeout(dismiss, 6000) : 0;
}

/**
 * @param {string} route
 * @param {string} query
 * @param {(answer: Record<string, unknown>) => string} report
 */
async function perform(route, query, report) {
  notify("Working…", "working");
  try {
    notify(report(await act(route, query)), "done");
  } catch (error) {
    notify(`Failed: ${explain(error)}`, "error");
  }
  dispatchEvent(new Event(queueChanged));
}

/**
 * @param {string} title
 * @param {(close: () => void) => Child[]} content
 */
function openDialog(title, content) {
  const dialog = h("dialog", { "aria-label": title });
  dialog.append(h("div", {}, h("h2", {}, title), ...content(() => dialog.close())));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {Verb} verb
 * @param {Target} target
 */
function apply(verb, target) {
  const { label, done, noun, warning } = verbs[verb];
  const carryOut = () =>
    perform(verb, target.query, (answer) => {
      const count = Number(answer[done]);
      const total = target.count ?? count;
      return count < total
        ? `${number(count)} of ${counted(total, noun)} ${done}. The rest could not be, or were gone.`
        : `${counted(count, noun)} ${done}.`;
    });
  if (!warning && target.query.startsWith("id=")) {
    return carryOut();
  }
  openDialog(`${label} ${target.text}?`, (close) => [
    target.detail,
    h("p", {}, warning ?? "Each starts again at attempt 1, unless its unique value is taken."),
    h(
      "div",
      { class: "buttons" },
      button("Go back", close, { autofocus: true }),
      button(`Yes, ${verb}`, () => (close(), carryOut()), {
        class: warning ? "danger solid" : "solid",
      }),
    ),
  ]);
}

/**
 * @param {Verb} verb
 * @param {Target | null} target Without one, the button is disabled.
 * @param {string} [label]
 * @returns {HTMLElement}
 */
export function actionButton(verb, target, label = verbs[verb].label) {
  return button(label, () => target && apply(verb, target), {
    class: verbs[verb].warning && "danger",
    disabled: !target,
  });
}

/** @type {(rows: import("./api.js").Row[]) => Target} */
export function byIds(rows) {
  return {
    query: rows.map(({ id, pushed }) => queryText({ id, pushed: encoded(pushed ?? "") })).join("&"),
    text: rows.length === 1 ? `message ${rows[0].id}` : counted(rows.length, "message"),
    count: rows.length,
  };
}

/** @type {() => HTMLElement} */
export const refreshButton = () => button("Refresh", () => dispatchEvent(new Event(queueChanged)));

/** @type {(paused: boolean) => HTMLElement} */
export function pauseButton(paused) {
  return paused
    ? button("Resume", () => perform("resume", "", () => "Resumed."), { class: "solid" })
    : button("Pause", () => perform("pause", "", () => "Paused."));
}

/**
 * Only what was edited is sent, so the other limit keeps whatever the page does not show.
 * @param {import("./api.js").Status} status
 */
function editLimits(status) {
  /** @type {Record<string, string>} */
  const before = {
    rate: status.rate_text.replace("none", ""),
    concurrency: String(status.limits.concurrency ?? ""),
  };
  const problem = h("p", { class: "problem", role: "alert" });
  /** @type {(name: string, label: string, hint: string) => Node} */
  const field = (name, label, hint) =>
    h(
      "label",
      {},
      label,
      h("input", { name, value: before[name], placeholder: "none", autocomplete: "off" }),
      h("small", {}, hint),
    );

  /** @type {(valueOf: (name: string) => string, close: () => void) => Promise<void>} */
  async function save(valueOf, close) {
    const edited = Object.keys(before).filter((name) => valueOf(name).trim() !== before[name]);
    try {
      if (edited.length > 0) {
        await act(
          "limit",
          edited
            .map((name) => queryText({ [name]: encoded(valueOf(name).trim() || "none") }))
            .join("&"),
        );
        notify("Limits set.", "done");
        dispatchEvent(new Event(queueChanged));
      }
      close();
    } catch (error) {
      problem.textContent = explain(error);
    }
  }

  openDialog("Limits for all workers together", (close) => [
    form(
      {},
      (valueOf) => save(valueOf, close),
      field("rate", "Rate", "The most starts, such as 50/s, 100/min or 10/5s. Empty for no limit."),
      field("concurrency", "Concurrency", "The most messages in flight. Empty for no limit."),
      problem,
      h(
        "div",
        { class: "buttons" },
        button("Go back", close),
        h("button", { class: "solid" }, "Set limits"),
      ),
    ),
  ]);
}

/** @type {(status: import("./api.js").Status) => HTMLElement} */
export const limitsButton = (status) => button("Limits…", () => editLimits(status));
