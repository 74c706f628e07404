// The kinds of form field: how each shows a value, and reads it back.
import { h } from "./dom.js";

/** What a JavaScript number keeps exactly. */
const MAX_DIGITS = 15;
const digits = new Intl.NumberFormat("en-US", { useGrouping: false, maximumFractionDigits: 9 });

/** Refuses what reads differently in different countries. A browser's own number field would drop the marks and save the rest. @param {string} text */
function readNumber(text) {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new Error("must be written in digits, with no comma or unit, such as 5000000 or 1.5");
  if (/^[1-9]\d{0,2}\.\d{3}$/.test(text)) throw new Error(`could be read in two ways. Write ${text.replace(".", "")} or ${text}0`);
  if (text.replace(/^[0.]+|\.|0+$/g, "").length > MAX_DIGITS) throw new Error(`may have ${MAX_DIGITS} digits`);
  return Number(text);
}

/** @param {string} text */
export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

/** @param {string} line */
function readPair(line) {
  const [name, ...value] = line.split("=");
  if (value.length === 0) throw new Error(`needs name=value on each line, not “${line}”`);
  return [name.trim(), value.join("=").trim()];
}

/** @type {Record<NonNullable<Field["kind"]>, Pick<Field, "show" | "read"> & {attributes?: Record<string, string | number>}>} */
const KINDS = {
  text: {},
  secret: { attributes: { type: "password", autocomplete: "new-password" } },
  search: { attributes: { type: "search" } },
  date: { attributes: { type: "date" } },
  time: { attributes: { type: "datetime-local" }, read: (text) => new Date(text).toISOString() },
  number: { attributes: { inputmode: "decimal" }, show: (value) => digits.format(value), read: readNumber },
  list: { show: (value) => value.join(", "), read: (text) => text.split(/[\s,]+/).filter(Boolean) },
  pairs: { attributes: { rows: 2 }, show: (value) => Object.entries(value).map((pair) => pair.join("=")).join("\n"), read: (text) => Object.fromEntries(lines(text).map(readPair)) },
  long: { attributes: { rows: 4 } },
  check: { attributes: { type: "checkbox" } },
};

/** @param {Field} field @param {string} shown */
function inputFor({ name, kind = "text", choices, required, placeholder, rows }, shown) {
  if (choices) {
    const options = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
    // A stored value that is not on offer must not turn into the first that is.
    if (shown && !options.some(([value]) => value === shown)) options.push([shown, shown]);
    return h("select", { name }, options.map(([value, label]) => h("option", { value, selected: value === shown }, label)));
  }
  const attributes = { name, required, placeholder, autocomplete: "off", spellcheck: "false", ...KINDS[kind].attributes };
  if (!KINDS[kind].attributes?.rows) return h("input", { ...attributes, value: kind !== "check" && shown, checked: kind === "check" && shown === "true" });
  return h("textarea", { ...attributes, ...(rows && { rows }), class: "mono" }, shown);
}

/** A labelled input. It reads as null when it is empty, and as the very value that it was given while it is untouched.
 * @param {Field} field @param {any} initial */
export function control(field, initial) {
  const { show = String, read = (/** @type {string} */ text) => text } = { ...KINDS[field.kind ?? "text"], ...field };
  const input = inputFor(field, initial == null ? "" : show(initial));
  const text = () => (field.kind === "check" && "checked" in input ? String(input.checked) : input.value);
  const atFirst = text();
  const id = `field-${crypto.getRandomValues(new Uint32Array(1))}`;
  Object.assign(input, { id, disabled: Boolean(field.fixed) });
  if (field.hint) input.setAttribute("aria-describedby", `${id}-hint`);
  return {
    field,
    input,
    element: h("div", { class: `field ${field.kind === "check" ? "check" : input.tagName.toLowerCase()}` },
      h("label", { for: id }, field.label), input, field.hint && h("small", { id: `${id}-hint` }, field.hint)),
    isChanged: () => text() !== atFirst,
    value() {
      if (field.kind === "check") return text() === "true";
      if (text() === atFirst && initial != null) return initial;
      try {
        return text().trim() ? read(field.kind === "long" ? text() : text().trim()) : null;
      } catch (error) {
        input.focus();
        throw new Error(`${field.label} ${/** @type {Error} */ (error).message}.`, { cause: error });
      }
    },
  };
}

/** A secret that the gateway replaces with the rest, and never shows. @param {string} name @param {string} label @param {boolean | undefined} isStored @returns {Field} */
export const secretField = (name, label, isStored) =>
  ({ name, label, kind: "secret", required: isStored, hint: isStored ? "Enter it again: a stored secret never follows a change." : undefined });
