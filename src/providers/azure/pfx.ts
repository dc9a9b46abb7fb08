/** Node shows no key of a PFX file, and cannot decrypt RC2, which OpenSSL wrote by default until version 3. */
import forge from "node-forge";

const { asn1, pkcs12, pki, util } = forge;

function decrypt(pfx: Buffer, password: string | undefined): string {
  const file = asn1.fromDer(pfx.toString("latin1"));
  // The third part is a checksum. Forge would key it and the contents with one encoding of the password.
  if (Array.isArray(file.value)) file.value.splice(2);
  const bags = pkcs12.pkcs12FromAsn1(file, true, password).safeContents.flatMap(({ safeBags }) => safeBags);
  const key = bags.find((bag) => bag.key)?.key;
  const own = bags.find(({ cert }) => key && cert && "n" in cert.publicKey && cert.publicKey.n.equals(key.n))?.cert;
  if (!key || !own) throw new Error("it lacks an RSA key and its certificate");
  return pki.certificateToPem(own) + pki.privateKeyToPem(key);
}

/** AES takes the password as UTF-8 and older ciphers as UTF-16. To those, an absent one is not an empty one. */
export function pemOfPfx(pfx: Buffer, password: string | undefined): string {
  try {
    return decrypt(pfx, util.encodeUtf8(password ?? ""));
  } catch {
    return decrypt(pfx, password);
  }
}
