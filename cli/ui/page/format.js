// Values as people read them.

import { h } from "./dom.js";

/** @type {Record<import("./api.js").State, string>} */
export const stateNames = {
  ready: "Ready",
  in_flight: "In flight",
  delayed: "Delayed",
  dead: "Dead",
};

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @type {(count: number) => string} */
export const number = (count) => whole.format(count);

/** @type {(value: number) => string} */
export const about = (value) => rough.format(value);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {number} seconds
 * @returns {string} Such as "45 s" or "3 h 20 min".
 */
export function duration(seconds) {
  const all = Math.round(seconds);
  const parts = [
    Math.floor(all / 86400),
    Math.floor(all / 3600) % 24,
    Math.floor(all / 60) % 60,
    all % 60,
  ];
  const first = parts.findIndex((part) => part > 0);
  const shown = ["d", "h", "min", "s"].flatMap((unit, index) =>
    parts[index] > 0 && index < first + 2 ? `${number(parts[index])} ${unit}` : [],
  );
  return shown.join(" ") || "0 s";
}

/**
 * @param {string} iso
 * @returns {string} Such as "5 min ago" or "in 5 min".
 */
export function relative(iso) {
  const seconds = (Date.parse(iso) - Date.now()) / 1000;
  return seconds >= 0.5 ? `in ${duration(seconds)}` : `${duration(Math.abs(seconds))} ago`;
}

/** @type {(iso: string) => string} */
export const time = (iso) => `${moment.format(new Date(iso))} (${relative(iso)})`;

/** @type {(bytes: number) => string} */
export function size(bytes) {
  const power = bytes < 1024 ? 0 : bytes < 1024 ** 2 ? 1 : 2;
  return power === 0
    ? counted(bytes, "byte")
    : `${about(bytes / 1024 ** power)} ${power === 1 ? "KiB" : "MiB"}`;
}

/**
 * A user's text. Characters that would be invisible, or would reorder their neighbours, are spelt
 * out, so that what is seen is what is there.
 * @param {string} text
 * @returns {string}
 */
export function visible(text) {
  return text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}

/**
 * @param {string} text
 * @param {string} [hex] The exact bytes, if they are not UTF-8.
 * @returns {HTMLElement}
 */
export function literal(text, hex) {
  return h("bdi", { class: "literal" }, hex ? `0x${hex}` : visible(text));
}

/**
 * @param {string} hex
 * @returns {string} Sixteen bytes to a line, after their offset and before their ASCII.
 */
export function hexDump(hex) {
  const lines = (hex.match(/.{1,32}/g) ?? []).map((line, index) => {
    const bytes = line.match(/../g) ?? [];
    const ascii = String.fromCharCode(...bytes.map((byte) => parseInt(byte, 16))).replace(
      /[^ -~]/g,
      ".",
    );
    return `${(index * 16).toString(16).padStart(6, "0")}  ${bytes.join(" ").padEnd(47)}  ${ascii}`;
  });
  return lines.join("\n");
}
