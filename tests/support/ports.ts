import { once } from "node:events";
import type { Server } from "node:http";
import { type AddressInfo, connect, createServer } from "node:net";
import type { TestContext } from "node:test";

/** Serves on loopback until the test ends. Gives the host and port. */
export async function listen(t: TestContext, server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections?.());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const given = new Set<number>();

/** A loopback port that was free a moment ago, for a program that cannot pick its own. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  // The kernel may give a port again before the program that it was picked for has taken it.
  if (given.has(port)) return freePort();
  given.add(port);
  return port;
}

/** Whether something accepts connections on this loopback port. */
export async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  try {
    await once(socket, "connect");
    // A connection to a closed port in the ephemeral range can be answered by its own socket.
    return socket.localPort !== port;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
