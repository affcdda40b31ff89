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

// To a browser that runs this a <noscript> is mere text, so unopened stories cost it nothing.
function tell(unit) {
  const story = unit.querySelector(".story > noscript");
  if (story) story.outerHTML = story.textContent;
}
addEventListener("toggle", (event) => tell(event.target), { capture: true });

function reveal() {
  const unit = document.querySelector(".unit:target");
  if (unit) {
    tell(unit);
    Object.assign(unit, { open: true, hidden: false });
    unit.scrollIntoView();
  }
}
addEventListener("hashchange", reveal);
addEventListener("load", reveal);
