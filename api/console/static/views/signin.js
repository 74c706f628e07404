import { beginSignIn } from "../credentials.js";
import { button, card, form, h, input, problem } from "../dom.js";
import { Refusal, send } from "../http.js";
import { signInWithKey } from "../identity.js";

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
export const signInView = async (reason, proceed) => h("div", { class: "signin" }, card("",
  h("h1", {}, "Sign in"), reason, await companyButton(),
  form("Use key", ({ key }) => signInWithKey(key).then(proceed), input("Key", "key", { type: "password", required: true, "data-focus": true })),
  h("p", { class: "muted" }, "A tab can hold a tenant's key and an admin key at once. They stay in this tab.")));
