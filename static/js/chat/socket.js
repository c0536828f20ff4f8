/** The websocket of docs/websocket.md. It reconnects, and sends again whatever got no reply. */

import { Refusal } from "./api.js";

const PING_EVERY = 15_000;
const LONGEST_WAIT = 8_000;

export class Socket {
  #socket = null;
  #waiting = new Map();
  #lastRef = 0;
  #failures = 0;
  #retry = null;
  #heard = true;
  #listener;

  /** `listener` has `event(event)`, `connected(again)` and `lost(failures)`. */
  constructor(listener) {
    this.#listener = listener;
    this.#connect();
    setInterval(() => this.#checkPulse(), PING_EVERY);
    window.addEventListener("online", () => this.#socket ?? this.#connect());
  }

  /** Resolves with the reply, however many connections that takes. */
  request(message) {
    const ref = ++this.#lastRef;
    return new Promise((resolve, reject) => {
      const text = JSON.stringify({ ...message, ref });
      this.#waiting.set(ref, { text, resolve, reject });
      this.#send(text);
    });
  }

  #send(text) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(text);
  }

  #connect() {
    clearTimeout(this.#retry);
    this.#heard = true;
    this.#socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/chat`);
    this.#socket.onopen = () => {
      for (const { text } of this.#waiting.values()) this.#send(text);
      this.#listener.connected(this.#failures > 0);
      this.#failures = 0;
    };
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => this.#drop();
  }

  #receive(message) {
    this.#heard = true;
    const waiting = this.#waiting.get(message.ref);
    this.#waiting.delete(message.ref);
    if (!waiting) this.#listener.event(message);
    else if (message.type === "error") waiting.reject(new Refusal(message));
    else waiting.resolve(message);
  }

  #drop() {
    Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = null;
    this.#failures += 1;
    // Spread out, so that a restarted server is not met by every tab at once.
    const wait = Math.min(LONGEST_WAIT, 250 * 2 ** this.#failures) * (0.5 + Math.random() / 2);
    this.#retry = setTimeout(() => this.#connect(), wait);
    this.#listener.lost(this.#failures);
  }

  /** After a laptop's sleep or a change of network, a dead socket can still look open. */
  #checkPulse() {
    if (!this.#socket) return;
    if (!this.#heard) return this.#drop();
    this.#heard = false;
    this.#send(JSON.stringify({ type: "ping" }));
  }
}
