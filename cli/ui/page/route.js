// Each view's link. Keys and reasons can be any bytes, so a query's values stay percent-encoded
// all the way from a link to the server.

/** @typedef {Record<string, string | undefined>} Query */

/**
 * @param {string} text
 * @param {string} [hex] The exact bytes, if they are not UTF-8.
 * @returns {string}
 */
export function encoded(text, hex) {
  return hex ? hex.replace(/../g, "%$&") : encodeURIComponent(text);
}

/**
 * @param {string} value
 * @returns {[text: string, hex?: string]} The arguments from which `encoded` makes it.
 */
export function decoded(value) {
  try {
    return [decodeURIComponent(value)];
  } catch {
    const hex = value.replace(
      /%([0-9a-f]{2})|[^]/gi,
      (character, digits) => digits ?? character.charCodeAt(0).toString(16),
    );
    return ["", hex];
  }
}

/** @type {(query: Query) => string} */
export function queryText(query) {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined);
  return pairs.map(([name, value]) => `${name}=${value}`).join("&");
}

/** @type {(view: string, query?: Query) => string} */
export function link(view, query = {}) {
  const text = queryText(query);
  return `#/${view}${text && "?"}${text}`;
}

/** @returns {{view: string, query: Query}} */
export function currentRoute() {
  const [, view = "", text = ""] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  const pairs = [...text.matchAll(/([^&=]+)=([^&]*)/g)].map(([, name, value]) => [name, value]);
  return { view, query: Object.fromEntries(pairs) };
}
