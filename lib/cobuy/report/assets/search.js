// Finds items by the words of their titles or by their ids, whatever the order, case, spacing or accents.

// Letters that Unicode does not take apart into a plain one and a mark.
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i", ς: "σ", ـ: "" };
const SPECIAL_LETTERS = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");
// A shorter word, such as the 3 of "3 tier", is part of too many ids.
const SHORTEST_PART_OF_ID = 3;

function wordsOf(text) {
  const letters = text.normalize("NFKD").toLowerCase().replace(/[\p{M}\p{Cf}'’]/gu, "");
  return letters.replace(SPECIAL_LETTERS, (letter) => PLAIN_LETTERS[letter]).match(/[\p{L}\p{N}\p{So}]+/gu) ?? [];
}

function searchIndex(items) {
  return items.id.map((id, place) => {
    const words = wordsOf(items.title[place] ?? "");
    const ids = [id, ...(items.aliases[place] ?? [])].map((each) => wordsOf(each).join(""));
    return { id, words, title: words.join(""), ids };
  });
}

// The places of the matches, the closest first and then the most wanted.
function search(index, query) {
  const words = wordsOf(query);
  const whole = words.join("");

  function closeness(item) {
    if (item.id === query.trim()) return 5;
    if (!whole) return 0;
    if (item.ids.includes(whole)) return 4;
    if (item.title === whole) return 3;
    if (words.every((word) => item.words.includes(word))) return 2;
    const inIds = (word) => item.ids.some((id) => (word.length < SHORTEST_PART_OF_ID ? id === word : id.includes(word)));
    return inIds(whole) || words.every((word) => item.title.includes(word) || inIds(word)) ? 1 : 0;
  }

  const scores = index.map(closeness);
  return [...scores.keys()].filter((place) => scores[place]).sort((a, b) => scores[b] - scores[a]);
}
