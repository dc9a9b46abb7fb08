// Stands for node:http in the bundle. Importing that as an ES module reads all its exports, and on Node 24 its
// WebSocket then loads undici, which costs 70 ms of CPU and 9 MiB.
module.exports = process.getBuiltinModule("node:http");
