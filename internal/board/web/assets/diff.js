// A worker's diff. A line opens a comment, which goes back to the worker.

import { form, subjectOf } from "./acts.js";
import { el, empty, fill, pointer } from "./dom.js";
import { call } from "./hub.js";

// A file with more lines than this, or past this many in all, starts folded.
const [longFile, longDiff] = [600, 3000];

// Highlighting goes by what most languages share, a line at a time. It only ever splits a line into spans.
const keywords = `as async await break case catch class const continue def default defer do done elif else enum esac except export extends false fi finally fn for
  from func function go if impl import in interface let match mod mut new nil None null package private pub public range return self static struct switch then this
  throw trait true True False try type use var void while with yield`.split(/\s+/).join("|");
const tokens = (comment) =>
  new RegExp(`(?<comment>${comment})|(?<string>"(?:[^"\\\\]|\\\\.)*"|'(?:[^'\\\\]|\\\\.)*'|\`[^\`]*\`)|(?<number>\\b\\d[\\w.]*)|(?<keyword>\\b(?:${keywords})\\b)`, "g");
const languages = [
  [/\.(go|[cm]?[jt]sx?|c|h|cc|cpp|hpp|cs|java|kt|rs|swift|scala|php|dart|zig|css|scss|json|proto)$/, tokens("//.*|/\\*.*?(?:\\*/|$)")],
  [/(\.(py|rb|sh|bash|zsh|pl|r|ex|exs|nix|tf|ya?ml|toml)|Makefile|Dockerfile|Containerfile)$/, tokens("(?<!\\S)#.*")],
  [/\.(sql|lua|hs|elm)$/, tokens("--.*")],
];

function highlighted(text, pattern) {
  if (!pattern || text.length > 500) return text;
  const parts = [];
  let at = 0;
  for (const found of text.matchAll(pattern)) {
    parts.push(text.slice(at, found.index), el(`span.t-${Object.keys(found.groups).find((kind) => found.groups[kind])}`, found[0]));
    at = found.index + found[0].length;
  }
  return [parts, text.slice(at)];
}

function comment(row, card, file, line) {
  if (!row.nextSibling?.matches("form")) {
    const order = { act: "comment", ...subjectOf(card), line: { path: file.path, number: line.number, removed: line.mark === "-", text: line.text.slice(0, 500) } };
    // The diff stands still while a comment is written, and has to catch up.
    const close = (...note) => (box.replaceWith(...note), row.focus(), row.dispatchEvent(new Event("commented", { bubbles: true })));
    const box = form({ prompt: "What must change here", button: "Send to the worker", order, done: () => close(el("p.sent", "Comment sent")) });
    box.addEventListener("keydown", (event) => event.key === "Escape" && (event.stopPropagation(), close()));
    row.after(box);
  }
  row.nextSibling.querySelector("textarea").focus();
}

function lines(card, file) {
  const pattern = languages.find(([name]) => name.test(file.path))?.[1];
  return file.lines.map((line, i) => {
    if (line.mark === "@") return el("div.skip", `⋮ ${line.text}`);
    const row = el(`div.line${{ "+": ".added", "-": ".removed" }[line.mark] ?? ""}`, {
      tabindex: i < 2 ? 0 : -1, "data-step": "", click: () => getSelection().isCollapsed && comment(row, card, file, line),
      keydown: (event) => (event.key === "Enter" || event.key === "c") && (event.preventDefault(), comment(row, card, file, line)),
    }, el("span.at", line.number), el("span.mark", line.mark), el("code", highlighted(line.text, pattern)));
    return row;
  });
}

export async function showDiff(body, card, signal) {
  const diff = card.session ? await call("diff", { session: card.session, task: card.id }, signal) : { files: [] };
  await pointer.down;
  if (signal.aborted || body.querySelector("form") || body.stamp === (body.stamp = JSON.stringify(diff))) return; // a comment is being written
  let shown = 0;
  fill(body, diff.files.length ? el("p.dim", "Choose a line to comment on it.") : !diff.cut && empty("No changes."), diff.files.map((file) => {
    const count = (mark) => file.lines.filter((line) => line.mark === mark).length;
    const open = file.lines.length < longFile && (shown += file.lines.length) < longDiff;
    const code = el("div", open && lines(card, file));
    return el("details.file", { open: open && "", toggle: () => code.firstChild || fill(code, lines(card, file)) },
      el("summary", el("b", file.path), el("span.dim", file.note), el("span.plus", `+${count("+")}`), el("span.minus", `−${count("-")}`)), code);
  }), diff.cut && empty("It is too long to show whole: ", el("code", `orch diff ${card.session}`)));
}
