import { call } from "../api.js";
import { collection } from "../collection.js";
import { h } from "../dom.js";
import { lines, secretField } from "../fields.js";
import { figure, inPlainWords } from "../format.js";
import { dialog, formDialog } from "../forms.js";
import { url } from "../http.js";
import { badge, button, muted, page, row, table } from "../widgets.js";

/** @type {Field} */
const CONTEXT = { name: "context_tokens", label: "Largest prompt, in tokens", kind: "number" };

/** @param {Provider} [stored] @returns {Field[]} */
const providerFields = (stored) => [
  { name: "type", label: "Type", choices: ["openai", "openai-responses", "azure", "anthropic", "github"] },
  { name: "url", label: "Base URL", placeholder: "https://api.openai.com/v1" },
  secretField("key", "Key", stored?.has_key && !stored.key_file),
  { name: "key_file", label: "Or a key file on the gateway" },
  { name: "cap_field", label: "Name of the output cap", choices: [["", "Detect"], "max_completion_tokens", "max_tokens"] },
  CONTEXT,
];

/** @param {string} line */
function readTarget(line) {
  const [, provider, model] = line.match(/^(\S+)\s+(.+)$/) ?? [];
  if (!model) throw new Error(`needs a provider and its model on each line, not “${line}”`);
  return { provider, model };
}

/** @param {ModelRoute["targets"]} targets */
const targetLines = (targets) => targets.map(({ provider, model }) => `${provider} ${model}`);

/** @type {Field[]} */
const ROUTE_FIELDS = [
  { name: "targets", label: "Targets", kind: "long", required: true, hint: "A provider and its model on each line, in the order in which they are tried.",
    show: (targets) => targetLines(targets).join("\n"), read: (text) => lines(text).map(readTarget) },
  CONTEXT,
  { name: "max_output_tokens", label: "Longest answer, in tokens", kind: "number" },
];

/** @param {Provider} provider */
const checkButton = ({ name }) => button("Check", () => formDialog(`Check ${name}`, {
  label: "Make the calls", fields: [{ name: "model", label: "Model", required: true, hint: "A few real calls are made, which the provider may charge for." }],
  submit: async (body) => {
    /** @type {{findings: {name: string, status: string, detail: string, fix?: string}[]}} */
    const { findings } = await call("POST", url`/v1/admin/providers/${name}/check`, body);
    dialog(`Findings for ${name}`, (close) => [table(["Check", "Result", "Detail"], findings.map(({ name, status, detail, fix }) => [
      name, badge(status, { ok: "good", warning: "warn" }[status] ?? "bad"), [inPlainWords(detail), fix && muted(inPlainWords(fix))],
    ])), row(button("Close", close))]);
  },
}));

export const providers = () => page("Models", null,
  muted("A route is a model name that tenants ask for. Each call goes to its first target that answers."),
  collection({
    title: "Providers", noun: "provider", path: "/v1/admin/providers", fields: providerFields,
    draw: (/** @type {Provider[]} */ all, actions) => table(["Name", "Type", "URL", "Key", "Actions"], all.map((each) => [
      each.name, each.type, h("code", {}, each.url), each.key_file ?? (each.has_key ? "Stored" : "None"), row(checkButton(each), actions(each)),
    ]), "None yet. Runs use the provider in the gateway's own settings."),
  }),
  collection({
    title: "Routes", noun: "route", path: "/v1/admin/models", fields: () => ROUTE_FIELDS,
    draw: (/** @type {ModelRoute[]} */ all, actions) => table(["Name", "Targets", "Largest prompt", "Actions"],
      all.map((each) => [each.name, targetLines(each.targets).join(", then "), figure(each.context_tokens), actions(each)]), "No routes yet."),
  }));
