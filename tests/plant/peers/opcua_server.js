// A substation's OPC UA server, by node-opcua. Its history is a file, so it outlives a restart.
// Each line of standard input is a command: {set}, {history}, {feed}, {burst} or {trust}.

const fs = require("node:fs");
const readline = require("node:readline");
const ua = require("node-opcua");

const { port, folder, secure, names, page = 500, unkept = [] } = require(process.argv[2]);
const journal = `${folder}/history.jsonl`;

async function main() {
  const certificates = (name, automaticallyAcceptUnknownCertificate) =>
    new ua.OPCUACertificateManager({
      rootFolder: `${folder}/${name}`,
      automaticallyAcceptUnknownCertificate,
    });
  const pki = certificates("pki", false);
  const server = new ua.OPCUAServer({
    port,
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    serverCertificateManager: pki,
    userCertificateManager: certificates("users", false),
    securityModes: [secure ? ua.MessageSecurityMode.SignAndEncrypt : ua.MessageSecurityMode.None],
    securityPolicies: [secure ? ua.SecurityPolicy.Basic256Sha256 : ua.SecurityPolicy.None],
    allowAnonymous: !secure,
    userManager: { isValidUser: (name, password) => name === "reader" && password === "open sesame" },
    serverCapabilities: { minSupportedSampleRate: 0 },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  const namespace = space.registerNamespace("urn:alder");
  const unit = namespace.addObject({ organizedBy: space.rootFolder.objects, browseName: "T1" });
  const nodes = {};
  for (const name of names) {
    const options = { componentOf: unit, browseName: name, nodeId: `s=${name}`, minimumSamplingInterval: 0 };
    const node = (nodes[name] = name.endsWith("F")
      ? namespace.addAnalogDataItem({
          ...options,
          dataType: "Double",
          engineeringUnits: ua.standardUnits.degree_fahrenheit,
          engineeringUnitsRange: { low: -100, high: 400 },
        })
      : namespace.addVariable({ ...options, dataType: "Double" }));
    node.setValueFromSource({ dataType: "Double", value: 0 }, ua.StatusCodes.BadWaitingForInitialData);
    if (unkept.includes(name)) continue;
    // Simpler than its own historian, which forgets what is older than its last value.
    const kept = (node.kept = []);
    const historian = {
      push: async () => {},
      extractDataValues: ({ startTime, endTime }, _most, _isReversed, _reverse, done) =>
        done(
          null,
          kept.filter(({ sourceTimestamp: time }) => time >= startTime && time <= endTime),
        ),
    };
    space.installHistoricalDataNode(node, { historian });
    const historyRead = node.historyRead.bind(node);
    node.historyRead = (context, details, ...rest) =>
      historyRead(context, Object.assign(details, { numValuesPerNode: page }), ...rest);
  }

  function take([name, ms, value, status = "Good"], isLive) {
    const [variant, time] = [{ dataType: "Double", value: value ?? NaN }, new Date(ms)];
    const statusCode = ua.StatusCodes[status];
    nodes[name].kept?.push(new ua.DataValue({ value: variant, sourceTimestamp: time, statusCode }));
    if (isLive) nodes[name].setValueFromSource(variant, statusCode, time);
  }
  function record(rows, isLive) {
    fs.appendFileSync(journal, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
    for (const row of rows) take(row, isLive);
  }
  if (fs.existsSync(journal))
    for (const line of fs.readFileSync(journal, "utf8").split("\n").filter(Boolean)) take(JSON.parse(line));

  const requests = new Set();
  server.on("request", (request) => requests.add(request.schema.name));
  await server.start();
  console.log(JSON.stringify({ certificate: server.certificateFile }));
  let [feeding, step] = [null, 0];
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { set, history, feed, burst, trust } = JSON.parse(line);
    if (set || history) record(set ?? history, Boolean(set));
    if (feed) {
      clearInterval(feeding);
      const rows = () => feed.names.map((name) => [name, Date.now(), feed.around + (++step % 7) / 10]);
      if (feed.names.length) feeding = setInterval(() => record(rows(), true), feed.every_ms);
    }
    for (let n = 0; n < (burst?.count ?? 0); n++) {
      for (const name of names) take([name, burst.first_ms + n * burst.step_ms, 40 + (n % 200) / 10], true);
      await new Promise((resume) => setTimeout(resume, burst.pause_ms));
    }
    if (trust) await pki.trustCertificate(fs.readFileSync(trust));
    console.log(JSON.stringify({ requests: [...requests] }));
  }
  process.exit();
}

main();
