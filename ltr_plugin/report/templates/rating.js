"use strict";
const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const documents = new Map(data.documents);
const PREFIX = "ltr-plugin-ratings:";
const KEY = PREFIX + data.digest;

// A step is a pair's `place` and its `grade`, which is null for a skip. `csv` holds the grades not yet downloaded.
let steps = read(KEY)?.steps ?? [];
let unsaved = Boolean(read(KEY)?.csv);

function read(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function keep() {
  try {
    localStorage.setItem(KEY, JSON.stringify({ steps, page: location.pathname, csv: unsaved && rated().length ? csv() : "" }));
    find("#unkept").hidden = true;
  } catch {
    find("#unkept").hidden = false;
  }
}

function rated() {
  return steps.filter((step) => step.grade !== null);
}

function csv() {
  return data.header + rated().map((step) => `${data.pairs[step.place].line},${step.grade}\n`).join("");
}

function current() {
  const done = new Set(steps.map((step) => step.place));
  return data.pairs.findIndex((_, place) => !done.has(place));
}

// A button that has just been disabled or hidden hands the keyboard's focus to the heading.
function keepFocus(button) {
  if (button.disabled || button.closest("[hidden]")) find("section:not([hidden]) h1").focus();
}

function change(next) {
  const focused = document.activeElement;
  steps = next;
  unsaved = true;
  keep();
  show();
  keepFocus(focused);
  scrollTo(0, 0);
}

function download(text, name) {
  // The byte order mark tells a spreadsheet that this is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

function list(selector, entries) {
  const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent, dir: "auto" });
  find(selector).replaceChildren(...entries.flatMap(([name, text]) => [cell("dt", name), cell("dd", text)]));
}

function show() {
  const pair = data.pairs[current()], count = rated().length, skipped = steps.length - count, last = steps.at(-1);
  find("#count").textContent = `${count} of ${data.pairs.length} rated` + (skipped ? `, ${skipped} skipped` : "");
  find("#last").textContent = last ? `Last: ${last.grade ?? "skipped"}` : "";
  find("progress").value = steps.length;
  find("#pair").hidden = !pair;
  find("#end").hidden = Boolean(pair);
  find("#again").hidden = Boolean(pair) || !skipped;
  find("#undo").disabled = !last;
  find("#download").disabled = !count;
  for (const button of document.querySelectorAll("#grades button, #skip")) button.disabled = !pair;
  if (!pair) return;
  const [title, ...fields] = documents.get(pair.id);
  const search = (each) => JSON.stringify([each.query, each.parameters]);
  find("#new").hidden = !last || search(data.pairs[last.place]) === search(pair);
  find("#query").textContent = pair.query;
  find("#title").textContent = title?.[1] ?? pair.id;
  find("#absent").hidden = Boolean(title);
  find("#id").textContent = pair.id;
  list("#parameters", pair.parameters);
  list("#fields", fields);
}

// A later run may write other pairs to this file, while grades for the former ones are still only in the browser.
function offerEarlier() {
  const keys = find("#unkept").hidden ? Object.keys(localStorage) : [];
  const key = keys.find((each) => each.startsWith(PREFIX) && each !== KEY && read(each)?.page === location.pathname && read(each).csv);
  find("#earlier").hidden = !key;
  find("#earlier button").onclick = () => {
    download(read(key).csv, `earlier-${data.file}`);
    localStorage.setItem(key, JSON.stringify({ ...read(key), csv: "" }));
    offerEarlier();
    keepFocus(find("#earlier button"));
  };
}

for (const button of document.querySelectorAll("#grades button, #skip")) {
  button.onclick = () => change([...steps, { place: current(), grade: button.value || null }]);
}
find("#undo").onclick = () => change(steps.slice(0, -1));
find("#again").onclick = () => change(rated());
find("#download").onclick = () => {
  download(csv(), data.file);
  unsaved = false;
  keep();
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // Where the layout gives no Latin letter or digit, the key's place counts.
  const key = /^[a-z\d]$/i.test(event.key) ? event.key : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  const button = key && find(`[aria-keyshortcuts="${key.toLowerCase()}"]:not([hidden])`);
  // A key that is held down must not grade pairs unseen.
  if (button || (event.repeat && event.key === "Enter")) event.preventDefault();
  if (button && !event.repeat) button.click();
});
addEventListener("storage", (event) => {
  if (event.key !== KEY) return;
  steps = read(KEY)?.steps ?? steps;
  unsaved = Boolean(read(KEY)?.csv);
  show();
});
addEventListener("beforeunload", (event) => {
  if (unsaved && !find("#unkept").hidden) event.preventDefault();
});

keep();
offerEarlier();
show();
