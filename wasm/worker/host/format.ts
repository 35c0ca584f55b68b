// The version of a Durable Object's tables. Stored objects depend on each: add one, never edit one.

const VERSION = 1;

/** When the object was last written, or nothing if it has no tables. A later format throws. */
export function readFormat(sql: SqlStorage): number | undefined {
  const exists = "SELECT 1 FROM sqlite_master WHERE name = 'format'";
  if (sql.exec(exists).toArray().length === 0) return undefined;
  const { version, written } = sql
    .exec<{ version: number; written: number }>("SELECT version, written FROM format")
    .one();
  if (version !== VERSION) {
    throw new Error(`it has format version ${version}, and this release knows only ${VERSION}`);
  }
  return written;
}

export function createFormat(sql: SqlStorage, tables: string): void {
  sql.exec(`
    CREATE TABLE format (version INTEGER NOT NULL, written INTEGER NOT NULL);
    INSERT INTO format VALUES (${VERSION}, 0);
    ${tables}`);
}
