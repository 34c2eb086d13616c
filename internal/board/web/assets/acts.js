// The buttons and dialogs of acts. Which apply, and what they do, is for the hub to say.

import { byId, capital, el, fill } from "./dom.js";
import { board, call } from "./hub.js";

export function toast(text, kind) {
  const note = el(`p.toast.${kind}`, { click: () => note.remove() }, text);
  byId("toasts").append(note);
  if (kind === "good") setTimeout(() => note.remove(), 5000);
  return note;
}

// send carries an order out, and reports whether it was taken.
export async function send(order) {
  const waiting = toast(`${capital(order.act)} ${order.task ?? ""}…`, "waiting");
  try {
    toast(await call("act", order), "good");
    return true;
  } catch (failure) {
    toast(failure.message, "bad");
    return false;
  } finally {
    waiting.remove();
  }
}

// form takes a text, and keeps it until it has been taken. Enter sends, and Shift-Enter breaks the line.
export function form({ prompt, button, optional, order, done }) {
  const text = el("textarea", {
    rows: 1, placeholder: prompt, "aria-label": prompt, required: !optional && "",
    keydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      text.form.requestSubmit();
    },
  });
  const submit = el("button.primary", button);
  return el("form.say", {
    async submit(event) {
      event.preventDefault();
      if (submit.disabled) return;
      submit.disabled = true;
      if (await send({ ...order, text: text.value })) {
        text.value = "";
        done?.();
      }
      submit.disabled = false;
    },
  }, text, submit);
}

export function showDialog(title, ...content) {
  const dialog = byId("dialog");
  fill(dialog, el("div.head", el("h2", title), el("button.quiet", { "aria-label": "Close", click: () => dialog.close() }, "✕")), content).showModal();
  dialog.querySelector("textarea, .primary")?.focus();
}

// A bare "Cancel" would read as the way out of a dialog.
const label = (act) => (act.name === "cancel" ? "Cancel task" : capital(act.name));

function choose(act, subject) {
  const order = { act: act.name, run: subject.run, task: subject.task, session: subject.session, ref: subject.ref };
  const [title, close] = [`${label(act)} ${subject.task ?? subject.run ?? ""}`, () => byId("dialog").close()];
  // The list may have moved since the person looked, so a dialog repeats what its need says.
  const words = subject.text && el("blockquote", subject.text);
  if (act.prompt) {
    showDialog(title, words, form({ prompt: act.prompt + (act.optional ? " (optional)" : ""), button: label(act), optional: act.optional, order, done: close }));
  } else if (act.confirm) {
    showDialog(title, words, el("p", act.confirm), el("button.primary", { click: () => (close(), send(order)) }, label(act)));
  } else {
    send(order);
  }
}

// once ignores the second of a double click, which would land on whatever has moved up into the place of the first.
export const once = (act) => (event) => event.detail < 2 && act();

const described = (names) => (names ?? []).map((name) => board.acts.find((act) => act.name === name)).filter((act) => act.name !== "attach");

export const subjectOf = (card) => ({ run: card.run, task: card.key, session: card.session });

export const buttons = (names, subject) =>
  described(names).map((act) => el("button", { "data-act": act.name, "aria-keyshortcuts": act.key, click: once(() => choose(act, subject)) }, label(act)));

// byKey starts the act that has the key, and reports whether there is one.
export function byKey(key, names, subject) {
  const act = described(names).find((each) => each.key === key);
  if (act) choose(act, subject);
  return Boolean(act);
}
