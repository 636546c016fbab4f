// Appended to a report by test_browser.c. It uses the page as a reader would, and replaces it by
// the list of checks that failed.
addEventListener("load", () => {
  const failures = [];
  const check = (condition, name) => condition || failures.push(name);
  const isOnFirstScreen = (element) => {
    const box = element.getBoundingClientRect();
    return box.width > 0 && box.right <= 1440 && box.bottom <= 900;
  };
  const getVisibleRows = (table) =>
    Array.from(table.tBodies[0].rows).filter((row) => row.offsetHeight && row.cells.length > 1);
  const findHeader = (table, title) =>
    Array.from(table.tHead.rows[0].cells).find((cell) => cell.textContent === title);

  const chart = document.querySelector("img");
  const headline = document.querySelector("table");
  check(innerWidth === 1440, "window width");
  check(chart.src.endsWith("overview.png") && chart.naturalWidth > 0, "chart loaded");
  check(isOnFirstScreen(chart) && chart.width > 0.85 * chart.naturalWidth, "chart visible");
  check(isOnFirstScreen(headline), "table visible");
  check(headline.parentNode.scrollWidth <= headline.parentNode.clientWidth, "table not clipped");
  check(findHeader(headline, "Speed-up, kernel"), "speed-up title");
  check(document.documentElement.scrollWidth <= innerWidth, "no horizontal scrolling");

  // This table has group headings, repeated cells, and times in several units.
  for (const details of document.querySelectorAll("details")) details.open = true;
  const table = document.querySelector("tr.group").closest("table");
  const header = findHeader(table, "Mean time");
  const originalText = table.innerText;
  const rowCount = getVisibleRows(table).length;
  const readTimes = () => getVisibleRows(table).map((row) => {
    const [number, unit] = row.cells[header.cellIndex].textContent.split(" ");
    return number * { ns: 1, "µs": 1e3, ms: 1e6, s: 1e9 }[unit];
  });
  for (const direction of [1, -1]) {
    header.querySelector("button").click();
    const times = readTimes();
    check(times.length === rowCount && Math.max(...times) > 1e6 && Math.min(...times) < 1e6, "units");
    check(times.every((time, i) => !i || direction * (time - times[i - 1]) >= 0), "order");
    check(getVisibleRows(table).every((row) => row.cells[0].innerText && row.cells[1].innerText),
      "sorted rows name their problem and scope");
  }
  header.querySelector("button").click();
  check(table.innerText === originalText, "original order");

  const filter = table.previousElementSibling;
  filter.value = "DOT roundtrip";
  filter.dispatchEvent(new Event("input"));
  const rows = getVisibleRows(table);
  check(rows.length > 0 && rows.every((row) => row.innerText.includes("roundtrip")), "filter");
  check(table.innerText.includes("dot,") && !table.innerText.includes("scholes"), "headings");
  filter.value = "";
  filter.dispatchEvent(new Event("input"));
  check(table.innerText === originalText, "filter cleared");
  document.body.textContent = `failures: [${failures.join(", ")}]`;
});
