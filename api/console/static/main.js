// The frame and the router. Routes are #/<view>/<id>.
import { keyOf, signIn, signOut } from "./api.js";
import { button, fill, h, page, problem, toast } from "./dom.js";
import { agents } from "./views/agents.js";
import { budgets } from "./views/budgets.js";
import { chat } from "./views/chat.js";
import { reference } from "./views/reference.js";
import { runs } from "./views/runs.js";
import { signInView } from "./views/signin.js";
import { tenants } from "./views/tenants.js";
import { usage } from "./views/usage.js";

/** A view with no roles needs no key. @type {{name: string, title: string, roles: Role[], render: (route: Route) => Child | Promise<Child>}[]} */
const VIEWS = [
  { name: "chat", title: "Chat", roles: ["tenant"], render: chat },
  { name: "runs", title: "Runs", roles: ["tenant"], render: runs },
  { name: "usage", title: "Usage", roles: ["tenant", "admin"], render: usage },
  { name: "budgets", title: "Budgets", roles: ["tenant"], render: budgets },
  { name: "agents", title: "Agents", roles: ["tenant", "admin"], render: agents },
  { name: "tenants", title: "Tenants", roles: ["admin"], render: tenants },
  { name: "reference", title: "API reference", roles: [], render: reference },
];

const nav = h("nav", { "aria-label": "Console" });
const main = h("main", { tabindex: -1 });
let visit = new AbortController();

/** @param {typeof VIEWS[number]} current */
function drawNav(current) {
  fill(nav, h("span", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "" }), "Tollgate"),
    h("div", { class: "links" }, VIEWS.map((view) => h("a", { href: `#/${view.name}`, "aria-current": view === current && "page" }, view.title))),
    (keyOf("tenant") || keyOf("admin")) && button("Sign out", () => {
      signOut();
      location.replace("/");
    }));
}

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  document.querySelector(".toast")?.remove();
  if (location.hash.startsWith("#key=")) {
    const key = location.hash.slice("#key=".length);
    history.replaceState(null, "", "/");
    await Promise.resolve(key).then(decodeURIComponent).then(signIn).catch(toast);
  }
  const [, name, id = ""] = location.hash.split("/");
  const home = keyOf("admin") && !keyOf("tenant") ? "tenants" : "chat";
  const view = VIEWS.find((candidate) => candidate.name === (name || home)) ?? VIEWS[0];
  document.title = `${view.title} · Tollgate`;
  drawNav(view);
  fill(main);
  let content;
  try {
    const allowed = view.roles.length === 0 || view.roles.some(keyOf);
    content = allowed ? await view.render({ id: decodeURIComponent(id), signal }) : signInView(view.roles, route);
  } catch (error) {
    content = page(view.title, null, problem(error));
  }
  if (signal.aborted) return;
  fill(main, content);
  /** @type {HTMLElement} */ (main.querySelector("[data-focus]") ?? main).focus();
}

fill(document.body, nav, main);
addEventListener("hashchange", route);
route();
