// Reads what catalog.py packed. An item is known by its place, and the most wanted come first.

async function unpackCatalog(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const catalog = await new Response(text).json();
  for (const relation of catalog.relations) {
    let start = 0;
    relation.starts = relation.shown.map((length) => (start += length) - length);
  }
  return { ...catalog, places: new Map(catalog.items.id.map((id, place) => [id, place])) };
}

function listOf(relation, place) {
  return Array.from({ length: relation.shown[place] ?? 0 }, (_, rank) => {
    const row = relation.starts[place] + rank;
    const columns = ["place", "shared", "lift", "confidence", "alike"].map((name) => [name, relation[name][row]]);
    return { ...Object.fromEntries(columns), source: relation.sources[relation.source[row]] };
  });
}

const nameOf = (items, place) => items.title[place] || items.id[place];
