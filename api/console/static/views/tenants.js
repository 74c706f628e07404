import { call, get, getAll } from "../api.js";
import { h } from "../dom.js";
import { ACCESS_LEVELS, figure, when } from "../format.js";
import { formDialog } from "../forms.js";
import { url } from "../http.js";
import { me } from "../identity.js";
import { badge, button, card, dangerButton, facts, linkButton, page, region, table } from "../widgets.js";
import { budgetEditor } from "./budgets.js";
import { keysCard } from "./keys.js";
import { oversightCard } from "./oversight.js";

/** A placeholder says what holds while a setting is empty. @type {Field[]} */
const SETTINGS = [
  { name: "name", label: "Name" },
  { name: "max_access", label: "Most access", choices: ACCESS_LEVELS },
  { name: "default_model", label: "Default model", placeholder: "The gateway's" },
  { name: "allowed_models", label: "Allowed models", kind: "list", placeholder: "Any" },
  { name: "allowed_hosts", label: "Hosts that sandboxes may reach", kind: "list", placeholder: "None" },
  { name: "max_concurrent_runs", label: "Runs at once", kind: "number" },
  { name: "max_concurrent_runs_per_user", label: "Runs at once for one user", kind: "number", placeholder: "Default" },
  { name: "runs_per_minute", label: "Runs a minute", kind: "number", placeholder: "No limit" },
  { name: "labels", label: "Labels", kind: "pairs", hint: "One name=value on each line, such as cost-centre=0470." },
];

/** @param {Route} route */
export const tenants = (route) => (route.id ? detail(route) : list());

/** @param {Tenant} tenant */
const standing = (tenant) => (tenant.suspended ? badge("Suspended", "bad") : badge("Active", "good"));

/** @param {any} value @param {string} whenUnset */
function shown(value, whenUnset = "None") {
  if (value == null || value === "") return whenUnset;
  if (typeof value !== "object") return String(value);
  return (Array.isArray(value) ? value : Object.entries(value).map((pair) => pair.join("="))).join(", ") || "None";
}

async function list() {
  /** @type {Tenant[]} */
  const all = await getAll("/v1/admin/tenants");
  const create = () => formDialog("Add tenant", {
    label: "Save", fields: [{ name: "id", label: "ID", required: true, hint: "It cannot be changed later." }, SETTINGS[0]],
    submit: async (values) => (location.hash = url`#/tenants/${(await call("POST", "/v1/admin/tenants", values)).id}`),
  });
  return page("Tenants", button("Add tenant", create), card("", null, table(["ID", "Name", "Status", "Most access", "Runs at once", "Created"], all.map((tenant) => [
    h("a", { href: url`#/tenants/${tenant.id}` }, tenant.id), tenant.name, standing(tenant), tenant.max_access, figure(tenant.max_concurrent_runs), when(tenant.created_at),
  ]))));
}

/** Only what was changed is sent, so that a change made elsewhere meanwhile stands. @param {string} id @param {string} path */
function settingsCard(id, path) {
  const edit = async () => formDialog(`Edit ${id}`, { label: "Save", fields: SETTINGS, values: await get(path), submit: (_, changed) => call("PATCH", path, changed) }, settings.refresh);
  /** @type {(action: string) => Promise<void>} */
  const act = (action) => call("POST", `${path}/${action}`).then(settings.refresh);
  /** @type {ReturnType<typeof region>} */
  const settings = region(async () => {
    /** @type {Tenant & Values} */
    const tenant = await get(path);
    const change = tenant.suspended ? button("Lift suspension", () => act("unsuspend")) : dangerButton("Suspend", `Suspend ${id} and cancel its runs?`, () => act("suspend"));
    return card("Settings", [standing(tenant), button("Edit settings", edit), change], facts(SETTINGS.map(({ name, label, placeholder }) => [label, shown(tenant[name], placeholder)])));
  });
  return settings.element;
}

/** @param {Route} route */
async function detail(route) {
  const { id } = route;
  const path = url`/v1/admin/tenants/${id}`;
  // A tenant that does not exist is then one error, and not one in each card.
  await get(path);
  return page(id, [linkButton("Usage", url`#/usage?tenant=${id}`), linkButton("Audit log", url`#/audit?tenant=${id}`)],
    settingsCard(id, path), budgetEditor(id), keysCard("API keys", `${path}/keys`, ["member", "runner", "billing", "owner"]), oversightCard(path, route));
}

/** What an owner manages of their own tenant. */
export function team() {
  const id = me()?.tenant ?? "";
  return page(`Team ${id}`, null, budgetEditor(id), keysCard("API keys", url`/v1/admin/tenants/${id}/keys`, ["member", "runner", "billing"]));
}
