// Sorts, filters and opens the rows of the table of ops. The layers and the roofline lead to it.
for (const section of document.querySelectorAll("section.ops")) {
  const table = section.querySelector("table");
  const [ops, headers] = [[...table.tBodies], [...table.tHead.rows[0].cells]];
  const [search, status] = [section.querySelector("input"), section.querySelector("output")];

  const setOpen = (op, isOpen) => {
    op.querySelector("button")?.setAttribute("aria-expanded", isOpen);
    if (op.rows[1]) op.rows[1].hidden = !isOpen;
  };

  const filter = () => {
    const wanted = search.value.toLowerCase();
    for (const op of ops) op.hidden = !`${op.dataset.op} ${op.rows[0].textContent}`.toLowerCase().includes(wanted);
    status.textContent = wanted ? `${ops.filter((op) => !op.hidden).length} of ${ops.length} match` : "";
  };

  const sortBy = (header) => {
    const isNumber = header.classList.contains("n");
    const isAscending = header.ariaSort ? header.ariaSort === "descending" : !isNumber;
    const compare = (...pair) => {
      const [a, b] = pair.map((op) => op.rows[0].cells[header.cellIndex]);
      return isNumber ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    };
    for (const other of headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    table.append(...[...ops].sort((a, b) => (isAscending ? compare(a, b) : compare(b, a))));
  };

  const reveal = (name) => {
    const op = ops.find((one) => one.dataset.op === name);
    search.value = name;
    filter();
    if (op) setOpen(op, true);
    else status.textContent = "That op is not among the costliest; tfprof explain --op shows it.";
    section.scrollIntoView();
    (op?.querySelector("button") ?? search).focus({ preventScroll: true });
  };

  search.addEventListener("input", filter);
  for (const header of headers) header.addEventListener("click", () => sortBy(header));
  for (const op of ops) op.querySelector("button")?.addEventListener("click", () => setOpen(op, op.rows[1].hidden));
  const run = section.closest("article");
  run.addEventListener("choose", ({ detail }) => detail.customdata && reveal(detail.customdata));
  for (const leaf of run.querySelectorAll("button[data-op]")) leaf.addEventListener("click", () => reveal(leaf.dataset.op));
}
