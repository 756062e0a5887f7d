// Node loads this before a plugin's server. It tells the host of files and variables that the server
// looked for in vain, which the kernel does not report. The plugin can undo or forge all of it, so
// nothing here protects anyone.
{
  const fs = require("node:fs");
  const { syncBuiltinESMExports } = require("node:module");
  const net = require("node:net");
  const { resolve } = require("node:path");
  const { fileURLToPath } = require("node:url");

  const DESCRIPTOR = 3;
  const MAX_REPORTS = 10_000;
  const READS = "access exists lstat open opendir readFile readdir realpath stat watch";
  const WRITES = "appendFile mkdir rename rm unlink writeFile";
  // Node and its libraries ask for these in every program.
  const ROUTINE = /^(NODE_|UV_|LC_|(COLOR)?TERM|LANG$|TZ$|TMP|TEMP$|PWD$)|_proxy$/i;

  // A process that the server forks has its own use for that descriptor.
  process.execArgv.splice(0, 2);

  const { writeSync } = fs;
  const home = process.env.HOME;
  const reported = new Set();

  /** @type {(kind: string, subject: string) => void} */
  const report = (kind, subject) => {
    const line = `${JSON.stringify([kind, subject])}\n`;
    if (reported.size >= MAX_REPORTS || reported.has(line)) return;
    reported.add(line);
    try {
      writeSync(DESCRIPTOR, line);
    } catch {
      // The host has stopped listening.
    }
  };

  /** @type {(owner: any, name: string, kind: string) => void} */
  const observe = (owner, name, kind) => {
    if (!owner[name]) return;
    owner[name] = new Proxy(owner[name], {
      apply(original, self, args) {
        const named = args[0]?.protocol === "file:" ? fileURLToPath(args[0]) : args[0];
        if (typeof named !== "string") return Reflect.apply(original, self, args);
        /** @type {(error: any) => void} */
        const failed = (error) => {
          if (error?.code === "EROFS") report("write", resolve(named));
          else if (["ENOENT", "EACCES"].includes(error?.code)) report(kind, resolve(named));
        };
        // Its home can be listed, but is not the one that it means.
        if (/^(read|open)dir/.test(name) && resolve(named) === home) report("read", home);

        const callback = args.at(-1);
        if (typeof callback === "function" && name !== "watch") {
          args[args.length - 1] = (/** @type {unknown[]} */ ...results) => {
            failed(results[0]);
            return callback(...results);
          };
        }
        try {
          const result = Reflect.apply(original, self, args);
          const isAbsent = result === undefined ? /stat/.test(name) : result === false;
          if (isAbsent && name.endsWith("Sync")) report("read", resolve(named));
          if (!(result instanceof Promise)) return result;
          return result.catch((error) => {
            failed(error);
            throw error;
          });
        } catch (error) {
          failed(error);
          throw error;
        }
      },
    });
  };

  for (const [kind, names] of Object.entries({ read: READS, write: WRITES })) {
    for (const name of names.split(" ")) {
      observe(fs, name, kind);
      observe(fs, `${name}Sync`, kind);
      observe(fs.promises, name, kind);
    }
  }
  syncBuiltinESMExports();

  process.env = new Proxy(process.env, {
    get(variables, name) {
      const isMissing = typeof name === "string" && !(name in variables);
      if (isMissing && !ROUTINE.test(name)) report("env", name);
      return Reflect.get(variables, name);
    },
    set: (variables, name, value) => Reflect.set(variables, name, value),
  });

  // With hosts, there is a proxy, which reports what it refuses.
  if (!process.env.HTTPS_PROXY) {
    const { connect } = net.Socket.prototype;
    net.Socket.prototype.connect = function (/** @type {any[]} */ ...args) {
      const [{ host, port }] = Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args);
      const target = `${net.isIPv6(host) ? `[${host}]` : (host ?? "localhost")}:${port}`;
      if (port) {
        this.once(require("node:events").errorMonitor, () => {
          if (!this.bytesRead) report("connect", target);
        });
      }
      return connect.apply(this, args);
    };
  }
}
