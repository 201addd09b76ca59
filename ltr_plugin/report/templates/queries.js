// The table of queries. Users' text reaches the page through text nodes only.
"use strict";

const PAGE = 25;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const state = { system: 1, column: "change", direction: -1, start: 0 };
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function button(label, action) {
  const node = element("button", "", label);
  node.addEventListener("click", action);
  return node;
}

// Right-to-left text must not reorder what stands beside it.
const isolated = (text) => element("bdi", "", text);
const decimal = (value) => (value / 10000).toFixed(4);
const text = (query) => (data.texts ?? data.ids)[query];
const change = (query) => data.values[state.system][query] - data.values[0][query];

function columns() {
  return [
    { key: "query", label: "Query", value: text },
    ...(data.texts ? [{ key: "id", label: "Id", value: (query) => data.ids[query] }] : []),
    { key: "baseline", label: data.systems[0], value: (query) => data.values[0][query], number: true },
    { key: "system", label: data.systems[state.system], value: (query) => data.values[state.system][query], number: true },
    { key: "change", label: "Change", value: change, number: true },
  ];
}

function gradeMark(grade) {
  if (grade === null) return Object.assign(element("span", "grade unjudged", "?"), { title: "Not judged" });
  const mark = element("span", "grade", String(grade));
  mark.style.setProperty("--level", grade > 0 ? grade / data.topGrade : 0);
  mark.title = "Grade";
  return mark;
}

function resultList(system, query) {
  const before = (data.lists[0][query] ?? []).map(([number]) => number);
  const items = (data.lists[system][query] ?? []).map(([number, grade], place) => {
    const [id, title] = data.documents[number];
    const was = before.indexOf(number);
    const move = system === 0 || was === place ? "" : was < 0 ? "new" : `was ${was + 1}`;
    const name = element("span", "title", isolated(title || id), " ", element("small", "", isolated(title && id)));
    return element("li", "", element("span", "rank", place + 1), gradeMark(grade), name, element("small", "move", move));
  });
  const list = items.length ? element("ol", "", ...items) : element("p", "muted", "No hits.");
  return element("div", "", element("h3", "", data.systems[system]), list);
}

function toggle(opener, query) {
  const row = opener.closest("tr");
  const open = opener.ariaExpanded === "true";
  opener.ariaExpanded = String(!open);
  if (open) return row.nextElementSibling.remove();
  const key = byId("marks").content.cloneNode(true);
  const cell = element("td", "", element("div", "lists", resultList(0, query), resultList(state.system, query), key));
  cell.colSpan = row.cells.length;
  row.after(element("tr", "detail", cell));
}

function queryRow(query, opens) {
  const label = isolated(text(query));
  const name = opens ? button(label, () => toggle(name, query)) : element("span", "", label);
  if (opens) name.ariaExpanded = "false";
  const gain = change(query);
  return element(
    "tr",
    "",
    element("td", "", name),
    ...(data.texts ? [element("td", "id muted", data.ids[query])] : []),
    element("td", "number", decimal(data.values[0][query])),
    element("td", "number", decimal(data.values[state.system][query])),
    element("td", `number change ${gain > 0 ? "better" : gain < 0 ? "worse" : "muted"}`, (gain > 0 ? "+" : "") + decimal(gain)),
  );
}

// Headings are made once and then only relabelled, so that the one that sorted keeps the keyboard's focus.
function heading({ key, number }) {
  const sort = () => show({ column: key, direction: key === state.column ? -state.direction : number ? -1 : 1 });
  return element("th", number ? "number" : key, button("", sort));
}

function relabel({ key, label }, place) {
  const cell = byId("queries").tHead.rows[0].cells[place];
  cell.firstChild.replaceChildren(isolated(label));
  cell.ariaSort = key !== state.column ? null : state.direction > 0 ? "ascending" : "descending";
}

// A button that is really disabled would drop the focus.
function turnPage(id, step) {
  byId(id).addEventListener("click", () => byId(id).ariaDisabled === "true" || show({ start: state.start + step }));
}

function show(changes) {
  Object.assign(state, { start: 0 }, changes);
  const wanted = byId("filter").value.trim().toLowerCase();
  const opened = new Set(data.opened[state.system]);
  const { value, number } = columns().find(({ key }) => key === state.column);
  const order = number ? (a, b) => value(a) - value(b) : (a, b) => collator.compare(value(a), value(b));
  const queries = [...data.ids.keys()]
    .filter((query) => text(query).toLowerCase().includes(wanted) || data.ids[query].toLowerCase() === wanted)
    .sort((a, b) => state.direction * order(a, b) || opened.has(b) - opened.has(a));
  const page = queries.slice(state.start, state.start + PAGE);
  const [first, last, all] = [state.start + 1, state.start + page.length, queries.length].map((n) => n.toLocaleString("en"));
  columns().forEach(relabel);
  byId("queries").tBodies[0].replaceChildren(...page.map((query) => queryRow(query, opened.has(query))));
  byId("shown").textContent = page.length ? `${first} to ${last} of ${all}` : "No query matches.";
  byId("previous").ariaDisabled = String(state.start === 0);
  byId("next").ariaDisabled = String(state.start + PAGE >= queries.length);
}

byId("system").append(...data.systems.slice(1).map((name, place) => new Option(name, place + 1)));
byId("system").addEventListener("change", (event) => show({ system: Number(event.target.value) }));
byId("filter").addEventListener("input", () => show({}));
byId("wins").addEventListener("click", () => show({ column: "change", direction: -1 }));
byId("losses").addEventListener("click", () => show({ column: "change", direction: 1 }));
turnPage("previous", -PAGE);
turnPage("next", PAGE);
byId("queries").tHead.rows[0].append(...columns().map(heading));
show({});
