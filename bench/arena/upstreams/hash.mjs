// Usage: node hash.mjs PORT BLOCKS BLOCK_SIZE
//
// A service that hashes on the event loop, so that requests wait in their sockets.
import { createHash } from "node:crypto";
import { createServer } from "node:http";

const [port, blocks, blockSize] = process.argv.slice(2).map(Number);
const block = Buffer.alloc(blockSize);

/**
 * @param {import("node:http").IncomingMessage} _request
 * @param {import("node:http").ServerResponse} response
 * @returns {void}
 */
function answer(_request, response) {
  const hash = createHash("sha256");
  for (let i = 0; i < blocks; i++) {
    hash.update(block);
  }
  response.end(hash.digest("hex"));
}

// Closing an idle connection would race with the proxy's next request on it.
createServer({ keepAliveTimeout: 0 }, answer).listen(port, "127.0.0.1");
