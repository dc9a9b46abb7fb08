/** A service principal's certificate and key, from a PEM or a PFX file. */
import { messageOf } from "../../model/errors.ts";
import { decodeText } from "../../model/text.ts";
import { readUserBytes } from "../../ports/files.ts";
import type { Settings } from "./settings.ts";

const DER_SEQUENCE = 0x30;

/** In the form that the SDK takes. */
export async function readCertificate(
  settings: Settings,
  path: string,
): Promise<{ certificate: string; certificatePassword?: string }> {
  const bytes = await readUserBytes(settings.where("certificatePath"), path);
  const certificatePassword = settings.text("certificatePassword");
  if (bytes[0] === DER_SEQUENCE) {
    const { pemOfPfx } = await import("./pfx.ts");
    try {
      return { certificate: pemOfPfx(bytes, certificatePassword) };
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
