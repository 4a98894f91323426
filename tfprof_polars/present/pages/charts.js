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
  plot.on("plotly_click", ({ points }) => {
    element.dispatchEvent(new CustomEvent("choose", { detail: points[0], bubbles: true }));
  });
  plot.on("plotly_icicleclick", ({ points }) => !points[0].customdata); // An op is opened, and not entered.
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
