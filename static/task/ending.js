// The ways out: finishing, leaving early, and handing the answers over as a file.

import { post, sleep } from "./api.js";
import { askClosingQuestions } from "./questions.js";
import { byId, end, hasEnded, never, nextClick, patiently, show } from "./screens.js";
import { forgetBrowser, isSharedComputer, startAnew } from "./visitor.js";

const TROUBLE_AFTER_MS = 15_000;
const LEAVE_WAIT_MS = 8_000;
const REDIRECT_AFTER_MS = 5_000;

/** @typedef {{outcome: string, code: string | null, url: string | null}} Ending */
/** @typedef {import("./outbox.js").Outbox} Outbox */

/**
 * Asks the closing questions, waits until the server holds everything, and shows the last screens.
 * @param {Outbox} outbox
 */
export async function finish(outbox) {
  await show("comment");
  outbox.beginLeaving("finish");
  const closing = await askClosingQuestions();
  const everything = { ...outbox.everything, ...closing };

  const screen = await show("saving");
  const trouble = setTimeout(() => offerFile(screen, everything), TROUBLE_AFTER_MS);
  await outbox.sent();
  const ending = await post("finish", everything).catch(async (refusal) => {
    if (hasEnded()) await never();
    if (refusal.reason === "unknown") throw refusal; // no file could be brought in either
    // This page is out of date. Reloading shows where things stand, and asks whatever is missing.
    if (["incomplete", "not_started"].includes(refusal.reason)) location.reload();
    else offerFile(screen, everything);
    screen.querySelector(".note").hidden = true; // the server was reached
    await never();
  });
  clearTimeout(trouble);

  const debrief = await show("debrief");
  outbox.clear();
  await nextClick(debrief);
  showEnding(ending);
}

/**
 * Says that they have withdrawn only once the server knows, and has the answers that it pays for.
 * @param {Outbox} outbox
 */
export async function withdraw(outbox) {
  outbox.beginLeaving("withdraw");
  const screen = end("withdrawing");
  const file = { ...outbox.everything, withdrawn: true };
  setTimeout(() => offerFile(screen, file), TROUBLE_AFTER_MS);
  const { ending } = await post("withdraw", outbox.everything);
  outbox.clear();
  showEnding(ending);
}

/**
 * For someone who has ended already. Answers left in this browser may still be news to the server.
 * @param {Outbox} outbox
 * @param {Ending} ending
 */
export async function endAgain(outbox, ending) {
  const action = { completed: "finish", withdrawn: "withdraw" }[ending.outcome];
  showEnding(ending, { redirect: false });
  if (action && outbox.everything.answers.length) {
    await post(action, outbox.everything).catch(console.error);
  }
  outbox.clear();
}

/**
 * Makes way for a new participant, once the server has whatever the last one left in this browser.
 * @param {Record<string, string>} link
 * @param {Outbox} outbox
 */
export async function abandon(link, outbox) {
  end("loading");
  await patiently(outbox.sent());
  if (outbox.leaving === "withdraw") await patiently(post("withdraw", outbox.everything));
  await patiently(post("leave", { link, outcome: "abandoned" }));
  outbox.clear();
  startAnew();
}

/**
 * For someone who won't or can't start. Another tab or device may have started for them.
 * @param {Record<string, string>} link
 * @param {Ending} ending  theirs, unless the server knows of another
 * @param {string} [why]  what to tell them, if it is not the ending's own outcome
 */
export async function leave(link, ending, why = ending.outcome) {
  await show("loading");
  const told = post("leave", { link, outcome: ending.outcome }).catch(console.error);
  const reply = await patiently(Promise.race([told, sleep(LEAVE_WAIT_MS)]));
  byId("nothing-kept").hidden = reply?.stored !== false;
  const redirect = why === "no_consent" && !reply?.stored;
  showEnding(reply?.ending ?? { ...ending, outcome: why }, { redirect });
}

/**
 * @param {Ending} ending
 * @param {{redirect?: boolean}} options  whoever stays may not have seen the debrief, so it shows
 */
export function showEnding({ outcome, code, url }, { redirect = true } = {}) {
  const screen = end("ending");
  for (const part of screen.querySelectorAll("[data-outcome]")) {
    part.hidden = part.dataset.outcome !== outcome;
  }
  byId("debrief-again").open = !redirect;
  if (code || url) byId("no-code")?.remove();
  byId("code").textContent = code;
  byId("with-code").hidden = !code;
  if (isSharedComputer) {
    forgetBrowser();
    byId("next").hidden = false;
    byId("next").querySelector("button").onclick = startAnew;
  }
  if (!url) return;
  byId("code-link").href = url;
  byId("with-link").hidden = false;
  byId("redirecting").hidden = !redirect;
  if (redirect) setTimeout(() => location.assign(url), REDIRECT_AFTER_MS);
}

function offerFile(screen, contents) {
  // Without `visit`: by the time that the file is read, any later visit would seem to overlap it.
  const file = { format: "thinkcost-answers", version: 1, ...contents, visit: undefined };
  const blob = new Blob([JSON.stringify(file)], { type: "application/json" });
  screen.querySelector("a[download]").href = URL.createObjectURL(blob);
  screen.querySelector(".trouble").hidden = false;
}
