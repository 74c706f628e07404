import { call, getAll } from "../api.js";
import { h } from "../dom.js";
import { when } from "../format.js";
import { dialog, formDialog } from "../forms.js";
import { url } from "../http.js";
import { badge, button, card, codeBlock, dangerButton, muted, region, row, table } from "../widgets.js";

/** @type {Record<string, string>} */
const ROLES = {
  member: "member: runs, usage, agents and secrets", runner: "runner: runs and conversations only", billing: "billing: reads usage and budgets",
  owner: "owner: a member who also manages keys and budgets", admin: "admin: manages the whole gateway",
};

/** @param {string[]} roles @returns {Field} */
export const roleField = (roles) => ({ name: "role", label: "Role", choices: roles.map((role) => [role, ROLES[role]]) });

/** @param {string} title @param {string} path @param {string[]} roles Those that a new key may have. */
export function keysCard(title, path, roles) {
  /** @param {Key} key @returns {Child} */
  function standing(key) {
    if (key.revoked_at) return badge("Revoked");
    if (key.expires_at && Date.parse(key.expires_at) < Date.now()) return badge("Expired");
    return dangerButton("Revoke", `Revoke the key that ends in ${key.hint}?`, () => call("DELETE", path + url`/${key.id}`).then(keys.refresh));
  }
  const keys = region(async () => table(["Name", "Role", "Ends in", "Id", "Issued by", "Expires", "Status"], (await getAll(path)).map((/** @type {Key} */ key) => [
    key.name, key.role, h("code", {}, key.hint), h("code", {}, key.id), key.issued_by, key.expires_at ? when(key.expires_at) : "Never", standing(key),
  ]), "No keys."));
  const issue = () => formDialog("Issue key", {
    label: "Issue",
    fields: [{ name: "name", label: "Name", required: true, hint: "Reports and the audit log show it." }, roleField(roles), { name: "expires_at", label: "Expires", kind: "time" }],
    submit: async (values) => {
      const { key } = await call("POST", path, values);
      dialog("New key", (close) => [muted("Copy the key now. It is not shown again."), codeBlock(key), row(button("Close", close))]);
    },
  }, keys.refresh);
  return card(title, button("Issue key", issue), keys.element);
}
