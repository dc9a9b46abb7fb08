import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { OciApi } from "../../src/providers/oci/api.ts";
import { API_KEY, FINGERPRINT, TENANCY, TOKEN_LIFE_MS, USER } from "../fakes/oci-identity.ts";
import { loopbackCertificate } from "../support/fake-server.ts";
import { discoveryFlag, signal, startOci } from "../support/oci.ts";
import { providerContext } from "../support/provider-context.ts";

async function onePool(t) {
  const oci = await startOci(t);
  const pool = oci.cloud.add("nodepool", { name: "a", size: 1 });
  /** Reads and writes the pool, and says who OCI took the caller for. */
  async function callers({ see, grow }, afterMs) {
    oci.cloud.callers.length = 0;
    assert.equal((await see(pool, afterMs)).error, undefined);
    assert.deepEqual(await grow(pool, { from: pool.size, to: pool.size + 1 }), { kind: "accepted" });
    return [...new Set(oci.cloud.callers)];
  }
  return { ...oci, pool, callers };
}

describe("an API key", () => {
  const passphrase = 'p#ss; "word"';
  const locked = API_KEY.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase }).toString();
  const config = (phrase = passphrase) =>
    `# ops\n[OTHER]\nuser=x\n[DEFAULT]\nuser = ${USER}  # ours\nTenancy="${TENANCY}"\nfingerprint=${FINGERPRINT}\n` +
    `key_file=~/.oci/locked.pem\npass_phrase=${phrase}\n`;
  const savings = {
    "as it is": (text) => text,
    "with a BOM and CRLF": (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
    "as UTF-16": (text) => Buffer.from(`\uFEFF${text}`, "utf16le"),
  };
  for (const [how, save] of Object.entries(savings)) {
    test(`is read from ~/.oci/config, saved ${how}`, async (t) => {
      const { cloud, connect, callers } = await onePool(t);
      cloud.file(".oci/locked.pem", save(`${locked}OCI_API_KEY`));
      cloud.file(".oci/config", save(config()));
      assert.deepEqual(await callers(await connect({ env: { OCI_CONFIG_FILE: "" } })), ["user"]);
    });
  }

  test("is read from Terraform's variables", async (t) => {
    const { cloud, connect, callers } = await onePool(t);
    const env = {
      OCI_CONFIG_FILE: "",
      TF_VAR_tenancy_ocid: TENANCY,
      TF_VAR_user_ocid: `${USER}\n`,
      TF_VAR_fingerprint: FINGERPRINT,
      TF_VAR_private_key_path: cloud.file("locked.pem", locked),
      TF_VAR_private_key_password: passphrase,
    };
    assert.deepEqual(await callers(await connect({ env })), ["user"]);
  });

  test("with a wrong pass phrase is refused at the start, and the phrase is not shown", async (t) => {
    const { cloud, connect } = await onePool(t);
    cloud.file(".oci/locked.pem", locked);
    cloud.file(".oci/config", config("hunter2"));
    const message = /^the OCI key_file \S+locked.pem is no RSA private key in PEM, or its pass_phrase is wrong$/;
    await assert.rejects(connect(), { name: "InputError", message });
  });

  test("that OCI does not know is named, and read again once it is corrected", async (t) => {
    const { cloud, connect, pool, callers } = await onePool(t);
    const good = fs.readFileSync(cloud.env.OCI_CONFIG_FILE, "utf8");
    cloud.file("config", good.replace(FINGERPRINT, "00:00"));
    const provider = await connect();
    assert.match((await provider.see(pool)).error, /GetNodePool: NotAuthenticated/);
    cloud.file("config", good);
    assert.deepEqual(await callers(provider), ["user"]);
  });
});

for (const variable of ["OCI_USE_INSTANCE_PRINCIPAL", "OKE_USE_INSTANCE_PRINCIPAL"]) {
  test(`${variable} signs in as the instance, and again before the token expires`, async (t) => {
    const { cloud, connect, callers } = await onePool(t);
    const provider = await connect({
      env: { [variable]: "True\n", ...(await cloud.identity.serveInstancePrincipal()) },
    });
    assert.deepEqual([await callers(provider), cloud.identity.tokensIssued], [["instance"], 1]);
    assert.deepEqual([await callers(provider, 0.6 * TOKEN_LIFE_MS), cloud.identity.tokensIssued], [["instance"], 2]);
  });
}

test("workload identity trusts the cluster's CA and follows the rotating service account token", async (t) => {
  const { cloud, connect, pool, callers } = await onePool(t);
  const env = {
    OCI_USE_WORKLOAD_IDENTITY: "true",
    OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH: cloud.file("ca.crt", loopbackCertificate().cert),
    OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH: cloud.file("token", "first-token\n"),
    ...(await cloud.identity.serveWorkloadIdentity()),
  };
  const provider = await connect({ env });
  assert.deepEqual(await callers(provider), ["workload"]);
  cloud.identity.serviceAccountToken = "second-token";
  assert.deepEqual(await callers(provider, 0.6 * TOKEN_LIFE_MS), ["workload"], "a failed renewal costs nothing yet");
  assert.match(
    (await provider.see(pool, TOKEN_LIFE_MS)).error,
    /cannot sign in to OCI: .* gave no token \(status 401\)/,
  );
  cloud.file("token", "second-token");
  assert.deepEqual(await callers(provider), ["workload"]);
});

test("the region comes from the credentials, else OCI_REGION, else the pool's OCID", async () => {
  async function endpoint(service, region, env) {
    const session = { identity: async () => ({ region }) };
    const api = new OciApi(providerContext({ env }), session, undefined, "phx");
    return api.call(service, "none", signal, async (client) => client.endpoint);
  }
  const env = { OCI_REGION: "us-langley-1" };
  const oke = "https://containerengine";
  assert.equal(
    await endpoint("containerEngine", "eu-zurich-1", env),
    `${oke}.eu-zurich-1.oci.oraclecloud.com/20180222`,
  );
  assert.equal(
    await endpoint("containerEngine", undefined, env),
    `${oke}.us-langley-1.oci.oraclegovcloud.com/20180222`,
  );
  assert.equal(await endpoint("workRequests", undefined, {}), "https://iaas.us-phoenix-1.oraclecloud.com/20160918");
});

test("the refresh interval paces the lists, from the environment or as nanoseconds in the cloud config", async (t) => {
  const { cloud, connect, pool } = await onePool(t);
  const cloudConfig = cloud.file("cloud.ini", "\uFEFF[global]\r\nregion = x\r\nRefresh-Interval = 120000000000 \r\n");
  async function listsInFourMinutes(env) {
    const { scan } = await connect({ flags: { nodes: [`0:5:${pool.id}`], cloudConfig }, env });
    const before = cloud.faults.count(/ListNodePools/);
    for (let i = 0; i <= 24; i++) await scan();
    return cloud.faults.count(/ListNodePools/) - before;
  }
  assert.deepEqual([await listsInFourMinutes(), await listsInFourMinutes({ OCI_REFRESH_INTERVAL: "1m" })], [2, 4]);
});

describe("bad configuration names the place and the cause", () => {
  const discover = (from, to) => ({ flags: { nodeGroupAutoDiscovery: [discoveryFlag("nodepool").replace(from, to)] } });
  const cases = [
    [{ flags: {} }, /no pool is configured/],
    [{ flags: { nodes: ["1:2:my-pool"] } }, /--nodes=1:2:my-pool: expected an OCID/],
    [discover(",max:10", ""), /auto-discovery=.*: max is missing/],
    [discover("min:0", "min:11"), /min 11 is above max 10/],
    [discover("min:0", "min:-1"), /min is not a whole number/],
    [discover("clusterId", "cluster"), /"cluster" is not one of/],
    [discover("scale=yes", "scale"), /the tag "scale" is not KEY=VALUE/],
    [discover("scale=yes", "&"), /nodepoolTags names no tag/],
    [discover("ocid1.compartment", "compartment"), /compartmentId is not an OCID/],
    [{ env: { OCI_REFRESH_INTERVAL: "5" } }, /OCI_REFRESH_INTERVAL: expected a duration/],
    [{ env: { OCI_CONFIG_FILE: "" } }, /no OCI credentials/],
    [{ env: { OCI_USE_WORKLOAD_IDENTITY: "true" } }, /KUBERNETES_SERVICE_HOST is not set/],
  ];
  for (const [settings, message] of cases) {
    test(message.source, async (t) =>
      assert.rejects((await onePool(t)).connect(settings), { name: "InputError", message }),
    );
  }
});
