// Drives the console as a user would. TestConsoleInChromium starts it, with the gateway and the model's scripts.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

/**
 * @type {{chromium: string, url: string, control: string, screenshots: string, key: string, adminKey: string,
 *   tenant: string, prompts: Record<string, string>}}
 */
const setup = JSON.parse(process.env.CONSOLE_TEST ?? "");
const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 390, height: 800 };

const browser = await chromium.launch({
  executablePath: setup.chromium,
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
const page = await browser.newPage({ viewport: DESKTOP, locale: "en-US" });
page.setDefaultTimeout(60_000);
/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(String(error)));
page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : faults.push(`dialog: ${dialog.message()}`)));
await page.exposeFunction("reportViolation", (/** @type {string} */ directive) => faults.push(`CSP: ${directive}`));
await page.addInitScript("addEventListener('securitypolicyviolation', (event) => reportViolation(event.violatedDirective))");

const turn = (/** @type {number} */ index) => page.locator(".transcript").nth(index);
const press = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true }).click();
const type = (/** @type {string} */ label, /** @type {string} */ text) => page.getByLabel(label, { exact: true }).fill(text);
const open = (/** @type {string} */ name) => page.getByRole("link", { name, exact: true }).click();
const see = (/** @type {string | RegExp} */ text) => page.getByText(text).first().waitFor();

/** @param {string} prompt */
async function send(prompt) {
  await page.getByRole("button", { name: "Send" }).waitFor();
  await type("Message", prompt);
  await page.keyboard.press("Enter");
}

/** Waits for a turn's outcome and returns its messages. @param {number} index @param {string} outcome */
async function finished(index, outcome) {
  assert.equal(await turn(index).locator(".result .badge").textContent(), outcome);
  await page.evaluate("new Promise(requestAnimationFrame)");
  return turn(index).locator(".prose").allTextContents();
}

/** Checks that a view fits a phone. @param {string} name */
async function inspect(name) {
  if (setup.screenshots) await page.screenshot({ path: `${setup.screenshots}/${name}.png` });
  await page.setViewportSize(PHONE);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth), PHONE.width, `${name} on a phone`);
  if (setup.screenshots) await page.screenshot({ path: `${setup.screenshots}/${name}-phone.png` });
  await page.setViewportSize(DESKTOP);
  await page.emulateMedia({ colorScheme: "light" });
}

async function signIn() {
  const response = await page.goto(setup.url);
  assert.match(response?.headers()["content-security-policy"] ?? "", /^default-src 'none'; script-src 'self';/);
  await type("Key", "wrong");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").waitFor();
  await inspect("signin");
  await page.goto(`${setup.url}/#key=${setup.key}`);
  await see("What should the agent do?");
  assert.equal(page.url(), `${setup.url}/`);
}

async function approveAndDeny() {
  await page.locator("[name=access]").selectOption("full");
  await page.locator("[name=approval]").selectOption("ask");
  await send(setup.prompts.tool);
  await see("Allow bash?");
  await inspect("approval");
  await page.reload();
  await press("Approve");
  const [answer] = await finished(0, "success");
  assert.match((await turn(0).locator(".tool pre").last().textContent()) ?? "", /^42/);
  assert.ok(answer.includes("<img src=x onerror=alert(1)> [bad](javascript:alert(1))"), answer);
  assert.equal(await turn(0).locator("img, b").count(), 0);
  assert.deepEqual(await turn(0).locator(".prose :is(h3, strong, li li, td, pre, a)").allTextContents(),
    ["Findings", "Two", "main.go", "the guide", "main.go", "42", 'fmt.Println("<b>")', "chart"]);
  await inspect("chat");

  await send(setup.prompts.denied);
  await type("Reason for denying", "not now");
  await page.keyboard.press("Enter");
  await finished(1, "success");
  assert.match((await turn(1).locator(".tool pre").last().textContent()) ?? "", /not now/);
  assert.equal(await page.locator(".transcript:focus").count(), 1);
  assert.equal(await turn(1).locator(".tool .badge").textContent(), "denied");
  await page.locator("[name=approval]").selectOption("auto");
}

async function reloadAndReconnect() {
  await send(setup.prompts.held);
  await turn(2).getByText("one two three").waitFor();
  await page.reload();
  await turn(2).getByText("one two three").waitFor();
  const resumed = page.waitForResponse(/events\?after=[1-9]/);
  await fetch(`${setup.control}/drop`);
  await resumed;
  assert.deepEqual(await turn(2).locator(".prose").allTextContents(), ["one two three"]);
  await fetch(`${setup.control}/open`);
  assert.deepEqual(await finished(2, "success"), ["one two three", "four five"]);
  assert.equal(await turn(2).locator(".tool").count(), 1);
  assert.equal(await page.locator(".prompt").count(), 3);
}

async function retryAndStop() {
  await send(setup.prompts.retried);
  assert.deepEqual(await finished(3, "success"), ["Said once."]);
  await send(setup.prompts.hang);
  await turn(4).locator(".prose").waitFor();
  await page.getByRole("region", { name: "Messages" }).press("Escape");
  assert.deepEqual(await finished(4, "cancelled"), ["Working"]);
}

async function nestedEvents() {
  const shown = await page.evaluate(async (module) => {
    const transcript = new (await import(module)).Transcript("run");
    for (const event of [
      { type: "tool_use", tool_use_id: "call", tool: "task", input: {} },
      { type: "subagent", parent_tool_use_id: "call", agent: "explore", phase: "started" },
      { type: "workflow", phase: "Review" },
      { type: "workflow", text: "<b>3 files</b>" },
      { type: "subagent", tool_use_id: "own", agent: "review:a.py", phase: "started" },
      { type: "workflow", parent_tool_use_id: "own", text: "inside its card" },
      { type: "subagent", tool_use_id: "own", agent: "review:a.py", phase: "completed" },
      { type: "unheard_of", text: "ignored" },
      { type: "result", subtype: "success", output: [1] },
    ]) transcript.show(event);
    return [...transcript.element.querySelectorAll(".tool + .step + .step + .tool code, .tool .step, :scope > div > :is(.step, pre)")].map((node) => node.textContent);
  }, "/console/transcript.js");
  assert.deepEqual(shown, ["subagent explore · started", "workflow Review", "workflow <b>3 files</b>", "review:a.py", "workflow inside its card", "[\n  1\n]"]);
}

async function runsAndUsage() {
  await open("Runs");
  await page.locator("td a").nth(4).waitFor();
  await inspect("runs");
  await page.locator("td a").nth(2).click();
  assert.deepEqual(await finished(0, "success"), ["one two three", "four five"]);
  await inspect("run");
  await open("Usage");
  await see("By user");
  assert.equal(await page.locator("dt:text-is('Credits') + dd").textContent(), "–");
  assert.equal(await page.locator("dt:text-is('Input tokens') + dd").textContent(), "700");
  assert.equal(await page.locator("svg .bar").count(), 3);
  await inspect("usage");
}

async function manageAgents() {
  await open("Agents");
  await type("Name", "reviewer");
  await type("Definition", "---\ndescription: Reviews code\ntools: [read, no-such-tool]\n---\nReview it.");
  await press("Save agent");
  await page.locator(".notice.warn", { hasText: "no-such-tool" }).waitFor();
  await see("Saved.");
  await inspect("agents");
  await press("Delete");
  await see("No agents yet.");
}

async function manageTenants() {
  await page.goto(`${setup.url}/#/tenants`);
  await see("Your role does not open Tenants.");
  await type("Key", setup.adminKey);
  await press("Use key");
  await type("ID", `${setup.tenant}-2`);
  await press("Create tenant");
  await press("Issue key");
  assert.notEqual(await page.locator(".secret:focus").inputValue(), "");
  await inspect("key");
  await press("Revoke");
  await see("revoked");
  assert.equal(await page.locator(".card :focus").count(), 1);
  await type("Runs a minute", "30");
  await press("Save settings");
  await see("Saved.");
  await press("Suspend");
  await see("suspended");

  await page.goto(`${setup.url}/#/tenants/${setup.tenant}`);
  await page.getByRole("heading", { name: setup.tenant, exact: true }).waitFor();
  for (const [unit, limit] of [["tokens", "100000"], ["credits", "50"]]) {
    await type("Budget name", `monthly-${unit}`);
    await type("Limit", limit);
    await page.locator("[name=unit]").selectOption(unit);
    await press("Set budget");
    await see(`monthly-${unit}`);
  }
  await inspect("tenant");
  await open("Budgets");
  await page.getByRole("heading", { name: "Budgets", level: 1 }).waitFor();
  await see(/[1-9][\d,]+ of 100,000 tokens/);
  await page.locator(".budget", { hasText: "monthly-credits" }).locator(".badge", { hasText: "Not enforced" }).waitFor();
  await see("– of 50 credits");
  await inspect("budgets");
}

async function referenceAndSignOut() {
  await press("Sign out");
  await see("A tab can hold");
  assert.equal(await page.evaluate("sessionStorage.length"), 0);
  await open("API reference");
  await page.getByText("Start a run").click();
  await see("limits.tokens");
  await inspect("reference");
  for (const tab of await page.locator(".tabs a").allTextContents()) {
    await page.locator(".tabs").getByText(tab, { exact: true }).click();
    await page.locator(".tabs [aria-current]", { hasText: tab }).waitFor();
    assert.ok(await page.locator(".operation, .card").count(), tab);
  }
}

async function companySignIn() {
  await page.goto(`${setup.url}/#/runs`);
  await press("Sign in with your company account");
  await type("Account", "staff");
  await type("Groups", setup.tenant);
  await press("Continue");
  await see(`staff@example.com: runner in ${setup.tenant}`);
  await see("No runs match.");
  assert.equal(page.url(), `${setup.url}/#/runs`);
}

try {
  for (const step of [signIn, approveAndDeny, reloadAndReconnect, retryAndStop, nestedEvents, runsAndUsage, manageAgents, manageTenants, referenceAndSignOut, companySignIn]) await step();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(faults, await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
