// The page reads well without this; it adds the zoom, the filter, and opening a linked story.
const listen = (id, act) =>
  document.getElementById(id)?.addEventListener("input", (event) => act(event.target.value));

listen("zoom", (level) => {
  document.querySelector(".lanes").style.width = `${100 * 2 ** level}%`;
});

listen("filter", (text) => {
  const words = text.toLowerCase().split(/\s+/);
  for (const summary of document.querySelectorAll(".unit > summary")) {
    const line = summary.textContent.toLowerCase();
    summary.parentElement.hidden = !words.every((word) => line.includes(word));
  }
});

function reveal() {
  const unit = document.querySelector(".unit:target");
  if (unit) {
    Object.assign(unit, { open: true, hidden: false });
    unit.scrollIntoView();
  }
}
addEventListener("hashchange", reveal);
addEventListener("load", reveal);
