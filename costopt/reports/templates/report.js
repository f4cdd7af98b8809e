const element = (id) => document.getElementById(id);
const place = (point) => [100 * point.specificity, 100 - 100 * point.sensitivity];
const amount = (value) =>
  value.toLocaleString("en", Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

function move(id, point) {
  const [x, y] = place(point);
  element(id).setAttribute("cx", x);
  element(id).setAttribute("cy", y);
}

function show(index) {
  const point = control.points[index];
  const events = 1000 * control.prevalence;
  const rounded = (value) => Number(value.toFixed(events < 10 ? 1 : 0));
  const caught = rounded(events * point.sensitivity);
  const texts = {
    label: `${index}${index === control.recommended ? " (recommended)" : ""}`,
    number: index,
    caught,
    missed: rounded(rounded(events) - caught),
    needless: rounded((1000 - events) * (1 - point.specificity)),
    cost: amount(1000 * point.expected_cost),
    rule: amount(point.threshold ?? point.cost_multiplier),
  };
  for (const [name, cost] of Object.entries(control.baselines)) {
    const difference = 1000 * (cost - point.expected_cost);
    if (cost !== null) texts[name] = `${amount(Math.abs(difference))} ${difference >= 0 ? "less" : "more"}`;
  }
  for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
  element("point").value = index;
  move("marker", point);
}

element("curve").setAttribute("points", control.points.map(place).join(" "));
move("home", control.points[control.recommended]);
element("point").addEventListener("input", (event) => show(Number(event.target.value)));
element("reset").addEventListener("click", () => show(control.recommended));
show(control.recommended);
