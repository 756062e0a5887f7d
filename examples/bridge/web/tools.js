// Offers a page's tools to a session, and answers the agent's calls to them.

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} description
 * @property {object} [inputSchema]
 * @property {(input: any) => unknown} run
 */

// The bridge closes a socket that sends more, which would take away all of its tools.
const MAX_MESSAGE_BYTES = 4 << 20;

/**
 * @param {string} registrationToken
 * @param {Tool[]} tools
 */
export async function offerTools(registrationToken, tools) {
  const { server } = JSON.parse(atob(registrationToken));
  const registration = await openSocket(`${server}/webmcp/register`);
  const granted = await exchange(registration, { type: "register", token: registrationToken });
  const channel = await openSocket(`${server}${granted.channel}?token=${granted.token}`);
  channel.addEventListener("message", async ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "ping") channel.send(JSON.stringify({ type: "pong" }));
    if (message.type === "callTool") channel.send(await respond(message, tools));
  });
  for (const { name, description, inputSchema } of tools) {
    await exchange(channel, { type: "registerTool", name, description, inputSchema });
  }
}

/**
 * @param {{id: string, tool: string, arguments: object}} call
 * @param {Tool[]} tools
 */
async function respond(call, tools) {
  const response = { type: "toolResponse", id: call.id };
  try {
    const tool = tools.find(({ name }) => name === call.tool);
    if (!tool) throw new Error("there is no such tool");
    const message = JSON.stringify({ ...response, result: await tool.run(call.arguments) });
    if (new Blob([message]).size > MAX_MESSAGE_BYTES) throw new Error("the result is too large");
    return message;
  } catch (error) {
    return JSON.stringify({ ...response, error: String(error) });
  }
}

/**
 * @param {string} url
 * @returns {Promise<WebSocket>}
 */
function openSocket(url) {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url);
    socket.onopen = () => resolve(socket);
    socket.onerror = () => reject(new Error("the bridge refused a WebSocket"));
  });
}

/**
 * @param {WebSocket} socket
 * @param {object} message
 * @returns {Promise<any>}
 */
function exchange(socket, message) {
  return new Promise((resolve, reject) => {
    socket.onclose = () => reject(new Error("the bridge closed a WebSocket"));
    socket.onmessage = ({ data }) => {
      const reply = JSON.parse(data);
      if (reply.type === "error") reject(new Error(reply.message));
      else if (reply.type !== "ping") resolve(reply);
    };
    socket.send(JSON.stringify(message));
  });
}
