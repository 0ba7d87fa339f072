document.querySelectorAll("#classes thead button").forEach((button, column) => {
  button.onclick = () => {
    const header = button.parentElement, body = document.querySelector("#classes tbody");
    const up = header.ariaSort !== "ascending";
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = up ? "ascending" : "descending";
    const text = (row) => row.cells[column].textContent;
    const number = (row) => parseFloat(text(row).replaceAll(",", ""));
    const order = (a, b) =>
      column ? number(a) - number(b) : text(a).localeCompare(text(b), undefined, { numeric: true });
    body.append(...[...body.rows].sort((a, b) => (up ? order(a, b) : order(b, a))));
  };
});

const matrix = document.querySelector("#matrix");
if (matrix) {
  const examples = JSON.parse(document.querySelector("#examples").textContent);
  const dialog = document.querySelector("#cell");
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const describe = (cell) => {
    const names = [cell.parentElement.cells[0], matrix.rows[0].cells[cell.cellIndex]];
    const [label, prediction] = names.map((name) => `\u2068${name.textContent}\u2069`);
    return `Labelled ${label}, predicted ${prediction}: ${cell.textContent}`;
  };
  matrix.onmouseover = ({ target }) => {
    if (target.matches("button")) target.title = describe(target.parentElement);
  };
  matrix.onclick = ({ target }) => {
    if (!target.matches("button")) return;
    const cell = target.parentElement;
    const found = examples[`${cell.parentElement.rowIndex - 1},${cell.cellIndex - 1}`] ?? [];
    dialog.querySelector("h3").textContent = describe(cell);
    dialog.querySelector("div").replaceChildren(
      ...found.flatMap(([confidence, text]) => [
        element("p", { className: "text", dir: "auto", textContent: text }),
        element("p", { className: "note", textContent: `confidence ${confidence}` }),
      ]),
    );
    dialog.showModal();
  };
}
