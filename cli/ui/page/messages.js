// A page of messages.

import { actionButton, byIds, refreshButton, verbsFor } from "./actions.js";
import { read } from "./api.js";
import { h, nothing, table } from "./dom.js";
import { literal, number, relative, size, stateNames } from "./format.js";
import { states } from "./frame.js";
import { decoded, encoded, link } from "./route.js";

/** @typedef {import("./api.js").Row} Row */
/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./route.js").Query} Query */

/** The server pages only forwards, so this has the link to each page from the one that followed. */
const previousPages = /** @type {Map<string, string>} */ (new Map());

/** @type {(row: Row) => HTMLElement} */
export const stateBadge = ({ state }) => h("span", { class: `badge ${state}` }, stateNames[state]);

/** @type {(row: Row) => Child} */
export const keyLink = ({ key, key_hex }) =>
  key !== null &&
  h("a", { href: link("messages", { key: encoded(key, key_hex) }) }, literal(key, key_hex));

/** @type {(row: Row) => Child} */
export function bodyExcerpt(row) {
  return row.body_hex || row.body_size === 0
    ? h("small", {}, row.body_size === 0 ? "empty" : `binary, ${size(row.body_size)}`)
    : literal(row.body);
}

/** @type {(row: Row) => Child} Where it is, or what it waits for. */
function situation(row) {
  if (row.state === "dead") {
    return literal((row.last_error ?? "").split("\n")[0]);
  } else if (row.cancelled) {
    return "being cancelled";
  } else if (row.state === "in_flight") {
    return row.started && `started ${relative(row.started)}`;
  } else if (row.due) {
    return `due ${relative(row.due)}`;
  }
  return row.waits_for_key ? "waits for its key" : row.pushed && `pushed ${relative(row.pushed)}`;
}

/** @type {(filter: Query, status: Status) => Node} */
function stateFilter({ state, key }, status) {
  /** @type {(to: string | undefined, label: string, count?: number | null) => Node} */
  const choice = (to, label, count) =>
    h(
      "a",
      { href: link("messages", { state: to, key }), "aria-current": to === state && "true" },
      label,
      !key && typeof count === "number" && h("small", {}, ` ${number(count)}`),
    );
  return h(
    "nav",
    { class: "choices", "aria-label": "States" },
    choice(undefined, "All"),
    ...states.map((each) => choice(each, stateNames[each], status[each])),
  );
}

/** @type {(filter: Query) => Child[]} */
function heading({ state, key, reason }) {
  if (reason !== undefined) {
    return [h("h1", {}, "Dead letters with the reason ", literal(...decoded(reason)))];
  } else if (key === undefined) {
    return [h("h1", {}, "Messages")];
  }
  return [
    h("h1", {}, "Messages with the key ", literal(...decoded(key))),
    h("a", { href: link("messages", { state }) }, "Show every key"),
    /^\d+$/.test(key) &&
      h("a", { href: link("message", { id: key }) }, `Show the message with the id ${key}`),
  ];
}

/** @type {(filter: Query, page: import("./api.js").Page) => string} */
function whyEmpty({ state, key, after }, page) {
  if (page.next) {
    return "None in this stretch of the dead letters. The next page looks further.";
  } else if (after) {
    return "There are no more.";
  }
  const name = states.find((each) => each === state);
  return `No message ${name ? `is ${stateNames[name].toLowerCase()}` : "is here"}${key ? " with this key" : ""}.`;
}

/** @type {(filter: Query, next: string | null) => Node} */
function pager(filter, next) {
  const previous = previousPages.get(link("messages", filter));
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    filter.after &&
      h("a", { href: link("messages", { ...filter, after: undefined }) }, "First page"),
    previous && h("a", { href: previous, rel: "prev" }, "Previous page"),
    next &&
      h("a", { href: link("messages", { ...filter, after: next }), rel: "next" }, "Next page"),
  );
}

/** The rows of a page, some of which may be ticked. */
class Listing {
  /** @type {Set<Row>} */
  #ticked = new Set();

  /**
   * @param {Row[]} rows
   * @param {() => void} redraw
   */
  constructor(rows, redraw) {
    this.rows = rows;
    this.redraw = redraw;
  }

  /** @returns {Node[]} A button works only if it suits every ticked message. */
  buttons() {
    const ticked = this.rows.filter((row) => this.#ticked.has(row));
    return [...new Set(this.rows.flatMap((row) => verbsFor[row.state]))].map((verb) => {
      const suits = ticked.length > 0 && ticked.every((row) => verbsFor[row.state].includes(verb));
      return actionButton(verb, suits ? byIds(ticked) : null);
    });
  }

  /**
   * @param {Row[]} rows
   * @param {string} label
   * @returns {Node}
   */
  #tickBox(rows, label) {
    const checked = rows.every((row) => this.#ticked.has(row));
    const onclick = () => {
      rows.forEach((row) => (checked ? this.#ticked.delete(row) : this.#ticked.add(row)));
      this.redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onclick });
  }

  /**
   * @param {boolean} canTick
   * @returns {Node}
   */
  table(canTick) {
    const columns = [
      { name: canTick && this.#tickBox(this.rows, "Select all"), kind: "tick" },
      { name: "Id", kind: "id" },
      { name: "State", kind: "state" },
      { name: "Attempt", kind: "attempt" },
      { name: "Key", kind: "key" },
      { name: "Body", kind: "body" },
      { name: "Note", kind: "note" },
    ];
    const cells = this.rows.map((row) => [
      canTick && this.#tickBox([row], `Select message ${row.id}`),
      h("a", { href: link("message", { id: row.id }) }, row.id),
      stateBadge(row),
      String(row.attempt),
      keyLink(row),
      bodyExcerpt(row),
      situation(row),
    ]);
    return h("div", { class: "card messages" }, table("Messages", columns, cells));
  }
}

/** @type {import("./frame.js").View} */
export const messagesView = {
  title: "Messages",
  isLive: false,
  async load({ state, key, reason, after }, _status, redraw) {
    const filter = { state, key, reason, after };
    const page = await read("messages", filter);
    if (page.next) {
      previousPages.set(
        link("messages", { ...filter, after: page.next }),
        link("messages", filter),
      );
    }
    const listing = new Listing(page.messages, redraw);
    return (status) => [
      h("div", { class: "heading" }, ...heading(filter)),
      h(
        "div",
        { class: "toolbar" },
        reason === undefined
          ? stateFilter(filter, status)
          : h("a", { href: link("dead") }, "All reasons"),
        h(
          "div",
          { class: "buttons" },
          refreshButton(),
          ...(status.read_only ? [] : listing.buttons()),
        ),
      ),
      page.messages.length > 0 ? listing.table(!status.read_only) : nothing(whyEmpty(filter, page)),
      pager(filter, page.next),
    ];
  },
};
