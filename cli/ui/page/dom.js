// Elements are only ever built here, and a string only ever becomes a text node.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | (() => unknown)>} Attributes */

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes A function is the handler of clicks.
 * @param {Child[]} children
 * @returns {E}
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.onclick = value;
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  element.append(...present(children));
  return element;
}

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function present(children) {
  return children.flatMap((child) =>
    !child ? [] : typeof child === "string" ? new Text(child) : child,
  );
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Gives `parent` these children, changing as little as it can, so that the focus, a selection and
 * half-typed input all survive.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = present(children);
  const existing = [...parent.childNodes];
  wanted.forEach((fresh, index) => {
    const old = existing[index];
    if (!old) {
      parent.append(fresh);
    } else if (
      old instanceof Element &&
      fresh instanceof Element &&
      old.tagName === fresh.tagName
    ) {
      copyAttributes(fresh, old);
      patch(old, ...fresh.childNodes);
    } else if (!old.isEqualNode(fresh)) {
      old.replaceWith(fresh);
    }
  });
  existing.slice(wanted.length).forEach((old) => old.remove());
}

/**
 * @param {Element} from
 * @param {Element} to
 */
function copyAttributes(from, to) {
  for (const name of new Set([...to.getAttributeNames(), ...from.getAttributeNames()])) {
    const value = from.getAttribute(name);
    if (value === null) {
      to.removeAttribute(name);
    } else if (value !== to.getAttribute(name)) {
      to.setAttribute(name, value);
    }
  }
  if (from instanceof HTMLElement && to instanceof HTMLElement) {
    to.onclick = from.onclick;
    to.onsubmit = from.onsubmit;
  }
  if (from instanceof HTMLInputElement && to instanceof HTMLInputElement) {
    to.checked = from.checked;
  }
}

/**
 * @param {Attributes} attributes
 * @param {(field: (name: string) => string) => unknown} submit
 * @param {Child[]} children
 * @returns {HTMLFormElement}
 */
export function form(attributes, submit, ...children) {
  const element = h("form", attributes, ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    const data = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
    submit((name) => String(data.get(name)));
  };
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Attributes} attributes
 * @returns {HTMLButtonElement}
 */
export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * A cell has its column's kind as its class.
 * @param {string} label
 * @param {{name: Child, kind: string}[]} columns
 * @param {Child[][]} rows
 * @returns {HTMLTableElement}
 */
export function table(label, columns, rows) {
  const headings = columns.map(({ name, kind }) => h("th", { scope: "col", class: kind }, name));
  /** @type {(content: Child, index: number) => Node} */
  const cell = (content, index) => h("td", { class: columns[index].kind }, content);
  return h(
    "table",
    { "aria-label": label },
    h("thead", {}, h("tr", {}, ...headings)),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map(cell)))),
  );
}

/**
 * @param {string} title
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);
}

/**
 * What stands where there is nothing to show.
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function nothing(...children) {
  return h("p", { class: "nothing" }, ...children);
}
