// Dead letters, by reason.

import { actionButton, notify, queueChanged } from "./actions.js";
import { act, explain, read } from "./api.js";
import { button, card, h, nothing, table } from "./dom.js";
import { counted, literal, number } from "./format.js";
import { groupsOr } from "./frame.js";
import { bodyExcerpt } from "./messages.js";
import { encoded, link, queryText } from "./route.js";

/** @typedef {import("./api.js").Group} Group */
/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{groups: Group[], messages: import("./api.js").Row[]}} Letters */

/** @type {(group: Group) => Node} A reason is read as text even where a few of its bytes are not. */
const reasonText = ({ name }) => (name ? literal(name) : h("em", {}, "No reason given"));

/**
 * A count may be old, so an action goes no further than the count that the operator has confirmed.
 * @param {import("./route.js").Query} which
 * @param {number} count
 * @param {Child} [reason]
 * @returns {import("./actions.js").Target}
 */
function oldest(which, count, reason) {
  const rest = "If there are more by now, it is the oldest that are taken.";
  return {
    query: queryText({ ...which, most: String(count) }),
    text: counted(count, "dead letter") + (reason ? " with this reason" : ""),
    detail: h("div", {}, reason && h("p", {}, reason), h("p", {}, rest)),
    count,
  };
}

/** @type {(group: Group) => Node} */
function groupButtons(group) {
  const reason = encoded(group.name, group.name_hex);
  const target = oldest({ reason }, group.messages, reasonText(group));
  return h(
    "div",
    { class: "buttons" },
    actionButton("retry", target),
    actionButton("purge", target),
  );
}

/** @type {(status: Status) => import("./actions.js").Target | null} */
function allLetters({ dead, is_broker }) {
  if (is_broker && dead !== 0) {
    const detail = h("p", {}, "A broker can only do this to all that it has at that moment.");
    return { query: "all=true", text: "every dead letter", detail };
  }
  return dead ? oldest({ all: "true" }, dead) : null;
}

/** @type {(groups: Group[], status: Status) => Node} */
function reasonsTable(groups, status) {
  const columns = [
    { name: "Letters", kind: "number" },
    { name: "Reason", kind: "wide" },
    { name: h("span", { class: "unseen" }, "Actions"), kind: "actions" },
  ];
  const rows = groups.map((group) => [
    number(group.messages),
    status.is_broker
      ? reasonText(group)
      : h(
          "a",
          { href: link("messages", { reason: encoded(group.name, group.name_hex) }) },
          reasonText(group),
        ),
    !status.is_broker && !status.read_only && groupButtons(group),
  ]);
  const most = 100;
  return h(
    "div",
    { class: "card reasons" },
    table("Reasons", columns, rows),
    groups.length >= most && h("small", {}, `These are the ${most} commonest reasons.`),
  );
}

/** @type {(status: Status) => Node} */
function toolbar(status) {
  const all = allLetters(status);
  return h(
    "div",
    { class: "toolbar" },
    h("h1", {}, "Dead letters"),
    !status.read_only &&
      h(
        "div",
        { class: "buttons" },
        actionButton("retry", all, "Retry all"),
        actionButton("purge", all, "Purge all"),
      ),
  );
}

const none =
  "There are no dead letters. A message that runs out of attempts, or is given up, comes here.";

/** @type {(letters: Letters, status: Status) => Child[]} */
function brokerLetters({ groups, messages }, status) {
  if (messages.length === 0) {
    return [nothing(none)];
  }
  const columns = [
    { name: "Attempts", kind: "number" },
    { name: "Body", kind: "wide" },
    { name: "Reason", kind: "wide" },
  ];
  const rows = messages.map((row) => [
    String(row.attempt),
    bodyExcerpt(row),
    literal(row.last_error ?? ""),
  ]);
  return [
    reasonsTable(groups, status),
    card(`The first ${counted(rows.length, "letter")}`, table("Letters", columns, rows)),
  ];
}

/** A broker's letters, once they have been asked for. They are out of date after any action. */
let letters = /** @type {Letters | null} */ (null);
addEventListener(queueChanged, () => (letters = null));

/** @type {(status: Status, redraw: () => void) => Child[]} */
function renderForBroker(status, redraw) {
  async function readLetters() {
    notify("Reading…", "working");
    try {
      letters = /** @type {Letters} */ (await act("read-dead"));
      notify("The dead letters have been read.", "done");
      redraw();
    } catch (error) {
      notify(`Failed: ${explain(error)}`, "error");
    }
  }
  const why = `To show its dead letters, ${status.kind} has to take each and put it back, so `;
  const offer = status.read_only
    ? h("p", {}, `${why}a read-only page can't show them.`)
    : h(
        "div",
        { class: "toolbar" },
        h("p", {}, `${why}they are read only when you ask.`),
        button("Read them", readLetters),
      );
  return status.dead === 0
    ? [toolbar(status), nothing(none)]
    : [toolbar(status), offer, ...(letters ? brokerLetters(letters, status) : [])];
}

/** @type {import("./frame.js").View} */
export const deadView = {
  title: "Dead letters",
  isLive: true,
  async load(_query, { is_broker }, redraw) {
    if (is_broker) {
      return (status) => renderForBroker(status, redraw);
    }
    const reasons = await read("reasons");
    return (status) => [
      toolbar(status),
      ...groupsOr(reasons, none, (groups) => reasonsTable(groups, status)),
    ];
  },
};
