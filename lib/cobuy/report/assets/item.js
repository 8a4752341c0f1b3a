// The card of one item. A shop's text only ever becomes a text node, in a <bdi> of its own.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const number = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const isolated = (text) => element("bdi", {}, text);
const addressOf = (id) => `#item=${encodeURIComponent(id)}`;
const about = (...children) => element("p", { className: "about" }, ...children);

function itemRow(items, place, ...notes) {
  const link = element("a", { href: addressOf(items.id[place]) }, isolated(nameOf(items, place)));
  return element("li", {}, link, element("small", {}, ...notes));
}

function itemSummary(items, place) {
  const people = { buyer: items.buyers[place], viewer: items.viewers[place], cart: items.carts[place] };
  const counts = Object.entries(people).flatMap(([noun, count]) => (count ? counted(count, noun) : []));
  const group = items.group_id[place] ? [`group ${items.group_id[place]}`] : [];
  return [isolated(items.id[place]), ` · ${[...(counts.length ? counts : ["no known customers"]), ...group].join(" · ")}`];
}

function itemFacts({ items, shelves }, place) {
  const blocked = items.blocked[place];
  const facts = [
    blocked ? [element("b", {}, `No list holds it, because it is ${blocked}`)] : [`In ${counted(items.listings[place], "personal list")}`],
    ...shelves.filter((shelf) => items[shelf][place]).map((shelf) => [shelf.replace("{}", number(items[shelf][place]))]),
    ...items.details[place].map(([name, value]) => [isolated(name), ": ", isolated(value)]),
  ];
  return element("ul", { className: "facts" }, ...facts.map((fact) => element("li", {}, ...fact)));
}

function evidence({ source, shared, lift, confidence, alike }) {
  const parts = [
    source.name && `from ${source.name}`,
    shared && counted(shared, `shared ${source.noun}`),
    confidence && `${confidence}% of this item's ${source.noun}s`,
    lift && `${number(lift)}× chance`,
    alike && `${alike}% alike`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function relationList(items, relation, place) {
  const list = listOf(relation, place);
  const extent = list.length < relation.published[place] ? `${list.length} of ` : "";
  const lift = list.some((row) => row.lift) ? " “5× chance” (lift) means five times as often as if the two were unrelated." : "";
  return [
    about(relation.about + lift),
    element("h4", {}, extent + counted(relation.published[place], "item")),
    element("ol", { id: "list" }, ...list.map((row) => itemRow(items, row.place, evidence(row)))),
  ];
}

// Fills the card, and calls `onList` with each list that it shows.
function showItem(card, catalog, place, onList) {
  const { items } = catalog;
  const relations = catalog.relations.filter((relation) => relation.shown[place]);
  const tabs = relations.map((relation) => element("button", { onclick: () => open(relation) }, relation.title));
  const body = element("div", {});

  function open(relation) {
    card.dataset.relation = relation.title;
    tabs.forEach((tab, at) => (tab.ariaPressed = String(relations[at] === relation)));
    body.replaceChildren(...relationList(items, relation, place));
    onList(listOf(relation, place));
  }

  card.replaceChildren(
    element("h3", {}, isolated(nameOf(items, place))),
    about(...itemSummary(items, place)),
    itemFacts(catalog, place),
    element("div", { className: "tabs" }, ...tabs),
    body,
  );
  if (relations.length) return open(relations.find(({ title }) => title === card.dataset.relation) ?? relations[0]);
  body.append(place < catalog.withLists ? about("The run published no lists for it.") : leftOut(items.id[place]));
  onList([]);
}

function leftOut(id) {
  return about("Its lists are not on this page. Ask ", element("code", {}, "cobuy show item"), " for ", isolated(id), ".");
}
