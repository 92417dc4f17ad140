// uPlot fails at load if the browser's language is no valid tag, as with en-US@posix on some Linux systems.

try {
  new Intl.NumberFormat(navigator.language);
} catch {
  Object.defineProperty(navigator, "language", { value: "en" });
}
