// Connects the official TypeScript client to `orch mcp`, makes the calls that its argument lists, and prints what came back.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { AjvJsonSchemaValidator } = require("@modelcontextprotocol/sdk/validation/ajv");

async function main(calls) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: "orch", args: ["mcp"], env: process.env }));
  const { tools } = await client.listTools();
  const validators = new Map(tools.map((tool) => [tool.name, new AjvJsonSchemaValidator().getValidator(tool.inputSchema)]));

  const results = [];
  for (const call of calls) {
    const checked = validators.get(call.name)?.(call.arguments);
    if (checked && !checked.valid) {
      throw new Error(`the schema of ${call.name} refuses its arguments: ${checked.errorMessage}`);
    }
    const { content, isError } = await client.callTool(call);
    results.push({ text: content.map((part) => part.text).join(""), isError });
  }
  console.log(JSON.stringify({ tools: [...validators.keys()].sort(), instructions: client.getInstructions(), results }));
  await client.close();
}

main(JSON.parse(process.argv[2])).catch((error) => {
  console.error(error);
  process.exit(1);
});
