import { download, get } from "../api.js";
import { h } from "../dom.js";
import { pretty, when } from "../format.js";
import { DAY_RANGE, filters, timeRange } from "../forms.js";
import { withQuery } from "../http.js";
import { badge, button, card, page, paged, preformatted, table } from "../widgets.js";
import { tenantFilter } from "./tenantfilter.js";

/** @param {AuditEntry} entry @returns {Child[]} */
const cells = (entry) => [
  h("span", { class: "nowrap" }, when(entry.at)), entry.actor, [h("code", { class: "nowrap" }, entry.action), !entry.completed && badge("May not have been made", "warn")], entry.tenant, entry.target,
  entry.details && h("details", {}, h("summary", { class: "nowrap" }, "Show"), preformatted(pretty(entry.details))),
];

/** @param {Route} route */
export async function audit(route) {
  const filter = filters(route, [
    { name: "actor", label: "Actor", kind: "search" }, { name: "action", label: "Action", kind: "search", placeholder: "key.create" }, ...(await tenantFilter()), ...DAY_RANGE,
  ], () => entries.restart());
  const address = (/** @type {Record<string, string>} */ query) => withQuery("/v1/admin/audit", { ...filter.values(), ...timeRange(filter.values()), ...query });
  const entries = paged(async (cursor) => get(address({ cursor })),
    (/** @type {AuditEntry[]} */ found) => table(["When", "Actor", "Action", "Tenant", "Target", "Details"], found.map(cells), "No entries match."));
  return page("Audit log", button("Download CSV", () => download(address({ format: "csv" }), "audit.csv")), filter.element, card("", null, entries.element));
}
