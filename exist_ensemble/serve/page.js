const $ = (id) => document.getElementById(id);
const LEAST_EFFECT = 0.01, WORDS_SHOWN = 8;

// Strings become text nodes, so a post is never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const languageName = (code) => new Intl.DisplayNames("en", { type: "language" }).of(code);
const percent = (share) => share > 0.99 ? "over 99%" : `${Math.round(100 * share)}%`;
const count = (number) => number.toLocaleString("en");

async function send(route, type, body, signal) {
  const headers = { "Content-Type": type }, token = $("token")?.value.trim();
  if (token) headers.Authorization = `Bearer ${token.replace(/[^ -~]/g, "?")}`;
  const response = await fetch(route, { method: "POST", headers, body, signal });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("Enter the right access token at the top of the page.");
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The service answered with status ${response.status}.`);
}

// Returns a function that starts `work`, after stopping the attempt before it.
function attempts(errorBox, work) {
  let current;
  return async (event) => {
    event?.preventDefault();
    current?.abort();
    const own = (current = new AbortController());
    errorBox.textContent = "";
    try {
      await work(own);
    } catch (error) {
      if (own.signal.aborted) return;
      const isUnreached = error instanceof TypeError;
      errorBox.textContent = isUnreached ? "The service cannot be reached. Try again." : error.message;
    }
  };
}

function answerList(prediction) {
  const list = element("dl");
  for (const [task, answer] of Object.entries(prediction)) {
    const scores = prediction[`${task}_scores`];
    if (!scores) continue;
    const labels = [answer].flat().map((label) =>
      element("div", {}, element("b", {}, label), ` (${percent(scores[label])} likely)`));
    list.append(element("dt", {}, task), element("dd", {}, ...(labels.length ? labels : ["none"])));
  }
  list.append(element("dt", {}, "language"), element("dd", {}, languageName(prediction.language)));
  return list;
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
    element("h3", {}, "The words that drove it"),
    element("p", { className: "post", dir: "auto" }, ...marked),
    element("small", {}, note),
    element("ol", {}, ...items),
  ];
}

const checkPost = attempts($("post-error"), async ({ signal }) => {
  const text = $("post").value;
  $("answer").replaceChildren();
  if (!text.trim()) throw new Error("Type a post first.");
  $("answer").append(element("p", {}, "Checking…"));
  try {
    const response = await send("explain", "application/json", JSON.stringify({ text }), signal);
    const { prediction, label, words } = await response.json();
    $("answer").replaceChildren(answerList(prediction), ...drivingWords(label, words));
  } catch (error) {
    if (!signal.aborted) $("answer").replaceChildren();
    throw error;
  }
});

async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done;) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function offer(pieces, name, { rows, notes }) {
  const link = element("a", { href: URL.createObjectURL(new Blob(pieces)), download: name }, `Download ${name}`);
  $("result").replaceChildren(
    element("p", {}, `Finished: ${count(rows)} ${rows === 1 ? "row" : "rows"}.`),
    ...notes.map((note) => element("p", { className: "notice" }, note)),
    link,
  );
  if (!document.activeElement.matches("textarea, input:not([type=file])")) link.focus();
}

function stopWaiting() {
  $("working").hidden = true;
  $("count").textContent = "";
}

const checkFile = attempts($("file-error"), async (attempt) => {
  const [file] = $("file").files, to = $("format").value, most = Number($("file").dataset.most);
  URL.revokeObjectURL($("result").querySelector("a")?.href);
  $("result").replaceChildren();
  try {
    if (!file) throw new Error("Choose a file first.");
    if (file.size > most) throw new Error(`A file may have up to ${count(most)} bytes. Split it.`);
    $("cancel").onclick = () => { attempt.abort(); stopWaiting(); $("file").focus(); };
    $("progress").removeAttribute("value");
    $("count").textContent = `Reading ${file.name}…`;
    $("working").hidden = false;
    const content = await file.arrayBuffer().catch(() => {
      $("file").value = "";
      throw new Error(`${file.name} has changed or cannot be read. Choose it again.`);
    });
    const query = new URLSearchParams({ name: file.name, column: $("column").value.trim(), to });
    const response = await send(`files?${query}`, "application/octet-stream", content, attempt.signal);
    const pieces = [];
    for await (const event of jsonLines(response)) {
      if (event.error) throw new Error(event.error);
      if (event.notes) return offer(pieces, `${file.name.replace(/\.[^.]*$/, "")}-answers.${to}`, event);
      if (event.data) {
        pieces.push(Uint8Array.from(atob(event.data), (each) => each.charCodeAt(0)));
      } else {
        Object.assign($("progress"), { max: event.rows, value: event.done });
        $("count").textContent = `${count(event.done)} of ${count(event.rows)} rows`;
      }
    }
    throw new Error("The service stopped before it had finished. Try again.");
  } finally {
    if (!attempt.signal.aborted) stopWaiting();
  }
});

$("languages").textContent = new Intl.ListFormat("en").format($("languages").textContent.split(" ").map(languageName));
$("post-form").onsubmit = checkPost;
$("post").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) checkPost(event);
};
$("file-form").onsubmit = checkFile;
$("file").onchange = () => $("file").files.length && checkFile();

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
  $("drop").scrollIntoView({ block: "center" });
  if (event.dataTransfer.files.length > 1) {
    $("file-error").textContent = "Drop one file at a time.";
    return;
  }
  $("file").files = event.dataTransfer.files;
  checkFile();
};
