// Does some work under a permit. First run: agent --config.file=examples/permits/flyball.yaml
const agent = process.env.FLYBALL_URL ?? "http://127.0.0.1:9771";

/** @typedef {{admitted?: boolean, reason?: string, permit?: string}} Verdict */

/**
 * Returns the agent's answer, or nothing if it is down: its outage should not be the service's.
 * @param {string} path
 * @param {Record<string, string>} query
 * @returns {Promise<Verdict>}
 */
async function post(path, query) {
  const url = `${agent}/v1/${path}?${new URLSearchParams(query)}`;
  const signal = AbortSignal.timeout(5000);
  const response = await fetch(url, { method: "POST", signal }).catch(() => undefined);
  if (response && !response.ok && response.status !== 429) {
    throw new Error(await response.text());
  }
  return response ? /** @type {Verdict} */ (await response.json()) : {};
}

/** Stands for the service: it returns an answer, and what that turned out to cost. */
async function work() {
  return { answer: "answered", cost: 400 };
}

/** @param {string} user */
async function handle(user) {
  let cost = 100; // an estimate
  const verdict = await post("acquire", { policy: "answers", key: user, cost: String(cost) });
  if (verdict.admitted === false) {
    return `refused: ${verdict.reason}`;
  }
  try {
    const result = await work();
    cost = result.cost;
    return result.answer;
  } finally {
    if (verdict.permit) {
      await post("done", { permit: verdict.permit, cost: String(cost) });
    }
  }
}

for (let i = 0; i < 4; i++) {
  console.log(await handle("ann"));
}
