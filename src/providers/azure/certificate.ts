/** A service principal's certificate and key, from a PEM or a PFX file. */
import { createPrivateKey } from "node:crypto";
import { Socket } from "node:net";
import { createSecureContext, TLSSocket } from "node:tls";
import { messageOf } from "../../model/errors.ts";
import { decodeText } from "../../model/text.ts";
import { readUserBytes } from "../../ports/files.ts";
import type { Settings } from "./settings.ts";

const DER_SEQUENCE = 0x30;
/** The object identifier of PKCS #12's shrouded key bag, and the tag that opens its value. */
const KEY_BAG = Buffer.from("060b2a864886f70d010c0a0102a0", "hex");

/** Node opens a PFX file for TLS and shows its certificate, but not its key. That is plain PKCS #8 inside the file. */
function pemOfPfx(pfx: Buffer, passphrase: string): string {
  const socket = new TLSSocket(new Socket(), { secureContext: createSecureContext({ pfx, passphrase }) });
  const certificate = socket.getX509Certificate();
  socket.destroy();
  const bagAt = pfx.indexOf(KEY_BAG);
  if (!certificate || bagAt < 0) throw new Error("it lacks a certificate or an encrypted key");
  // The tag is followed by a length in DER's long form: a count of bytes, and those bytes.
  const lengthAt = bagAt + KEY_BAG.length;
  const lengthBytes = pfx.readUInt8(lengthAt) & 0x7f;
  const der = pfx.subarray(lengthAt + 1 + lengthBytes).subarray(0, pfx.readUIntBE(lengthAt + 1, lengthBytes));
  const key = createPrivateKey({ key: der, format: "der", type: "pkcs8", passphrase });
  return certificate.toString() + key.export({ format: "pem", type: "pkcs8" }).toString();
}

/** In the form that the SDK takes. */
export async function readCertificate(
  settings: Settings,
  path: string,
): Promise<{ certificate: string; certificatePassword?: string }> {
  const bytes = await readUserBytes(settings.where("certificatePath"), path);
  const certificatePassword = settings.text("certificatePassword");
  if (bytes[0] === DER_SEQUENCE) {
    try {
      return { certificate: pemOfPfx(bytes, certificatePassword ?? "") };
    } catch (error) {
      const cure = "check the password, or convert it with: openssl pkcs12 -legacy -in FILE.pfx -out FILE.pem";
      throw settings.fault("certificatePath", `${path} cannot be opened as PFX (${messageOf(error)}); ${cure}`);
    }
  }
  const certificate = decodeText(bytes);
  if (!certificate.includes("BEGIN CERTIFICATE") || !certificate.includes("PRIVATE KEY")) {
    throw settings.fault("certificatePath", `${path} must hold a certificate and its key, as PEM or PFX`);
  }
  return { certificate, ...(certificatePassword && { certificatePassword }) };
}
