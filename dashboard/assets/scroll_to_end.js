// Streamlit's own scrolling loses the end while a long chat is laid out, and ignores a change of chat.
const mounted = new WeakSet();

export default function ({ parentElement }) {
  if (mounted.has(parentElement)) return;
  mounted.add(parentElement);
  const main = parentElement.closest(".stMain");
  const listening = new AbortController();
  let following = true;
  let top = 0;
  const noteScroll = () => {
    following = main.scrollHeight - main.scrollTop - main.clientHeight < 8 || (following && main.scrollTop >= top);
    top = main.scrollTop;
  };
  const observer = new ResizeObserver(() => {
    if (!parentElement.isConnected) {
      observer.disconnect();
      listening.abort();
    } else if (following) {
      main.scrollTop = main.scrollHeight;
      top = main.scrollTop;
    }
  });
  main.addEventListener("scroll", noteScroll, { signal: listening.signal });
  observer.observe(main.querySelector(".stMainBlockContainer"));
  observer.observe(main.querySelector(".stBottom") ?? main);
}
