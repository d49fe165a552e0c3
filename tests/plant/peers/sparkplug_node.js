// An edge node with one device, by Eclipse Tahu's client. Its data carries aliases, and no names.
// Each line of standard input is a command: {metrics}, {burst} or {die}.

const readline = require("node:readline");
const sparkplug = require("sparkplug-client");

const { port, metrics: born } = require(process.argv[2]);
const client = sparkplug.newClient({
  serverUrl: `tcp://127.0.0.1:${port}`,
  username: "rtu1",
  password: "unchecked",
  groupId: "Alder",
  edgeNode: "RTU1",
  clientId: "rtu1",
  version: "spBv1.0",
});
const commands = [];
const known = Object.fromEntries(born.map((metric, n) => [metric.name, { ...metric, alias: n + 1 }]));

function birth() {
  client.publishNodeBirth({ timestamp: Date.now(), metrics: [] });
  client.publishDeviceBirth("T1", { timestamp: Date.now(), metrics: Object.values(known) });
}

function publish(metrics, options) {
  const aliased = metrics.map(({ name, ...rest }) => ({
    alias: known[name].alias,
    type: known[name].type,
    ...rest,
  }));
  client.publishDeviceData("T1", { timestamp: Date.now(), metrics: aliased }, options);
}

client.on("ncmd", ({ metrics }) => (commands.push(...metrics.map((one) => one.name)), birth()));
client.on("dcmd", (_device, { metrics }) => commands.push(...metrics.map((one) => one.name)));
client.on("birth", birth);
client.once("birth", async () => {
  console.log("{}");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { metrics, options, burst, die } = JSON.parse(line);
    if (metrics) publish(metrics, options);
    for (let n = 0; n < (burst?.count ?? 0); n++) {
      const [timestamp, value] = [burst.first_ms + n * burst.step_ms, 40 + (n % 200) / 10];
      for (let start = 0; start < born.length; start += burst.per_message)
        publish(born.slice(start, start + burst.per_message).map(({ name }) => ({ name, timestamp, value })));
      await new Promise((resume) => setTimeout(resume, burst.pause_ms));
    }
    if (die) client.publishDeviceDeath("T1", { timestamp: Date.now() });
    console.log(JSON.stringify({ commands }));
  }
  process.exit();
});
