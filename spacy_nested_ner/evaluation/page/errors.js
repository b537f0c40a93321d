// The Errors view: filters, and one page of passages at a time, however many there are.

const PAGE_SIZE = 25;

function drawPassage(passage, matches) {
  const characters = Array.from(passage.text);
  const quote = (mention) => [
    element("bdi", {}, `“${characters.slice(mention.start, mention.end).join("")}”`),
    element("span", { class: "tag" }, ` ${tagOf(mention)}`),
  ];
  const describe = (outcome) => {
    const { kind, gold, predicted } = outcome;
    const words = kind.startsWith("wrong") ? [...quote(gold), " → ", ...quote(predicted)] : quote(predicted ?? gold);
    const badge = element("span", { class: `badge ${kind}` }, KIND_NAMES[kind]);
    return element("li", { "data-outcomes": passage.outcomes.indexOf(outcome) }, badge, words);
  };
  const card = element(
    "article",
    { class: "card" },
    element("h2", {}, passage.name),
    drawSides(characters, passage.outcomes),
    matches.length ? element("ul", {}, matches.map(describe)) : "",
  );
  card.onmouseover = ({ target }) => light(card, target.closest(".bar, li")?.dataset.outcomes);
  card.onmouseleave = () => light(card, undefined);
  return card;
}

// Marks one outcome's bars and words on both sides.
function light(card, index) {
  for (const node of card.querySelectorAll(".bar, .piece")) {
    node.classList.toggle("lit", node.dataset.outcomes.split(" ").includes(index));
  }
}

class ErrorView {
  constructor(passages, labels) {
    this.passages = passages;
    this.labels = labels;
    this.form = byId("filters");
    this.pair = null; // the labels of the confusion cell that was clicked
    this.boxes = {};
    this.counts = {};
    const present = new Set(passages.flatMap(({ outcomes }) => outcomes.map(({ kind }) => kind)));
    const anyError = [...present].some(isError);
    for (const [kind, name] of Object.entries(KIND_NAMES)) {
      if (kind === "unjudged" && !present.has(kind)) continue; // only partial annotation has these
      this.boxes[kind] = element("input", { type: "checkbox", name: kind });
      this.boxes[kind].defaultChecked = isError(kind) || !anyError;
      this.counts[kind] = element("b");
      byId("kinds").append(element("label", { class: kind }, this.boxes[kind], name, this.counts[kind]));
    }
    // By position, because a label may be the empty string.
    labels.forEach((label, i) => this.form.elements.label.append(new Option(label, i)));
    this.listen();
    this.filter();
  }

  listen() {
    this.form.oninput = () => this.filter();
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.onreset = () => {
      this.pair = null;
      if (!this.picking) setTimeout(() => this.filter()); // the fields are reset after this event
    };
    byId("pair").onclick = () => {
      this.pair = null;
      this.filter();
    };
    const turn = (page) => {
      this.show(page);
      this.form.scrollIntoView();
    };
    byId("previous").onclick = () => turn(this.page - 1);
    byId("next").onclick = () => turn(this.page + 1);
    byId("page").onchange = ({ target }) => turn(Math.round(target.value));
  }

  // Shows the outcomes of one confusion cell. An undefined label is any label.
  pick(kind, gold, predicted) {
    this.picking = true;
    this.form.reset();
    this.picking = false;
    for (const [name, box] of Object.entries(this.boxes)) box.checked = name === kind;
    this.pair = Object.entries({ gold, predicted }).filter(([, label]) => label !== undefined);
    this.filter();
  }

  filter() {
    const fields = this.form.elements;
    const label = this.labels[fields.label.value];
    const nesting = fields.nesting.value;
    const query = fields.query.value.trim().toLowerCase();
    const suits = (mention) =>
      (label === undefined || mention.label === label) &&
      (!nesting || mention.depth > 0 === (nesting === "inner"));
    const inPair = (outcome) => (this.pair ?? []).every(([side, name]) => outcome[side]?.label === name);
    // With nothing filtered out, passages that have no mentions show too.
    const showAll = label === undefined && !nesting && !this.pair && Object.values(this.boxes).every((box) => box.checked);

    const counts = Object.fromEntries(Object.keys(this.boxes).map((kind) => [kind, 0]));
    this.hits = [];
    for (const passage of this.passages) {
      if (query && !`${passage.name}\n${passage.text}`.toLowerCase().includes(query)) continue;
      const candidates = passage.outcomes.filter((outcome) => inPair(outcome) && mentionsOf(outcome).some(suits));
      for (const { kind } of candidates) counts[kind]++;
      const matches = candidates.filter(({ kind }) => this.boxes[kind].checked);
      if (matches.length || showAll) this.hits.push({ passage, matches });
    }
    const rank = {
      most: ({ matches }) => matches.length,
      score: ({ matches }) => matches.reduce((best, { predicted }) => Math.max(best, predicted?.score ?? -1), -1),
    }[fields.order.value];
    if (rank) this.hits.sort((a, b) => rank(b) - rank(a));

    for (const [kind, count] of Object.entries(counts)) this.counts[kind].textContent = formatCount(count);
    byId("pair").hidden = !this.pair;
    byId("pair").textContent = `${this.pair?.map((part) => part.join(" ")).join(", ")} ×`;
    byId("summary").textContent = this.hits.length
      ? `Showing ${formatCount(this.hits.length)} of ${plural(this.passages.length, "passage")}`
      : "Nothing matches these filters.";
    this.show(1);
  }

  show(page) {
    const pageCount = Math.max(1, Math.ceil(this.hits.length / PAGE_SIZE));
    this.page = Math.min(Math.max(page, 1), pageCount);
    const hits = this.hits.slice((this.page - 1) * PAGE_SIZE, this.page * PAGE_SIZE);
    byId("passages").replaceChildren(...hits.map(({ passage, matches }) => drawPassage(passage, matches)));
    byId("pager").hidden = pageCount === 1;
    byId("page").value = this.page;
    byId("page-count").textContent = formatCount(pageCount);
    byId("previous").disabled = this.page === 1;
    byId("next").disabled = this.page === pageCount;
  }
}
