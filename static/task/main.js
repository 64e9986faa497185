// The participant's flow, from the device check to the completion code.

import { post, Refusal } from "./api.js";
import { runBlock } from "./block.js";
import { checkDevice, describeDevice } from "./device.js";
import { abandon, endAgain, finish, leave, showEnding, withdraw } from "./ending.js";
import { Outbox } from "./outbox.js";
import { byId, end, hasEnded, nextClick, nextSubmit, patiently, settings, show } from "./screens.js";
import { currentLink, isSharedComputer, rememberBrowser } from "./visitor.js";

async function main() {
  const { endings, returning } = settings;
  if (returning && isSharedComputer && (await nextClick(await show("unfinished"))) === "anew") {
    return abandon(currentLink(), openOutbox(await join(null)));
  }
  const obstacle = settings.ended ? null : await checkDevice(settings.largest);
  if (obstacle) return leave(currentLink(), endings.incompatible_device, obstacle);
  if (!returning && (await nextClick(await show("consent"))) !== "agree") {
    return leave(currentLink(), endings.no_consent);
  }

  const session = await join(returning ? null : settings.version);
  const outbox = openOutbox(session);
  if (outbox.leaving === "withdraw") return withdraw(outbox);
  const beforeDebrief = outbox.leaving === "finish" && session.ending?.outcome === "completed";
  if (session.ending && !beforeDebrief) return endAgain(outbox, session.ending);

  offerWithdrawal(() => withdraw(outbox).catch(showProblem));
  if (!session.ending) {
    const failed = session.checked ? null : await checkComprehension(session);
    if (failed) return showEnding(failed);
    await runBlock(session.trials, outbox, settings);
  }
  await finish(outbox);
}

function openOutbox(session) {
  const warn = (event) => outbox.pending && event.preventDefault();
  const outbox = new Outbox(session, (reason) => {
    if (hasEnded()) return;
    if (reason === "superseded") end("superseded");
    // They have withdrawn elsewhere. A fresh page says where things stand.
    if (reason === "not_started") {
      removeEventListener("beforeunload", warn);
      location.reload();
    }
  });
  addEventListener("beforeunload", warn);
  return outbox;
}

async function join(agreed_to) {
  await show("loading");
  rememberBrowser();
  const request = { link: currentLink(), agreed_to, device: describeDevice() };
  const session = await patiently(post("join", request));
  // A preview has no id to be known by, so reloading needs an address of its own.
  if (settings.preview) history.replaceState(null, "", `?resume=${session.token}`);
  return session;
}

/** @returns {Promise<import("./ending.js").Ending | null>} an ending if both tries fail */
async function checkComprehension({ token, tries }) {
  const screen = await show("instructions");
  const form = byId("check");
  await nextClick(screen);
  byId("to-check").hidden = true;
  form.hidden = false;
  form.querySelector("input").focus();
  for (let attempt = tries + 1; ; attempt++) {
    byId("second-try").hidden = attempt === 1;
    form.querySelector("button").scrollIntoView({ block: "nearest" });
    await nextSubmit(form);
    const choice = Number(new FormData(form).get("choice"));
    const { passed, ending } = await patiently(post("check", { token, attempt, choice }));
    if (passed || ending) return ending;
    form.reset();
  }
}

function offerWithdrawal(confirmed) {
  const dialog = byId("withdraw-dialog");
  byId("withdraw").hidden = false;
  byId("withdraw").onclick = () => dialog.showModal();
  dialog.onclose = () => {
    // Otherwise the space bar, which moves the task on, would press the button again.
    byId("withdraw").blur();
    if (dialog.returnValue === "withdraw") confirmed();
  };
}

function showProblem(error) {
  console.error(error);
  const screen = end("problem");
  if (error instanceof Refusal && error.heading) {
    screen.querySelector("h1").textContent = error.heading;
    screen.querySelector("p").textContent = error.advice;
  }
}

// A page brought back by Forward would carry on from a state that may be out of date.
addEventListener("pageshow", (event) => event.persisted && location.reload());

main().catch(showProblem);
