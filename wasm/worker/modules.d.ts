// The modules that are deployed beside the script.

declare module "*/toolweir.wasm" {
  const module: WebAssembly.Module;
  export default module;
}

declare module "*/config.json" {
  const text: string;
  export default text;
}
