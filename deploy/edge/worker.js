// Keeps refusing, at the edge, a client whose address the origin has refused. See docs/gateways.md.

const MAX_CLIENTS = 10_000;
const MAX_SECONDS = 24 * 60 * 60;

/**
 * Refusals by host and client, oldest first. Each isolate has its own.
 * @type {Map<string, {until: number, reason: string}>}
 */
const refusals = new Map();

/** @satisfies {ExportedHandler} */
export default {
  async fetch(request) {
    const client = clientKey(request.headers.get("CF-Connecting-IP") ?? "");
    const key = `${new URL(request.url).hostname} ${client}`;
    const known = refusals.get(key);
    const seconds = Math.ceil(((known?.until ?? 0) - Date.now()) / 1000);
    if (known && seconds > 0) {
      return refuse(client, known.reason, seconds);
    }
    refusals.delete(key);

    const response = await fetch(request);
    // The address must be this client's: an origin that does not trust Cloudflare sees another.
    const named = clientKey(response.headers.get("Flyball-Client") ?? "");
    if (response.status === 429 && client !== "" && named === client) {
      remember(key, response.headers);
    }
    return response;
  },
};

/**
 * @param {string} key
 * @param {Headers} headers the origin's refusal
 */
function remember(key, headers) {
  const seconds = Math.min(Number(headers.get("Retry-After")), MAX_SECONDS);
  if (!(seconds > 0)) {
    return;
  }
  // Forgetting a client only sends it back to the origin, which refuses it again.
  for (const oldest of refusals.keys()) {
    if (refusals.size < MAX_CLIENTS) {
      break;
    }
    refusals.delete(oldest);
  }
  const reason = headers.get("Flyball-Reason") === "blocked" ? "blocked" : "rate";
  refusals.set(key, { until: Date.now() + seconds * 1000, reason });
}

/**
 * @param {string} client
 * @param {string} reason
 * @param {number} seconds
 */
function refuse(client, reason, seconds) {
  return new Response(`request refused at the edge: ${reason}\n`, {
    status: 429,
    headers: {
      "Cache-Control": "no-store",
      "Flyball-Client": client,
      "Flyball-Reason": reason,
      "Retry-After": String(seconds),
    },
  });
}

/**
 * Spells an IPv4 address, or the /64 of an IPv6 address or network, in one way.
 * Anything else gives the empty string.
 * @param {string} text
 */
function clientKey(text) {
  const ipv4 = /^(?:::ffff:)?(\d{1,3}(?:\.\d{1,3}){3})$/i.exec(text);
  if (ipv4) {
    return ipv4[1];
  }
  const address = URL.parse(`http://[${text.replace(/\/64$/, "")}]`)?.hostname.slice(1, -1);
  if (!address) {
    return "";
  }
  const [head, tail = []] = address.split("::").map((part) => (part ? part.split(":") : []));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail];
  const network = groups.slice(0, 4).join(":");
  return `${network}::/64`;
}
