import { get, getAll } from "../api.js";
import { can } from "../identity.js";

/** A choice of tenant, for those who see all of them. Finance cannot list tenants, so it gets those that have figures. @returns {Promise<Field[]>} */
export async function tenantFilter() {
  if (!can("readAllUsage")) return [];
  /** @type {{id?: string, tenant: string}[]} */
  const found = can("administer") ? await getAll("/v1/admin/tenants")
    : (await Promise.all([get("/v1/admin/usage?group_by=tenant"), get("/v1/admin/budgets")])).flatMap(({ data }) => data);
  return [{ name: "tenant", label: "Tenant", choices: [["", "All"], ...[...new Set(found.map(({ id, tenant }) => id ?? tenant))].sort()] }];
}
