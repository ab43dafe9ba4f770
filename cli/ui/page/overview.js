// The queue at a glance.

import { read } from "./api.js";
import { chart } from "./chart.js";
import { card, h, nothing, table } from "./dom.js";
import { about, duration, literal, number, relative, stateNames } from "./format.js";
import { ageNote, groupsOr, states } from "./frame.js";
import { encoded, link } from "./route.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./api.js").Overview} Overview */

/**
 * @param {{label: string, value: string, note?: string, href?: string, tone?: string}} tile
 * @returns {HTMLElement}
 */
function tile({ label, value, note, href, tone = "" }) {
  return h(
    href ? "a" : "div",
    { class: `tile ${tone}`, href },
    h("span", {}, label),
    h("strong", {}, value),
    h("small", {}, note),
  );
}

/** @type {(status: Status, state: import("./api.js").State) => HTMLElement} */
function countTile(status, state) {
  const count = status[state];
  const isKnown = count !== null || status.counts_age_seconds === null;
  return tile({
    label: stateNames[state],
    value: count === null ? "–" : number(count),
    note: isKnown ? ageNote(status.counts_age_seconds) : `${status.kind} can't tell`,
    href:
      state === "dead" ? link("dead") : status.is_broker ? undefined : link("messages", { state }),
    tone: count ? state : "",
  });
}

/** @type {(status: Status) => HTMLElement} */
function oldestTile(status) {
  const age = status.oldest_ready_age_seconds;
  const note = status.is_broker ? `${status.kind} can't tell` : undefined;
  return tile({ label: "Oldest ready", value: age === null ? "–" : duration(age), note });
}

/** @type {(status: Status, change: number | null) => [value: string, note?: string]} */
function timeToDrain(status, change) {
  const depth = (status.ready ?? 0) + (status.in_flight ?? 0);
  if (status.ready === null || status.error) {
    return ["–"];
  } else if (depth === 0) {
    return ["Drained"];
  } else if (status.paused) {
    return ["Paused"];
  } else if (status.activity_age_seconds !== null && status.workers.length === 0) {
    return ["No workers"];
  } else if (change === null) {
    return ["–", "measuring"];
  } else if (change < 0) {
    return [duration(Math.max(1, depth / -change)), `shrinking by ${about(-change)}/s`];
  }
  return change > 0 ? ["Growing", `by ${about(change)}/s`] : ["Steady"];
}

/** @type {(status: Status) => HTMLElement} */
function workersCard(status) {
  const columns = [
    { name: "Host", kind: "wide" },
    { name: "Process", kind: "number" },
    { name: "Holds", kind: "number" },
    { name: "Started", kind: "number" },
  ];
  const rows = status.workers.map((each) => [
    literal(each.host),
    String(each.process),
    number(each.held),
    relative(each.started),
  ]);
  const none =
    status.activity_age_seconds === null
      ? nothing("Not known.")
      : nothing("No worker is running. ", h("code", {}, "millrace work"), " starts one.");
  return card("Workers", rows.length > 0 ? table("Workers", columns, rows) : none);
}

/** @type {(keys: import("./api.js").Groups) => HTMLElement} */
function keysCard(keys) {
  const columns = [
    { name: "Key", kind: "wide" },
    { name: "Share", kind: "bar" },
    { name: "Backlog", kind: "number" },
  ];
  /** @type {(groups: import("./api.js").Group[]) => Node} */
  const list = (groups) =>
    table(
      "Keys",
      columns,
      groups.map(({ name, name_hex, messages }) => [
        h(
          "a",
          { href: link("messages", { key: encoded(name, name_hex) }) },
          literal(name, name_hex),
        ),
        h("progress", { value: messages, max: groups[0].messages, "aria-hidden": "true" }),
        number(messages),
      ]),
    );
  return card("Longest backlogs", ...groupsOr(keys, "No waiting message has a key.", list));
}

/** @type {(status: Status) => HTMLElement} */
function brokerCard({ kind }) {
  return card(
    `What ${kind} can't do`,
    h(
      "p",
      {},
      `${kind} gives counts and dead letters. It can't tell the throughput, the failures, the oldest message's age, the workers or the keys.`,
    ),
    h(
      "p",
      {},
      "It can't list, cancel or promote single messages, pause, or hold a shared limit. A queue file and PostgreSQL can do all of these.",
    ),
  );
}

/** @type {(status: Status, overview: Overview) => import("./dom.js").Child[]} */
function render(status, overview) {
  const span = overview.span_seconds;
  const [value, note] = timeToDrain(status, overview.depth_change_per_second);
  const depth = chart({
    title: "Depth",
    unit: "ready or in flight",
    tone: "ready",
    series: overview.depth,
    span,
  });
  const isEmpty = states.every((state) => status[state] === 0);
  return [
    h("h1", { class: "unseen" }, "Overview"),
    h(
      "div",
      { class: "tiles" },
      ...states.map((state) => countTile(status, state)),
      oldestTile(status),
      tile({ label: "Time to drain", value, note }),
    ),
    h(
      "div",
      {},
      isEmpty && nothing("The queue is empty. ", h("code", {}, "millrace push"), " adds messages."),
    ),
    status.is_broker
      ? h("div", { class: "columns" }, depth, brokerCard(status))
      : h(
          "div",
          { class: "charts" },
          depth,
          chart({
            title: "Throughput",
            unit: "done a second",
            tone: "in_flight",
            series: overview.done_per_second,
            span,
          }),
          chart({
            title: "Failures",
            unit: "failed a second",
            tone: "dead",
            series: overview.failed_per_second,
            span,
          }),
        ),
    !status.is_broker &&
      h("div", { class: "columns" }, workersCard(status), keysCard(overview.keys)),
  ];
}

/** @type {import("./frame.js").View} */
export const overviewView = {
  title: "Overview",
  isLive: true,
  async load() {
    const overview = await read("overview");
    return (status) => render(status, overview);
  },
};
