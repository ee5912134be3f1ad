export default function ({ data, parentElement }) {
  const button = parentElement.querySelector("button") ?? parentElement.appendChild(document.createElement("button"));
  const show = (icon, label) => {
    button.dataset.icon = icon;
    button.ariaLabel = button.title = label;
    button.textContent = data.look === "icon" ? "" : label;
  };
  button.className = `copy ${data.look}`;
  if (!button.dataset.icon) show("content_copy", data.label);
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(data.text);
      show("check", "Copied");
    } catch {
      show("error", "Select the text to copy it");
    }
    setTimeout(() => show("content_copy", data.label), 2000);
  };
}
