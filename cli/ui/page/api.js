// The server's routes, and the shapes of their answers.

import { queryText } from "./route.js";

/** @typedef {import("./route.js").Query} Query */
/** @typedef {"ready" | "in_flight" | "delayed" | "dead"} State */
/** @typedef {{host: string, process: number, started: string, held: number}} Worker */
/**
 * @typedef {Record<State, number | null> & {
 *   queue: string, kind: string, is_broker: boolean, read_only: boolean, error: string | null,
 *   counts_age_seconds: number | null, activity_age_seconds: number | null,
 *   oldest_ready_age_seconds: number | null, paused: boolean, workers: Worker[],
 *   rate_text: string, limits: {concurrency: number | null}}} Status
 */
/** @typedef {[age: number, value: number | null][]} Series */
/** @typedef {{name: string, name_hex?: string, messages: number, first_id: string}} Group */
/** @typedef {{groups: Group[] | null, age_seconds: number | null, error: string | null}} Groups */
/**
 * @typedef {{span_seconds: number, depth: Series, depth_change_per_second: number | null,
 *   done_per_second: Series, failed_per_second: Series, keys: Groups}} Overview
 */
/**
 * @typedef {{id: string, state: State, attempt: number, priority: number,
 *   key: string | null, key_hex?: string, unique: string | null, unique_hex?: string,
 *   waits_for_key: boolean, cancelled: boolean, last_error: string | null,
 *   pushed: string | null, started: string | null, due: string | null,
 *   host: string | null, process: number | null,
 *   body: string, body_hex?: string, body_size: number}} Row
 */
/** @typedef {Row & {headers: Record<string, string>}} Message */
/** @typedef {{messages: Row[], next: string | null}} Page */
/** @typedef {{status: Status, overview: Overview, reasons: Groups, messages: Page, message: Message}} Views */

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} text
   */
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

/** @type {(error: unknown, status: number) => boolean} */
export const hasStatus = (error, status) => error instanceof Refusal && error.status === status;

/** @type {(error: unknown) => string} */
export function explain(error) {
  if (error instanceof DOMException && error.name === "TimeoutError") {
    return "the queue has not answered in time";
  }
  return error instanceof Refusal ? error.message : "millrace ui does not answer";
}

// Storage belongs to one port, whereas a cookie would go to every server on the host. Behind a
// proxy, each path may be another queue's.
const tokenName = `millrace token ${location.pathname}`;
export const token = {
  get: () => localStorage.getItem(tokenName),
  set: (/** @type {string} */ value) => localStorage.setItem(tokenName, value),
  forget: () => localStorage.removeItem(tokenName),
};

/**
 * @param {string} route
 * @param {string} query
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function send(route, query, options) {
  const headers = new Headers({ "X-Requested-With": "millrace" });
  if (token.get()) {
    headers.set("Authorization", `Bearer ${token.get()}`);
  }
  const answer = await fetch(`api/${route}?${query}`, { headers, ...options });
  if (!answer.ok) {
    throw new Refusal(answer.status, (await answer.json()).error);
  }
  return answer;
}

/**
 * @template {keyof Views} Route
 * @param {Route} route
 * @param {Query} query
 * @returns {Promise<Views[Route]>}
 */
export async function read(route, query = {}) {
  return (await send(route, queryText(query), { signal: AbortSignal.timeout(20_000) })).json();
}

/** @type {(id: string) => Promise<Blob>} */
export const readBody = async (id) => (await send("body", queryText({ id }), {})).blob();

/**
 * @param {string} route
 * @param {string} query
 * @returns {Promise<Record<string, unknown>>}
 */
export async function act(route, query = "") {
  return (await send(route, query, { method: "POST" })).json();
}
