import { get } from "../api.js";
import { withQuery } from "../http.js";
import { badge, card, empty, field, h, page, region, svg } from "../dom.js";
import { figure, when } from "../format.js";

const NEARLY_SPENT = 0.8;

/** @param {Budget} budget @param {string} user Whose share a per-user budget shows. @param {Child} [actions] */
export function budgetBar(budget, user, actions) {
  const percent = (/** @type {number} */ amount) => `${budget.limit ? Math.min(100, Math.max(0, (amount / budget.limit) * 100)) : 100}%`;
  const tone = !budget.enforced ? "off" : budget.remaining <= 0 ? "bad" : budget.spent >= budget.limit * NEARLY_SPENT ? "warn" : "";
  const perUser = budget.scope === "user";
  const lacksUser = perUser && !user;
  // An unenforced budget's zero only means that nothing was reported.
  const isUnknown = !budget.enforced && budget.spent === 0;
  const amount = `${figure(budget.limit)} ${budget.unit}`;
  return h("div", { class: "budget" },
    h("div", { class: "spread" },
      h("span", { class: "tags" }, h("strong", {}, budget.name), badge(budget.period), perUser && badge("per user"), budget.strict && badge("strict"),
        !budget.enforced && badge("Not enforced", "warn"), tone === "bad" && !lacksUser && badge("Exhausted", "bad")),
      h("span", { class: "tags" }, lacksUser ? `${amount} each` : `${figure(isUnknown ? null : budget.spent)} of ${amount}`, actions)),
    !lacksUser && svg("svg", { class: `track ${tone}`, "aria-hidden": "true" },
      svg("rect", { class: "bar held", width: percent(budget.spent + budget.held), height: "100%" }),
      svg("rect", { class: "bar", width: percent(budget.spent), height: "100%" })),
    h("small", {}, !lacksUser && budget.enforced && `${figure(budget.remaining)} left · ${figure(budget.held)} held · `,
      budget.resets_at ? `Resets ${when(budget.resets_at)}` : "Never resets"),
    budget.warning && h("p", { class: "notice warn" }, budget.warning));
}

export function budgets() {
  const user = h("input", { type: "search", placeholder: "For per-user budgets" });
  const bars = region(async () => {
    /** @type {Page<Budget>} */
    const { data } = await get(withQuery("/v1/budgets", { user: user.value }));
    return data.length ? data.map((budget) => budgetBar(budget, user.value)) : empty("This tenant has no budget. An admin sets one under Tenants.");
  });
  user.addEventListener("change", bars.refresh);
  return page("Budgets", field("User", user), card("", bars.element));
}
