// Usage: node prompted.js v1|v2 MCP_URL TOKEN
//
// An MCP client on the official TypeScript SDK, version 1 or 2, that accepts elicitations in URL mode.
// It calls the tool on each input line, {name, arguments}, and prints "result N: JSON".
// It prints "open: URL" for each elicitation, and "complete" for each notice that one has ended.
import readline from "node:readline";

const [version, endpoint, token] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport, ElicitRequestSchema, ElicitationCompleteNotificationSchema } =
  version === "v2"
    ? await import("@modelcontextprotocol/client")
    : {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
        ...(await import("@modelcontextprotocol/sdk/types.js")),
      };

const client = new Client(
  { name: "conformance", version: "1" },
  { capabilities: { elicitation: { url: {} } }, versionNegotiation: { mode: "auto" } },
);
client.setRequestHandler(version === "v2" ? "elicitation/create" : ElicitRequestSchema, ({ params }) => {
  console.log(`open: ${params.url}`);
  return { action: "accept" };
});
if (version === "v1") {
  client.setNotificationHandler(ElicitationCompleteNotificationSchema, () => console.log("complete"));
}
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
const transport = new StreamableHTTPClientTransport(new URL(endpoint), { requestInit });
await client.connect(transport);
console.log(`protocol: ${transport.protocolVersion}`);

let calls = 0;
for await (const line of readline.createInterface({ input: process.stdin })) {
  console.log(`result ${++calls}: ${JSON.stringify(await client.callTool(JSON.parse(line)))}`);
}
await client.close();
