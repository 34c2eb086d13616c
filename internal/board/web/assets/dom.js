// Every element is made here, and every string goes in as a text node, so no text can become markup.

export const byId = (id) => document.getElementById(id);

// visible spells out the characters that could hide or reorder what a person reads.
export const visible = (text) =>
  String(text).replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g, (c) =>
    c === "\r" ? "" : `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

const nodes = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0).map((child) => (child instanceof Node ? child : visible(child)));

export function fill(element, ...children) {
  const all = document.createDocumentFragment();
  for (const node of nodes(children)) all.append(node);
  element.replaceChildren(all);
  return element;
}

function make(element, classes, children) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (value !== undefined && value !== false) element.setAttribute(name, value);
    }
  }
  return fill(element, children);
}

// el("tag.class", {attribute or event}, ...children) makes an HTML element, and svg a shape.
export function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  return make(document.createElement(tag), classes, children);
}

export function svg(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  return make(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

// sync makes a parent's children those of the items. One whose stamp is unchanged is left alone, with its focus and its draft.
export function sync(parent, items, key, stamp, render) {
  const old = new Map([...parent.children].map((child) => [child.key, child]));
  const active = document.activeElement;
  const focused = [...old.values()].find((child) => child.contains(active));
  const wanted = items.map((item) => {
    const [was, now] = [old.get(key(item)), stamp(item)];
    return was?.stamp === now ? was : Object.assign(render(item), { key: key(item), stamp: now });
  });
  const kept = new Set(wanted);
  for (const child of old.values()) if (!kept.has(child)) child.remove();
  let at = parent.firstChild;
  for (const child of wanted) {
    if (child === at) at = at.nextSibling;
    else parent.insertBefore(child, at);
  }
  if (!focused || parent.contains(document.activeElement)) return;
  (active.isConnected ? active : wanted.find((child) => child.key === focused.key))?.focus({ preventScroll: true });
}

// A click is lost if its element is replaced or moved while the button is down, so drawing waits until pointer.down has settled.
export const pointer = {};
addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || event.target.matches("select")) return;
  pointer.down ??= new Promise((settle) => {
    const up = new AbortController();
    const release = ({ buttons }) => buttons || (up.abort(), setTimeout(() => settle((pointer.down = undefined))));
    for (const name of ["pointerup", "pointercancel", "pointermove", "blur"]) addEventListener(name, release, { signal: up.signal });
  });
});

export const hasDraft = (element) => Boolean(element.querySelector("textarea")?.value);

export function brief(ms) {
  const s = Math.floor(ms / 1000);
  if (s < 60) return `${s}s`;
  return s < 3600 ? `${Math.floor(s / 60)}m` : `${Math.floor(s / 3600)}h${String(Math.floor(s / 60) % 60).padStart(2, "0")}`;
}

export const tookMs = (card) => (card.worked_ms ?? 0) + (card.since ? Math.max(0, Date.now() - Date.parse(card.since)) : 0);
export const took = (card) => (tookMs(card) ? brief(tookMs(card)) : "");
export const agentOf = (card) => (card.agent ?? "command") + (card.terminal_managed ? ", terminal-managed" : "");
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

const marks = { verified: "✓", claimed: "~", unmet: "" };
export const meanings = { verified: "verified: orch ran its check", claimed: "claimed: only the worker's word", unmet: "unmet" };
export const proof = (state) => el(`span.proof.${state}`, { role: "img", "aria-label": state, title: meanings[state] }, marks[state]);
export const empty = (...words) => el("p.empty", words);
