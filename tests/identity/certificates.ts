// X.509 certificates for tests. Node can read them but not make them, and openssl may be missing.

import { generateKeyPairSync, randomBytes, sign, X509Certificate } from "node:crypto";

export interface Credentials {
  cert: string;
  key: string;
}

const DAY = 86_400_000;

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const size = body.length;
  const length = size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size & 255];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}

const hex = (digits: string) => Buffer.from(digits, "hex");
const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const oid = (digits: string) => der(0x06, hex(digits));
const extension = (id: Buffer, value: Buffer) => sequence(id, der(0x04, value));
const commonName = (name: string) =>
  sequence(der(0x31, sequence(oid("550403"), der(0x0c, Buffer.from(name)))));
const utcTime = (ms: number) =>
  der(0x17, Buffer.from(`${new Date(ms).toISOString().replace(/\D/g, "").slice(2, 14)}Z`));

const ECDSA_WITH_SHA256 = sequence(oid("2a8648ce3d040302"));
const IS_AUTHORITY = extension(oid("551d13"), sequence(der(0x01, hex("ff"))));
const ALTERNATIVE_NAMES = oid("551d11");
const newKey = () => generateKeyPairSync("ec", { namedCurve: "P-256" });

/** A certificate authority. All have the same name, so only their keys tell them apart. */
export function newAuthority() {
  const own = newKey();

  function certify(subject: string, keys: typeof own, extra: Buffer, ends: number): Credentials {
    const content = sequence(
      der(0xa0, der(0x02, hex("02"))),
      der(0x02, hex("01"), randomBytes(8)),
      ECDSA_WITH_SHA256,
      commonName("authority"),
      sequence(utcTime(Date.now() - 2 * DAY), utcTime(ends)),
      commonName(subject),
      keys.publicKey.export({ format: "der", type: "spki" }),
      der(0xa3, sequence(extra)),
    );
    const signature = der(0x03, hex("00"), sign("sha256", content, own.privateKey));
    return {
      cert: new X509Certificate(sequence(content, ECDSA_WITH_SHA256, signature)).toString(),
      key: keys.privateKey.export({ format: "pem", type: "pkcs8" }).toString(),
    };
  }

  const leaf = (name: Buffer, ends = Date.now() + DAY) =>
    certify("leaf", newKey(), extension(ALTERNATIVE_NAMES, sequence(name)), ends);
  return {
    cert: certify("authority", own, IS_AUTHORITY, Date.now() + DAY).cert,
    /** For 127.0.0.1. */
    server: () => leaf(der(0x87, hex("7f000001"))),
    workload: (spiffeId: string, ends?: number) => leaf(der(0x86, Buffer.from(spiffeId)), ends),
  };
}
