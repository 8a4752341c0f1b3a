// A drawing of drawings.py, which can be zoomed and can show one item's list.

const ITEM_TRACE = 1;
const INK = "#1b2233";
const MARK_PIXELS = 17;
const GOLDEN_ANGLE = 2.4;

// As `for_plotly` in text.py.
const forPlotly = (text) => `\u2068${text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")}\u2069`;

class Drawing {
  constructor(plot, figure, choose) {
    this.plot = plot;
    this.traces = [...figure.data];
    this.scale = 1;
    const { x, y, customdata } = figure.data[ITEM_TRACE];
    this.dots = customdata.map((item, point) => ({ ...item, point, x: x[point], y: y[point] }));
    this.byId = new Map(this.dots.map((dot) => [dot.id, dot]));
    this.legend = [...plot.parentElement.querySelectorAll("[data-group]")];

    // Plotly would take a swipe that starts on a dot for a click. A tap still reaches it, as mouse events.
    const keepFromPlotly = (touch) => this.scale === 1 && touch.stopPropagation();
    plot.addEventListener("touchstart", keepFromPlotly, { capture: true, passive: true });
    plot.on("plotly_click", ({ points: [point] }) => point.customdata && choose(point.customdata.id));
    for (const button of plot.parentElement.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.zoom(Number(button.dataset.zoom)));
    }
    for (const button of this.legend) {
      button.addEventListener("click", () => this.toggleGroup(button));
    }
  }

  // Dragging moves the drawing only while it is zoomed in. Otherwise a swipe scrolls the page.
  zoom(factor) {
    const scaled = ([low, high]) => [-1, 1].map((side) => (low + high + side * factor * (high - low)) / 2);
    this.scale = factor ? this.scale * factor : 1;
    const { xaxis, yaxis } = this.plot.layout;
    if (this.scale < 0.99) {
      Plotly.relayout(this.plot, { "xaxis.range": scaled(xaxis.range), "yaxis.range": scaled(yaxis.range), dragmode: "pan" });
    } else {
      this.scale = 1;
      Plotly.relayout(this.plot, { "xaxis.autorange": true, "yaxis.autorange": true, dragmode: false });
    }
  }

  toggleGroup(button) {
    const wasOn = button.ariaPressed === "true";
    const members = this.dots.filter((dot) => dot.group === Number(button.dataset.group));
    this.highlight(wasOn ? null : members.map((dot) => dot.id));
    button.ariaPressed = String(!wasOn);
  }

  // Fades all other items, or none if `ids` is null.
  highlight(ids, overlay = []) {
    for (const button of this.legend) button.ariaPressed = "false";
    const points = ids && ids.filter((id) => this.byId.has(id)).map((id) => this.byId.get(id).point);
    const traces = this.traces.with(ITEM_TRACE, { ...this.traces[ITEM_TRACE], selectedpoints: points });
    Plotly.react(this.plot, [...traces, ...overlay], this.plot.layout);
  }

  // Each item has an id, a name and a group.
  showList(chosen, list) {
    const center = this.byId.get(chosen.id) ?? this.placeFor(chosen, list);
    const spots = this.spread(center, list.map((item) => this.byId.get(item.id) ?? center));
    const marks = (items, at) => ({
      x: at.map((spot) => spot.x),
      y: at.map((spot) => spot.y),
      customdata: items,
      hovertext: items.map((item) => forPlotly(item.name)),
      hoverinfo: "text",
    });
    const shade = (drawn, other) => list.map((item) => (this.byId.has(item.id) ? drawn : other));
    const spokes = {
      mode: "lines",
      x: spots.flatMap((spot) => [center.x, spot.x, null]),
      y: spots.flatMap((spot) => [center.y, spot.y, null]),
      line: { color: INK, width: 0.8 },
      hoverinfo: "skip",
    };
    const numbers = {
      ...marks(list, spots),
      mode: "markers+text",
      text: list.map((_, rank) => String(rank + 1)),
      textfont: { size: 10, color: shade("white", INK) },
      marker: { size: MARK_PIXELS, color: shade(INK, "white"), line: { color: shade("white", INK), width: 1 }, opacity: 1 },
    };
    const star = {
      ...marks([chosen], [center]),
      mode: "markers",
      marker: { symbol: "star", size: 22, color: "#ffc400", line: { color: INK, width: 1 } },
    };
    this.highlight([chosen.id, ...list.map((item) => item.id)], [spokes, numbers, star]);
  }

  // Each spot moves out along a spiral until its mark covers no earlier one.
  spread(center, spots) {
    const { xaxis, yaxis } = this.plot.layout;
    const markIn = ({ range: [low, high] }, pixels) => ((MARK_PIXELS + 3) * (high - low)) / pixels;
    const [wide, high] = [markIn(xaxis, this.plot.clientWidth), markIn(yaxis, this.plot.clientHeight)];
    const taken = [center];
    const isFree = ({ x, y }) => taken.every((other) => Math.hypot((x - other.x) / wide, (y - other.y) / high) >= 1);
    for (const { x, y } of spots) {
      let spot = { x, y };
      for (let step = 1; !isFree(spot); step++) {
        const [radius, angle] = [0.3 * Math.sqrt(step), GOLDEN_ANGLE * step];
        spot = { x: x + wide * radius * Math.cos(angle), y: y + high * radius * Math.sin(angle) };
      }
      taken.push(spot);
    }
    return taken.slice(1);
  }

  // Amid the drawn items of its list, or else of its group, or else all.
  placeFor(chosen, list) {
    const listed = list.flatMap((item) => this.byId.get(item.id) ?? []);
    const kin = this.dots.filter((dot) => dot.group === chosen.group);
    const near = [listed, kin, this.dots].find((dots) => dots.length);
    const mean = (axis) => near.reduce((sum, dot) => sum + dot[axis], 0) / near.length;
    return { x: mean("x"), y: mean("y") };
  }
}
