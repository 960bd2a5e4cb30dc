// The status page. It polls /spanline/status and changes the document in place, so that a selection
// or an open section outlasts a refresh. The worker's text reaches the page through textContent
// alone: names and errors are users' text.

/**
 * @typedef {"good" | "calm" | "off" | "warn" | "bad"} Tone
 * @typedef {{text: string, tone?: Tone}} Cell
 * @typedef {{time: number, lag_seconds: number | null, changes_per_second: number}} Sample
 * @typedef {{time: number, value: number | null}} Point
 * @typedef {{from: number, to: number}} Period Unix milliseconds, by the worker's clock.
 * @typedef {{short_token: string, token: string, position: string, lag_seconds: number, state: string}} Partition
 * @typedef {{kind: "sink" | "partition", name: string, text: string}} Holder
 * @typedef {keyof typeof SEVERITIES} Severity
 * @typedef {{kind: string, severity: Severity, label: string, text: string}} Concern
 * @typedef {{worker_id: string, time: string, error: string}} FailedReload
 * @typedef {{state: string, tables: {dropped: number}, text: string}} Backfill Or a snapshot.
 *
 * @typedef {object} Sink
 * @property {string} name
 * @property {string} type
 * @property {string} delivery
 * @property {number | null} lag_seconds
 * @property {number} records
 * @property {number} bytes
 * @property {number} dead_letters
 *
 * @typedef {object} Connector
 * @property {string} name
 * @property {string} source
 * @property {keyof typeof ACTIVITIES} activity
 * @property {boolean} is_scanning
 * @property {Backfill | null} backfill
 * @property {string | null} watermark
 * @property {number | null} lag_seconds
 * @property {number | null} retention_left_seconds
 * @property {number} changes_read
 * @property {number} changes_per_second
 * @property {number} retries
 * @property {number} memory_bytes
 * @property {string | null} cause
 * @property {string | null} error
 * @property {string | null} advice
 * @property {Severity} severity
 * @property {Concern[]} concerns
 * @property {Holder | null} held_by
 * @property {{reading: number, waiting: number, finished: number}} partitions
 * @property {Partition[]} slowest_partitions
 * @property {Sink[]} sinks
 * @property {Sample[]} [history]
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {string} worker
 * @property {string} time
 * @property {number} memory_budget_bytes
 * @property {FailedReload[]} failed_reloads
 * @property {Connector[]} connectors
 */

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const HISTORY_MS = 600_000;
/** Samples further apart than this are not joined by a line. */
const GAP_MS = 5000;
const MINUTE = 60, HOUR = 3600, DAY = 86400;
/** With no more connectors than this, each starts with its details open. */
const FEW_CONNECTORS = 3;
const AUTHORIZATION_KEY = "spanline-authorization";
const UNKNOWN = "–";

/** Worst first. @satisfies {Record<string, {tone: Tone, meaning: string}>} */
const ACTIVITIES = {
  failed: { tone: "bad", meaning: "It stays down until it is restarted" },
  unassigned: { tone: "bad", meaning: "No worker of the cluster has one of its tasks" },
  stuck: { tone: "bad", meaning: "The watermark is not moving" },
  retrying: { tone: "warn", meaning: "It will try again by itself" },
  starting: { tone: "off", meaning: "Opening the source and the sinks" },
  stopping: { tone: "off", meaning: "The sinks are finishing" },
  paused: { tone: "off", meaning: "Nothing is read until it is resumed" },
  stopped: { tone: "off", meaning: "Nothing is read until it is resumed" },
  flowing: { tone: "good", meaning: "Delivering changes" },
  idle: { tone: "calm", meaning: "Nothing new to deliver" },
  complete: { tone: "calm", meaning: "It has reached its end" },
};

/** Worst first. @satisfies {Record<string, Tone | undefined>} */
const SEVERITIES = { critical: "bad", warning: "warn", none: undefined };

// Spelling ----------------------------------------------------------------------------------------

/** @param {number} value */
function spellCount(value) {
  return value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

/** @param {number | null} seconds */
function spellDuration(seconds) {
  if (seconds === null) return UNKNOWN;
  if (seconds < 1) return `${Math.max(0, Math.floor(seconds * 1000))} ms`;
  if (seconds < MINUTE) return `${spellCount(seconds)} s`;
  /** @type {(unit: number, name: string, part: number, partName: string) => string} */
  const inUnits = (unit, name, part, partName) => {
    const parts = Math.floor((seconds % unit) / part);
    return `${Math.floor(seconds / unit)} ${name}` + (parts > 0 ? ` ${parts} ${partName}` : "");
  };
  if (seconds < HOUR) return inUnits(MINUTE, "min", 1, "s");
  return seconds < DAY ? inUnits(HOUR, "h", MINUTE, "min") : inUnits(DAY, "d", HOUR, "h");
}

/** @param {number} bytes */
function spellBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${spellCount(bytes / 1024 ** power)} ${units[power]}`;
}

/** @param {string | null} time RFC 3339, in UTC. */
function spellTime(time) {
  return time === null ? UNKNOWN : `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
}

/** @param {Connector} connector @param {string} kind Of a concern. */
function toneOfConcern({ concerns }, kind) {
  return SEVERITIES[concerns.find((concern) => concern.kind === kind)?.severity ?? "none"];
}

/** @param {Connector} connector @returns {Cell} */
function spellRetention(connector) {
  const left = connector.retention_left_seconds;
  return { text: left === 0 ? "none" : spellDuration(left), tone: toneOfConcern(connector, "retention") };
}

/** The cause, then the concerns. A pause needs no explaining. @param {Connector} connector @returns {Cell[]} */
function spellProblems({ activity, cause, error, concerns }) {
  const isAtRest = (activity === "paused" || activity === "stopped") && error === null;
  return [
    ...(cause === null || isAtRest ? [] : [{ text: cause, tone: ACTIVITIES[activity].tone }]),
    ...concerns.map(({ text, severity }) => ({ text, tone: SEVERITIES[severity] })),
  ];
}

/** Null unless it is under way, or did not send every table. @param {Connector} connector @returns {Cell | null} */
function spellUnfinishedBackfill({ backfill }) {
  if (!backfill) return null;
  if (backfill.state === "cancelled" || backfill.tables.dropped > 0) return { text: backfill.text, tone: "warn" };
  return backfill.state === "done" ? null : { text: backfill.text };
}

// The document ------------------------------------------------------------------------------------

/** @param {string} selector @param {ParentNode} within */
function find(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/** @param {string} selector Of a template. */
function instantiate(selector) {
  const { content } = /** @type {HTMLTemplateElement} */ (find(selector));
  return document.importNode(find("*", content), true);
}

/** @param {HTMLElement} element @param {string | Cell} content */
function write(element, content) {
  const { text, tone } = typeof content === "string" ? { text: content, tone: undefined } : content;
  if (element.textContent !== text) element.textContent = text;
  if (tone) element.dataset.tone = tone;
  else delete element.dataset.tone;
}

/** @param {HTMLElement} element @param {string | Cell | null | undefined} content */
function writeOrHide(element, content) {
  write(element, content ?? "");
  element.hidden = !content;
}

/**
 * Gives `parent` one child for each item, reusing those that it has.
 * @template T
 * @param {HTMLElement} parent @param {string} tag @param {T[]} items
 * @param {(child: HTMLElement, item: T) => void} fill
 */
function writeChildren(parent, tag, items, fill) {
  while (parent.children.length > items.length) parent.lastElementChild?.remove();
  while (parent.children.length < items.length) parent.append(document.createElement(tag));
  items.forEach((item, i) => fill(/** @type {HTMLElement} */ (parent.children[i]), item));
}

/** @param {HTMLElement} table @param {(string | Cell)[][]} rows */
function writeRows(table, rows) {
  writeChildren(find("tbody", table), "tr", rows, (row, cells) => writeChildren(row, "td", cells, write));
}

// Charts ------------------------------------------------------------------------------------------

/** The least of 1, 2, 5, 10, 20... that is not below `value`. @param {number} value */
function roundCount(value) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return decade * ([1, 2, 5].find((step) => step * decade >= value) ?? 10);
}

/** At least 10 s, so that a healthy lag looks small. @param {number} seconds */
function roundDuration(seconds) {
  const unit = [DAY, HOUR, MINUTE].find((size) => seconds > size / 2) ?? 1;
  return Math.max(10, unit * roundCount(seconds / unit));
}

/** Splits the points wherever values are missing. @param {Point[]} points */
function unbrokenRuns(points) {
  /** @type {{time: number, value: number}[][]} */
  const runs = [];
  let previous = -Infinity;
  for (const { time, value } of points) {
    if (value !== null && time - previous > GAP_MS) runs.push([]);
    if (value !== null) runs[runs.length - 1].push({ time, value });
    previous = value === null ? -Infinity : time;
  }
  return runs;
}

/** A value over time. Its caption has the present value, or the one under the pointer. */
class Chart {
  static WIDTH = 600;
  static HEIGHT = 100;

  element = instantiate("#chart");
  /** @type {Point[]} */
  #points = [];
  /** @type {Period} */
  #period = { from: 0, to: 1 };
  /** @type {number | null} From 0 at the left edge to 1 at the right. */
  #pointer = null;

  /**
   * @param {string} title
   * @param {(value: number) => string} spell
   * @param {(value: number) => number} roundUp Gives the top of the axis.
   */
  constructor(title, spell, roundUp) {
    this.title = title;
    this.spell = spell;
    this.roundUp = roundUp;
    const plot = find("svg", this.element);
    plot.setAttribute("aria-label", `${title} over time`);
    plot.addEventListener("pointermove", (event) => {
      const { left, width } = plot.getBoundingClientRect();
      this.#pointer = (event.clientX - left) / width;
      this.#caption();
    });
    plot.addEventListener("pointerleave", () => {
      this.#pointer = null;
      this.#caption();
    });
  }

  /** @param {Point[]} points Oldest first; at least one. @param {Period} period */
  show(points, period) {
    this.#points = points;
    this.#period = period;
    const top = this.roundUp(Math.max(...points.map(({ value }) => value ?? 0)));
    let line = "", area = "";
    for (const run of unbrokenRuns(points)) {
      const corners = run.map(({ time, value }) => {
        const y = Chart.HEIGHT * (1 - Math.max(value, 0) / top);
        return `${this.#x(time)},${y.toFixed(1)}`;
      });
      const path = `M${corners.join(" ")}`;
      line += `${path}h0`; // Makes a lone point visible.
      area += `${path}V${Chart.HEIGHT}H${this.#x(run[0].time)}Z`;
    }
    find(".line", this.element).setAttribute("d", line);
    find(".area", this.element).setAttribute("d", area);
    write(find(".top", this.element), this.spell(top));
    write(find(".since", this.element), `${spellDuration((period.to - period.from) / 1000)} ago`);
    this.#caption();
  }

  /** @param {number} time */
  #x(time) {
    const { from, to } = this.#period;
    return ((Chart.WIDTH * (time - from)) / (to - from)).toFixed(1);
  }

  #caption() {
    const { from, to } = this.#period;
    const wanted = from + (this.#pointer ?? 1) * (to - from);
    const { time, value } = this.#points.reduce((nearest, point) =>
      Math.abs(point.time - wanted) <= Math.abs(nearest.time - wanted) ? point : nearest);
    const isPointed = this.#pointer !== null;
    const when = isPointed ? ` at ${new Date(time).toISOString().slice(11, 19)} UTC` : "";
    write(find(".title", this.element), this.title + when);
    write(find(".value", this.element), value === null ? UNKNOWN : this.spell(value));
    find(".cursor", this.element).setAttribute("d", isPointed ? `M${this.#x(time)},0V${Chart.HEIGHT}` : "");
  }
}

// Connectors --------------------------------------------------------------------------------------

/** A connector's row, which opens to show its details. */
class Card {
  element = /** @type {HTMLDetailsElement} */ (instantiate("#connector"));
  /** @type {Sample[]} */
  samples = [];
  #lag = new Chart("Lag", spellDuration, roundDuration);
  #rate = new Chart("Changes a second", spellCount, roundCount);
  #showDetails = () => {};

  /** @param {boolean} isOpen */
  constructor(isOpen) {
    this.element.open = isOpen;
    this.element.addEventListener("toggle", () => this.#showDetails());
    this.#part(".lag").append(this.#lag.element);
    this.#part(".rate").append(this.#rate.element);
  }

  /** @param {string} selector */
  #part(selector) {
    return find(selector, this.element);
  }

  /** @param {Connector} connector @param {number} now */
  record({ history, lag_seconds, changes_per_second }, now) {
    const earlier = (history ?? this.samples).filter(({ time }) => now - HISTORY_MS <= time && time < now);
    this.samples = [...earlier, { time: now, lag_seconds, changes_per_second }];
  }

  /** @param {Connector} connector @param {Period} period */
  show(connector, period) {
    const tone = SEVERITIES[connector.severity] ?? ACTIVITIES[connector.activity].tone;
    this.element.dataset.tone = tone;
    write(this.#part(".activity"), { text: connector.activity, tone });
    write(this.#part(".name"), connector.name);
    write(this.#part(".row-lag"), { text: spellDuration(connector.lag_seconds), tone: toneOfConcern(connector, "lag") });
    write(this.#part(".row-retention"), spellRetention(connector));
    write(this.#part(".row-rate"), spellCount(connector.changes_per_second));
    writeChildren(this.#part(".problems"), "span", spellProblems(connector), write);
    writeOrHide(this.#part(".row-backfill"), spellUnfinishedBackfill(connector));

    // Drawing the charts of hundreds of closed rows each second would be wasted.
    this.#showDetails = () => this.element.open && this.#writeDetails(connector, period);
    this.#showDetails();
  }

  /** @param {Connector} connector @param {Period} period */
  #writeDetails(connector, period) {
    const part = (/** @type {string} */ selector) => this.#part(selector);
    const { activity, held_by: holder, partitions } = connector;
    const isStuck = activity === "stuck";

    write(part(".meaning"), connector.is_scanning && activity === "flowing" ? "Copying rows" : ACTIVITIES[activity].meaning);
    write(part(".source"), connector.source);
    writeOrHide(part(".advice"), connector.advice);
    writeOrHide(part(".backfill"), spellUnfinishedBackfill(connector) ? null : connector.backfill?.text);
    writeOrHide(part(".waiting-for"), holder && `Holding the watermark: ${holder.text}`);

    this.#lag.show(this.samples.map((s) => ({ time: s.time, value: s.lag_seconds })), period);
    this.#rate.show(this.samples.map((s) => ({ time: s.time, value: s.changes_per_second })), period);

    write(part(".watermark"), spellTime(connector.watermark));
    write(part(".retention"), spellRetention(connector));
    write(part(".changes"), spellCount(connector.changes_read));
    write(part(".retries"), spellCount(connector.retries));
    write(part(".memory"), spellBytes(connector.memory_bytes));

    /** @type {(kind: string, name: string, text?: string) => Cell} */
    const named = (kind, name, text = name) => ({
      text,
      tone: isStuck && holder?.kind === kind && holder.name === name ? "bad" : undefined,
    });
    writeRows(part(".sinks"), connector.sinks.map((sink) => [
      named("sink", sink.name),
      sink.type,
      sink.delivery,
      spellDuration(sink.lag_seconds),
      spellCount(sink.records),
      spellBytes(sink.bytes),
      { text: spellCount(sink.dead_letters), tone: sink.dead_letters > 0 ? "warn" : undefined },
    ]));

    const counts = Object.entries(partitions).map(([state, count]) => `${spellCount(count)} ${state}`);
    write(part(".partitions"), `Partitions: ${counts.join(", ")}`);
    writeRows(part(".slowest"), connector.slowest_partitions.map((partition) => [
      named("partition", partition.token, partition.short_token),
      partition.state,
      spellTime(partition.position),
      spellDuration(partition.lag_seconds),
    ]));
  }
}

/** @type {Map<string, Card>} By the connector's name. */
let cards = new Map();

/** The healthy all rank alike, so that rows keep their places as changes come and go. @param {Connector[]} connectors */
function worstFirst(connectors) {
  const activities = Object.keys(ACTIVITIES), severities = Object.keys(SEVERITIES);
  const rank = (/** @type {Connector} */ { severity, activity }) =>
    severities.indexOf(severity) * activities.length + Math.min(activities.indexOf(activity), activities.indexOf("starting"));
  return [...connectors].sort((a, b) => rank(a) - rank(b));
}

/** @param {Connector[]} connectors @param {number} now */
function showConnectors(connectors, now) {
  const isFew = connectors.length <= FEW_CONNECTORS;
  const shown = worstFirst(connectors).map((connector) => ({ connector, card: cards.get(connector.name) ?? new Card(isFew) }));
  cards = new Map(shown.map(({ connector, card }) => [connector.name, card]));
  for (const { connector, card } of shown) card.record(connector, now);

  // All charts share one time axis, which grows by the minute until it spans the history.
  const oldest = Math.min(now - 1, ...shown.map(({ card }) => card.samples[0].time));
  const period = { from: now - Math.ceil((now - oldest) / 60_000) * 60_000, to: now };
  for (const { connector, card } of shown) card.show(connector, period);

  const list = find("#connectors");
  const elements = shown.map(({ card }) => card.element);
  if (elements.length !== list.children.length || elements.some((element, i) => element !== list.children[i]))
    list.replaceChildren(...elements);
}

/** What the header counts a connector under. @param {Connector} connector */
function labelsOf({ activity, concerns }) {
  return [
    { label: activity, tone: ACTIVITIES[activity].tone },
    ...concerns.map(({ label, severity }) => ({ label, tone: SEVERITIES[severity] })),
  ];
}

/** @param {Connector[]} connectors @returns {(Cell & {label: string})[]} Such as "2 flowing", worst first. */
function summarize(connectors) {
  const all = connectors.flatMap(labelsOf);
  const labels = new Set([...Object.keys(ACTIVITIES), ...all.map(({ label }) => label).sort()]);
  const counts = [...labels].flatMap((label) => {
    const found = all.filter((each) => each.label === label);
    return found.length > 0 ? [{ label, text: `${found.length} ${label}`, tone: found[0].tone }] : [];
  });
  return ["bad", "warn", "off", "good", "calm"].flatMap((tone) => counts.filter((count) => count.tone === tone));
}

const filter = /** @type {HTMLInputElement} */ (find("#filter"));

/** One of the header's labels selects just what it counts. Other text may be anywhere in a row. */
function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  const connectors = latest?.status.connectors ?? [];
  const hasLabel = (/** @type {Connector} */ connector) => labelsOf(connector).some(({ label }) => label === wanted);
  const hasText = (/** @type {Connector} */ connector) =>
    [connector.name, connector.cause ?? "", ...labelsOf(connector).map(({ label }) => label)]
      .some((text) => text.toLowerCase().includes(wanted));
  const matches = new Set(connectors.filter(connectors.some(hasLabel) ? hasLabel : hasText).map(({ name }) => name));
  for (const [name, card] of cards) card.element.hidden = !matches.has(name);
  find("#no-match").hidden = matches.size > 0;
  for (const button of find("#summary").querySelectorAll("button"))
    button.setAttribute("aria-pressed", String(button.value === wanted));
}

// The worker --------------------------------------------------------------------------------------

/** @type {{status: Status, receivedAt: number} | null} */
let latest = null;

/** @param {Status} status */
function showStatus(status) {
  const { connectors } = status;
  const summary = summarize(connectors);
  const used = connectors.reduce((sum, connector) => sum + connector.memory_bytes, 0);
  const memory = `${spellBytes(used)} of ${spellBytes(status.memory_budget_bytes)} in flight`;
  const news = status.failed_reloads.length > 0 && summary[0]?.tone !== "bad" ? "Reload failed" : summary[0]?.text;
  document.title = [news, status.worker, "spanline"].filter(Boolean).join(" · ");
  write(find("#worker"), `${status.version} · ${status.worker} · ${memory}`);
  writeChildren(find("#summary"), "li", summary, (item, count) =>
    writeChildren(item, "button", [count], (button) => {
      button.className = "badge";
      button.setAttribute("value", count.label);
      write(button, count);
    }));
  find("#reloads").hidden = status.failed_reloads.length === 0;
  writeChildren(find("#reloads"), "p", status.failed_reloads, (notice, { worker_id, time, error }) => {
    notice.className = "notice";
    write(notice, `A reload failed on ${worker_id} at ${spellTime(time)}: ${error}\nCorrect the file, and send that worker SIGHUP.`);
  });
  find("#empty").hidden = connectors.length > 0;
  find("main").hidden = connectors.length === 0;
  showConnectors(connectors, Date.parse(status.time));
  applyFilter();
}

/** @param {string | null} problem Why there is no fresh status. */
function showOutage(problem) {
  const age = latest ? ` The figures below are from ${spellTime(latest.status.time)}.` : "";
  writeOrHide(find("#outage"), problem && `${problem} Trying again.${age}`);
  document.body.classList.toggle("stale", problem !== null);
  if (problem !== null) document.title = "No status · spanline";
}

/** @param {string} challenge The worker's WWW-Authenticate, which says what it takes. */
function askForCredentials(challenge) {
  showOutage(null);
  for (const selector of ["#worker", "#summary", "#connectors"]) find(selector).replaceChildren();
  for (const selector of ["#empty", "#reloads", "main"]) find(selector).hidden = true;
  document.title = "Sign in · spanline";
  const takesPassword = challenge.includes("password");
  const takesToken = challenge.includes("token") || !takesPassword;
  find("#by-password").hidden = !takesPassword;
  find("#by-token").hidden = !takesToken;
  find("#either").hidden = !(takesPassword && takesToken);
  find("#refusal").hidden = sessionStorage.getItem(AUTHORIZATION_KEY) === null;
  sessionStorage.removeItem(AUTHORIZATION_KEY);
  find("#sign-in").hidden = false;
  find(takesPassword ? "#user" : "#token").focus();
}

/** The Authorization header for what the form holds. */
function readCredentials() {
  const [user, password, token] = ["#user", "#password", "#token"].map(
    (selector) => /** @type {HTMLInputElement} */ (find(selector)).value);
  if (token.trim() !== "") return `Bearer ${token.trim()}`;
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
}

/** The history is most of a reply, so it is asked for only when the page has missed some. */
async function requestStatus() {
  const hasHistory = latest !== null && Date.now() - latest.receivedAt < GAP_MS;
  const authorization = sessionStorage.getItem(AUTHORIZATION_KEY);
  const response = await fetch(`/spanline/status${hasHistory ? "" : "?history=true"}`, {
    // The first header keeps the worker from calling up the browser's own sign-in dialog.
    headers: { "X-Requested-With": "spanline-page", ...(authorization !== null && { Authorization: authorization }) },
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const challenge = response.headers.get("WWW-Authenticate") ?? "";
  return { code: response.status, challenge, body: await response.json().catch(() => null) };
}

/** Goes on for ever, unless the worker wants credentials. */
async function poll() {
  const reply = await requestStatus().catch(() => null);
  if (reply?.code === 401) return askForCredentials(reply.challenge);
  setTimeout(poll, POLL_MS);
  if (reply === null) return showOutage("The worker cannot be reached.");
  if (!reply.body?.connectors)
    return showOutage(`The worker gave no status (HTTP ${reply.code}: ${reply.body?.message ?? "unreadable reply"}).`);
  latest = { status: reply.body, receivedAt: Date.now() };
  showOutage(null);
  showStatus(latest.status);
}

find("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(AUTHORIZATION_KEY, readCredentials());
  const form = /** @type {HTMLFormElement} */ (find("#sign-in"));
  form.reset();
  form.hidden = true;
  poll();
});

filter.addEventListener("input", applyFilter);
find("#summary").addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  filter.value = filter.value === target.value ? "" : target.value;
  applyFilter();
});

poll();
