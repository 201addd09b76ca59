// What a reader could not see on the page as it stands: each fault as a line of text.
() => {
  const faults = new Set();
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const ancestors = (node) => (node ? [...ancestors(node.parentElement), node] : []);
  const luminances = new Map();

  // Of colours painted over each other, by WCAG's formula.
  function luminance(colours) {
    if (!luminances.has(String(colours))) {
      for (canvas.fillStyle of ["white", ...colours]) canvas.fillRect(0, 0, 1, 1);
      const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((part) => linear(part / 255));
      luminances.set(String(colours), 0.2126 * red + 0.7152 * green + 0.0722 * blue);
    }
    return luminances.get(String(colours));
  }

  function contrast(colour, over) {
    const behind = ancestors(over).map((node) => getComputedStyle(node).backgroundColor);
    const [one, other] = [luminance([...behind, colour]) + 0.05, luminance(behind) + 0.05];
    return Math.max(one / other, other / one);
  }

  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

  if (document.documentElement.scrollWidth > innerWidth) faults.add("the page scrolls sideways");
  for (const node of document.querySelectorAll("main *:not(:disabled, :disabled *, [aria-disabled=true], option, g, defs *)")) {
    if (!node.checkVisibility()) continue;
    const style = getComputedStyle(node), box = node.getBoundingClientRect();
    const fault = (what) => faults.add(`${what}: ${node.outerHTML.slice(0, 120)}`);
    const drawing = node.ownerSVGElement;
    if ([...node.childNodes].some((child) => child.data?.trim() && child.nodeType === Node.TEXT_NODE)) {
      const room = (drawing ?? node.closest(".card") ?? document.body).getBoundingClientRect();
      if (box.left < room.left - 4 || box.right > room.right + 4) fault("out of its box");
      if (!drawing && node.scrollWidth > node.clientWidth + 1) fault("cut or overflowing");
      if (contrast(drawing ? style.fill : style.color, node) < 4.5) fault("faint text");
      if (parseFloat(style.fontSize) * (drawing ? node.getScreenCTM().a : 1) < 10.5) fault("small text");
      for (const other of (node.closest("[id^=xtick]") && drawing.querySelectorAll("[id^=xtick] text")) || []) {
        if (other !== node && overlap(box, other.getBoundingClientRect())) fault("overlapping ticks");
      }
    }
    if (node.matches(".split i, .grade, .controls :is(button, input, select), .bars rect, [id^=axes] > g:not([id*=axis], [id^=patch]) :is(path, use)")) {
      const colours = drawing ? [style.fill, style.stroke] : [style.backgroundColor, style.borderTopWidth === "0px" ? "none" : style.borderTopColor];
      if (!colours.some((colour) => colour !== "none" && contrast(colour, node.parentElement) >= 3)) fault("faint mark");
    }
  }
  return [...faults];
};
