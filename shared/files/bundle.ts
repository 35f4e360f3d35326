import { readdir, stat } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { pipeline, Readable } from "node:stream";
import { extract } from "tar-stream";
import { messageOf, UserError } from "../runtime/errors.ts";
import { type Bytes, peek, readBytes } from "./bytes.ts";
import { InputError, nameOf } from "./input-error.ts";
import { unpack } from "./text.ts";

export interface BundleFile {
  /** Within the bundle, with forward slashes. */
  path: string;
  bytes: Bytes;
}

/** A bundle is a folder or a tar archive. Each call of `files` reads it again from the start. */
export type Source = { is: "file"; bytes: Bytes } | { is: "bundle"; files(): AsyncIterable<BundleFile> };

const TAR_MAGIC = { text: "ustar", at: 257 };

/** Tells by content, not by name. Nothing is extracted to disk, and links are not followed. */
export async function openSource(source: string): Promise<Source> {
  const stats = source === "-" ? undefined : await stat(source).catch(() => undefined);
  if (stats?.isDirectory()) return { is: "bundle", files: () => filesInFolder(source) };

  const end = TAR_MAGIC.at + TAR_MAGIC.text.length;
  const { head, all } = await peek(unpack(readBytes(source)), end).catch((error) => {
    throw error instanceof InputError ? error.in(source) : error;
  });
  if (head.toString("latin1", 0, 4) === "PK\x03\x04")
    throw new UserError(`${nameOf(source)} is a zip archive`, "Unzip it, and pass the folder.");
  if (head.toString("latin1", TAR_MAGIC.at, end) !== TAR_MAGIC.text) return { is: "file", bytes: all };
  // Only the first bytes were needed, so close the file.
  for await (const _ of all) break;
  if (!stats?.isFile())
    throw new UserError(
      `${nameOf(source)} is an archive in a pipe`,
      "Pass the archive's path, since it is read twice.",
    );
  return { is: "bundle", files: () => filesInArchive(source) };
}

async function* filesInFolder(folder: string): AsyncGenerator<BundleFile> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true }).catch((error) => {
    throw new UserError(`Cannot list ${nameOf(folder)}: ${messageOf(error)}`, "Make the folder readable by this user.");
  });
  const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  for (const file of files.sort()) yield { path: relative(folder, file).replaceAll(sep, "/"), bytes: readBytes(file) };
}

async function* filesInArchive(archive: string): AsyncGenerator<BundleFile> {
  const entries = extract();
  // An error also destroys `entries`, and so ends the loop below.
  pipeline(Readable.from(unpack(readBytes(archive))), entries, () => {});
  try {
    for await (const entry of entries) {
      const chunks: AsyncIterator<Buffer> = Readable.from(entry)[Symbol.asyncIterator]();
      // With no `return`, a reader that stops early does not destroy the whole archive's stream.
      const bytes = { [Symbol.asyncIterator]: () => ({ next: () => chunks.next() }) };
      if (entry.header.type === "file") yield { path: entry.header.name, bytes };
      for await (const _unread of bytes);
    }
  } catch (cause) {
    throw new UserError(`${nameOf(archive)}: the archive is cut short or corrupt`, "Copy the file again.", { cause });
  }
}
