for (const figure of document.querySelectorAll("figure.slides")) {
  const inputs = [...figure.querySelectorAll("input")];
  const show = () => {
    let slide = 0;
    for (const input of inputs) {
      const values = input.dataset.values.split(" ");
      slide = slide * values.length + input.valueAsNumber;
      input.nextElementSibling.textContent = values[input.valueAsNumber];
      input.setAttribute("aria-valuetext", values[input.valueAsNumber]);
    }
    for (const part of figure.querySelectorAll("[data-slide]")) {
      part.classList.toggle("shown", Number(part.dataset.slide) === slide);
    }
  };
  figure.addEventListener("input", show);
  for (const input of inputs) input.disabled = false;
  show();
}
