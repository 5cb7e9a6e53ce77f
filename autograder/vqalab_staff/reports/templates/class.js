// Search, filter and sort the table of students, and copy commands.
"use strict";

const byId = (id) => document.getElementById(id);
const table = byId("everyone");
const headings = [...table.tHead.rows[0].cells];
const search = byId("search");
const filters = ["exercise", "mistake", "status"].map(byId);
const controls = [search, ...filters];
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

// Letters that Unicode does not take apart into a plain letter and an accent.
const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe" };

function wordsOf(text) {
  const bare = text.toLowerCase().normalize("NFKD").replace(/[\p{M}'’]/gu, "");
  const plain = bare.replace(/./gu, (letter) => PLAIN_LETTERS[letter] ?? letter);
  return plain.match(/[\p{L}\p{N}]+/gu) ?? [];
}

const students = [...table.tBodies].map((body) => ({
  body,
  words: wordsOf(body.dataset.words).join(" "),
  tags: new Set(JSON.parse(body.dataset.tags)),
  link: body.querySelector(".name a"),
}));

// Beside other words a number must stand whole, so that "pair 1" does not find pair 12.
function hasWord(student, word, isAlone) {
  const isWholeNumber = !isAlone && /^\d+$/.test(word);
  return isWholeNumber ? student.words.split(" ").includes(word) : student.words.includes(word);
}

function filter() {
  const words = wordsOf(search.value);
  const chosen = filters.filter((select) => select.value);
  const tags = chosen.map((select) => select.value);
  // The tag of an exercise or a mistake starts with the exercise's name, and a colon.
  const exercise = tags.find((tag) => tag.includes(":"))?.split(":")[0];
  let shown = 0;
  for (const student of students) {
    const isNamed = words.every((word) => hasWord(student, word, words.length === 1));
    const isShown = isNamed && tags.every((tag) => student.tags.has(tag));
    student.body.hidden = !isShown;
    if (isShown && student.link) {
      student.link.href = student.link.getAttribute("href").split("#")[0] + (exercise ? `#${exercise}` : "");
    }
    shown += isShown;
  }
  const labels = chosen.map((select) => select.selectedOptions[0].text);
  const conditions = words.length ? [`“${search.value}”`, ...labels] : labels;
  const isNarrowed = conditions.length > 0;
  byId("count").textContent = isNarrowed ? `${shown} of ${students.length}: ${conditions.join(", ")}.` : "";
  byId("overview").hidden = isNarrowed;
  byId("clear").hidden = !isNarrowed;
}

// An empty cell comes last in either direction.
function sort(column, direction) {
  const isNumber = headings[column].classList.contains("number");
  const sign = direction === "ascending" ? 1 : -1;
  const keyed = students.map(({ body }) => {
    const text = body.rows[0].cells[column].textContent.trim();
    const key = isNumber ? parseFloat(text) : text;
    return { body, key, isEmpty: isNumber ? Number.isNaN(key) : !key };
  });
  const compare = isNumber ? (a, b) => a - b : collator.compare;
  const filled = keyed.filter((entry) => !entry.isEmpty).sort((a, b) => sign * compare(a.key, b.key));
  const sorted = document.createDocumentFragment();
  for (const { body } of [...filled, ...keyed.filter((entry) => entry.isEmpty)]) sorted.append(body);
  table.append(sorted);
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", direction);
}

// The address keeps the view, so that it is still there after a visit to a student's report.
function remember() {
  const view = new URLSearchParams(controls.filter((c) => c.value).map((c) => [c.id, c.value]));
  const column = headings.findIndex((heading) => heading.hasAttribute("aria-sort"));
  if (column >= 0) view.set(headings[column].getAttribute("aria-sort"), column);
  history.replaceState(null, "", `#${view}`);
}

function recall() {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) control.value = view.get(control.id) ?? "";
  for (const select of filters) select.selectedIndex = Math.max(0, select.selectedIndex);
  for (const direction of ["ascending", "descending"]) {
    const column = parseInt(view.get(direction));
    if (headings[column]) sort(column, direction);
  }
  filter();
}

function quoted(path) {
  return /^[\w@%+=:,./-]+$/.test(path) ? path : `'${path.replaceAll("'", `'"'"'`)}'`;
}

function parentOf(path) {
  return path.replace(/\/[^/]*$/, "") || "/";
}

// The commands name the folder where it was when the page was written. It may have been moved.
function followTheFolder() {
  if (location.protocol !== "file:" || location.host) return;
  const folder = parentOf(decodeURIComponent(location.pathname).replace(/^\/(?=[A-Za-z]:)/, ""));
  for (const [kind, path] of Object.entries({ folder, parent: parentOf(folder) })) {
    for (const place of document.querySelectorAll(`.command .${kind}`)) place.textContent = quoted(path);
  }
}

let lastCopied;

// Where the browser keeps the clipboard to itself, the command is at least selected.
async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent);
  if (lastCopied) lastCopied.textContent = "Copy";
  lastCopied = button;
  button.textContent = "Copied";
}

function narrow() {
  filter();
  remember();
  scrollTo(0, 0);
}

for (const control of controls) control.addEventListener("input", narrow);
for (const button of document.querySelectorAll("[data-filter]")) {
  button.addEventListener("click", () => {
    byId(button.dataset.filter).value = button.value;
    narrow();
  });
}
byId("clear").addEventListener("click", () => {
  for (const control of controls) control.value = "";
  narrow();
});
headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    sort(column, heading.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending");
    remember();
  });
});
document.addEventListener("click", ({ target }) => target.matches(".command button") && copy(target));
byId("tools").hidden = false;
followTheFolder();
recall();
