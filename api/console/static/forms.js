// Forms, dialogs that hold one, and filters that live in the address.
import { fill, h } from "./dom.js";
import { control } from "./fields.js";
import { withQuery } from "./http.js";
import { button, guarded, problem, row } from "./widgets.js";

/** @typedef {ReturnType<typeof control>} Control */

/** @param {Control[]} controls @returns {Values} */
export const valuesOf = (controls) => Object.fromEntries(controls.map((each) => [each.field.name, each.value()]));

/** A form keeps what was typed when it is refused. @param {FormSpec} spec @param {Child} moreButtons */
export function form({ label, fields, values = {}, submit, extra }, moreButtons = null) {
  const controls = fields.map((field) => control(field, values[field.name]));
  const changed = () => controls.filter((each) => each.isChanged());
  const errors = h("div", { class: "wide" });
  const element = h("form", { class: "fields" }, controls.map((each) => each.element), errors,
    h("div", { class: "wide" }, row(h("button", { class: "primary" }, label), extra?.(Object.fromEntries(controls.map((each) => [each.field.name, each.input]))), moreButtons)));
  element.addEventListener("submit", guarded(() => {
    fill(errors);
    return submit(valuesOf(controls), valuesOf(changed()));
  }, (error) => fill(errors, problem(error))));
  return { element, isChanged: () => changed().length > 0 };
}

/** @param {string} title @param {(close: () => void) => Child} content */
export function dialog(title, content) {
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { "aria-label": title, close: () => element.remove() });
  fill(element, h("div", { class: "stack" }, h("h2", {}, title), content(() => element.close())));
  document.body.append(element);
  element.showModal();
  return element;
}

let hasUnsavedChanges = () => false;
addEventListener("beforeunload", (event) => hasUnsavedChanges() && event.preventDefault());

/** Asks the person, if an open dialog has changes. */
export const mayDiscard = () => !hasUnsavedChanges() || confirm("Discard your changes?");

/** Shows a form until it is saved or given up. @param {string} title @param {FormSpec} spec @param {() => unknown} [saved] */
export function formDialog(title, spec, saved) {
  const { element, isChanged } = form({ ...spec, submit: async (values, changed) => {
    await spec.submit(values, changed);
    box.close();
    await saved?.();
  } }, button("Cancel", () => box.close()));
  const box = dialog(title, () => element);
  hasUnsavedChanges = () => box.isConnected && box.open && isChanged();
  box.addEventListener("cancel", (event) => mayDiscard() || event.preventDefault());
}

/** Controls that start from the address and write to it, so that a filtered view can be reloaded and shared.
 * @param {Route} route @param {Field[]} fields @param {() => unknown} onChange @param {Record<string, string>} defaults */
export function filters({ query }, fields, onChange, defaults = {}) {
  const controls = fields.map((field) => control(field, query.get(field.name) ?? defaults[field.name]));
  /** @returns {Record<string, string>} */
  const values = () => Object.fromEntries(controls.map(({ field, input }) => [field.name, input.value.trim()]));
  /** @param {Record<string, string>} changes */
  function set(changes) {
    for (const { field, input } of controls) input.value = changes[field.name] ?? input.value;
    history.replaceState(null, "", withQuery(location.hash.split("?")[0] || "#/", values()));
    onChange();
  }
  const element = h("div", { class: "fields filters", role: "search", change: () => set({}) }, controls.map((each) => each.element));
  return { element, values, set };
}

/** @type {Field[]} */
export const DAY_RANGE = [{ name: "from", label: "From", kind: "date" }, { name: "to", label: "To", kind: "date" }];

/** Turns days that include both ends into the API's times. @param {Record<string, string>} days @param {string} zone "Z" for UTC; otherwise the reader's. */
export function timeRange({ from, to }, zone = "") {
  const start = (/** @type {string} */ day) => new Date(`${day}T00:00${zone}`).toISOString();
  return { from: from && start(from), to: to && start(new Date(Date.parse(to) + 86_400_000).toISOString().slice(0, 10)) };
}
