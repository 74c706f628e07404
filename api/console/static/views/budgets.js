import { get } from "../api.js";
import { meter } from "../charts.js";
import { collection } from "../collection.js";
import { h } from "../dom.js";
import { figure, inPlainWords, when } from "../format.js";
import { filters } from "../forms.js";
import { url, withQuery } from "../http.js";
import { can, me } from "../identity.js";
import { badge, card, empty, notice, page, region, row } from "../widgets.js";
import { tenantFilter } from "./tenantfilter.js";

const NEARLY_SPENT = 0.8;
/** @type {Record<string, string>} */
const PERIODS = { day: "a day", week: "a week", month: "a month", total: "in total" };

/** @type {Field[]} */
const FIELDS = [
  { name: "limit", label: "Limit", kind: "number", required: true },
  { name: "unit", label: "Unit", choices: ["tokens", "credits"] },
  { name: "period", label: "Period", choices: Object.entries(PERIODS) },
  { name: "applies", label: "Applies to", choices: [["tenant", "The whole tenant"], ["each", "Each user"], ["user", "One user"], ["key", "One key"], ["model", "One model"]] },
  { name: "subject", label: "Which one", hint: "A user, a key's id, or a model or route as runs name it." },
  { name: "strict", label: "Strict: never passed, even by one call", kind: "check" },
];

/** @param {Budget} budget */
const subjectOf = ({ user, key, model }) => user ?? key ?? model;

/** @param {Values} values */
function specOf({ applies, subject, ...spec }) {
  const needsSubject = !["tenant", "each"].includes(applies);
  if (needsSubject !== Boolean(subject)) throw new Error(needsSubject ? `Say which ${applies} the budget is for.` : "Leave “Which one” empty, or choose one user, key or model.");
  return { ...spec, scope: applies === "each" ? "user" : applies, ...(subject && { [applies]: subject }) };
}

/** A budget for each user stands where its highest spender does. @param {Budget} budget @param {Child} [actions] */
function budgetBar(budget, actions) {
  const { limit, highest, enforced, held } = budget;
  const spent = highest?.spent ?? budget.spent;
  const tone = !enforced ? "off" : spent >= limit ? "bad" : spent >= limit * NEARLY_SPENT ? "warn" : "";
  const subject = subjectOf(budget);
  return h("div", { class: "budget" },
    h("div", { class: "spread" },
      row(h("strong", {}, budget.name), budget.scope !== "tenant" && badge(subject ? `${budget.scope} ${subject}` : "each user"), budget.strict && badge("strict"),
        !enforced && badge("Not enforced", "warn"), tone === "bad" && badge("Exhausted", "bad")),
      // An unenforced budget's zero only means that nothing was reported.
      row(`${figure(enforced || spent ? spent : null)} of ${figure(limit)} ${budget.unit} ${PERIODS[budget.period]}`, actions)),
    meter(limit ? spent / limit : 1, limit && !highest ? (spent + held) / limit : 0, tone),
    h("small", {}, highest ? `Highest spender: ${highest.user || "runs with no user"} · ` : enforced && `${figure(budget.remaining)} left · ${figure(held)} held · `,
      budget.resets_at ? `Resets ${when(budget.resets_at)}` : "Never resets"),
    budget.warning && notice(inPlainWords(budget.warning)));
}

/** @param {string} tenant */
export const budgetEditor = (tenant) => collection({
  title: "Budgets", noun: "budget", path: url`/v1/admin/tenants/${tenant}/budgets`,
  draw: (/** @type {Budget[]} */ all, actions) => (all.length ? all.map((budget) => budgetBar(budget, actions(budget) || badge("set by the operator"))) : empty("No budget: nothing limits what this tenant spends.")),
  isOwn: (budget) => can("administer") || budget.set_by === "owner",
  fields: () => FIELDS, defaults: { period: "month" }, body: specOf,
  load: async (budget) => ({ ...budget, subject: subjectOf(budget), applies: budget.scope === "user" && !budget.user ? "each" : budget.scope }),
});

/** @param {Route} route */
export async function budgets(route) {
  const isAll = can("readAllUsage");
  const seesOthers = isAll || !me()?.user || me()?.tenant_roles.join() !== "runner";
  const filter = filters(route, [...(await tenantFilter()), ...(seesOthers ? [{ name: "user", label: "One user's share", kind: /** @type {const} */ ("search") }] : [])], () => bars.refresh());
  const bars = region(async () => {
    const { tenant, user } = filter.values();
    /** @type {Page<Budget>} */
    const { data } = await get(withQuery(isAll ? "/v1/admin/budgets" : "/v1/budgets", { user }));
    const tenants = [...new Set(data.map((budget) => budget.tenant))].filter((id) => !tenant || id === tenant);
    if (tenants.length === 0) return card("", null, empty("No budget applies. An admin sets one under Tenants, and an owner under Team."));
    return tenants.map((id) => card(id, null, data.filter((budget) => budget.tenant === id).map((budget) => budgetBar(budget))));
  });
  return page("Budgets", null, filter.element, bars.element);
}
