import { h, svg } from "./dom.js";
import { about, duration } from "./format.js";

/** @typedef {import("./api.js").Series} Series */

const width = 300;
const height = 100;

/** @type {(value: number) => number} The least round number that is no less. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * ([1, 2, 4, 6, 8].find((factor) => factor * unit >= value) ?? 10);
}

/**
 * @param {Series} series
 * @returns {[age: number, value: number][][]} Its stretches between gaps.
 */
function stretches(series) {
  /** @type {[number, number][][]} */
  const all = [[]];
  for (const [age, value] of series) {
    if (value === null) {
      all.push([]);
    } else {
      all[all.length - 1].push([age, value]);
    }
  }
  return all.filter((points) => points.length > 0);
}

/**
 * It shows a minute at first, and more as there is more to show.
 * @param {{title: string, unit: string, tone: string, series: Series, span: number}} chart
 * @returns {HTMLElement}
 */
export function chart({ title, unit, tone, series, span }) {
  const shown = Math.min(span, Math.max(1, Math.ceil((series[0]?.[0] ?? 0) / 60)) * 60);
  const highest = Math.max(0, ...series.map(([, value]) => value ?? 0));
  const top = ceiling(highest);
  /** @type {(age: number) => string} */
  const x = (age) => (width * (1 - age / shown)).toFixed(1);
  const shapes = stretches(series).flatMap((points) => {
    const line = points
      .map(([age, value]) => `${x(age)},${(height * (1 - value / top)).toFixed(1)}`)
      .join(" ");
    const [left, right] = [x(points[0][0]), x(points[points.length - 1][0])];
    return [
      svg("polygon", { points: `${left},${height} ${line} ${right},${height}` }),
      svg("polyline", { points: line }),
    ];
  });
  const latest = series.at(-1)?.[1] ?? null;
  const summary = `${title} over the last ${duration(shown)}: at most ${about(highest)} ${unit}`;
  return h(
    "section",
    { class: `card chart ${tone}`, "aria-label": title },
    h(
      "header",
      {},
      h("h2", {}, title),
      h("p", {}, h("strong", {}, latest === null ? "–" : about(latest)), ` ${unit}`),
    ),
    h("small", { class: "scale" }, about(top)),
    svg(
      "svg",
      {
        viewBox: `0 -2 ${width} ${height + 4}`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": summary,
      },
      ...shapes,
    ),
    h("footer", {}, h("small", {}, `${duration(shown)} ago`), h("small", {}, "now")),
  );
}
