import { get } from "../api.js";
import { withQuery } from "../http.js";
import { can } from "../identity.js";
import { card, empty, field, h, page, region, select, stats, svg, table } from "../dom.js";
import { UNKNOWN, figure, tokens } from "../format.js";

const DAY_MS = 86_400_000;
const MAX_BARS = 12;
/** @typedef {(row: UsageRow) => Figure} Measure */
/** @type {Record<string, Measure>} */
const MEASURES = { Tokens: tokens, Credits: (row) => row.credits, Calls: (row) => row.calls };

/** UTC dates up to today. @param {number} count */
const lastDays = (count) => Array.from({ length: count }, (_, i) => new Date(Date.now() - (count - 1 - i) * DAY_MS).toISOString().slice(0, 10));

/** A day with no calls is blank; one whose calls reported nothing has a dash.
 * @param {string[]} days @param {UsageRow[]} rows @param {Measure} measure */
function dayChart(days, rows, measure) {
  const peak = Math.max(0, ...rows.map((row) => measure(row) ?? 0));
  const slot = 100 / days.length;
  const [top, base] = [24, 180];
  const columns = rows.map((row) => {
    const value = measure(row);
    const left = days.indexOf(row.day ?? "") * slot;
    const title = svg("title", {}, `${row.day}: ${figure(value)}`);
    if (value == null) return svg("text", { x: `${left + slot / 2}%`, y: base - 6, "text-anchor": "middle" }, UNKNOWN, title);
    const height = (Math.max(0, value) / (peak || 1)) * (base - top);
    return svg("rect", { class: "bar", x: `${left + slot * 0.15}%`, width: `${slot * 0.7}%`, y: base - height, height, rx: 2 }, title);
  });
  return [
    svg("svg", { width: "100%", height: base + 24, role: "img", "aria-label": "Usage by day. The figures follow." },
      [top, (top + base) / 2, base].map((y) => svg("line", { x1: 0, x2: "100%", y1: y, y2: y })), columns,
      peak > 0 && svg("text", { x: 0, y: top - 6 }, figure(peak)),
      svg("text", { x: 0, y: base + 18 }, days[0]), svg("text", { x: "100%", y: base + 18, "text-anchor": "end" }, days.at(-1))),
    h("details", {}, h("summary", {}, "Figures"), table(["Day", "Calls", "Input", "Output", "Credits"],
      rows.map((row) => [row.day, ...[row.calls, row.input_tokens, row.output_tokens, row.credits].map(figure)]))),
  ];
}

/** @param {"model" | "user" | "tenant"} group @param {UsageRow[]} rows @param {Measure} measure */
function ranking(group, rows, measure) {
  const ranked = rows.toSorted((a, b) => (measure(b) ?? 0) - (measure(a) ?? 0)).slice(0, MAX_BARS);
  const share = (/** @type {UsageRow} */ row) => Math.max(0, measure(row) ?? 0) / Math.abs(measure(ranked[0]) || 1);
  return card(`By ${group}`, ranked.map((row) => h("div", {},
    h("div", { class: "spread" }, h("span", {}, row[group] || `No ${group}`), h("strong", {}, figure(measure(row)))),
    svg("svg", { class: "track", "aria-hidden": "true" }, svg("rect", { class: "bar", width: `${share(row) * 100}%`, height: "100%" })))),
  rows.length > MAX_BARS && h("p", { class: "muted" }, `The top ${MAX_BARS} of ${rows.length}.`));
}

export function usage() {
  const scope = select("scope", [...(can("readUsage") ? ["This tenant"] : []), ...(can("readAllUsage") ? ["All tenants"] : [])]);
  const period = select("period", ["7 days", "30 days", "90 days"], "30 days");
  const unit = select("unit", Object.keys(MEASURES));
  const charts = region(async () => {
    const days = lastDays(parseInt(period.value));
    const measure = MEASURES[unit.value];
    const isAll = scope.value === "All tenants";
    /** @type {("model" | "user" | "tenant")[]} */
    const groups = isAll ? ["tenant", "model", "user"] : ["model", "user"];
    /** @type {Report[]} */
    const [{ total, data }, ...reports] = await Promise.all(["day", ...groups].map((group_by) =>
      get(withQuery(isAll ? "/v1/admin/usage" : "/v1/usage", { from: days[0], group_by }))));
    if (data.length === 0) return card("", empty("No model calls in this period."));
    return [
      stats([["Model calls", figure(total.calls)], ["Input tokens", figure(total.input_tokens)], ["Output tokens", figure(total.output_tokens)],
        ["Credits", figure(total.credits)], ["Unreported calls", figure(total.unreported_calls)], ["Estimated tokens", figure(total.estimated_tokens)]]),
      card("By day (UTC)", dayChart(days, data, measure)),
      h("div", { class: "columns" }, groups.map((group, i) => ranking(group, reports[i].data, measure))),
      h("p", { class: "muted" }, "A dash means that nothing was reported. Estimates count against budgets and are not in the charts."),
    ];
  });
  for (const control of [scope, period, unit]) control.addEventListener("change", charts.refresh);
  return page("Usage", [field("Scope", scope), field("Period", period), field("Measure", unit)], charts.element);
}
