// A control room's OPC UA client, by node-opcua.
// Each line of standard input is a command: {connect}, {read}, {write}, {watch} or {} for what was watched.

const readline = require("node:readline");
const ua = require("node-opcua");

const { folder } = require(process.argv[2]);
const shown = ({ value, statusCode, sourceTimestamp }) => ({
  number: value.value,
  status: statusCode.name,
  time: sourceTimestamp,
});

async function main() {
  const clientCertificateManager = new ua.OPCUACertificateManager({
    rootFolder: folder,
    automaticallyAcceptUnknownCertificate: true,
  });
  const seen = [];
  let client, session;
  async function obey({ connect, secure, login, read, write, watch }) {
    if (connect) {
      await client?.disconnect();
      client = ua.OPCUAClient.create({
        clientCertificateManager,
        securityMode: secure ? ua.MessageSecurityMode.SignAndEncrypt : ua.MessageSecurityMode.None,
        securityPolicy: secure ? ua.SecurityPolicy.Basic256Sha256 : ua.SecurityPolicy.None,
        endpointMustExist: false,
        connectionStrategy: { maxRetry: 0 },
      });
      await client.connect(connect);
      session = await client.createSession(login && { type: ua.UserTokenType.UserName, ...login });
      return { certificate: client.certificateFile };
    }
    if (read) return shown(await session.read({ nodeId: read }));
    if (write) {
      const value = { value: { dataType: "Double", value: 0 } };
      return {
        status: (await session.write({ nodeId: write, attributeId: ua.AttributeIds.Value, value })).name,
      };
    }
    if (watch) {
      const subscription = await session.createSubscription2({
        requestedPublishingInterval: 200,
        publishingEnabled: true,
      });
      const item = await subscription.monitor(
        { nodeId: watch },
        { queueSize: 10 },
        ua.TimestampsToReturn.Both,
      );
      item.on("changed", (value) => seen.push(shown(value)));
    }
    return { seen };
  }
  console.log("{}");
  for await (const line of readline.createInterface({ input: process.stdin }))
    console.log(JSON.stringify(await obey(JSON.parse(line)).catch((error) => ({ error: error.message }))));
  process.exit();
}

main();
