import { beginSignIn } from "../credentials.js";
import { h } from "../dom.js";
import { form } from "../forms.js";
import { Refusal, send } from "../http.js";
import { signInWithKey } from "../identity.js";
import { button, card, muted, problem } from "../widgets.js";

/** @returns {Promise<Child>} */
async function companyButton() {
  try {
    const { authorization_url: page } = await (await send("/v1/sign-in")).json();
    return button("Sign in with your company account", () => beginSignIn(page), "primary");
  } catch (error) {
    return error instanceof Refusal && error.status === 404 ? null : problem(error);
  }
}

/** @param {Child} reason Why the person sees this and not what they asked for. @param {() => unknown} proceed */
export const signInView = async (reason, proceed) => h("div", { class: "signin" }, card("", null,
  h("h1", {}, "Sign in"), reason, await companyButton(),
  form({ label: "Use key", fields: [{ name: "key", label: "Key", kind: "secret", required: true }], submit: ({ key }) => signInWithKey(key ?? "").then(proceed) }).element,
  muted("A tab can hold a tenant's key and an admin key at once. They stay in this tab.")));
