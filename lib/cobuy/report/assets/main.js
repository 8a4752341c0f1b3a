// Draws the figures, and ties the search, the item's card and the drawings together. The address holds the
// chosen item, so that it can be linked to and the Back button works.

const MATCHES_AT_ONCE = 10;
const byId = (id) => document.getElementById(id);
const [field, card] = [byId("search"), byId("item")];

const drawings = {};
for (const [name, figure] of Object.entries(JSON.parse(byId("figures").textContent))) {
  const plot = byId(name);
  await Plotly.newPlot(plot, figure.data, figure.layout, { displayModeBar: false, doubleClick: false, showTips: false });
  new ResizeObserver(() => Plotly.Plots.resize(plot)).observe(plot);
  if (plot.closest(".drawing")) drawings[name] = new Drawing(plot, figure, choose);
}

const catalog = await unpackCatalog(byId("catalog").textContent);
const { items } = catalog;
const index = searchIndex(items);

function showMatches(limit = MATCHES_AT_ONCE) {
  const isEmpty = !field.value.trim();
  const found = search(index, field.value);
  const extent = found.length > limit ? `The first ${number(limit)} of ` : "";
  byId("found").value = isEmpty ? "" : `${extent}${number(found.length)} found`;
  byId("matches").replaceChildren(...found.slice(0, limit).map((place) => itemRow(items, place, ...itemSummary(items, place))));
  Object.assign(byId("more"), { hidden: found.length <= limit, onclick: () => showMatches(4 * limit) });
  return isEmpty ? null : found.map((place) => items.id[place]);
}

function startSearch() {
  const ids = showMatches();
  card.hidden = true;
  byId("marks")?.toggleAttribute("hidden", true);
  for (const drawing of Object.values(drawings)) drawing.highlight(ids);
}

function choose(id) {
  if (location.hash === addressOf(id)) showChosen();
  else location.hash = addressOf(id);
}

function showChosen() {
  const id = new URLSearchParams(location.hash.slice(1)).get("item");
  if (id === null) return;
  card.hidden = false;
  const place = catalog.places.get(id);
  const dot = (place) => ({ id: items.id[place], name: nameOf(items, place), group: items.group_id[place] });
  if (place === undefined) {
    card.replaceChildren(element("h3", {}, isolated(id)), leftOut(id));
    drawings.network?.highlight(null);
  } else {
    showItem(card, catalog, place, (list) => drawings.network?.showList(dot(place), list.map((row) => dot(row.place))));
  }
  drawings.bipartite?.highlight(null);
  byId("marks")?.toggleAttribute("hidden", place === undefined);
  card.focus({ preventScroll: true });
  byId("explorer").scrollIntoView();
}

field.addEventListener("input", startSearch);
field.addEventListener("keydown", (event) => event.key === "Enter" && byId("matches").querySelector("a")?.click());
// A link to the address that is already open changes nothing by itself.
document.addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && showChosen());
addEventListener("hashchange", showChosen);
if (field.value) startSearch();
showChosen();
