// Shows the breakdown and the causes of the step that is chosen in the chart or in the list.
for (const section of document.querySelectorAll("section.steps")) {
  const chosen = section.querySelector(".chosen");
  const [list, body, steps] = [chosen.querySelector("select"), chosen.querySelector("tbody"), dataOf(chosen)];

  const show = () => {
    body.replaceChildren();
    for (const [category, ...cells] of steps[list.selectedIndex]) {
      const row = body.insertRow();
      if (category) row.className = category;
      cells.forEach((text, place) => Object.assign(row.insertCell(), { textContent: text, className: place ? "n" : "" }));
      row.cells[0].title = cells[0]; // A long cause is cut to one line.
    }
  };
  list.addEventListener("change", show);
  section.addEventListener("choose", ({ detail }) => {
    list.selectedIndex = detail.x;
    show();
  });
  show();
}
