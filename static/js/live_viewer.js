// Shows the end of a file and follows it. An ancestor marked `data-settled` says that it has stopped growing.
import { Log, bytes } from "./live_log.js";

const QUICK_MS = 2000;
const SLOW_MS = 8000;

function link(text, url, role) {
  const element = Object.assign(document.createElement("a"), { textContent: text, href: url });
  element.dataset[role] = "";
  return element;
}

class FileViewer extends HTMLElement {
  // Everything about the file that is open. An answer for an earlier one is dropped.
  #file;
  #timer;
  #showsUploads = false;

  #part = (name) => this.querySelector(`[data-${name}]`);

  connectedCallback() {
    if (this.#file) return;
    const box = this.#part("log");
    this.addEventListener("click", (event) => this.#clicked(event));
    this.#part("find").addEventListener("input", (event) => {
      this.#file.log.filter(event.target.value);
      this.#report();
    });
    this.#part("follow").addEventListener("change", (event) => {
      if (!event.target.checked) return;
      box.scrollTop = box.scrollHeight;
      this.#poll();
    });
    this.#open(this.dataset.url);
  }

  #clicked(event) {
    const tab = event.target.closest("[data-file]");
    const more = event.target.closest(".gap button");
    if (more) this.#fill(more);
    if (!tab || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    this.#choose(tab);
  }

  #choose(tab) {
    for (const each of this.querySelectorAll("[data-file]")) each.removeAttribute("aria-current");
    tab.setAttribute("aria-current", "true");
    this.#open(tab.getAttribute("href"));
  }

  // Once the node's files prove to be lost, the tabs become the logs that the task uploaded.
  #offer(logs) {
    const tabs = this.querySelector(".chips");
    if (!tabs || !logs?.length || this.#showsUploads) return;
    this.#showsUploads = true;
    tabs.replaceChildren(...logs.map(({ name, url }) => link(name, url, "file")));
    const current = [...tabs.children].find((tab) => tab.getAttribute("href") === this.#file.url);
    if (current) current.setAttribute("aria-current", "true");
    else this.#choose(tabs.firstElementChild);
  }

  #open(url) {
    this.#file = { url, log: new Log(this.#part("log")), ticket: "", pause: QUICK_MS, settledReads: 0 };
    this.#file.log.filter(this.#part("find").value);
    this.#part("download").href = `${url}?download`;
    this.#part("log").hidden = true;
    this.#part("status").textContent = this.#part("source").textContent = "";
    this.#say("Reading it from the node…");
    this.#poll();
  }

  async #read(file, query) {
    const address = `${file.url}?${new URLSearchParams({ format: "text", ...query })}`;
    let answer;
    try {
      const reply = await fetch(address, { headers: { Opening: file.ticket } });
      answer = { ...(await reply.json()), missing: reply.status === 404 };
    } catch {
      answer = { detail: "Batchdeck did not send the file." };
    }
    file.ticket = answer.ticket ?? file.ticket;
    if (file === this.#file) this.#offer(answer.uploaded_logs);
    if (file !== this.#file) return null;
    if (answer.detail) this.#say(answer.detail, true, answer.allow_url);
    return answer;
  }

  async #poll() {
    const file = this.#file;
    if (file.reading) return;
    clearTimeout(this.#timer);
    const settled = Boolean(this.closest("[data-settled]"));
    file.reading = true;
    const chunk = await this.#read(file, file.log.end === null ? {} : { after: file.log.end });
    file.reading = false;
    if (!chunk) return;
    file.pause = !chunk.detail && chunk.size !== file.size ? QUICK_MS : Math.min(SLOW_MS, file.pause * 1.5);
    // The first read after a task ends can be one that was shared from just before.
    file.settledReads = settled && (!chunk.detail || chunk.missing) ? file.settledReads + 1 : 0;
    if (!chunk.detail) this.#show(chunk);
    this.#later();
  }

  #later() {
    const file = this.#file;
    this.#timer = setTimeout(() => {
      if (!this.isConnected) return;
      const finished = file.binary || (file.settledReads > 1 && this.closest("[data-settled]"));
      if (document.hidden || finished || !this.#part("follow").checked) this.#later();
      else this.#poll();
    }, file.pause);
  }

  #show(chunk) {
    const [file, box] = [this.#file, this.#part("log")];
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
    Object.assign(file, { size: chunk.size, modified: chunk.modified, binary: !chunk.is_text });
    box.hidden = file.binary || !chunk.size;
    if (file.binary) this.#say("This is not UTF-8 text. It may be a binary file, or UTF-16. Download it to open it.");
    else if (chunk.upload_warning) this.#say(chunk.upload_warning, true);
    else this.#say(chunk.size ? "" : "This file is empty.");
    this.#part("source").textContent = chunk.uploaded_to ? `Uploaded copy: ${chunk.uploaded_to}` : "";
    if (!file.binary) file.log.append(chunk);
    if (atEnd) {
      file.log.dropOldest();
      box.scrollTop = box.scrollHeight;
    }
    this.#report();
  }

  async #fill(button) {
    const [file, gap, box] = [this.#file, button.closest(".gap"), this.#part("log")];
    if (gap.inert) return;
    gap.inert = true;
    const chunk = await this.#read(file, { start: gap.dataset.start, end: gap.dataset.end, side: button.value });
    gap.inert = false;
    if (!chunk || chunk.detail || !gap.isConnected) return;
    const fromEnd = box.scrollHeight - box.scrollTop;
    file.log.fill(gap, chunk);
    // Earlier lines appear above the ones being read, which stay where they are.
    if (button.value === "bottom") box.scrollTop = box.scrollHeight - fromEnd;
    box.focus({ preventScroll: true });
    this.#say(chunk.upload_warning ?? "", true);
    this.#report();
  }

  #say(text, failed = false, allowUrl = "") {
    const notice = this.#part("notice");
    if (notice.firstChild?.textContent !== text) {
      notice.replaceChildren(text, ...(allowUrl ? [" ", link("Allow it", allowUrl, "dialog")] : []));
    }
    notice.hidden = !text;
    notice.classList.toggle("wait", failed);
  }

  #report() {
    const { size, modified, log } = this.#file;
    if (size === undefined) return;
    const changed = modified && new Date(modified).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
    const matches = log.matches !== null && `${log.matches} of the lines shown ${log.matches === 1 ? "matches" : "match"}`;
    this.#part("status").textContent = [bytes(size), changed && `changed ${changed}`, matches].filter(Boolean).join(" · ");
    this.#part("masked").hidden = !log.element.textContent.includes("[redacted]");
  }
}

customElements.define("file-viewer", FileViewer);
