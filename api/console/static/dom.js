// Elements and the widgets that views share. A string child is always a text node.

/** @param {Child} child @returns {(Node | string)[]} */
const flatten = (child) => (Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : []);

/** @param {Element} parent @param {Child[]} children */
export const fill = (parent, ...children) => parent.replaceChildren(...flatten(children));

/**
 * Builds an element. A function among the attributes is a listener for the event of that name.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, children);
  return element;
}

/** @param {unknown} error */
export const problem = (error) => h("p", { class: "notice bad", role: "alert" }, error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export function toast(error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  document.querySelector(".toast")?.remove();
  /** @type {HTMLElement} */
  const box = h("div", { class: "toast" }, problem(error), h("button", { click: () => box.remove() }, "Dismiss"));
  document.body.append(box);
}

/** Runs an action once at a time, and shows its failure. @param {() => unknown} action @param {(error: unknown) => void} show */
function guarded(action, show) {
  let busy = false;
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await action();
    } catch (error) {
      show(error);
    }
    busy = false;
  };
}

/** @param {string} label @param {() => unknown} action */
export const button = (label, action, kind = "") => h("button", { type: "button", class: kind, click: guarded(action, toast) }, label);

/** @param {string} label @param {string} question @param {() => unknown} action */
export const dangerButton = (label, question, action) => button(label, () => confirm(question) && action(), "danger");

/** A form that keeps what was typed when it is refused.
 * @param {string} label @param {(values: Record<string, string>) => unknown} submit @param {Child[]} fields */
export function form(label, submit, ...fields) {
  const errors = h("div", { class: "wide" });
  const element = h("form", { class: "fields" }, fields, h("button", { class: "primary" }, label), errors);
  element.addEventListener("submit", guarded(() => {
    fill(errors);
    return submit(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value).trim()])));
  }, (error) => fill(errors, problem(error))));
  return element;
}

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", { class: control.tagName === "TEXTAREA" && "wide" }, h("span", {}, label), control);

/** @param {string} label @param {string} name @param {Parameters<typeof h>[1]} attributes */
export const input = (label, name, attributes = {}) => field(label, h("input", { name, autocomplete: "off", ...attributes }));

/** @param {string} name @param {string[]} values @param {string} blank The label of the empty value. */
export const select = (name, values, chosen = "", blank = "Default") =>
  h("select", { name }, values.map((value) => h("option", { value, selected: value === chosen }, value || blank)));

/** @param {string} text */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @param {string} text */
export const empty = (text) => h("p", { class: "empty" }, text);

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);

/** @param {string} title @param {Child} controls @param {Child[]} children */
export const page = (title, controls, ...children) =>
  h("div", { class: "page" }, h("header", {}, h("h1", {}, title), h("div", { class: "fields" }, controls)), children);

/** @param {[string, Child][]} pairs */
export const stats = (pairs) => h("dl", { class: "stats" }, pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/** @param {string[]} headings @param {Child[][]} rows */
export const table = (headings, rows, whenEmpty = "Nothing yet.") => rows.length === 0 ? empty(whenEmpty) :
  h("div", { class: "scroll", tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell)))))));

/** Moves the keyboard's place out of something that is about to go. @param {Element} leaving @param {HTMLElement} heir */
export function keepFocus(leaving, heir) {
  if (!leaving.contains(document.activeElement)) return;
  heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

/** A part of a page that loads itself. Only the latest refresh is shown. @param {() => Promise<Child>} load */
export function region(load) {
  const element = h("div", { class: "stack" }, empty("Loading…"));
  let latest = 0;
  async function refresh() {
    const turn = ++latest;
    const content = await load().catch(problem);
    if (turn !== latest) return;
    keepFocus(element, element);
    fill(element, content);
  }
  refresh();
  return { element, refresh };
}
