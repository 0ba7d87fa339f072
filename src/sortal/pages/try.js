const find = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function highlight(text, spans) {
  const characters = [...text]; // Spans count characters, where strings count UTF-16 units.
  const most = spans.reduce((most, span) => Math.max(most, Math.abs(span.weight)), 1e-9);
  let done = 0;
  for (const { start, end, weight } of spans) {
    const mark = document.createElement("mark");
    mark.textContent = characters.slice(start, end).join("");
    mark.className = weight > 0 || -weight < most / 10 ? "for" : "against";
    mark.style.setProperty("--w", Math.abs(weight) / most);
    find("words").append(characters.slice(done, start).join(""), mark);
    done = end;
  }
  find("words").append(characters.slice(done).join(""));
}

function show(found, text, candidates) {
  const ranked = candidates
    ? found.scores.map((score, at) => ({ label: candidates[at], score })).sort((a, b) => b.score - a.score)
    : (found.top ?? []);
  const chosen = candidates ? "Best candidate" : [found.prediction].flat().join(", ") || "No label";
  find("answer").textContent =
    found.prediction === null ? "Not sure" : `${chosen} (${percent(found.confidence)})`;
  highlight(candidates ? ranked[0].label : text, found.spans);
  for (const { label, score } of ranked) {
    const row = find("scores").insertRow();
    Object.assign(row.insertCell(), { textContent: label, className: "left", dir: "auto" });
    row.insertCell().textContent = percent(score);
  }
}

document.querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  const text = find("text").value;
  const candidates = find("candidates")?.value.split("\n").filter((line) => line.trim());
  const items = candidates ? { questions: [{ question: text, candidates }] } : { texts: [text], top: 5 };
  try {
    const response = await fetch("v1/predict", {
      method: "POST",
      headers: find("key") ? { Authorization: `Bearer ${find("key").value}` } : {},
      body: JSON.stringify({ ...items, explain: true }),
    });
    const body = await response.json();
    for (const id of ["words", "scores"]) find(id).replaceChildren();
    if (!response.ok) throw new Error(body.error);
    show(body.predictions[0], text, candidates);
  } catch (error) {
    find("answer").textContent = error.message;
  }
};
