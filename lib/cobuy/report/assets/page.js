// Draws the figures that Python prepared, and searches the drawings.
const figures = JSON.parse(document.getElementById("figures").textContent);
const LABELED_MATCHES = 8;

for (const [name, { data, layout }] of Object.entries(figures)) {
  const search = document.querySelector(`input[data-searches="${name}"]`);
  Plotly.newPlot(name, data, layout, {
    responsive: true,
    displaylogo: false,
    displayModeBar: Boolean(search),
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
  });
  search?.addEventListener("input", () => highlight(name, data, search));
}

function highlight(name, traces, search) {
  const wanted = search.value.trim().toLowerCase();
  const found = traces.map((trace) =>
    (trace.customdata ?? []).flatMap((text, point) => (wanted && text.includes(wanted) ? [point] : [])),
  );
  const labels = traces.flatMap((trace, place) =>
    found[place].map((point) => ({
      x: trace.x[point],
      y: trace.y[point],
      text: trace.text[point],
      bgcolor: "white",
      arrowwidth: 1,
      ay: -22,
      ax: 0,
    })),
  );
  search.nextElementSibling.value = wanted ? `${labels.length} found` : "";
  Plotly.update(
    name,
    { selectedpoints: found.map((points) => (wanted ? points : null)) },
    { annotations: labels.slice(0, LABELED_MATCHES) },
  );
}
