// One message.

import { actionButton, byIds, notify, refreshButton, verbsFor } from "./actions.js";
import { explain, hasStatus, read, readBody } from "./api.js";
import { button, card, h, nothing } from "./dom.js";
import { hexDump, literal, number, size, time, visible } from "./format.js";
import { keyLink, stateBadge } from "./messages.js";
import { decoded, link } from "./route.js";

/** @typedef {import("./api.js").Message} Message */
/** @typedef {import("./dom.js").Child} Child */

/** @type {(facts: [Child, Child][]) => Node} Without those that have no value. */
function factList(facts) {
  return h(
    "dl",
    {},
    ...facts.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])),
  );
}

/** @type {(text: string, kind?: string) => Node} It can take the focus, to be scrolled by keyboard. */
const block = (text, kind) => h("pre", { tabindex: 0, class: kind }, text);

/** @type {(message: Message) => Node} */
function detailsCard(message) {
  return card(
    "Details",
    factList([
      ["Attempt", String(message.attempt)],
      ["Key", keyLink(message)],
      ["Waits for", message.waits_for_key && "an earlier message with its key"],
      ["Cancelled", message.cancelled && "its job is being ended"],
      ["Priority", String(message.priority)],
      ["Unique", message.unique !== null && literal(message.unique, message.unique_hex)],
      ["Pushed", message.pushed && time(message.pushed)],
      ["Due", message.due && time(message.due)],
      ["Started", message.started && time(message.started)],
      [
        "Worker",
        message.host !== null &&
          h("span", {}, `process ${message.process} on `, literal(message.host)),
      ],
    ]),
  );
}

/** @type {(message: Message) => Node} */
function headersCard({ headers }) {
  const most = 200;
  const all = Object.entries(headers);
  const shown = factList(
    all.slice(0, most).map(([name, value]) => [literal(name), literal(value)]),
  );
  return card(
    "Headers",
    all.length > 0 ? h("div", { class: "scrolls", tabindex: 0 }, shown) : nothing("None."),
    all.length > most &&
      h("small", {}, `The first ${most} of ${number(all.length)}. millrace show gives them all.`),
  );
}

/** @type {(id: string) => Promise<void>} */
async function download(id) {
  try {
    const href = URL.createObjectURL(await readBody(id));
    h("a", { href, download: `message-${id}.bin` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    notify(`Failed: ${explain(error)}`, "error");
  }
}

/** @type {(message: Message) => Node} */
function bodyCard({ id, body, body_hex, body_size }) {
  if (body_size === 0) {
    return card("Body", nothing("Empty."));
  }
  const hex = body_hex?.slice(0, 2 * 4096);
  const shown = hex ? hex.length / 2 : new TextEncoder().encode(body).length;
  const extent =
    shown < body_size ? `the first ${size(shown)} of ${size(body_size)}` : size(body_size);
  return card(
    "Body",
    hex ? block(hexDump(hex), "hex") : block(visible(body)),
    h(
      "div",
      { class: "toolbar" },
      h("small", {}, `${hex ? "Binary" : "Text"}, ${extent}`),
      button("Download", () => download(id)),
    ),
  );
}

/** @type {(message: Message, status: import("./api.js").Status) => Child[]} */
function render(message, status) {
  const verbs = status.read_only ? [] : verbsFor[message.state];
  return [
    h(
      "div",
      { class: "toolbar" },
      h("div", { class: "heading" }, h("h1", {}, `Message ${message.id}`), stateBadge(message)),
      h(
        "div",
        { class: "buttons" },
        refreshButton(),
        ...verbs.map((verb) => actionButton(verb, byIds([message]))),
      ),
    ),
    h("div", { class: "columns" }, detailsCard(message), headersCard(message)),
    message.last_error !== null &&
      card(
        message.state === "dead" ? "Why it is dead" : "Last error",
        block(visible(message.last_error)),
      ),
    bodyCard(message),
  ];
}

/** @type {(id: string) => Child[]} */
function gone(id) {
  return [
    h("h1", {}, "There is no message ", literal(...decoded(id))),
    nothing(
      "It is done, cancelled or purged, or it never existed. ",
      h("a", { href: link("messages") }, "Show all messages"),
    ),
  ];
}

/** @type {import("./frame.js").View} */
export const messageView = {
  title: "Message",
  isLive: false,
  async load({ id = "" }) {
    try {
      const message = await read("message", { id });
      return (status) => render(message, status);
    } catch (error) {
      if (!hasStatus(error, 404)) {
        throw error;
      }
      return () => gone(id);
    }
  },
};
