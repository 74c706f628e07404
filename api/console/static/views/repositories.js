import { collection } from "../collection.js";
import { h } from "../dom.js";
import { secretField } from "../fields.js";
import { muted, page, table } from "../widgets.js";

/** @param {Repository} [stored] @returns {Field[]} */
const fields = (stored) => [
  { name: "url", label: "Clone URL", required: true, hint: "An admin must have allowed its host for this tenant." },
  secretField("token", "Token", stored?.has_token),
  { name: "username", label: "User name", placeholder: "x-access-token" },
  { name: "branch_prefix", label: "Branches that may be pushed", placeholder: "agent/" },
  { name: "depth", label: "Commits of history", kind: "number", placeholder: "50" },
  { name: "api_url", label: "GitHub API URL" },
  { name: "setup", label: "Setup script", kind: "long" },
  { name: "setup_inputs", label: "Run it again when these change", kind: "list" },
  { name: "variables", label: "Variables", kind: "pairs", hint: "One NAME=value on each line. They are not secret." },
  { name: "skip_submodules", label: "Leave submodules empty", kind: "check" },
  { name: "skip_lfs", label: "Leave LFS files as pointers", kind: "check" },
];

export const repositories = () => page("Repositories", null,
  muted("Choose a repository in a new chat, and push its changes from that chat's Files. The token never enters the agent's sandbox."),
  collection({
    title: "Registered", noun: "repository", path: "/v1/repositories", fields,
    draw: (/** @type {Repository[]} */ all, actions) => table(["Name", "URL", "Token", "Pushes to", "Actions"],
      all.map((each) => [each.name, h("code", {}, each.url), each.has_token ? "Stored" : "None", `${each.branch_prefix}…`, actions(each)]), "No repositories yet."),
  }));
