// Node loads this before a plugin's server. A sandbox's only way out is its proxy, and `fetch` and
// `https` read the proxy's variables only from Node 24 on. So each TCP connection to another host is
// taken through the proxy here, beneath TLS, which works in any Node and for any library.
if (process.env.HTTPS_PROXY) {
  const http = require("node:http");
  const net = require("node:net");

  const proxy = new URL(process.env.HTTPS_PROXY);
  const { connect } = net.Socket.prototype;
  const LOOPBACK = /^(localhost|127(\.\d+){3}|::1|0\.0\.0\.0|::)$/i;

  /**
   * Gives a loopback port that takes one connection, and leads to `target`.
   * @type {(target: string) => Promise<{port: number, close(): void}>}
   */
  const openTunnel = (target) =>
    new Promise((resolve, reject) => {
      const { hostname: host, port } = proxy;
      const options = { host, port, method: "CONNECT", path: target, headers: { host: target } };
      const request = http.request({ ...options, agent: new http.Agent() }).on("error", reject);
      request.end().on("connect", (/** @type {any[]} */ ...[reply, outside, early]) => {
        if (reply.statusCode !== 200) {
          outside.destroy();
          const error = new Error(`connect ECONNREFUSED ${target}: ${reply.statusMessage}`);
          return reject(Object.assign(error, { code: "ECONNREFUSED", syscall: "connect" }));
        }
        const server = net.createServer({ allowHalfOpen: true, noDelay: true });
        const close = () => server.close() && outside.destroy();
        outside.allowHalfOpen = true;
        outside.on("error", close).unref();
        server.once("connection", (/** @type {any} */ inside) => {
          server.close();
          inside.on("error", close).on("close", close).unref();
          outside.on("error", () => inside.resetAndDestroy());
          inside.write(early);
          inside.pipe(outside).pipe(inside);
        });
        server.on("error", reject);
        server.listen(0, "127.0.0.1", () => resolve({ port: server.address().port, close }));
      });
    });

  net.Socket.prototype.connect = function (/** @type {any[]} */ ...args) {
    const [options, connected] = Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args);
    const { host, port, path } = options;
    if (path || !host || LOOPBACK.test(host)) return connect.apply(this, args);
    // Until this is over, the socket keeps what is written to it.
    this.connecting = true;
    if (connected) this.once("connect", connected);
    openTunnel(`${net.isIPv6(host) ? `[${host}]` : host}:${port}`).then(
      (tunnel) => {
        if (this.destroyed) tunnel.close();
        else connect.call(this, { host: "127.0.0.1", port: tunnel.port });
      },
      (error) => this.destroy(error),
    );
    return this;
  };
}
