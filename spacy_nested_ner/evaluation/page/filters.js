// What the page shows, and the form that changes it. The address holds that state, so that Back,
// a reload and a link all work.

const FIELDS = ["nesting", "shape", "order", "query"];

class Filters {
  constructor(passages, labels, onChange) {
    this.labels = labels;
    this.onChange = onChange;
    this.form = byId("filters");
    this.boxes = {};
    this.counts = {};
    const present = new Set(passages.flatMap(({ outcomes }) => outcomes.map(({ kind }) => kind)));
    for (const [kind, name] of Object.entries(KIND_NAMES)) {
      if (kind === "unjudged" && !present.has(kind)) continue; // only partial annotation has these
      this.boxes[kind] = element("input", { type: "checkbox", name: kind });
      this.counts[kind] = element("b");
      byId("kinds").append(element("label", { class: kind }, this.boxes[kind], name, this.counts[kind]));
    }
    const fields = this.form.elements;
    // By position, because a label may be the empty string.
    labels.forEach((label, i) => fields.label.append(new Option(label, i)));
    fields.nesting.hidden = DATA.mode !== "evaluation";
    fields.order.querySelector("[value=score]").disabled = !passages.some(({ outcomes }) => outcomes.some((outcome) => scoreOf(outcome) >= 0));

    const anyNews = [...present].some(isNews);
    this.defaults = {
      kinds: Object.keys(this.boxes).filter((kind) => isNews(kind) || !anyNews),
      label: null,
      pair: null, // the labels of the confusion cell that was clicked
      nesting: "",
      shape: "",
      order: DATA.mode === "audit" ? "score" : "",
      query: "",
      page: 1,
    };
    this.form.oninput = ({ target }) => this.go({ ...this.readForm(), page: 1 }, target === fields.query);
    this.form.onsubmit = (event) => event.preventDefault();
    byId("clear").onclick = () => this.go(this.defaults);
    byId("pair").onclick = () => {
      this.go({ pair: null, page: 1 });
      byId("summary").focus();
    };
    addEventListener("hashchange", () => this.follow());
  }

  // Each change is a step in the history. The letters of one search make one step.
  go(changes, isTyping = false) {
    const { view, ...filters } = (this.state = { ...this.state, ...changes });
    const changed = Object.entries(filters).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(this.defaults[name]));
    const address = `#${view}${changed.length ? `?${encodeURIComponent(JSON.stringify(Object.fromEntries(changed)))}` : ""}`;
    try {
      if (address !== location.hash) history[isTyping && this.wasTyping ? "replaceState" : "pushState"](null, "", address);
    } catch {
      // A sandboxed frame may not change its address.
    }
    this.show(isTyping);
  }

  // Shows what the address names.
  follow() {
    const [view, saved] = location.hash.slice(1).split("?");
    const plain = { ...this.defaults, view: view || "errors" };
    try {
      this.state = { ...plain, ...(saved && JSON.parse(decodeURIComponent(saved))) };
      this.show();
    } catch {
      this.state = plain; // the address was cut off
      this.show();
    }
  }

  show(isTyping = false) {
    const fields = this.form.elements;
    this.wasTyping = isTyping;
    for (const [kind, box] of Object.entries(this.boxes)) box.checked = this.state.kinds.includes(kind);
    fields.label.value = this.labels.includes(this.state.label) ? this.labels.indexOf(this.state.label) : "";
    // Setting the field that is being typed in would end the composition of a Chinese word.
    for (const name of isTyping ? [] : FIELDS) fields[name].value = this.state[name];
    this.onChange({ ...this.state, ...this.readForm() });
  }

  readForm() {
    const fields = this.form.elements;
    const kinds = Object.keys(this.boxes).filter((kind) => this.boxes[kind].checked);
    return { kinds, label: this.labels[fields.label.value] ?? null, ...Object.fromEntries(FIELDS.map((name) => [name, fields[name].value])) };
  }
}
