// One task, opened: its checks, its live transcript and its diff.

import { buttons, byKey, form, subjectOf } from "./acts.js";
import { showDiff } from "./diff.js";
import { agentOf, byId, el, empty, fill, hasDraft, meanings, proof, took } from "./dom.js";
import { board, call, pause } from "./hub.js";

// How much of a transcript an open task starts with, and keeps.
const [tailBytes, tailEntries] = [256 << 10, 1000];

let open; // {card, tab, life, parts, opener}

export function closeTask() {
  if (!open) return;
  open.life.abort();
  byId("task").hidden = true;
  (document.querySelector(`[data-id="${open.card.id}"]`) ?? open.opener).focus({ preventScroll: true });
  open = undefined;
}

export function openTask(card) {
  if (!card) return;
  open?.life.abort();
  const parts = { head: el("div.top"), tabs: el("nav", { "aria-label": "Parts of the task" }), body: el("div.body", { commented: load }), foot: el("div.foot") };
  open = { card, parts, opener: document.activeElement };
  fill(byId("task"), Object.values(parts)).hidden = false;
  showHead();
  showTab({ running: "Transcript", accepted: "Diff" }[card.state] ?? "Checks");
  byId("task").focus();
}

function showHead() {
  const { card, parts } = open;
  const stamp = JSON.stringify([card.state, card.acts, card.session]);
  if (parts.head.stamp !== stamp) {
    parts.head.stamp = stamp;
    fill(parts.head,
      el("div.head", el("h2", card.key), el(`span.pill.${card.state}`, card.state), el("button.quiet", { "aria-label": "Close the task", click: closeTask }, "✕")),
      card.title !== card.key && el("p.title", card.title), el("p.dim.meta"), el("div.acts", buttons(card.acts, subjectOf(card))),
      card.terminal_managed && card.state === "running" && el("p.dim", "To type to it: ", el("code", `orch attach ${card.session}`)));
  }
  fill(parts.head.querySelector(".meta"), [agentOf(card), took(card), card.spent, card.run].filter(Boolean).join(" · "));
  parts.foot.hidden = open.tab !== "Transcript" || !(card.acts?.includes("steer") || hasDraft(parts.foot));
}

const tabs = { Checks: showChecks, Transcript: showTranscript, Diff: showDiff };

function showTab(name) {
  const { parts, card } = open;
  open.life?.abort();
  Object.assign(open, { tab: name, life: new AbortController() });
  const focused = parts.tabs.contains(document.activeElement);
  fill(parts.tabs, Object.keys(tabs).map((each) => el("button", { "aria-current": each === name && "true", click: () => showTab(each) }, each)));
  if (focused) parts.tabs.querySelector("[aria-current]").focus();
  if (!parts.foot.firstChild && card.session) fill(parts.foot, form({ prompt: "Tell the worker", button: "Send", order: { act: "steer", ...subjectOf(card) } }));
  fill(parts.body).stamp = undefined;
  showHead();
  load();
}

// load reads the tab. While it does, and for a second after, changes only ask for one more read.
async function load() {
  const { life, tab, parts } = open;
  if ((life.stale = life.loading)) return;
  life.loading = true;
  try {
    await tabs[tab](parts.body, open.card, life.signal);
  } catch (failure) {
    if (!life.signal.aborted && !hasDraft(parts.body)) fill(parts.body, empty(failure.message)).stamp = undefined;
  }
  await pause(1000);
  life.loading = false;
  if (life.stale && !life.signal.aborted) load();
}

// followTask brings the open task in step with the board.
export function followTask() {
  const [was, now] = [open?.card, board.cards.get(open?.card.id)];
  if (!now) return;
  open.card = now;
  if (now.session !== was.session) return showTab(open.tab);
  showHead();
  if (open.tab !== "Transcript" && (now.state !== was.state || now.doing !== was.doing)) load();
}

export function taskKey(key) {
  const names = Object.keys(tabs);
  const step = { "[": names.length - 1, "]": 1 }[key];
  if (open && step) showTab(names[(names.indexOf(open.tab) + step) % names.length]);
  return Boolean(open) && (Boolean(step) || (byId("task").contains(document.activeElement) && byKey(key, open.card.acts, subjectOf(open.card))));
}

function check(result) {
  const passed = result.outcome === "passed" || result.outcome === "waived";
  const line = [el(`span.pill.${passed ? "done" : "failed"}`, result.outcome.replaceAll("_", " ")), el("code", result.check), el("span.dim", result.flaky ? "only when run again" : result.detail)];
  return el("div.check", el("div.about", line), result.output && el("pre", result.output));
}

function attempt({ number, report, verdict, ending, state }) {
  return el("section.attempt",
    el("h3", `Attempt ${number}`, el("span.dim", verdict ? verdict.problem || "accepted" : ending || state)),
    report?.summary && el("blockquote", report.summary),
    (report?.assumptions ?? []).map((text) => el("p.warn", `It assumed: ${text}`)),
    (verdict?.review?.findings ?? []).map((text) => el("p.warn", `Its review found: ${text}`)),
    (verdict?.checks ?? []).map(check), verdict?.merged && [el("p.dim", "Merged with its target:"), verdict.merged.map(check)]);
}

async function showChecks(body, card, signal) {
  const task = await call("task", { run: card.run, key: card.key }, signal);
  if (body.stamp === (body.stamp = JSON.stringify(task))) return;
  fill(body,
    task.reason && el("p.words.reason", task.reason),
    (task.caveats ?? []).map((text) => el("p.warn.words", text)),
    task.criteria?.length > 0 && el("section", el("h3", "Criteria"), task.criteria.map((c) =>
      el("div.criterion", proof(c.state), el("div", el("p.words", c.text), el("p.dim", [meanings[c.state], c.state !== "verified" && c.evidence].filter(Boolean).join(" · ")))))),
    [...(task.history ?? [])].reverse().map(attempt),
    el("section", el("h3", "The task"), task.needs?.length > 0 && el("p.dim", `Needs ${task.needs.join(", ")}`),
      task.definition.spec && el("p.words", task.definition.spec), task.definition.command && el("pre", task.definition.command)));
}

function entry({ kind, text }) {
  const lines = text.split("\n");
  if (kind === "diff") return el("pre.entry", lines.map((line) => el(`div${{ "+": ".added", "-": ".removed" }[line[0]] ?? ""}`, line)));
  const style = `entry.is-${/^\w+$/.test(kind) ? kind : "note"}`;
  if (kind === "text" || lines.length < 6) return el(`div.${style}`, text);
  return el(`details.${style}`, el("summary", kind === "prompt" ? "orch's prompt" : lines[0], el("span.dim", ` ${lines.length} lines`)), text);
}

async function showTranscript(body, card, signal) {
  fill(body, empty("Nothing has been said yet."));
  for (let request = { session: card.session, cursor: -tailBytes }; card.session && !signal.aborted; await pause(40)) {
    // A hidden page holds no connection: a browser has only six for all of its tabs.
    if (document.hidden) await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
    const news = await call("watch", request, signal).catch(() => pause(1000));
    if (!news || signal.aborted) continue;
    const { task_state, reason, worker_state, health, question } = news;
    request = { session: card.session, cursor: news.next, standing: { task_state, reason, worker_state, health, question } };
    const atEnd = body.scrollHeight - body.scrollTop - body.clientHeight < 40;
    if (news.entries.length) body.querySelector(".empty")?.remove();
    body.append(...news.entries.slice(-tailEntries).map(entry));
    while (body.children.length > tailEntries) body.firstChild.remove();
    if (atEnd) body.scrollTop = body.scrollHeight;
  }
}
