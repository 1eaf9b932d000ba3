// Usage: node hash.mjs PORT BLOCKS BLOCK_SIZE
//
// A service that hashes on the event loop, so that requests wait in their sockets.
// After a request for /halve, each takes twice the work.
import { createHash } from "node:crypto";
import { createServer } from "node:http";

const [port, blocks, blockSize] = process.argv.slice(2).map(Number);
const block = Buffer.alloc(blockSize);
let times = 1;

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 * @returns {void}
 */
function answer(request, response) {
  if (request.url === "/halve") {
    times = 2;
  }
  const hash = createHash("sha256");
  for (let i = 0; i < times * blocks; i++) {
    hash.update(block);
  }
  response.end(hash.digest("hex"));
}

// Closing an idle connection would race with the proxy's next request on it.
createServer({ keepAliveTimeout: 0 }, answer).listen(port, "127.0.0.1");
