// Draws each chart when it comes near the screen, in the colours of light or dark.
const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const darkness = matchMedia("(prefers-color-scheme: dark)");

function chartTemplate() {
  const axis = { gridcolor: themed("rule"), zerolinecolor: themed("faint"), zeroline: false, automargin: true };
  return {
    layout: {
      font: { color: themed("ink"), family: "system-ui, sans-serif", size: 12 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      margin: { l: 4, r: 4, t: 24, b: 4 },
      colorway: ["#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377"],
      showlegend: true,
      legend: { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" },
      hoverlabel: { bgcolor: themed("panel"), font: { color: themed("ink") }, align: "left" },
      xaxis: axis,
      yaxis: axis,
    },
  };
}

async function drawChart(element) {
  const { data, layout } = dataOf(element);
  const plot = element.appendChild(document.createElement("div"));
  await Plotly.newPlot(plot, data, { ...layout, template: chartTemplate() }, { displayModeBar: false, responsive: true });
  plot.on(data[0]?.type === "icicle" ? "plotly_icicleclick" : "plotly_click", ({ points: [point] }) => {
    element.dispatchEvent(new CustomEvent("choose", { detail: point, bubbles: true }));
    return !point.customdata; // An icicle enters a layer, but not an op.
  });
  darkness.addEventListener("change", () => Plotly.relayout(plot, { template: chartTemplate() }));
  element.classList.add("drawn");
}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearScreen.unobserve(target);
      drawChart(target);
    }
  },
  { rootMargin: "300px" },
);
document.querySelectorAll(".chart").forEach((chart) => nearScreen.observe(chart));
