// The frame and the router. Routes are #/<view>/<id>.
import { finishSignIn, remember } from "./credentials.js";
import { button, fill, h, page, problem, select } from "./dom.js";
import { can, identify, me, signInWithKey, signOut, signedIn } from "./identity.js";
import { agents } from "./views/agents.js";
import { budgets } from "./views/budgets.js";
import { chat } from "./views/chat.js";
import { reference } from "./views/reference.js";
import { runs } from "./views/runs.js";
import { signInView } from "./views/signin.js";
import { tenants } from "./views/tenants.js";
import { usage } from "./views/usage.js";

/** Any of a view's abilities opens it, and one that needs none is open to all.
 * @type {{name: string, title: string, needs: Ability[], render: (route: Route) => Child | Promise<Child>}[]} */
const VIEWS = [
  { name: "chat", title: "Chat", needs: ["run"], render: chat },
  { name: "runs", title: "Runs", needs: ["run"], render: runs },
  { name: "usage", title: "Usage", needs: ["readUsage", "readAllUsage"], render: usage },
  { name: "budgets", title: "Budgets", needs: ["readUsage"], render: budgets },
  { name: "agents", title: "Agents", needs: ["configure", "administer"], render: agents },
  { name: "tenants", title: "Tenants", needs: ["administer"], render: tenants },
  { name: "reference", title: "API reference", needs: [], render: reference },
];

const nav = h("nav", { "aria-label": "Console" });
const main = h("main", { tabindex: -1 });
let visit = new AbortController();

/** @param {typeof VIEWS[number]} view */
const isOpen = (view) => view.needs.length === 0 || view.needs.some(can);

/** @param {Me} caller */
const describe = ({ name, tenant, tenant_roles: roles, operator_roles: overAll }) =>
  `${name}: ${[tenant && `${roles.join(", ")} in ${tenant}`, overAll.length && `${overAll.join(", ")} for all tenants`].filter(Boolean).join("; ")}`;

function tenantPicker() {
  const { tenants: choices = [], tenant } = me() ?? {};
  const picker = select("tenant", choices, tenant);
  picker.ariaLabel = "Act in tenant";
  picker.addEventListener("change", () => {
    remember("inTenant", picker.value);
    history.pushState(null, "", "/");
    route();
  });
  return choices.length > 1 && picker;
}

/** @param {typeof VIEWS[number] | undefined} current */
function drawNav(current) {
  fill(nav, h("span", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "" }), "Tollgate"),
    h("div", { class: "links" }, VIEWS.filter(isOpen).map((view) => h("a", { href: `#/${view.name}`, "aria-current": view === current && "page" }, view.title))),
    h("div", { class: "account tags" },
      h("a", { href: "#/sign-in", title: "Sign in with another key" }, signedIn().length ? signedIn().map((caller) => h("small", {}, describe(caller))) : "Sign in"),
      tenantPicker(),
      signedIn().length > 0 && button("Sign out", () => {
        signOut();
        location.replace("/");
      })));
}

/** Takes a credential out of the address, and finds out who the tab is. Returns what was refused. */
async function signInFromAddress() {
  /** @type {unknown[]} */
  const refusals = [];
  const key = location.hash.match(/^#key=(.*)/)?.[1];
  if (key) history.replaceState(null, "", "/");
  await (key ? Promise.resolve(key).then(decodeURIComponent).then(signInWithKey) : finishSignIn()).catch((error) => refusals.push(error));
  return [...refusals, ...(await identify())];
}

/** @param {AbortSignal} signal @param {unknown[]} refusals Those that are already known. */
async function render(signal, refusals) {
  const reasons = [...refusals, ...(await signInFromAddress())].map(problem);
  if (signal.aborted) return;
  const [, name, id = ""] = location.hash.split("/");
  const view = name === "sign-in" ? undefined : VIEWS.find((each) => each.name === name) ?? VIEWS.find((each) => each.needs.some(can));
  document.title = `${view?.title ?? "Sign in"} · Tollgate`;
  drawNav(view);
  if (view && isOpen(view) && reasons.length === 0) return view.render({ id: decodeURIComponent(id), signal });
  if (view && signedIn().length && !isOpen(view)) reasons.push(h("p", { class: "notice warn" }, `Your role does not open ${view.title}. Choose another page, or sign in as someone else.`));
  return signInView(reasons, () => (name === "sign-in" ? location.replace("#/") : route()));
}

function leave() {
  visit.abort();
  document.querySelector(".toast")?.remove();
  fill(main);
}

/** @param {unknown[]} refusals */
async function route(refusals = []) {
  leave();
  const { signal } = (visit = new AbortController());
  const content = await render(signal, refusals).catch((error) => page("Something went wrong", button("Try again", () => route()), problem(error)));
  if (signal.aborted) return;
  fill(main, content);
  /** @type {HTMLElement} */ (main.querySelector("[data-focus]") ?? main).focus();
}

fill(document.body, nav, main);
addEventListener("hashchange", () => route());
addEventListener("credentialrefused", async () => {
  const refusals = await identify();
  if (refusals.length) route(refusals);
});
// The browser may keep a page for Back, and the person may have signed out by the time that it is shown again.
addEventListener("pagehide", () => {
  leave();
  fill(nav);
});
addEventListener("pageshow", ({ persisted }) => persisted && route());
route();
