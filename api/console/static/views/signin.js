import { signIn } from "../api.js";
import { card, form, h, input } from "../dom.js";

const WANTED = { tenant: "a tenant's API key", admin: "the admin key" };

/** @param {Role[]} roles Any of them opens the view. @param {() => unknown} proceed */
export const signInView = (roles, proceed) => h("div", { class: "signin" }, card("",
  h("h1", {}, "Sign in"),
  h("p", { class: "muted" }, `This page needs ${roles.map((role) => WANTED[role]).join(" or ")}. You can hold a tenant's key and the admin key at once. They stay in this tab.`),
  form("Sign in", ({ key }) => signIn(key).then(proceed), input("Key", "key", { type: "password", required: true, "data-focus": true }))));
