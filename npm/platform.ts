/** The package with the native command for the platform that this runs on. */
export const PLATFORM_PACKAGE = `@toolweir/cli-${process.platform}-${process.arch}`;

export const PROGRAM = process.platform === "win32" ? "toolweir.exe" : "toolweir";
