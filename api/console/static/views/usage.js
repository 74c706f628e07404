import { download, get } from "../api.js";
import { columnChart, meter } from "../charts.js";
import { fill, h } from "../dom.js";
import { figure, tokens } from "../format.js";
import { DAY_RANGE, filters, formDialog, timeRange } from "../forms.js";
import { withQuery } from "../http.js";
import { can } from "../identity.js";
import { badge, button, card, empty, facts, muted, page, region, row, table } from "../widgets.js";
import { tenantFilter } from "./tenantfilter.js";

const DAY_MS = 86_400_000;
const MAX_DAY_COLUMNS = 93;
const MAX_YEARS = 30;
const SHOWN_AT_FIRST = 20;
/** @typedef {(row: UsageRow) => Figure} Measure */
/** @type {Record<string, Measure>} */
const MEASURES = { tokens, credits: (row) => row.credits, calls: (row) => row.calls };

/** @param {number} time */
const dayOf = (time) => new Date(time).toISOString().slice(0, 10);

/** In UTC, as budgets are. */
function periods() {
  const now = new Date();
  const [year, month] = [now.getUTCFullYear(), now.getUTCMonth()];
  const months = (/** @type {number} */ first, count = 1) => ({ from: dayOf(Date.UTC(year, first)), to: dayOf(Date.UTC(year, first + count, 0)) });
  return {
    "This month": months(month), "Last month": months(month - 1), "This quarter": months(month - (month % 3), 3), "This year": months(0, 12),
    "Last 7 days": { from: dayOf(+now - 6 * DAY_MS), to: dayOf(+now) },
  };
}

/** The days of a range or, if they are too many to draw, its months. @param {Record<string, string>} range */
function slotsOf({ from, to }) {
  const length = (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;
  if (!(length >= 1 && length <= MAX_YEARS * 366)) throw new Error(`Choose a first and a last day, in that order and at most ${MAX_YEARS} years apart.`);
  const days = Array.from({ length }, (_, i) => dayOf(Date.parse(from) + i * DAY_MS));
  return length <= MAX_DAY_COLUMNS ? { unit: /** @type {const} */ ("day"), slots: days } : { unit: /** @type {const} */ ("month"), slots: [...new Set(days.map((day) => day.slice(0, 7)))] };
}

/** @param {"model" | "user" | "tenant" | "key"} group @param {UsageRow[]} rows @param {Measure} measure */
function ranking(group, rows, measure) {
  const ranked = rows.toSorted((a, b) => (measure(b) ?? 0) - (measure(a) ?? 0));
  const bar = (/** @type {UsageRow} */ each) => h("div", {},
    h("div", { class: "spread" }, h("span", {}, each.key_name || each[group] || `No ${group}`, group !== "tenant" && each.tenant && [" ", badge(each.tenant)]), h("strong", {}, figure(measure(each)))),
    meter((measure(each) ?? 0) / Math.abs(measure(ranked[0]) || 1)));
  const shown = group === "tenant" ? ranked.length : SHOWN_AT_FIRST;
  /** @type {HTMLElement} */
  const rest = h("div", { class: "stack" }, ranked.length > shown && button(`Show all ${figure(ranked.length)}`, () => fill(rest, ranked.slice(shown).map(bar))));
  return card(`By ${group}`, null, ranked.slice(0, shown).map(bar), rest);
}

/** @param {Route} route */
export async function usage(route) {
  const isAll = can("readAllUsage");
  const filter = filters(route, [...DAY_RANGE, ...(await tenantFilter()), { name: "measure", label: "Measure", choices: Object.keys(MEASURES) }],
    () => report.refresh(), periods()["This month"]);
  /** @param {string} suffix @param {Record<string, string>} query */
  const address = (suffix, query) => withQuery(`/v1${isAll ? "/admin" : ""}/usage${suffix}`, { ...timeRange(filter.values(), "Z"), tenant: filter.values().tenant, ...query });

  const report = region(async () => {
    const { unit, slots } = slotsOf(filter.values());
    const measure = MEASURES[filter.values().measure] ?? tokens;
    const groups = /** @type {const} */ (["tenant", "model", "user", "key"]).slice(isAll ? 0 : 1);
    // Two tenants may each have a user or a key of one name.
    const groupings = groups.map((group) => (isAll && ["user", "key"].includes(group) ? `tenant,${group}` : group));
    /** @type {Report[]} */
    const [{ total, data }, ...reports] = await Promise.all([unit, ...groupings].map((group_by) => get(address("", { group_by }))));
    if (data.length === 0) return card("", null, empty("No model calls in this period."));
    return [
      facts([["Model calls", figure(total.calls)], ["Input tokens", figure(total.input_tokens)], ["Output tokens", figure(total.output_tokens)],
        ["Credits", figure(total.credits)], ["Unreported calls", figure(total.unreported_calls)], ["Estimated tokens", figure(total.estimated_tokens)]], "stats"),
      card(`By ${unit}`, null, columnChart(slots, new Map(data.map((each) => [each[unit], measure(each)]))),
        h("details", {}, h("summary", {}, "Figures"), table(["Period", "Calls", "Input", "Output", "Credits"],
          data.map((each) => [each[unit], ...[each.calls, each.input_tokens, each.output_tokens, each.credits].map(figure)])))),
      h("div", { class: "columns" }, groups.map((group, i) => ranking(group, reports[i].data, measure))),
      muted("Days are UTC. A dash means that nothing was reported. Estimates count against budgets and are not in the charts."),
    ];
  });

  const exportCSV = () => formDialog("Download CSV", {
    label: "Download", values: { groups: isAll ? ["month", "tenant", "model"] : ["month", "user", "model"] },
    fields: [
      { name: "groups", label: "One row for each", kind: "list", hint: "Any of day, month, tenant, user, key, agent, model and label:NAME." },
      { name: "ledger", label: "List every model call instead", kind: "check" },
    ],
    submit: ({ groups, ledger }) => download(ledger ? address("/calls", { format: "csv" }) : address("", { format: "csv", group_by: groups?.join() }),
      `usage-${filter.values().from}-to-${filter.values().to}.csv`),
  });
  return page("Usage", button("Download CSV", exportCSV),
    row(Object.entries(periods()).map(([name, range]) => button(name, () => filter.set(range), "small"))), filter.element, report.element);
}
