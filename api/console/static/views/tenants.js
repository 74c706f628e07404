import { call, get, getAll } from "../api.js";
import { url } from "../http.js";
import { badge, button, card, dangerButton, empty, field, fill, form, h, input, page, region, select, table } from "../dom.js";
import { ACCESS_LEVELS, figure, when } from "../format.js";
import { budgetBar } from "./budgets.js";

/** @param {Route} route */
export const tenants = ({ id }) => (id ? detail(id) : list());

/** @param {Tenant} tenant */
const standing = (tenant) => (tenant.suspended ? badge("suspended", "bad") : badge("active", "good"));

async function list() {
  /** @type {Tenant[]} */
  const all = await getAll("/v1/admin/tenants");
  return page("Tenants", null,
    card("New tenant", form("Create tenant", async ({ id, name }) => {
      await call("POST", "/v1/admin/tenants", { id, name: name || undefined });
      location.hash = url`#/tenants/${id}`;
    }, input("ID", "id", { required: true }), input("Name", "name"))),
    card("", table(["ID", "Name", "Status", "Most access", "Runs at once", "Created"], all.map((tenant) => [
      h("a", { href: url`#/tenants/${tenant.id}` }, tenant.id), tenant.name, standing(tenant), tenant.max_access,
      figure(tenant.max_concurrent_runs), when(tenant.created_at),
    ]))));
}

/** @param {string} id */
async function detail(id) {
  const path = url`/v1/admin/tenants/${id}`;
  const tenant = await get(path);
  const controls = region(async () => {
    /** @type {Tenant} */
    const current = await get(path);
    /** @type {(action: string) => Promise<void>} */
    const act = (action) => call("POST", `${path}/${action}`).then(controls.refresh);
    return h("div", { class: "tags" }, standing(current), current.suspended ? button("Lift suspension", () => act("unsuspend"))
      : dangerButton("Suspend", `Suspend ${id} and cancel its runs?`, () => act("suspend")));
  });
  return page(id, controls.element, budgetsCard(path), keysCard(path), settingsCard(path, tenant));
}

/** @param {string} path @param {Tenant} tenant */
function settingsCard(path, tenant) {
  const saved = h("p", { class: "muted", role: "status" });
  const modelsAtFirst = tenant.allowed_models?.join(", ") ?? "";
  const allowsNone = tenant.allowed_models?.length === 0;
  return card("Settings", form("Save settings", async (values) => {
    fill(saved);
    const models = values.allowed_models.split(/[\s,]+/).filter(Boolean);
    await call("PATCH", path, {
      name: values.name, max_access: values.max_access, default_model: values.default_model || null,
      allowed_models: models.length || allowsNone ? models : null,
      max_concurrent_runs: Number(values.max_concurrent_runs) || null, runs_per_minute: Number(values.runs_per_minute) || null,
    });
    fill(saved, "Saved.");
  },
  input("Name", "name", { value: tenant.name }),
  input("Default model", "default_model", { value: tenant.default_model, placeholder: "The gateway's" }),
  input("Allowed models", "allowed_models", { value: modelsAtFirst, placeholder: allowsNone ? "None" : "Any" }),
  field("Most access", select("max_access", ACCESS_LEVELS, tenant.max_access)),
  input("Runs at once", "max_concurrent_runs", { type: "number", min: 1, value: tenant.max_concurrent_runs }),
  input("Runs a minute", "runs_per_minute", { type: "number", min: 1, value: tenant.runs_per_minute, placeholder: "No limit" })), saved);
}

/** @param {string} path */
function keysCard(path) {
  const issued = h("div", { role: "status" });
  /** @type {(key: Key) => Child} */
  const revoke = (key) => dangerButton("Revoke", `Revoke the key that ends in ${key.hint}?`, () => call("DELETE", path + url`/keys/${key.id}`).then(keys.refresh));
  const keys = region(async () => table(["Name", "Ends in", "Created", "Expires", "Status"],
    (await getAll(`${path}/keys`)).map((/** @type {Key} */ key) => [
      key.name, h("code", {}, key.hint), when(key.created_at), key.expires_at ? when(key.expires_at) : "Never",
      key.revoked_at ? badge("revoked") : revoke(key),
    ]), "No keys."));
  return card("API keys", keys.element, form("Issue key", async ({ name, expires }) => {
    /** @type {Key} */
    const { key } = await call("POST", `${path}/keys`, { name, expires_at: expires ? new Date(expires).toISOString() : null });
    /** @type {HTMLInputElement} */
    const secret = h("input", { class: "secret mono", readonly: true, value: key, focus: () => secret.select() });
    fill(issued, h("div", { class: "notice good" }, field("Copy the key now. It is not shown again.", secret)));
    secret.focus();
    await keys.refresh();
  }, input("Key name", "name"), input("Expires", "expires", { type: "datetime-local" })), issued);
}

/** @param {string} path */
function budgetsCard(path) {
  /** @type {(budget: Budget) => Child} */
  const remove = ({ name }) => dangerButton("Delete", `Delete the budget ${name}?`, () => call("DELETE", path + url`/budgets/${name}`).then(bars.refresh));
  const bars = region(async () => {
    /** @type {Page<Budget>} */
    const { data } = await get(`${path}/budgets`);
    return data.length ? data.map((budget) => budgetBar(budget, "", remove(budget))) : empty("No budget: nothing limits what this tenant spends.");
  });
  return card("Budgets", bars.element, form("Set budget", async ({ name, limit, unit, period, scope, strict }) => {
    await call("PUT", path + url`/budgets/${name}`, { limit: Number(limit), unit, period, scope, strict: strict === "yes" });
    await bars.refresh();
  },
  input("Budget name", "name", { required: true }), input("Limit", "limit", { type: "number", min: 0, step: "any", required: true }),
  field("Unit", select("unit", ["tokens", "credits"])), field("Period", select("period", ["day", "week", "month", "total"], "month")),
  field("Scope", select("scope", ["tenant", "user"])), field("Strict", select("strict", ["no", "yes"]))));
}
