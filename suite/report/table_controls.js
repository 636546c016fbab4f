// Makes each table sortable by a click on a column's title, and gives a long one a filter.
(() => {
  "use strict";
  const MIN_FILTERED_ROWS = 4;
  const EXPONENTS = { p: -12, n: -9, "µ": -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
  const QUANTITY = /^[≈+]?(-?[\d.]+(?:e[-+]?\d+)?)\s*(?:([pnµmkMGTPE])(?=[sBJW]\b|FLOP|Hz|\s|$))?/;
  const collator = new Intl.Collator("en", { numeric: true });

  // Returns the leading number in its base unit, or NaN.
  function parseQuantity(text) {
    const match = QUANTITY.exec(text);
    return match ? match[1] * 10 ** (EXPONENTS[match[2]] ?? 0) : NaN;
  }

  // Cells without a value go last in both directions.
  function sortRows(rows, column, isNumeric, direction) {
    const entries = rows.map((row) => {
      const text = row.cells[column].textContent;
      const value = isNumeric ? parseQuantity(text) : text;
      return { row, value, isMissing: isNumeric ? Number.isNaN(value) : !text };
    });
    const compare = isNumeric ? (a, b) => a - b : collator.compare;
    entries.sort((a, b) =>
      a.isMissing || b.isMissing ? a.isMissing - b.isMissing : direction * compare(a.value, b.value));
    return entries.map((entry) => entry.row);
  }

  // Sorting separates rows from their group's heading, so each gets a copy in a column that only
  // a sorted table shows.
  function addGroupColumn(table) {
    let group = "";
    for (const row of table.rows) {
      if (row.className === "group") {
        group = row.textContent;
        continue;
      }
      const cell = document.createElement(row.rowIndex ? "td" : "th");
      cell.className = "group-name wrapped";
      cell.textContent = group;
      row.prepend(cell);
    }
  }

  // A row is shown if it has every word, and a heading if one of its rows is shown.
  function applyFilter(rows, query) {
    const words = query.toLowerCase().split(/\s+/);
    let heading = null;
    for (const row of rows) {
      if (row.className === "group") {
        heading = row;
        heading.hidden = true;
        continue;
      }
      const text = Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
      if (heading && !row.hidden) heading.hidden = false;
    }
  }

  function addFilter(table, rows) {
    const input = document.createElement("input");
    input.type = "search";
    input.placeholder = input.ariaLabel = "Filter rows";
    input.addEventListener("input", () => {
      applyFilter(rows, input.value);
      table.classList.toggle("filtered", input.value !== "");
    });
    table.before(input);
  }

  // Clicks cycle through ascending, descending and the original order.
  function addSortButton(table, header, rows, dataRows) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const order = { ascending: "descending", descending: null, none: "ascending" }[
        header.ariaSort ?? "none"];
      for (const other of header.parentNode.cells) other.ariaSort = other === header ? order : null;
      table.classList.toggle("sorted", order !== null);
      const isNumeric = header.classList.contains("numeric");
      const direction = order === "ascending" ? 1 : -1;
      for (const row of order ? sortRows(dataRows, header.cellIndex, isNumeric, direction) : rows)
        table.tBodies[0].append(row);
    });
  }

  for (const table of document.querySelectorAll("table")) {
    const rows = Array.from(table.tBodies[0].rows);
    const dataRows = rows.filter((row) => row.className !== "group");
    if (dataRows.length < 2) continue;
    for (const header of table.tHead.rows[0].cells) addSortButton(table, header, rows, dataRows);
    if (dataRows.length < rows.length) addGroupColumn(table);
    if (dataRows.length >= MIN_FILTERED_ROWS) addFilter(table, rows);
  }
})();
