// A card of named things that the API stores with PUT and removes with DELETE.
import { call, get } from "./api.js";
import { formDialog } from "./forms.js";
import { url } from "./http.js";
import { button, card, dangerButton, region, row } from "./widgets.js";

/**
 * A PUT replaces a thing whole. So Edit starts from all that is stored now, and Add refuses a name that is taken.
 * @template {{name: string}} T
 * @param {object} spec
 * @param {string} spec.title
 * @param {string} spec.noun
 * @param {string} spec.path Where they are listed. Each is at its name below it.
 * @param {(items: T[], actions: (item: T) => Child) => Child} spec.draw
 * @param {(item?: T) => Field[]} spec.fields All but the name.
 * @param {Values} [spec.defaults]
 * @param {(item: T) => boolean} [spec.isOwn] Whether the caller may change it.
 * @param {(item: T) => Promise<Values>} [spec.load] What Edit shows, if the list has less.
 * @param {(values: Values) => unknown} [spec.body] What is sent, if not the values.
 * @param {FormSpec["extra"]} [spec.extra]
 */
export function collection({ title, noun, path, draw, fields, defaults, isOwn = () => true, load = async (item) => item, body = (values) => values, extra }) {
  /** @returns {Promise<T[]>} */
  const all = async () => (await get(path)).data;
  const stored = async (/** @type {string} */ name) => (await all()).find((item) => item.name.toLowerCase() === name.toLowerCase() && isOwn(item));

  /** @param {T} [item] */
  async function open(item) {
    formDialog(item ? `Edit ${noun} ${item.name}` : `Add ${noun}`, {
      label: "Save", extra,
      fields: [{ name: "name", label: "Name", required: true, fixed: Boolean(item) }, ...fields(item)],
      values: item ? { ...(await load(item)), name: item.name } : defaults,
      submit: async ({ name, ...values }) => {
        if (!item && (await stored(name ?? ""))) throw new Error(`The ${noun} “${name}” exists already. Change it with its Edit button, or choose another name.`);
        await call("PUT", path + url`/${name ?? ""}`, body(values));
      },
    }, list.refresh);
  }

  /** @param {string} name */
  async function edit(name) {
    const item = await stored(name);
    if (!item) throw new Error(`The ${noun} “${name}” has been deleted.`);
    await open(item);
  }

  /** @type {(item: T) => Child} */
  const actions = (item) => isOwn(item) && row(button("Edit", () => edit(item.name)),
    dangerButton("Delete", `Delete the ${noun} ${item.name}?`, () => call("DELETE", path + url`/${item.name}`).then(list.refresh)));
  const list = region(async () => draw(await all(), actions));
  return card(title, button(`Add ${noun}`, () => open()), list.element);
}
