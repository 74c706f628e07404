// The API reference, drawn from the OpenAPI document: a page for each tag, and one for the schemas.
import { url } from "../http.js";
import { badge, card, h, page, table } from "../dom.js";
import { inline } from "../markdown.js";

const METHODS = ["get", "post", "put", "patch", "delete"];
const SCHEMAS = "Schemas";

/** @param {Spec} spec @param {Spec} node @returns {Spec} */
const resolve = (spec, node) => (node.$ref ? resolve(spec, String(node.$ref).split("/").slice(1).reduce((parent, key) => parent[key], spec)) : node);

/** A schema with its allOf folded in. @param {Spec} spec @param {Spec} node @returns {Spec} */
function merged(spec, node) {
  const { allOf = [], ...own } = resolve(spec, node);
  /** @type {Spec[]} */
  const parts = [...allOf.map((/** @type {Spec} */ part) => merged(spec, part)), own];
  return Object.assign({}, ...parts, {
    description: own.description,
    properties: Object.assign({}, ...parts.map((part) => part.properties)),
    required: parts.flatMap((part) => part.required ?? []),
  });
}

/** @param {Spec} schema @returns {Child} */
function typeOf(schema) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return h("a", { href: url`#/reference/${SCHEMAS}.${name}` }, name);
  if (schema.items) return ["array of ", typeOf(schema.items)];
  const type = schema.enum?.map((/** @type {unknown} */ value) => JSON.stringify(value)).join(" | ") ?? schema.format ?? schema.type ?? "any";
  return [type, schema.nullable && !schema.enum && " or null", "default" in schema && `, default ${schema.default}`];
}

/** @param {string} name @param {boolean} isRequired */
const label = (name, isRequired) => [h("code", {}, name), isRequired && h("small", {}, " required")];

/** @param {Spec} spec @param {Spec} node @returns {Child[][]} */
function propertyRows(spec, node, prefix = "") {
  const { properties, required } = merged(spec, node);
  return Object.entries(properties).flatMap(([name, property]) => {
    const inner = property.items ?? property;
    const nested = inner.$ref ? [] : propertyRows(spec, inner, `${prefix}${name}${property.items ? "[]" : ""}.`);
    return [[label(prefix + name, required.includes(name)), typeOf(property), inline(property.description ?? "")], ...nested];
  });
}

/** @param {Spec} spec @param {Spec} schema */
function fields(spec, schema) {
  const rows = propertyRows(spec, schema);
  return rows.length ? table(["Field", "Type", "Description"], rows) : h("p", {}, typeOf(schema));
}

/** @param {Spec} spec @param {Spec} message A request body or a response. @param {boolean} expand Whether to spell out a named schema. */
const contents = (spec, message, expand) => Object.entries(message.content ?? {}).map(([type, { schema }]) =>
  h("div", {}, h("code", {}, type), " ", schema && (schema.$ref && !expand ? typeOf(schema) : fields(spec, schema))));

/** @param {Spec} spec @param {string} path @param {string} method */
function operation(spec, path, method) {
  const { summary, description, parameters = [], requestBody, responses, security = spec.security } = spec.paths[path][method];
  const all = [...(spec.paths[path].parameters ?? []), ...parameters].map((parameter) => resolve(spec, parameter));
  return h("details", { class: "tool operation" },
    h("summary", {}, badge(method.toUpperCase(), method === "get" ? "good" : method === "delete" ? "bad" : "warn"), h("strong", { class: "mono" }, path), h("span", { class: "muted" }, summary)),
    h("div", { class: "stack" },
      description && h("p", {}, inline(description)),
      h("small", {}, `Authorization: ${security.flatMap(Object.keys).join(" or ") || "none"}`),
      all.length > 0 && table(["Parameter", "In", "Type", "Description"], all.map((p) => [label(p.name, p.required), p.in, typeOf(p.schema), inline(p.description ?? "")])),
      requestBody && [h("h3", {}, "Request"), contents(spec, resolve(spec, requestBody), true)],
      h("h3", {}, "Responses"),
      Object.entries(responses).map(([status, node]) => {
        const response = resolve(spec, node);
        return h("div", {}, h("p", {}, badge(status), " ", inline(response.description ?? "")), contents(spec, response, false));
      })));
}

/** @param {Spec} spec @param {string} tag */
const operations = (spec, tag) => Object.entries(spec.paths).flatMap(([path, item]) =>
  METHODS.filter((method) => item[method]?.tags?.includes(tag)).map((method) => operation(spec, path, method)));

/** @param {Spec} spec @param {string | undefined} only */
const schemas = (spec, only) => Object.entries(spec.components.schemas).filter(([name]) => !only || name === only)
  .map(([name, schema]) => card(name, schema.description && h("p", {}, inline(schema.description)), fields(spec, schema)));

/** @param {Route} route */
export async function reference({ id }) {
  /** @type {Spec} */
  const spec = await (await fetch("/console/openapi.json")).json();
  const tabs = [...spec.tags.map((/** @type {Spec} */ tag) => tag.name), SCHEMAS];
  const [current, schema] = (id || tabs[0]).split(".");
  return page("API reference", h("a", { class: "button", href: "/openapi.yaml" }, "openapi.yaml"),
    h("p", { class: "muted" }, inline(spec.info.description)),
    h("div", { class: "links tabs" }, tabs.map((tab) => h("a", { href: url`#/reference/${tab}`, "aria-current": tab === current && "page" }, tab))),
    h("div", { class: "stack" }, current === SCHEMAS ? schemas(spec, schema) : operations(spec, current)));
}
