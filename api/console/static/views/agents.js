import { get } from "../api.js";
import { collection } from "../collection.js";
import { h } from "../dom.js";
import { inPlainWords } from "../format.js";
import { url } from "../http.js";
import { can } from "../identity.js";
import { badge, empty, fileButton, notice, page, preformatted, row } from "../widgets.js";

const EXAMPLE = "---\ndescription: Reviews code and changes nothing\ntools: [read, search]\n---\nReview the workspace and list its faults, worst first.";

/** @param {Agent} agent @param {Child} actions */
const agentView = (agent, actions) => h("article", { class: "item stack" },
  h("div", { class: "spread" }, row(h("h3", {}, agent.name), badge(`${agent.access} access`, agent.access === "full" ? "warn" : "")), actions || badge("set by the operator")),
  h("p", {}, agent.description),
  h("small", {}, `Tools: ${agent.tools ? agent.tools.join(", ") || "none" : "all, including a shell"}`),
  agent.warnings.map((warning) => notice(inPlainWords(warning))),
  h("details", {}, h("summary", {}, "Prompt"), preformatted(agent.prompt)));

/** @type {FormSpec["extra"]} */
const fromFile = ({ name, source }) => fileButton("Load a file", async ([file]) => {
  name.value ||= file.name.replace(/(\.agent)?\.md$/i, "");
  source.value = await file.text();
}, { accept: ".md" });

/** @param {string} title @param {string} path @param {string} scope */
const agentsCard = (title, path, scope) => collection({
  title, noun: "agent", path, extra: fromFile,
  draw: (/** @type {Agent[]} */ all, actions) => (all.length ? all.map((agent) => agentView(agent, actions(agent))) : empty("No agents yet.")),
  isOwn: (agent) => agent.scope === scope,
  fields: () => [{ name: "source", label: "Definition", kind: "long", rows: 14, required: true, placeholder: EXAMPLE }],
  load: ({ name }) => get(path + url`/${name}/source`),
  body: ({ source }) => source ?? "",
});

export const agents = () => page("Agents", null,
  can("configure") && agentsCard("This tenant's agents", "/v1/agents", "tenant"),
  can("administer") && agentsCard("Agents for every tenant", "/v1/admin/agents", "operator"));
