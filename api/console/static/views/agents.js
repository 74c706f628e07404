import { call, get } from "../api.js";
import { url } from "../http.js";
import { can } from "../identity.js";
import { badge, card, dangerButton, empty, field, fill, form, h, input, page, region, select } from "../dom.js";

const EXAMPLE = "---\ndescription: Reviews code and changes nothing\ntools: [read, search]\n---\nReview the workspace and list its faults, worst first.";

/** @param {Agent} agent @param {Child} actions */
const agentCard = (agent, actions) => card("",
  h("div", { class: "spread" }, h("span", { class: "tags" }, h("h2", {}, agent.name), badge(agent.scope), badge(`${agent.access} access`)), actions),
  h("p", {}, agent.description),
  h("small", {}, `Tools: ${agent.tools ? agent.tools.join(", ") || "none" : "all"}`),
  agent.warnings.map((warning) => h("p", { class: "notice warn" }, warning)),
  h("details", {}, h("summary", {}, "Prompt"), h("pre", {}, agent.prompt)));

export function agents() {
  const scope = select("scope", [...(can("configure") ? ["tenant"] : []), ...(can("administer") ? ["operator"] : [])]);
  const base = () => (scope.value === "tenant" ? "/v1/agents" : "/v1/admin/agents");
  /** @type {(agent: Agent) => Child} */
  const remove = ({ name }) => dangerButton("Delete", `Delete the agent ${name}?`, () => call("DELETE", base() + url`/${name}`).then(list.refresh));
  const list = region(async () => {
    /** @type {Page<Agent>} */
    const { data } = await get(base());
    return data.length ? data.map((agent) => agentCard(agent, agent.scope === scope.value && remove(agent))) : card("", empty("No agents yet."));
  });
  scope.addEventListener("change", list.refresh);

  const name = h("input", { name: "name", required: true, autocomplete: "off" });
  const source = h("textarea", { rows: 9, required: true, spellcheck: "false", class: "mono", placeholder: EXAMPLE });
  const load = async (/** @type {{target: HTMLInputElement}} */ { target }) => {
    const file = target.files?.[0];
    if (!file) return;
    name.value = file.name.replace(/(\.agent)?\.md$/i, "");
    source.value = await file.text();
  };
  const saved = h("p", { class: "muted", role: "status" });
  const save = async (/** @type {Record<string, string>} */ values) => {
    fill(saved);
    await call("PUT", base() + url`/${values.name}`, source.value);
    fill(saved, "Saved.");
    await list.refresh();
  };
  return page("Agents", field("Scope", scope), list.element,
    card("Add or replace an agent", form("Save agent", save,
      field("Name", name), input("From an .agent.md file", "file", { type: "file", accept: ".md", change: load }), field("Definition", source)), saved));
}
