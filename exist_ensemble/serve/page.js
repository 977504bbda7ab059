const $ = (id) => document.getElementById(id);
const LEAST_EFFECT = 0.01, WORDS_SHOWN = 8, LONGEST_WAIT = 30_000;
const REASONS = {
  "no text": "It has no words.",
  removed: "It is only the notice of a removed post.",
  "another language": "It seems to be in a language that the model does not know.",
  "malformed row": "It is too long.",
};

// Strings become text nodes, so a post is never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const languageName = (code) => new Intl.DisplayNames("en", { type: "language" }).of(code);
const percent = (share) => share > 0.99 ? "over 99%" : `${Math.round(100 * share)}%`;
const count = (number) => number.toLocaleString("en");

// On a phone, what follows a button is often below the screen.
const reveal = (id) => $(id).scrollIntoView({ block: "nearest" });

// A busy service is asked again, less and less often, until the attempt is stopped.
async function send(route, type, body, signal, onBusy) {
  const headers = { "Content-Type": type }, token = $("token")?.value.trim();
  if (token) headers.Authorization = `Bearer ${token.replace(/[^ -~]/g, "?")}`;
  for (let wait = 500; ; wait = Math.min(2 * wait, LONGEST_WAIT)) {
    const response = await fetch(route, { method: "POST", headers, body, signal });
    if (response.ok) return response;
    if (response.status === 401) throw new Error("Enter the right access token at the top of the page.");
    const { error, columns } = await response.json().catch(() => ({}));
    signal.throwIfAborted();
    if (response.status !== 503) {
      throw Object.assign(new Error(error ?? `The service answered with status ${response.status}.`), { columns });
    }
    onBusy("The service is busy. Waiting for a turn…");
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

const worded = (error) => error instanceof TypeError ? "The service cannot be reached. Try again." : error.message;

function meaning(label) {
  const term = [...document.querySelectorAll("#categories dt")].find((each) => each.textContent === label);
  return term ? [element("small", {}, term.nextElementSibling.textContent)] : [];
}

function answerList(prediction) {
  const list = element("dl");
  for (const [task, answer] of Object.entries(prediction)) {
    const scores = prediction[`${task}_scores`];
    if (!scores) continue;
    const labels = [answer].flat().map((label) =>
      element("div", {}, element("b", {}, label), ` (${percent(scores[label])}\u00a0likely)`, ...meaning(label)));
    list.append(element("dt", {}, task), element("dd", {}, ...(labels.length ? labels : ["none"])));
  }
  list.append(element("dt", {}, "language"), element("dd", {}, languageName(prediction.language)));
  return list;
}

function explanation({ prediction, label, span, words }) {
  if (prediction.unanswered) {
    const reason = REASONS[prediction.unanswered.split(":")[0]] ?? prediction.unanswered;
    return [element("p", { className: "notice" }, `This post gets no answer. ${reason}`)];
  }
  const part = span ? [element("p", {}, "The post is long, so it was read in parts. This part decided:")] : [];
  return [answerList(prediction), element("h3", {}, "The words that drove it"), ...part, ...drivingWords(label, words)];
}

function drivingWords(label, words) {
  if (!words.length) return [element("p", {}, "The post is too long to test word by word.")];
  const strongest = words.filter((each) => each.effect >= LEAST_EFFECT)
    .sort((a, b) => b.effect - a.effect).slice(0, WORDS_SHOWN);
  const marked = words.flatMap((each) =>
    [strongest.includes(each) ? element("mark", {}, each.word) : each.word, " "]);
  const items = strongest.map(({ word, effect }) =>
    element("li", {}, element("bdi", {}, word), ` +${Math.round(100 * effect)}`));
  const note = items.length
    ? `The points that each word adds to the chance of “${label}”, found by leaving it out.`
    : "Leaving out any one word barely changes the answer.";
  return [
    element("p", { className: "post", dir: "auto" }, ...marked),
    element("small", {}, note),
    element("ol", {}, ...items),
  ];
}

let postAttempt;

async function checkPost(event) {
  event.preventDefault();
  postAttempt?.abort();
  const { signal } = (postAttempt = new AbortController()), text = $("post").value;
  const show = (error, ...answer) => {
    if (signal.aborted) return;
    $("post-error").textContent = error;
    $("answer").replaceChildren(...answer);
    reveal("post-status");
  };
  const say = (words) => show("", element("p", {}, words));
  if (!text.trim()) return show("Type a post first.");
  say("Checking…");
  try {
    const response = await send("explain", "application/json", JSON.stringify({ text }), signal, say);
    show("", ...explanation(await response.json()));
  } catch (error) {
    show(worded(error));
  }
}

async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done;) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

// `column` is the one that was chosen for this very file.
let file, column, fileAttempt;

// Stops the work, and takes back all that was said about it and its download.
function withdraw() {
  fileAttempt?.abort();
  URL.revokeObjectURL($("result").querySelector("a")?.href);
  for (const id of ["file-error", "count", "result", "read"]) $(id).replaceChildren();
  $("working").hidden = $("again").hidden = true;
}

function take(chosen) {
  withdraw();
  [file, column] = [chosen, ""];
  $("file").value = ""; // or choosing the same file after editing it would pass unnoticed
  $("file-name").textContent = file?.name ?? "";
  showColumns([]);
  if (file) checkFile();
}

function refuse(message) {
  $("file-error").textContent = message;
  if (!$("columns").hidden) reveal("columns");
  reveal("status");
}

function forgetChanged() {
  const { name } = file;
  take(undefined);
  refuse(`${name} has changed or cannot be read. Choose it again.`);
}

// Once one is chosen the list stays, so that no choice moves from under a finger or an arrow key.
function showColumns(columns, read) {
  if (column) return;
  $("columns").hidden = !columns.length;
  $("choices").replaceChildren(...columns.map(({ name, sample }) => {
    const onchange = () => { column = name; checkFile(); };
    const radio = element("input", { type: "radio", name: "column", checked: name === read, onchange });
    const about = element("span", {}, element("bdi", {}, name), element("small", { dir: "auto" }, sample));
    return element("label", {}, radio, about);
  }));
}

function offer(name, { pieces, rows, notes }) {
  const link = element("a", { href: URL.createObjectURL(new Blob(pieces)), download: name }, `Download ${name}`);
  $("result").replaceChildren(
    element("p", {}, `Finished: ${count(rows)} ${rows === 1 ? "row" : "rows"}.`),
    link,
    ...notes.map((note) => element("p", { className: "notice" }, note)),
  );
  if (document.activeElement.matches("#post, #token")) return;
  if (!document.activeElement.matches("select, [type=radio]")) link.focus({ preventScroll: true });
  link.scrollIntoView({ block: "center" });
}

async function followFile(response) {
  const pieces = [];
  for await (const event of jsonLines(response)) {
    if (event.error) throw new Error(event.error);
    if (event.notes) return { pieces, ...event };
    if (event.data) {
      pieces.push(Uint8Array.from(atob(event.data), (each) => each.charCodeAt(0)));
      continue;
    }
    Object.assign($("progress"), { max: event.rows, value: event.done });
    $("count").textContent = `${count(event.done)} of ${count(event.rows)} rows`;
    if (event.read) {
      $("read").replaceChildren(element("b", {}, "What was read: "), event.read);
      showColumns(event.columns, event.column);
      reveal("status");
    }
  }
  throw new Error("The service stopped before it had finished. Try again.");
}

async function checkFile() {
  withdraw();
  const { signal } = (fileAttempt = new AbortController());
  const to = $("format").value, most = Number($("file").dataset.most);
  if (file.size > most) return refuse(`A file may have up to ${count(most / 1e6)} MB. Split it, or zip it.`);
  const say = (words) => { $("count").textContent = words; };
  $("progress").removeAttribute("value");
  $("working").hidden = false;
  say(`Reading ${file.name}…`);
  reveal("status");
  const content = await file.arrayBuffer().catch(() => undefined);
  if (signal.aborted) return;
  if (!content) return forgetChanged();
  try {
    const query = new URLSearchParams({ name: file.name, column, to });
    const response = await send(`files?${query}`, "application/octet-stream", content, signal, say);
    const answers = await followFile(response);
    signal.throwIfAborted();
    $("working").hidden = true;
    say("");
    offer(`${file.name.replace(/\.[^.]*$/, "")}-answers.${to}`, answers);
  } catch (error) {
    if (signal.aborted) return;
    withdraw();
    if (error.columns) showColumns(error.columns);
    $("again").hidden = Boolean(error.columns); // a fault of the file's own would only come again
    refuse(worded(error));
  }
}

$("languages").textContent = new Intl.ListFormat("en").format($("languages").textContent.split(" ").map(languageName));
$("post-form").onsubmit = checkPost;
$("post").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) checkPost(event);
};
$("file").onchange = () => $("file").files.length && take($("file").files[0]);
$("format").onchange = () => file && checkFile();
$("again").onclick = checkFile;
$("cancel").onclick = () => { take(undefined); $("file").focus(); };
// On coming back from another program. A browser refuses to read a file that was saved meanwhile.
window.onfocus = () => {
  const watched = file;
  watched?.slice(0, 1).arrayBuffer().catch(() => watched === file && forgetChanged());
};

// Anywhere on the page, since a browser would otherwise leave it to open the file.
const hasFiles = (event) => event.dataTransfer.types.includes("Files");
document.ondragover = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("drop").classList.add("over");
};
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("drop").classList.remove("over");
  const { files } = event.dataTransfer;
  take(files.length === 1 ? files[0] : undefined);
  if (files.length > 1) refuse("Drop one file at a time.");
};
